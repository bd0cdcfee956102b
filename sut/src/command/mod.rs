//! The device `command`: a program of the user's that runs the model. wattrig talks to it through
//! its standard input and output, in the protocol of `docs/command-devices.md`.

mod message;
mod program;
mod replies;

use std::path::{Path, PathBuf};

use message::{ModelDescription, PROTOCOL_VERSION, Request};
pub use message::{Reply, TensorHeader};
pub use program::ProgramSpec;
use program::RunningProgram;
pub use replies::{NoReply, read_reply};
use wattrig_model::Manifest;
use wattrig_types::{Fault, ModelFormat, Setup, Tensor, TensorSpec};

use crate::{Backend, BackendError, Facts, ModelFiles};

pub struct CommandBackend {
    program: RunningProgram,
    facts: Facts,
    takes_text: bool,
    declared_outputs: Vec<TensorSpec>,
    /// Whether each output must have its declared type and shape. Only a manifest (the user's own
    /// description of a model) is trusted for that. Model files often misstate their outputs.
    checks_type_and_shape: bool,
    batch: usize,
}

impl CommandBackend {
    pub fn open(spec: &ProgramSpec, files: &ModelFiles, setup: Setup) -> Result<Self, Fault> {
        let model = write_model(files, spec.scratch_folder)?;
        let takes_text = model.inputs.iter().all(TensorSpec::is_text);
        let declared_outputs = model.outputs.clone();
        let mut program = RunningProgram::start(spec)?;
        let Setup { batch, threads, .. } = setup;
        let open = Request::Open { protocol: PROTOCOL_VERSION, model, batch, threads };
        let (reply, _) = program.ask(&open, &[])?;
        let Reply::Opened { protocol, runtime: mut facts, settings } = reply else {
            return Err(program.protocol_error("it did not answer `open` with `opened`").into());
        };
        if protocol != PROTOCOL_VERSION {
            let reason = format!(
                "it uses version {protocol} of the protocol, but wattrig needs version {PROTOCOL_VERSION}"
            );
            return Err(program.protocol_error(reason).into());
        }
        // `settings` lists what the program obeys. The results must not show one that it ignores.
        let mut non_defaults = setup.non_defaults();
        if let Some(ignored) = non_defaults.find(|one| !settings.contains(&one.to_string())) {
            return Err(BackendError::Unsupported(ignored).into());
        }
        facts.insert("command".into(), spec.command_line.join(" "));
        let checks_type_and_shape = files.format == ModelFormat::Manifest;
        Ok(Self { program, facts, takes_text, declared_outputs, checks_type_and_shape, batch })
    }

    /// Checks the outputs against the model's, so that a program that runs another model is caught.
    fn check_outputs(&self, outputs: &[Tensor]) -> Result<(), BackendError> {
        let given = outputs.len();
        let declared = self.declared_outputs.len();
        if given != declared {
            let reason = format!("it gave {given} outputs, and the model has {declared}");
            return Err(BackendError::ProgramFailed(reason));
        }
        for (output, spec) in outputs.iter().zip(&self.declared_outputs) {
            if self.checks_type_and_shape && !self.matches_declaration(output, spec) {
                let reason =
                    format!("it gave {} {:?} instead of {spec}", output.element(), output.shape());
                return Err(BackendError::ProgramFailed(reason));
            }
        }
        Ok(())
    }

    fn matches_declaration(&self, output: &Tensor, spec: &TensorSpec) -> bool {
        // In a batch, the first dimension counts the samples.
        let batch_dimensions = usize::from(self.batch > 1);
        let mut dimensions = spec.shape.iter().zip(output.shape()).skip(batch_dimensions);
        spec.element == output.element()
            && spec.shape.len() == output.shape().len()
            && dimensions.all(|(declared, given)| declared.is_none_or(|size| size == *given))
    }

    fn expect_done(&mut self, request: &Request, tensors: &[Tensor]) -> Result<(), BackendError> {
        let (Reply::Done, _) = self.program.ask(request, tensors)? else {
            return Err(self.program.protocol_error("it gave another reply instead of `done`"));
        };
        Ok(())
    }
}

impl Backend for CommandBackend {
    fn describe(&self) -> Facts {
        self.facts.clone()
    }

    fn set_inputs(&mut self, inputs: &[Tensor]) -> Result<(), BackendError> {
        let headers = inputs.iter().map(TensorHeader::from).collect();
        self.expect_done(&Request::SetInputs { tensors: headers }, inputs)
    }

    fn invoke(&mut self) -> Result<(), BackendError> {
        self.expect_done(&Request::Invoke, &[])
    }

    fn outputs(&mut self) -> Result<Vec<Tensor>, BackendError> {
        let (Reply::Outputs { .. }, tensors) = self.program.ask(&Request::GetOutputs, &[])? else {
            let reason = "it did not answer `get_outputs` with `outputs`";
            return Err(self.program.protocol_error(reason));
        };
        self.check_outputs(&tensors)?;
        Ok(tensors)
    }

    fn takes_text(&self) -> bool {
        self.takes_text
    }

    fn is_lost(&self) -> bool {
        self.program.is_broken // The device is lost if every later call would fail too.
    }
}

/// Writes the model's files into `folder`, and describes them for the program. Frameworks choose a
/// reader by a file's extension, and the files in the agent's cache have none.
fn write_model(model: &ModelFiles, folder: &Path) -> Result<ModelDescription, Fault> {
    let mut files = Vec::new();
    let mut options = toml::Table::new();
    let interface = if model.format == ModelFormat::Manifest {
        // `graph` is the manifest. `weights` is the file that it names, which wattrig cannot parse.
        let manifest = Manifest::parse(Path::new("the manifest"), &model.graph)?;
        if let Some(content) = &model.weights {
            let extension = manifest.file.as_deref().and_then(Path::extension).unwrap_or_default();
            files.push(write_file(folder, &extension.to_string_lossy(), content)?);
        }
        options.clone_from(&manifest.options);
        manifest.interface()
    } else {
        let extension = match model.format {
            ModelFormat::Onnx => "onnx",
            ModelFormat::Tflite => "tflite",
            _ => "xml", // OpenVINO's IR, whose weights are in a separate `.bin` file.
        };
        files.push(write_file(folder, extension, &model.graph)?);
        if let Some(weights) = &model.weights {
            files.push(write_file(folder, "bin", weights)?);
        }
        model.parse()?.interface
    };
    let wattrig_model::Interface { inputs, outputs } = interface;
    Ok(ModelDescription { format: model.format, files, inputs, outputs, options })
}

fn write_file(folder: &Path, extension: &str, content: &[u8]) -> Result<PathBuf, Fault> {
    let path = folder.join("model").with_extension(extension);
    std::fs::write(&path, content).map_err(|error| {
        let help = "free some space there, or set the agent's TMPDIR to another folder";
        Fault::with_cause(format!("cannot write {}", path.display()), &error, help)
    })?;
    Ok(path)
}
