//! Turns data into a model's input tensors, and the model's output tensors into answers.
//!
//! The caller fills in [`DataSettings`], which include the study keys ([`DataKeys`]), and opens a
//! [`DataSet`]. This crate knows nothing about labs or study files.
//!
//! Internal to wattrig: this API may change in any release.

mod answers;
mod combinations; // Data of ready-made tensors, with one NumPy array for each input of the model.
mod data_kind;
mod data_set;
mod files;
mod image_file;
mod images;
pub mod keys; // The study keys that concern the data.
pub mod labels;
pub mod model_metadata;
mod npy;
pub mod preprocessing_search;
mod random;
mod request; // The arguments for opening a data set.
mod sample_source;
mod sentences;
mod shape;
mod steps; // The steps of the preprocessing.

pub use answers::AnswerReader;
pub use data_kind::DataKind;
pub use data_set::{DataSet, PreparedSample};
pub use keys::{DataKeys, DataSettings, InputShape, InputShapes};
pub use steps::{ChannelOrder, Interpolation, PreprocessingSteps, Preset, Resize};
