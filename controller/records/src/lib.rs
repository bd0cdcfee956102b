//! Reads and writes the *records*: the files in a results folder. Only this crate defines their
//! names and formats. It computes no metric.
//!
//! `docs/records.md` describes the records. Users keep them for years, so no field may be changed
//! or removed. A new field needs a default value, for reading older records.
//!
//! Internal to wattrig: this API may change in any release.

mod answers;
mod attempt;
pub mod checksums;
mod error;
mod events;
pub mod files;
mod folder;
mod host;
pub mod import;
pub mod layout;
mod loadgen;
mod preprocessing;
mod rows;
mod run;
mod scoring;
mod study;

pub use answers::{
    AnnotatedImage, AnnotatedObject, Answer, AnswerLine, FoundBox, JsonLine, RetryLine,
    TensorValues, Truth, TruthLine,
};
pub use attempt::{Attempt, attempts};
pub use error::FolderError;
pub use events::{Event, Phase};
pub use files::RecordWriter;
pub use folder::{Folder, read_run};
pub use host::{CpuPolicy, HostRecord};
pub use layout::{ACCURACY_FOLDER, FORMAT_VERSION, REFERENCE_FOLDER};
pub use loadgen::{ConfRecord, LoadgenRecord, PeakRecord, PeakSearchEnd, Trial};
pub use preprocessing::{
    ChoiceScore, ExcludedChoice, Origin, PreprocessingSearch, PreprocessingStep, StepOrigins,
    TriedChoice,
};
pub use rows::{
    ClockProbeRow, CsvRow, HealthRow, OutputRow, PowerRow, QueryRow, SampleRow, SampleStatus,
};
pub use run::{
    DataRecord, DeviceRecord, HelperRecord, ModelRecord, Params, RunRecord, SensorRecord,
    WorkRecord, is_polling,
};
pub use scoring::{
    BoxOrder, Classification, Combinations, Detection, Numbering, Scoring, Translation,
};
pub use study::{
    CellRecord, ImportRecord, ImportSource, LabDeviceRecord, LabRecord, Seed, StudyRecord,
};
