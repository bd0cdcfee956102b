//! From a board's bytes to readings. It is told the time, and does no I/O.

use std::time::Duration;

use wattrig_proto::v1;
use wattrig_types::{AgentClock, Fault, Stamp};

use super::timeline::Timeline;
use crate::power::columns::Columns;

/// With its line feed.
pub const LONGEST_LINE: usize = 256;

pub struct Lines {
    columns: Columns,
    timeline: Timeline,
    unfinished: Vec<u8>,
    /// The start of this line has been dropped.
    is_rest: bool,
}

#[derive(Debug, PartialEq)]
pub enum Heard {
    /// A part of a line, a blank line or a comment.
    Nothing,
    Bad(String),
    /// A good line, and what came of the one before it.
    Sample(Result<Option<v1::Reading>, Fault>),
}

impl Lines {
    pub fn new(columns: Columns, latency: Duration, window: Option<Duration>) -> Self {
        let timeline = Timeline::new(columns.tick(), latency, window);
        Self { columns, timeline, unfinished: Vec::new(), is_rest: false }
    }

    /// Known once the lines have been watched for a while.
    pub fn period(&self) -> Option<Duration> {
        self.timeline.period()
    }

    /// `piece` has no line feed before its end.
    pub fn take(&mut self, piece: &[u8], arrived: Stamp<AgentClock>) -> Heard {
        self.unfinished.extend(piece);
        let (length, is_ended) = (self.unfinished.len(), piece.ends_with(b"\n"));
        if !is_ended && length < LONGEST_LINE {
            return Heard::Nothing;
        }
        let text = String::from_utf8_lossy(&self.unfinished).trim().to_owned();
        self.unfinished.clear();
        // Either end of a line that is too long may look like a sample, with a number cut in two.
        let is_rest = std::mem::replace(&mut self.is_rest, !is_ended);
        let is_whole = is_ended && !is_rest && length <= LONGEST_LINE;
        let fields = text.split([',', ';', '\t', ' ']).filter(|field| !field.is_empty());
        match self.columns.read(fields).filter(|_| is_whole) {
            Some(line) => Heard::Sample(self.timeline.take(line, arrived)),
            None if text.is_empty() || text.starts_with('#') => Heard::Nothing,
            None => Heard::Bad(text),
        }
    }
}
