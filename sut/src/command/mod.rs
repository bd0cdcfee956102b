//! Any program that speaks the protocol of `docs/command-devices.md` on its pipes is a device.

mod message;
mod pipes;
mod replies;

use std::path::{Path, PathBuf};

pub use message::{Layout, Reply};
use message::{ModelFiles, Request, VERSION};
use pipes::Pipes;
pub use replies::{NoReply, read_reply};
use wattrig_model::Manifest;
use wattrig_types::{Fault, ModelFormat, Setup, Tensor, TensorSpec};

use crate::{Backend, BackendError, Facts, Source};

/// What the agent's configuration says to start.
pub struct Program<'a> {
    /// Never empty.
    pub words: &'a [String],
    pub working_folder: &'a Path,
    /// An empty folder that outlasts the program, for the model's files.
    pub scratch: &'a Path,
}

pub struct Command {
    pipes: Pipes,
    facts: Facts,
    takes_text: bool,
    outputs: Vec<TensorSpec>,
    /// Set for a manifest. Other files often misstate their outputs, or leave them out.
    checked_batch: Option<usize>,
}

impl Command {
    pub fn open(program: &Program, source: &Source, setup: Setup) -> Result<Self, Fault> {
        let model = lay_out(source, program.scratch)?;
        let (takes_text, outputs) =
            (model.inputs.iter().all(TensorSpec::is_text), model.outputs.clone());
        let mut pipes = Pipes::start(program)?;
        let Setup { batch, threads, .. } = setup;
        let open = Request::Open { protocol: VERSION, model, batch, threads };
        let Reply::Opened { protocol, runtime: mut facts, settings } = pipes.ask(&open, &[])?.0
        else {
            return Err(pipes.breach("it did not answer `open` with `opened`").into());
        };
        if protocol != VERSION {
            let reason = format!("it speaks version {protocol}, and was asked for {VERSION}");
            return Err(pipes.breach(reason).into());
        }
        // A program that knows nothing of a setting would otherwise be recorded as having had it.
        if let Some(ignored) = setup.varied().find(|one| !settings.contains(&one.to_string())) {
            return Err(BackendError::Unsupported(ignored).into());
        }
        facts.insert("command".into(), program.words.join(" "));
        let checked_batch = (source.format == ModelFormat::Manifest).then_some(batch);
        Ok(Self { pipes, facts, takes_text, outputs, checked_batch })
    }

    /// A program that runs something else than the model would be timed all the same.
    fn check(&self, given: &[Tensor]) -> Result<(), BackendError> {
        let unfit = |what: String| Err(BackendError::Program(format!("it gave {what}")));
        if given.len() != self.outputs.len() {
            return unfit(format!(
                "{} outputs, and the model has {}",
                given.len(),
                self.outputs.len()
            ));
        }
        let Some(batch) = self.checked_batch else { return Ok(()) };
        let fits = |tensor: &Tensor, spec: &TensorSpec| {
            let mut sides = spec.shape.iter().zip(tensor.shape()).skip(usize::from(batch > 1));
            (spec.element, spec.shape.len()) == (tensor.element(), tensor.shape().len())
                && sides.all(|(due, is)| due.is_none_or(|due| due == *is))
        };
        match given.iter().zip(&self.outputs).find(|(tensor, spec)| !fits(tensor, spec)) {
            Some((tensor, spec)) => {
                unfit(format!("{} {:?} for {spec}", tensor.element(), tensor.shape()))
            }
            None => Ok(()),
        }
    }

    fn order(&mut self, request: &Request, tensors: &[Tensor]) -> Result<(), BackendError> {
        match self.pipes.ask(request, tensors)?.0 {
            Reply::Done => Ok(()),
            _ => Err(self.pipes.breach("it gave another reply where `done` was due")),
        }
    }
}

impl Backend for Command {
    fn describe(&self) -> Facts {
        self.facts.clone()
    }

    fn set_inputs(&mut self, inputs: &[Tensor]) -> Result<(), BackendError> {
        self.order(&Request::SetInputs { tensors: inputs.iter().map(Into::into).collect() }, inputs)
    }

    fn invoke(&mut self) -> Result<(), BackendError> {
        self.order(&Request::Invoke, &[])
    }

    fn outputs(&mut self) -> Result<Vec<Tensor>, BackendError> {
        match self.pipes.ask(&Request::GetOutputs, &[])? {
            (Reply::Outputs { .. }, tensors) => self.check(&tensors).map(|()| tensors),
            _ => Err(self.pipes.breach("it did not answer `get_outputs` with `outputs`")),
        }
    }

    fn takes_text(&self) -> bool {
        self.takes_text
    }

    fn is_lost(&self) -> bool {
        self.pipes.is_broken()
    }
}

/// Frameworks go by a file's extension, and those in the agent's cache have none.
fn lay_out(source: &Source, folder: &Path) -> Result<ModelFiles, Fault> {
    let write = |extension: &str, content: &[u8]| -> Result<PathBuf, Fault> {
        let path = folder.join("model").with_extension(extension);
        std::fs::write(&path, content).map(|()| path.clone()).map_err(|error| {
            let help = "free some space there, or give the agent another TMPDIR";
            Fault::caused(format!("cannot write {}", path.display()), &error, help)
        })
    };
    let (format, weights) = (source.format, source.weights.as_deref());
    let (interface, options, files) = if format == ModelFormat::Manifest {
        let manifest = Manifest::parse(Path::new("the manifest"), &source.graph)?;
        let extension = manifest.file.as_deref().and_then(Path::extension).unwrap_or_default();
        let file = weights.map(|content| write(&extension.to_string_lossy(), content));
        (manifest.interface(), manifest.options, Vec::from_iter(file.transpose()?))
    } else {
        let extension = match format {
            ModelFormat::Onnx => "onnx",
            ModelFormat::Tflite => "tflite",
            _ => "xml",
        };
        let mut files = vec![write(extension, &source.graph)?];
        files.extend(weights.map(|content| write("bin", content)).transpose()?);
        (source.read()?.interface, Default::default(), files)
    };
    Ok(ModelFiles { format, files, inputs: interface.inputs, outputs: interface.outputs, options })
}
