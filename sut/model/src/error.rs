//! The errors for a model that cannot be read or used, with advice for the user.

use std::path::PathBuf;

use wattrig_types::{ByteSize, ErrorWithHelp};

/// An ONNX model and its external data are joined into one protobuf message, which has this limit.
pub(crate) const MAX_BYTES_WITH_DATA: u64 = 2 << 30;

#[derive(Debug, thiserror::Error)]
pub enum ModelError {
    #[error("cannot read the model {}", path.display())]
    Read { path: PathBuf, source: std::io::Error },
    #[error("cannot read the model's weights in {}", path.display())]
    Weights { path: PathBuf, source: std::io::Error },
    #[error("cannot read {}, which the manifest names", path.display())]
    ManifestFile { path: PathBuf, source: std::io::Error },
    #[error("cannot use the model {}", path.display())]
    Content { path: PathBuf, source: ContentError },
}

/// What is wrong inside a model file. External data is ONNX's term for weights in other files.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum ContentError {
    #[error("it is not a complete ONNX, TFLite or OpenVINO IR file")]
    Unrecognised,
    #[error("this file is damaged or cut short")]
    Damaged,
    #[error("its tensor `{0}` has a type that wattrig cannot handle")]
    ElementType(String),
    #[error("its weights are in a separate file")]
    ExternalWeights, // Users see this for TFLite. For ONNX, wattrig then reads the external data.
    #[error("its external data is at {0:?}, which is outside its folder")]
    DataOutside(String),
    #[error("cannot read its external data in {location:?}: {why}")]
    DataUnreadable { location: String, why: String },
    #[error("its external data in {0:?} is shorter than the model says")]
    DataFileTooShort(String),
    #[error("with its external data it is larger than {}", ByteSize(MAX_BYTES_WITH_DATA))]
    DataTooLarge,
    #[error("it has an `EPContext` node, which refers to a compiled part in another file")]
    CompiledContext,
    #[error("a runtime would read it as {0}, but wattrig reads it as another format")]
    AmbiguousFormat(&'static str), // The name of the format that the runtime would see.
    #[error("the offset or the size of one of its constants is not a valid number of bytes")]
    InvalidOffset, // In an IR's .xml, or in an ONNX tensor's reference to its external data.
    #[error("it is an IR of version {0}, which OpenVINO no longer reads")]
    OldIr(u32),
    #[error("it needs {needed} bytes of weights, and its .bin file has {found}")]
    ShortWeights { needed: u64, found: usize },
}

pub(crate) type ContentResult<T> = Result<T, ContentError>;

impl ErrorWithHelp for ModelError {
    fn remedy(&self) -> String {
        match self {
            Self::Read { .. } => {
                "give the path of an .onnx, .tflite or .xml file or of a manifest, a name from \
                 `wattrig install`, or builtin:mobilenet-v1"
            }
            Self::Weights { .. } => "keep an IR's .bin file beside its .xml, with the same name",
            Self::ManifestFile { .. } => {
                "set `file` to the path of one file, relative to the manifest's folder"
            }
            Self::Content { source, .. } => return source.remedy(),
        }
        .into()
    }
}

impl ErrorWithHelp for ContentError {
    fn remedy(&self) -> String {
        match self {
            Self::Unrecognised | Self::Damaged | Self::InvalidOffset => {
                "copy or download it again, and check that it is an .onnx or .tflite file, or an \
                 IR's .xml"
            }
            Self::ElementType(_) => {
                "export it with inputs and outputs of float32, float16, bool, uint8, or int8 to int64"
            }
            Self::ExternalWeights => "save the model as a single file",
            Self::DataOutside(_) => {
                "save the model again with its data in its own folder, as files and not as links"
            }
            Self::DataUnreadable { .. } | Self::DataFileTooShort(_) => {
                "copy the .onnx file and all its data files again, together and without renaming them"
            }
            Self::DataTooLarge => {
                "quantize it, or use a `command` device, and pass the model's folder to your \
                 program in the manifest's options"
            }
            Self::CompiledContext => "use the original model, from before it was compiled",
            Self::AmbiguousFormat(_) => "give the .onnx, .tflite or .xml file that the exporter wrote",
            Self::OldIr(_) => "convert the model again with OpenVINO 2020 or later",
            Self::ShortWeights { .. } => "copy the .xml and the .bin again, as a pair",
        }
        .into()
    }
}
