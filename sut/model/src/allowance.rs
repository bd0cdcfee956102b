//! A limit on reading, for formats in which many parts can point at one. A small file could
//! otherwise take time and memory by the square of its size.

use std::cell::Cell;

use crate::ContentError;

/// A converter's file is read a few times over at most.
const READS_PER_BYTE: usize = 32;

pub(crate) struct Allowance(Cell<usize>);

impl Allowance {
    pub fn for_file(bytes: &[u8]) -> Self {
        Self(Cell::new(bytes.len().saturating_mul(READS_PER_BYTE)))
    }

    pub fn spend(&self, bytes: usize) -> Result<(), ContentError> {
        self.0.set(self.0.get().checked_sub(bytes).ok_or(ContentError::Damaged)?);
        Ok(())
    }
}
