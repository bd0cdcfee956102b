//! Limits how many bytes a parser may copy from a model file. Many offsets in a file can point to
//! the same data, so a hostile file's cost in time and memory could be quadratic in its size.

use std::cell::Cell;

use crate::error::{ContentError, ContentResult};

/// Parsing a genuine model copies each byte only a few times, so this limit is generous.
const READS_PER_BYTE: usize = 32;

/// The number of bytes that may still be read.
pub(crate) struct ReadBudget(Cell<usize>);

impl ReadBudget {
    pub fn for_file(bytes: &[u8]) -> Self {
        Self(Cell::new(bytes.len().saturating_mul(READS_PER_BYTE)))
    }

    /// Counts `bytes` as read. A file that exceeds its budget is reported as damaged.
    pub fn spend(&self, bytes: usize) -> ContentResult<()> {
        self.0.set(self.0.get().checked_sub(bytes).ok_or(ContentError::Damaged)?);
        Ok(())
    }
}
