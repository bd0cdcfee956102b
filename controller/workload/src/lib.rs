//! Turns data into a model's input tensors, and the model's output tensors into answers.
//!
//! The caller fills in [`DataSettings`] and opens a [`DataSet`]. This crate knows nothing about
//! labs or study files.
//!
//! Internal to wattrig: this API may change in any release.

mod answers;
mod combinations;
mod data_kind;
mod data_set;
pub mod declared;
pub mod evidence;
mod files;
mod image_file;
mod images;
pub mod keys;
pub mod labels;
mod npy;
mod random;
mod request;
mod sample_source;
mod sentences;
mod shape;
mod steps;

pub use answers::Reader;
pub use data_kind::Layout;
pub use data_set::{DataSet, Prepared};
pub use keys::{DataKeys, DataSettings, InputShape, InputShapes};
pub use steps::{ChannelOrder, Interpolation, Preset, Resize, Steps};
