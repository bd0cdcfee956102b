//! The systems under test (SUT): the code that loads a model on a device and runs it. Each kind of
//! device implements the trait [`Backend`].
//!
//! Internal to wattrig: this API may change in any release.

mod backend;
mod batch;
pub mod command;
mod error;
mod library;
mod model_files;
mod runtime;
pub mod runtimes;
pub mod sim;
pub mod wire; // The file in which a simulated stick logs its power.

pub use backend::{Backend, Facts, check_input_count, facts};
pub use error::BackendError;
pub use library::VendorLibrary;
pub use model_files::ModelFiles;
pub use runtime::{OpenRequest, Runtime, WorkerProgram};
pub use runtimes::cpu::Cpu;

/// Tests the code examples of `docs/adding-a-runtime.md` as doctests.
#[cfg(doctest)]
#[doc = include_str!("../../docs/adding-a-runtime.md")]
struct AddingARuntimePage;
