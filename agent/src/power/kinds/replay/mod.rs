//! The sensor kind `replay`: it plays a trace (recorded readings in a CSV file) in an endless loop.
//! It measures nothing, so its readings are marked as simulated.

mod table;

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;
use table::{FORMAT_HELP, Table};
use wattrig_proto::{Clock, v1};
use wattrig_types::text::{self, suggest};
use wattrig_types::{AgentClock, Fault, SensorSpec, nanos};

use crate::power::columns::ParsedLine;
use crate::power::config::{OpenContext, keys_of};
use crate::power::feed::Feed;
use crate::power::sensor::{OpenResult, Sensor, SensorKind};

pub(super) const KIND: SensorKind = SensorKind { name: "replay", keys: &[keys_of::<Config>], open };

/// The shortest sleep. The rows that become due during one sleep are sent together after it.
const MIN_SLEEP: Duration = Duration::from_millis(5);
const ALLOWED_ROW_GAP_SECONDS: RangeInclusive<f64> = 1e-6..=3600.0;

#[derive(Deserialize)]
struct Config {
    file: PathBuf, // A relative path starts at the folder of the agent's file.
    /// Here, the name of the sensor to play, if the file has a column `sensor`, like `power.csv`.
    rail: Option<String>,
}

fn open(context: &mut OpenContext) -> OpenResult {
    let config: Config = context.config()?;
    let path = context.resolve(config.file);
    let text = text::read(&path, "set `file` to a CSV file")?;
    let steps = steps(&text, config.rail.as_deref()).map_err(|e| e.prefixed(path.display()))?;
    let file_name = path.file_name().unwrap_or_default().display().to_string();
    Ok(Box::new(Replay { file_name, steps }))
}

struct Replay {
    file_name: String,
    /// How long each value lasts, and the value.
    steps: Vec<(Duration, v1::Reading)>,
}

/// Returns how long each value lasts, and the value. `rail` names the sensor to play. A row's
/// value lasts from the previous row's time until its own, so the first row only gives the start.
pub fn steps(text: &str, rail: Option<&str>) -> Result<Vec<(Duration, v1::Reading)>, Fault> {
    let table = Table::parse(text)?;
    check_sensor_choice(&table, rail)?;
    let mut steps = Vec::new();
    let mut previous_seconds = None;
    for row in table.rows.iter().filter(|row| rail.is_none() || row.sensor.as_deref() == rail) {
        let ParsedLine { seconds, value } = table.read(row)?;
        let Some(previous) = previous_seconds.replace(seconds) else { continue };
        let step = seconds - previous;
        if !ALLOWED_ROW_GAP_SECONDS.contains(&step) {
            let message = format!("line {} is {step} s after the row before it", row.line_number);
            let help = "sort the rows by time; they must be between 1 µs and 1 hour apart";
            return Err(Fault::new(message, help));
        }
        steps.push((Duration::from_secs_f64(step), value));
    }
    if steps.is_empty() {
        return Err(Fault::new("it has fewer than two rows", FORMAT_HELP));
    }
    Ok(steps)
}

/// Checks that the table has the sensor that `rail` names. With no `rail`, it refuses several.
fn check_sensor_choice(table: &Table, rail: Option<&str>) -> Result<(), Fault> {
    let sensors = BTreeSet::from_iter(table.rows.iter().filter_map(|row| row.sensor.as_deref()));
    match rail {
        Some(rail) if sensors.contains(rail) => Ok(()),
        Some(_) if sensors.is_empty() => {
            Err(Fault::new("it has no `sensor` column", "leave `rail` out"))
        }
        Some(rail) => Err(Fault::new(format!("it has no sensor `{rail}`"), suggest(rail, sensors))),
        None if sensors.len() > 1 => {
            let help = format!("set `rail`: {}", suggest("", sensors));
            Err(Fault::new("it holds several sensors", help))
        }
        None => Ok(()),
    }
}

impl Sensor for Replay {
    fn spec(&self) -> SensorSpec {
        let mut lengths: Vec<_> = self.steps.iter().map(|(length, _)| *length).collect();
        lengths.sort();
        SensorSpec {
            description: format!("replay of {}", self.file_name),
            simulated: true,
            period_ns: nanos(lengths[lengths.len() / 2]),
            ..SensorSpec::default()
        }
    }

    fn run(&mut self, clock: Clock<AgentClock>, feed: &Feed) -> Result<Infallible, Fault> {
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

    fn hardware_id(&self) -> Option<String> {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_value_lasts_from_the_time_of_the_row_before() {
        let stored =
            "sensor,end_ns,voltage_v,power_w\na,0,,9\nb,5,,7\na,10000000,,2\na,30000000,,3\n";
        let plain = "# a note\r\ntime_ms, power_mW, note\r\n0,9000,x\r\n10,2000,\r\n\r\n30,3000,y";
        let [semicolons, tabs] = [";", "\t"].map(|sep| format!("{plain}\n,,").replace(',', sep));
        for (text, rail) in [(stored, Some("a")), (plain, None), (&semicolons, None), (&tabs, None)]
        {
            let got = steps(text, rail).unwrap();
            let got = got.iter().map(|(length, value)| (length.as_micros(), value.watts.unwrap()));
            assert_eq!(got.collect::<Vec<_>>(), [(10_000, 2.0), (20_000, 3.0)]);
        }
    }

    #[test]
    fn files_from_spreadsheets_give_the_same_steps() {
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
            ("0,1\n1,2\n", "no line near the top of the file names the columns"),
            ("time_s,power_w\n0,1\n1,high\n", "line 3"),
            ("time_s,power_w\r\n0,high\r\n1,1\r\n", "line 2 "),
            ("Title\r\n\r\ntime_s,power_w\r\n0,1\r\n\r\n# a note\r\n1,high", "line 7 "),
            ("time_s,power_w\r0,1\r1,high\r", "line 3 "),
            ("time_s,power_w\n0,0,1,25\n0,1,1,25\n", "line 2 has 4 fields"),
            ("time_s;power_mw\n0;950\n1;1,250\n", "line 3 has `1,250`, whose comma may mark"),
            ("time_s;power_mw\n0;950,5\n1;1.250\n", "and line 3 has a point in `1.250`"),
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
