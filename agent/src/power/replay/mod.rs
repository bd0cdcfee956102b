//! A recorded trace, played round and round. It measures nothing, so it counts as simulated.

mod table;

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::path::Path;
use std::time::Duration;

use table::{Row, Table};
use wattrig_proto::{Clock, v1};
use wattrig_types::text::{self, one_of};
use wattrig_types::{AgentClock, Fault, SensorSpec, nanos};

use super::columns::Line;
use super::{Feed, Sensor};

const HELP: &str = "docs/sensors.md gives the form of a trace";
/// Rows that are closer than this are sent together.
const MIN_SLEEP: Duration = Duration::from_millis(5);
const LONGEST_STEP_SECONDS: f64 = 3600.0;
const SHORTEST_STEP_SECONDS: f64 = 1e-6;

pub(super) struct Replay {
    name: String,
    /// Each value, and how long it holds.
    steps: Vec<(Duration, v1::Reading)>,
}

impl Replay {
    /// `rail` picks from the `sensor` column, which a run's `power.csv` has.
    pub fn open(path: &Path, rail: Option<&str>) -> Result<Self, Fault> {
        let text = text::read(path, "set `file` to a CSV file")?;
        let steps = steps(&text, rail).map_err(|fault| fault.within(path.display()))?;
        Ok(Self { name: path.file_name().unwrap_or_default().display().to_string(), steps })
    }
}

/// Each row's value, and how long it holds.
pub fn steps(text: &str, rail: Option<&str>) -> Result<Vec<(Duration, v1::Reading)>, Fault> {
    let mut table = Table::parse(text)?;
    keep_rail(&mut table.rows, table.sensor_column, rail)?;

    let mut steps = Vec::new();
    let mut last = None;
    for row in &table.rows {
        let Line { seconds, value } = table.read(row)?;
        match last.replace(seconds).map(|last| seconds - last) {
            Some(step @ SHORTEST_STEP_SECONDS..=LONGEST_STEP_SECONDS) => {
                steps.push((Duration::from_secs_f64(step), value));
            }
            Some(step) => {
                let help = "put the rows in order, from a microsecond to an hour apart";
                return Err(Fault::new(
                    format!("line {} is {step} s after the last", row.line),
                    help,
                ));
            }
            None => {}
        }
    }
    if steps.is_empty() { Err(Fault::new("it has fewer than two rows", HELP)) } else { Ok(steps) }
}

fn keep_rail(rows: &mut Vec<Row>, column: Option<usize>, rail: Option<&str>) -> Result<(), Fault> {
    let sensor = |row: &Row| row.fields.get(column?).cloned();
    let sensors: BTreeSet<_> = rows.iter().filter_map(sensor).collect();
    let choices = |word| one_of(word, sensors.iter().map(String::as_str));
    match rail {
        Some(rail) if sensors.contains(rail) => {
            rows.retain(|row| sensor(row).as_deref() == Some(rail))
        }
        Some(_) if sensors.is_empty() => {
            return Err(Fault::new("it has no `sensor` column", "leave `rail` out"));
        }
        Some(rail) => return Err(Fault::new(format!("it has no sensor `{rail}`"), choices(rail))),
        None if sensors.len() > 1 => {
            return Err(Fault::new(
                "it holds several sensors",
                format!("set `rail`: {}", choices("")),
            ));
        }
        None => {}
    }
    Ok(())
}

impl Sensor for Replay {
    fn spec(&self) -> SensorSpec {
        let mut lengths: Vec<_> = self.steps.iter().map(|(length, _)| *length).collect();
        lengths.sort();
        SensorSpec {
            description: format!("replay of {}", self.name),
            simulated: true,
            period_ns: nanos(lengths[lengths.len() / 2]),
            ..SensorSpec::default()
        }
    }

