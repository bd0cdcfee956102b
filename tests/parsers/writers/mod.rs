//! Writes valid files for the parser tests. The writers follow each format's definition, and do not
//! use the code under test.

pub mod imports;
pub mod ir;
pub mod matlab;
pub mod onnx;
pub mod tflite;
