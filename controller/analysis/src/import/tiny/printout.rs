//! The runner's `results.txt`: each trial's figures as it printed them, and their median.

use std::num::NonZeroU64;
use std::str::FromStr;

use wattrig_types::Fault;
use wattrig_types::text::numbered_lines;

use super::Session;
use crate::import::windows::{MEDIAN, RESULTS, Window};
use crate::import::{YEAR_S, damaged};

/// Starts a trial's lines, and is followed by its number.
const TRIAL: &str = "Energy data for trial";
/// Only the streaming wake word benchmark prints this.
const DETECTIONS: &str = "True positives";
/// Both runners put this after the time on some line, in their other modes.
const LOG_PREFIX: &str = " ulp-ml";

/// A trial's heading, and the lines up to the next one.
struct Block<'a> {
    heading_line: usize,
    lines: Vec<(usize, &'a str)>,
}

pub(super) fn has_energy(text: &str) -> bool {
    text.contains(TRIAL)
}

pub(super) fn is_session(text: &str) -> bool {
    [TRIAL, DETECTIONS, LOG_PREFIX].iter().any(|words| text.contains(words))
}

pub(super) fn parse(text: &str) -> Result<Session, Fault> {
    let blocks = blocks(text)?;
    if blocks.is_empty() || !text.contains(MEDIAN) {
        return Err(damaged(format!(
            "{RESULTS} lacks its trials, or the median that follows them"
        )));
    }
    let is_stream = text.contains(DETECTIONS);
    let trials = blocks.iter().map(|block| block.window(is_stream)).collect::<Result<_, _>>()?;
    Ok(Session { trials, ..Session::default() })
}

fn blocks(text: &str) -> Result<Vec<Block<'_>>, Fault> {
    let mut blocks: Vec<Block> = Vec::new();
    for (line, content) in numbered_lines(text) {
        if let Some((_, number)) = content.split_once(TRIAL) {
            let due = blocks.len();
            if number.trim().parse() != Ok(due) {
                return Err(damaged(format!("line {line} of {RESULTS} should start trial {due}")));
            }
            blocks.push(Block { heading_line: line, lines: Vec::new() });
        } else if let Some(block) = blocks.last_mut() {
            block.lines.push((line, content));
        }
    }
    Ok(blocks)
}

impl Block<'_> {
    fn window(&self, is_stream: bool) -> Result<Window, Fault> {
        let seconds: f64 = self.figure("Elapsed time", "")?;
        let inferences: NonZeroU64 = self.figure("Inferences", "")?;
        let microjoules: f64 = self.figure("Total Energy", "uJ")?;
        if !(1e-3..YEAR_S).contains(&seconds) {
            return Err(self.fault(&format!("lasts {seconds} s")));
        }
        let inferences = (!is_stream).then_some(inferences.get());
        Ok(Window { seconds, joules: microjoules / 1e6, inferences })
    }

    /// The number on the line `LABEL : NUMBER UNIT`.
    fn figure<T: FromStr>(&self, label: &str, unit: &str) -> Result<T, Fault> {
        let found = self.lines.iter().find_map(|(line, content)| {
            let (name, value) = content.split_once(':')?;
            (name.trim() == label).then_some((line, value))
        });
        let (line, value) = found.ok_or_else(|| self.fault(&format!("has no `{label}`")))?;
        // The runner may add a remark, as in `9.5  <<<< below minimum duration`.
        let value = value.split('<').next().unwrap_or_default().trim();
        let number = value.strip_suffix(unit).and_then(|number| number.trim().parse().ok());
        number.ok_or_else(|| {
            let form = format!("{label} : NUMBER {unit}");
            damaged(format!("line {line} of {RESULTS} is not `{}`", form.trim_end()))
        })
    }

    fn fault(&self, what: &str) -> Fault {
        damaged(format!("the trial at line {} of {RESULTS} {what}", self.heading_line))
    }
}
