//! Provides the fuzz targets. They check the invariants that each parser must keep for any input.
//! The crate in `fuzz/` also compiles this folder.

pub mod conf;
pub mod frames;
pub mod imports;
pub mod ir;
pub mod labels;
mod memory;
pub mod model;
pub mod onnx;
pub mod preprocessing;
pub mod replay;
pub mod serial;
pub mod tflite;

use wattrig_types::Fault;

/// A parser may allocate this many bytes, plus [`MEMORY_PER_BYTE`] for each byte of its input.
const BASE_MEMORY: usize = 10 << 20;
/// Two bytes of protobuf can decode to a struct of several hundred bytes, and the vector that
/// stores these structs doubles its capacity when it grows.
const MEMORY_PER_BYTE: usize = 512;
/// This marker separates the files in an input that contains several files.
const SEPARATOR: &[u8] = b"\x1c\x1c\x1c\x1c";

pub const TARGETS: [Target; 10] = [
    conf::TARGET,
    labels::TARGET,
    preprocessing::TARGET,
    onnx::TARGET,
    tflite::TARGET,
    ir::TARGET,
    serial::TARGET,
    replay::TARGET,
    imports::TARGET,
    frames::TARGET,
];

/// A fuzz target: a named group of related parsers.
pub struct Target {
    pub name: &'static str,
    /// The first byte of an input selects one of these parsers.
    pub parsers: &'static [Parser],
}

pub struct Parser {
    /// Parses the input, and panics if an invariant is broken. Returns whether the parser accepted
    /// the input.
    pub check: fn(&[u8]) -> bool,
    /// Returns valid inputs, from which fuzzing starts.
    pub seeds: fn() -> Vec<Vec<u8>>,
}

impl Target {
    pub fn check(&self, input: &[u8]) -> bool {
        let Some((&choice, bytes)) = input.split_first() else { return false };
        let check = self.parsers[usize::from(choice) % self.parsers.len()].check;
        within_memory(bytes, check)
    }

    /// Returns the seeds of all parsers. Each starts with the byte that selects its parser.
    pub fn seeds(&self) -> Vec<Vec<u8>> {
        let seeds_of = |(choice, parser): (u8, &Parser)| {
            (parser.seeds)().into_iter().map(move |seed| [vec![choice], seed].concat())
        };
        (0..).zip(self.parsers).flat_map(seeds_of).collect()
    }
}

/// Runs `parse`, and asserts that it stayed within the memory limit for an input of this size.
pub fn within_memory<T>(bytes: &[u8], parse: impl FnOnce(&[u8]) -> T) -> T {
    let (outcome, peak) = memory::peak_of(|| parse(bytes));
    let allowed = BASE_MEMORY + MEMORY_PER_BYTE * bytes.len();
    assert!(peak <= allowed, "{} bytes of input took {peak} bytes of memory", bytes.len());
    outcome
}

/// Returns the parsed value, or `None` after an error. Asserts that an error has a message and
/// help.
fn accepted<T>(outcome: Result<T, impl Into<Fault>>) -> Option<T> {
    let assert_has_message_and_help = |fault: Fault| {
        assert!(!fault.message.trim().is_empty() && !fault.help.trim().is_empty(), "{fault:?}");
    };
    outcome.map_err(|error| assert_has_message_and_help(error.into())).ok()
}

/// Splits an input into `N` files. If the input has fewer files, the remaining ones are empty.
fn files<const N: usize>(mut bytes: &[u8]) -> [&[u8]; N] {
    std::array::from_fn(|_| {
        let end = bytes.windows(SEPARATOR.len()).position(|window| window == SEPARATOR);
        let (file, rest) = bytes.split_at(end.unwrap_or(bytes.len()));
        bytes = rest.get(SEPARATOR.len()..).unwrap_or_default();
        file
    })
}

/// Joins several files into one input, which [`files`] can split again.
fn joined(files: &[&dyn AsRef<[u8]>]) -> Vec<u8> {
    files.iter().map(|file| file.as_ref()).collect::<Vec<_>>().join(SEPARATOR)
}
