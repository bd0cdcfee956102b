//! Stores a sensor's readings, each as a [`Window`], in order of time. They may not fit in memory,
//! so they are packed into a [`Spool`]: a compressed list that is kept in a file once it is long.
//! It is read in blocks, and only the most recently used blocks are kept unpacked.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::ops::Range;
use std::rc::Rc;

use wattrig_types::{ControllerClock, Stamp};

use super::Span;
use super::window::{INTEGERS_PER_WINDOW, Window};
use crate::spool::{RECORDS_PER_BLOCK, Spool};

const MAX_UNPACKED_BLOCKS: usize = 4;

pub(super) struct WindowStore {
    packed: Spool<INTEGERS_PER_WINDOW>,
    /// For each block, the midpoint in time of its first window.
    block_starts: Vec<Stamp<ControllerClock>>,
    /// The cache of unpacked blocks, with the most recently used block in front.
    unpacked: RefCell<VecDeque<Block>>,
}

#[derive(Clone)]
struct Block {
    number: usize,
    windows: Rc<Vec<Window>>,
}

/// Accepts windows in any order, and sorts them if that is needed.
#[derive(Default)]
pub(super) struct StoreBuilder {
    packed: Spool<INTEGERS_PER_WINDOW>,
    block_starts: Vec<Stamp<ControllerClock>>,
    last_middle: Option<Stamp<ControllerClock>>,
    is_out_of_order: bool,
}

/// An iterator over consecutive windows of a store.
#[derive(Clone)]
pub struct Windows<'a> {
    store: &'a WindowStore,
    remaining: Range<usize>,
    current_block: Option<Block>,
}

impl StoreBuilder {
    pub fn push(&mut self, window: &Window) {
        let middle = window.middle();
        if self.packed.len().is_multiple_of(RECORDS_PER_BLOCK) {
            self.block_starts.push(middle);
        }
        self.is_out_of_order |= self.last_middle > Some(middle);
        self.last_middle = Some(middle);
        self.packed.push(window.pack());
    }

    pub fn finish(self) -> WindowStore {
        let Self { packed, block_starts, is_out_of_order, .. } = self;
        if is_out_of_order {
            // A packed window starts with its middle, so this sorts by that time.
            return Spool::sorted(packed.iter()).iter().map(Window::unpack).collect();
        }
        WindowStore { packed, block_starts, unpacked: RefCell::default() }
    }
}

impl FromIterator<Window> for WindowStore {
    fn from_iter<I: IntoIterator<Item = Window>>(windows: I) -> Self {
        let mut builder = StoreBuilder::default();
        windows.into_iter().for_each(|window| builder.push(&window));
        builder.finish()
    }
}

impl WindowStore {
    pub fn len(&self) -> usize {
        self.packed.len()
    }

    pub fn all(&self) -> Windows<'_> {
        self.range(0..self.len())
    }

    pub fn range(&self, positions: Range<usize>) -> Windows<'_> {
        Windows { store: self, remaining: positions, current_block: None }
    }

    /// The positions of the windows whose middle lies in `span`.
    pub fn positions(&self, span: &Span) -> Range<usize> {
        let start = self.count_before(span.start);
        let end = if span.end > span.start { self.count_before(span.end) } else { start };
        start..end
    }

    fn count_before(&self, at: Stamp<ControllerClock>) -> usize {
        let earlier_blocks = self.block_starts.partition_point(|start| *start < at);
        let Some(number) = earlier_blocks.checked_sub(1) else { return 0 };
        let in_block = self.block(number).windows.partition_point(|window| window.middle() < at);
        number * RECORDS_PER_BLOCK + in_block
    }

    fn block(&self, number: usize) -> Block {
        let mut unpacked = self.unpacked.borrow_mut();
        let index = unpacked.iter().position(|block| block.number == number);
        let cached = index.and_then(|index| unpacked.remove(index));
        let block = cached.unwrap_or_else(|| self.unpack(number));
        unpacked.truncate(MAX_UNPACKED_BLOCKS - 1);
        unpacked.push_front(block.clone());
        block
    }

    fn unpack(&self, number: usize) -> Block {
        let start = number * RECORDS_PER_BLOCK;
        let records = self.packed.range(start..self.len().min(start + RECORDS_PER_BLOCK));
        Block { number, windows: Rc::new(records.map(Window::unpack).collect()) }
    }
}

impl Windows<'_> {
    fn window_at(&mut self, position: usize) -> Window {
        let number = position / RECORDS_PER_BLOCK;
        self.current_block.take_if(|block| block.number != number);
        let block = self.current_block.get_or_insert_with(|| self.store.block(number));
        block.windows[position % RECORDS_PER_BLOCK].clone()
    }
}

impl Iterator for Windows<'_> {
    type Item = Window;

    fn next(&mut self) -> Option<Window> {
        self.remaining.next().map(|position| self.window_at(position))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.remaining.size_hint()
    }
}

impl DoubleEndedIterator for Windows<'_> {
    fn next_back(&mut self) -> Option<Window> {
        self.remaining.next_back().map(|position| self.window_at(position))
    }
}

impl ExactSizeIterator for Windows<'_> {}
