//! A recorded trace, played round and round. It measures nothing, so it counts as simulated.

use std::convert::Infallible;
use std::path::Path;
use std::time::Duration;

use wattrig_proto::{Clock, v1};
use wattrig_types::text::{one_of, without_bom};
use wattrig_types::{AgentClock, Fault, SensorSpec, nanos};

use super::columns::{Columns, Line, SKIP};
use super::{Feed, Sensor};

/// Rows that are closer than this are sent together.
const LEAST_SLEEP: Duration = Duration::from_millis(5);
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
        let text = std::fs::read_to_string(path).map_err(|error| {
            let help = "set `file` to a CSV file saved as UTF-8";
            Fault::caused(format!("cannot read {}", path.display()), &error, help)
        })?;
        let steps =
            steps(without_bom(&text), rail).map_err(|fault| fault.within(path.display()))?;
        Ok(Self { name: path.file_name().unwrap_or_default().display().to_string(), steps })
    }
}

/// Each row's value, and how long it holds.
pub fn steps(text: &str, rail: Option<&str>) -> Result<Vec<(Duration, v1::Reading)>, Fault> {
    const HELP: &str = "docs/sensors.md gives the form of a trace";
    let unreadable = |error: csv::Error| Fault::caused("it is not CSV", &error, HELP);
    let open = |delimiter| {
        let mut reader = csv::ReaderBuilder::new();
        reader.delimiter(delimiter).trim(csv::Trim::All).comment(Some(b'#')).flexible(true);
        let mut reader = reader.from_reader(text.as_bytes());
        Ok((reader.headers()?.clone(), reader))
    };
    let splits = |delimiter: &u8| open(*delimiter).is_ok_and(|(header, _)| header.len() > 1);
    let delimiter = (*b",;\t").into_iter().find(splits).unwrap_or(b',');
    let (header, mut reader) = open(delimiter).map_err(unreadable)?;
    let names = header.iter().map(|name| match name {
        "end_ns" => "time_ns".to_owned(),
        name => if Columns::knows(name) { name } else { SKIP }.to_owned(),
    });
    let columns = Columns::try_from(names.collect::<Vec<_>>())
        .map_err(|help| Fault::new("its first line does not name the columns of a trace", help))?;
    let rows =
        reader.records().filter(|row| !row.as_ref().is_ok_and(|row| row.as_slice().is_empty()));
    let mut rows: Vec<_> = rows.collect::<Result<_, _>>().map_err(unreadable)?;
    keep_rail(&mut rows, header.iter().position(|name| name == "sensor"), rail)?;

    let (mut steps, mut last) = (Vec::new(), None);
    for row in &rows {
        let at = row.position().map_or(0, csv::Position::line);
        let Line { seconds, value } = columns.read(row).ok_or_else(|| {
            Fault::new(format!("line {at} does not have a number in each column"), HELP)
        })?;
        match last.replace(seconds).map(|last| seconds - last) {
            Some(step @ SHORTEST_STEP_SECONDS..=LONGEST_STEP_SECONDS) => {
                steps.push((Duration::from_secs_f64(step), value));
            }
            Some(step) => {
                let help = "put the rows in order, from a microsecond to an hour apart";
                return Err(Fault::new(format!("line {at} is {step} s after the last"), help));
            }
            None => {}
        }
    }
    if steps.is_empty() { Err(Fault::new("it has fewer than two rows", HELP)) } else { Ok(steps) }
}

fn keep_rail(
    rows: &mut Vec<csv::StringRecord>,
    column: Option<usize>,
    rail: Option<&str>,
) -> Result<(), Fault> {
    let sensor = |row: &csv::StringRecord| Some(row.get(column?)?.to_owned());
    let sensors: std::collections::BTreeSet<_> = rows.iter().filter_map(sensor).collect();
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
                    std::thread::sleep(end.since(clock.now()).max(LEAST_SLEEP));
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
    fn a_trace_that_cannot_be_played_says_why() {
        let cases = [
            ("0,1\n1,2\n", "first line"),
            ("time_s,power_w\n0,1\n1,high\n", "line 3"),
            ("time_s;power_w\n0;1\n1;1,5\n", "line 3"),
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
