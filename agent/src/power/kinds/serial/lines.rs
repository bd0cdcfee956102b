//! Turns the bytes from a microcontroller into lines, and the lines into readings. The caller gives
//! the time at which the bytes arrived, so this file does no I/O.

use std::time::Duration;

use wattrig_types::{AgentClock, Stamp};

use super::timeline::{ReadingResult, Timeline};
use crate::power::columns::Columns;

/// The most bytes that a line may have, including its line feed.
pub const MAX_LINE_BYTES: usize = 256;

pub struct LineParser {
    columns: Columns,   // The meaning of each field of a line.
    timeline: Timeline, // Converts the lines' timestamps to the agent's clock.
    unfinished_line: Vec<u8>,
    /// Whether the start of the current line was dropped, because the line is too long.
    start_was_dropped: bool,
}

#[derive(Debug, PartialEq)]
pub enum ParsedInput {
    /// An unfinished line, a blank line or a comment.
    Nothing,
    /// A line that does not fit the columns, with its text.
    Invalid(String),
    /// A valid line, with the reading of the *previous* valid line, if any. Each reading is one
    /// line late, because a garbled timestamp only shows when it is compared with the next one.
    Valid(ReadingResult),
}

impl LineParser {
    /// Assumes that, in each second, some line arrives within `max_delay` of getting its timestamp.
    /// `window` is the time that a reading averages, or `None` for the time since the last line.
    pub fn new(columns: Columns, max_delay: Duration, window: Option<Duration>) -> Self {
        let timeline = Timeline::new(columns.time_unit_seconds(), max_delay, window);
        Self { columns, timeline, unfinished_line: Vec::new(), start_was_dropped: false }
    }

    /// Returns the usual time between lines, or `None` until about a second of lines has arrived.
    pub fn period(&self) -> Option<Duration> {
        self.timeline.period
    }

    /// Adds the next piece of input. Only the last byte of `piece` may be a line feed.
    pub fn push(&mut self, piece: &[u8], arrived: Stamp<AgentClock>) -> ParsedInput {
        self.unfinished_line.extend(piece);
        let length = self.unfinished_line.len();
        let has_ended = piece.ends_with(b"\n");
        if !has_ended && length < MAX_LINE_BYTES {
            return ParsedInput::Nothing;
        }
        let text = String::from_utf8_lossy(&self.unfinished_line).trim().to_owned();
        self.unfinished_line.clear();
        // Either part of a line that is too long could look valid, with a number cut in two.
        let is_whole = has_ended && !self.start_was_dropped && length <= MAX_LINE_BYTES;
        self.start_was_dropped = !has_ended;
        let fields = text.split([',', ';', '\t', ' ']).filter(|field| !field.is_empty());
        match self.columns.read(fields) {
            Some(line) if is_whole => ParsedInput::Valid(self.timeline.push(line, arrived)),
            _ if text.is_empty() || text.starts_with('#') => ParsedInput::Nothing,
            _ => ParsedInput::Invalid(text),
        }
    }
}