    fn sample(&mut self, clock: Clock<AgentClock>, feed: &Feed) -> Result<Infallible, Fault> {
        let mut start = clock.now();
        loop {
            for &(length, value) in &self.steps {
                let end = start + length;
                if end > clock.now() {
                    std::thread::sleep(end.since(clock.now()).max(MIN_SLEEP));
                }
                feed.push(v1::Reading { start_ns: start.nanos(), end_ns: end.nanos(), ..value });
                start = end;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_row_holds_since_the_one_before() {
        let own = "sensor,end_ns,voltage_v,power_w\na,0,,9\nb,5,,7\na,10000000,,2\na,30000000,,3\n";
        let plain = "# a note\r\ntime_ms, power_mW, note\r\n0,9000,x\r\n10,2000,\r\n\r\n30,3000,y";
        let [semicolons, tabs] = [";", "\t"].map(|mark| format!("{plain}\n,,").replace(',', mark));
        for (text, rail) in [(own, Some("a")), (plain, None), (&semicolons, None), (&tabs, None)] {
            let got = steps(text, rail).unwrap();
            let got = got.iter().map(|(length, value)| (length.as_micros(), value.watts.unwrap()));
            assert_eq!(got.collect::<Vec<_>>(), [(10_000, 2.0), (20_000, 3.0)]);
        }
    }

    #[test]
    fn a_spreadsheet_s_file_reads_as_the_plain_one() {
        let texts = [
            "time_s;power_w\r\n0,0;9\r\n0,5;1,250\r\n2;0,75\r\n",
            "Bench 3; 5.1 V\n;\nTime_s;Power_W;\n0;9;\n;;\n0,5;1,25;\n2;7,5E-1;\n",
            "sep=,\n\"time_s\",\"power_w\"\n\"0\",\"9\"\n\"0,5\",\"1,25\"\n2,\"0,75\"\n",
            "time_s\tpower_w\tnote\r0\t9\tv1.2\r0,5\t1,25\t\r2\t0,75\ta, b\r",
            "time_s,power_w\n0,9,\n0.5,1.25,\n2,0.75,\n",
        ];
        for text in texts {
            let got = steps(text, None).unwrap();
            let got = got.iter().map(|(length, value)| (length.as_millis(), value.watts.unwrap()));
            assert_eq!(got.collect::<Vec<_>>(), [(500, 1.25), (1500, 0.75)], "{text}");
        }
    }

    #[test]
    fn a_trace_that_cannot_be_played_says_why() {
        let cases = [
            ("0,1\n1,2\n", "no line at its top names the columns"),
            ("time_s,power_w\n0,1\n1,high\n", "line 3"),
            ("time_s,power_w\r\n0,high\r\n1,1\r\n", "line 2 "),
            ("Title\r\n\r\ntime_s,power_w\r\n0,1\r\n\r\n# a note\r\n1,high", "line 7 "),
            ("time_s,power_w\r0,1\r1,high\r", "line 3 "),
            ("time_s,power_w\n0,0,1,25\n0,1,1,25\n", "line 2 has 4 fields"),
            ("time_s;power_mw\n0;950\n1;1,250\n", "line 3 has `1,250`, whose comma may mark"),
            ("time_s;power_mw\n0;950,5\n1;1.250\n", "and line 3 a point in `1.250`"),
            ("time_s;power_mw\n0;950\n1;1.250,5\n", "line 3 has a comma in `1.250,5`"),
            ("time_s,power_w\n0,1\n#DIV/0!,2\n2,1\n", "line 3 "),
            ("time_s,power_w\n1,1\n0,1\n", "line 3 is -1 s"),
            ("time_s,power_w\n1,1\n", "fewer than two"),
            ("sensor,time_s,power_w\na,0,1\nb,1,1\n", "several sensors"),
        ];
        for (text, want) in cases {
            let fault = steps(text, None).unwrap_err();
            assert!(fault.message.contains(want), "{text}: {fault}");
        }
    }
}
