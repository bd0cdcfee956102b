//! What must hold of each parser, whatever its input. `fuzz/` compiles this folder too.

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

/// A parser may hold this much, and [`MEMORY_PER_BYTE`] more for each byte of its input.
const BASE_MEMORY: usize = 10 << 20;
/// Two bytes of protobuf can make a structure of some hundreds, in a list that doubles.
const MEMORY_PER_BYTE: usize = 512;
/// Between the parts of an input that stands for several files.
const BETWEEN_FILES: &[u8] = b"\x1c\x1c\x1c\x1c";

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

pub struct Target {
    pub name: &'static str,
    /// An input's first byte picks one.
    pub parsers: &'static [Parser],
}

pub struct Parser {
    /// Panics if an invariant is broken. True if the input was accepted.
    pub check: fn(&[u8]) -> bool,
    /// Inputs that it accepts.
    pub seeds: fn() -> Vec<Vec<u8>>,
}

impl Target {
    pub fn check(&self, input: &[u8]) -> bool {
        let Some((&choice, bytes)) = input.split_first() else { return false };
        let check = self.parsers[usize::from(choice) % self.parsers.len()].check;
        within_memory(bytes, check)
    }

    pub fn seeds(&self) -> Vec<Vec<u8>> {
        let of = |(choice, parser): (u8, &Parser)| {
            (parser.seeds)().into_iter().map(move |seed| [vec![choice], seed].concat())
        };
        (0..).zip(self.parsers).flat_map(of).collect()
    }
}

pub fn within_memory<T>(bytes: &[u8], parse: impl FnOnce(&[u8]) -> T) -> T {
    let (outcome, peak) = memory::peak_of(|| parse(bytes));
    let allowed = BASE_MEMORY + MEMORY_PER_BYTE * bytes.len();
    assert!(peak <= allowed, "{} bytes of input took {peak} bytes of memory", bytes.len());
    outcome
}

/// The value, if there is one. An error must say what is wrong, and what to do.
fn accepted<T>(outcome: Result<T, impl Into<Fault>>) -> Option<T> {
    let explains = |fault: Fault| {
        assert!(!fault.message.trim().is_empty() && !fault.help.trim().is_empty(), "{fault:?}");
    };
    outcome.map_err(|error| explains(error.into())).ok()
}

/// Those that are missing are empty.
fn files<const N: usize>(mut bytes: &[u8]) -> [&[u8]; N] {
    std::array::from_fn(|_| {
        let end = bytes.windows(BETWEEN_FILES.len()).position(|four| four == BETWEEN_FILES);
        let (file, rest) = bytes.split_at(end.unwrap_or(bytes.len()));
        bytes = rest.get(BETWEEN_FILES.len()..).unwrap_or_default();
        file
    })
}

fn joined(files: &[&dyn AsRef<[u8]>]) -> Vec<u8> {
    files.iter().map(|file| file.as_ref()).collect::<Vec<_>>().join(BETWEEN_FILES)
}
