//! Every way in which loading or running a model can fail, with the help that users get for each.

use std::path::PathBuf;

use wattrig_model::ContentError;
use wattrig_types::{ErrorWithHelp, Fault, ModelFormat, Setting};

/// The controller puts "device `NAME`: " in front, so a leading "it" or "its" is the device.
#[derive(Debug, thiserror::Error)]
pub enum BackendError {
    // `title` is the runtime's name, as the user reads it.
    #[error("{title} is not installed (there is no {})", path.display())]
    NotInstalled { title: &'static str, help: &'static str, path: PathBuf },
    #[error("cannot load {} as {title}: {reason}", path.display())]
    UnusableLibrary { title: &'static str, help: &'static str, path: PathBuf, reason: String },
    #[error("cannot read the model")]
    Model(#[from] ContentError),
    #[error("the model is not in the format {0}, although that format was declared for it")]
    WrongFormat(ModelFormat),
    #[error("{runtime} cannot load the model: {reason}")]
    Load { runtime: &'static str, reason: String },
    // rten is the runtime that is built in as the device `cpu`.
    #[error("rten cannot load the model: {0}")]
    CpuLoad(String),
    #[error("rten failed to run the model: {0}")]
    CpuInvoke(String),
    #[error("the sample does not fit the model: {0}")]
    Input(String),
    #[error("{runtime} failed to run the model: {reason}")]
    Invoke { runtime: &'static str, reason: String },
    #[error("this device cannot change `{0}` from its default")]
    Unsupported(Setting),
    #[error("`threads` is {asked}, and the device can use only {max}")]
    Threads { asked: usize, max: usize },
    #[error("`batch` cannot be {batch} for this model: {reason}")]
    CannotSetBatch { batch: usize, reason: String },
    #[error("it accepts the model, but refuses a `batch` of {batch}")]
    BatchRefused { batch: usize },
    #[error("{runtime} does not list {wanted}; it lists {}", list_or_none(listed))]
    DeviceNotListed { runtime: &'static str, wanted: String, listed: Vec<String> },
    #[error("the model is not compiled for the Edge TPU, so the host's processor would run it")]
    NotForEdgeTpu,
    #[error("libedgetpu cannot open {path}")]
    EdgeTpuOpen { path: String },
    #[error("libedgetpu ({version}) cannot load the model: {reason}")]
    EdgeTpuLoad { version: String, reason: &'static str },
    #[error("`clock` is max, but this libedgetpu is the standard build, which allows only std")]
    ClockLowered,
    // MYRIAD is OpenVINO's plugin for the NCS2 stick.
    #[error("the MYRIAD plugin cannot compile the model: {0}")]
    MyriadCompile(String),
    #[error("MYRIAD compiles the model, but cannot start it on the stick {name}: {reason}")]
    MyriadStart { name: String, reason: String },
    // The next four are for a `command` device: the user's own program, used as a device.
    #[error("cannot start {}", program.display())]
    ProgramStart { program: PathBuf, source: std::io::Error },
    #[error("its program failed: {0}")]
    ProgramFailed(String),
    #[error("its program broke the protocol: {0}")]
    Protocol(String),
    #[error("its program ended ({0})")]
    ProgramEnded(String),
    #[error("the simulated stick was unplugged")]
    Unplugged,
    #[error("cannot use the simulation's file {}", path.display())]
    Simulation { path: PathBuf, source: std::io::Error },
}

impl ErrorWithHelp for BackendError {
    fn remedy(&self) -> String {
        match self {
            Self::NotInstalled { help, .. } | Self::UnusableLibrary { help, .. } => *help,
            Self::Model(error) => return error.remedy(),
            Self::Load { .. } | Self::Invoke { .. } => {
                "check that the model is intact and uses only operators that this runtime has; \
                 if necessary, export it again or choose another device with -d"
            }
            Self::CpuLoad(_) | Self::CpuInvoke(_) => {
                "`cpu` lacks some of ONNX's operators and types: run `wattrig install onnxruntime`, \
                 and use -d onnxruntime; if that fails too, check the model and export it again"
            }
            Self::WrongFormat(_) => "declare the format that the file really has",
            Self::Input(_) => "check the model's input types and shapes",
            Self::Unsupported(_) => "do not set that key",
            Self::Threads { .. } => "lower `threads`",
            Self::CannotSetBatch { .. } => {
                "export the model with an open batch dimension, or leave `batch` out; \
                 `samples_per_query` puts several samples in a query without a batch"
            }
            Self::BatchRefused { .. } => "lower `batch`",
            Self::DeviceNotListed { .. } => {
                "name one of the listed devices; a device is not listed while another program uses \
                 it, if its driver is missing, or if this user has no permission to use it"
            }
            Self::NotForEdgeTpu => "compile it with `edgetpu_compiler`, and use the compiled file",
            Self::EdgeTpuOpen { .. } | Self::MyriadStart { .. } => {
                "check that no other program uses the stick, and that this user may open it before \
                 and after it boots (the udev rules in deploy/99-wattrig.rules allow that); then \
                 try another cable, or a powered hub"
            }
            Self::EdgeTpuLoad { .. } => {
                "if the model needs a newer runtime version, upgrade libedgetpu, or compile for the \
                 installed version with `edgetpu_compiler -m VERSION`; otherwise check that libedgetpu was \
                 built for this TFLite, and that TFLite has the operators that run on the host"
            }
            Self::ClockLowered => {
                "use the max build of libedgetpu, which has both clock speeds (`wattrig install \
                 coral` gives the steps), or --set clock=std"
            }
            Self::MyriadCompile(_) => {
                "the NCS2 computes in FP16: give it a float model, not a quantized one, with fixed \
                 shapes and operators that OpenVINO 2022 knows"
            }
            Self::ProgramStart { .. } => {
                "correct `command` in the agent's configuration: a program on the agent's PATH, or \
                 the path of an executable file, and then its arguments"
            }
            Self::ProgramFailed(_) | Self::ProgramEnded(_) => {
                "check that the device's program runs on the agent's host, and accepts this model"
            }
            Self::Protocol(_) => {
                "make the program print only the replies of docs/command-devices.md to standard \
                 output, and everything else to standard error"
            }
            Self::Unplugged => "try another cable, or a powered hub",
            Self::Simulation { .. } => "set the agent's `wire` and `cache_dir` to writable paths",
        }
        .into()
    }

    /// Only an error that a program must recognise has a code.
    fn code(&self) -> Option<&'static str> {
        matches!(self, Self::BatchRefused { .. }).then_some(Fault::BATCH_REFUSED)
    }
}

fn list_or_none(names: &[String]) -> String {
    if names.is_empty() { "none".into() } else { names.join(", ") }
}
