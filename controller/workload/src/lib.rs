//! Turns data into a model's input tensors, and the model's outputs into answers.
//!
//! The caller fills in [`DataSettings`] and opens a [`DataSet`]. This crate never knows of labs or
//! study files.
//!
//! Internal to wattrig: this API may change in any release.

mod answers;
mod combinations;
mod data_set;
pub mod declared;
pub mod evidence;
mod files;
mod image_file;
mod images;
pub mod keys;
pub mod labels;
mod layout;
mod npy;
mod random;
mod sentences;
mod shape;
mod source;
mod steps;

pub use answers::Reader;
pub use data_set::{DataSet, Prepared};
pub use keys::{DataKeys, DataSettings, InputShape, InputShapes};
pub use layout::Layout;
pub use steps::{ChannelOrder, Interpolation, Preset, Resize, Steps};
