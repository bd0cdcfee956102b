//! Valid files, written from each format's definition and not with the code under test.

pub mod imports;
pub mod ir;
pub mod matlab;
pub mod onnx;
pub mod tflite;
