//! Sentences to translate, one on each line, and their references on the same lines of another file.

use std::path::Path;
use std::sync::Arc;

use wattrig_model::Interface;
use wattrig_records::Truth;
use wattrig_types::{Fault, Sha256, Tensor, text};

use crate::answers::Reader;
use crate::layout::SOURCES;
use crate::source::{Opened, Sample, Source};

struct Sentences {
    sources: Vec<String>,
    /// Empty if they are not scored.
    references: Vec<String>,
}

pub(crate) fn open(
    folder: &Path,
    references: &Path,
    model: &Interface,
    scored: bool,
) -> Result<Opened, Fault> {
    let path = folder.join(SOURCES);
    if !matches!(&model.inputs[..], [input] if input.is_text()) {
        return Err(Fault::new(
            format!("{} holds text, and the model does not take that alone", path.display()),
            "use a manifest whose input has element = \"text\", on a `command` device; docs/command-devices.md shows how",
        ));
    }
    let mut this = Sentences { sources: lines(&path)?, references: Vec::new() };
    if scored {
        this.references = lines(references)?;
        this.check_alignment(&path, references)?;
    }
    Ok((Arc::new(this), scored.then(|| Reader::of_text(&model.outputs)).transpose()?))
}

/// WMT's files have stray carriage returns inside their lines, so one ends a line only where
/// nothing else does.
fn lines(path: &Path) -> Result<Vec<String>, Fault> {
    let help = "source.txt has a sentence on each line, and reference.txt its translation";
    let text = text::read(path, help)?;
    let (text, end) = (text.trim_end(), if text.contains('\n') { '\n' } else { '\r' });
    if text.is_empty() {
        return Err(Fault::new(format!("{} is empty", path.display()), help));
    }
    Ok(text.split(end).map(|line| line.trim().into()).collect())
}

impl Sentences {
    fn check_alignment(&self, sources: &Path, references: &Path) -> Result<(), Fault> {
        let (sources, references) = (sources.display(), references.display());
        let mut pairs = self.sources.iter().zip(&self.references);
        let message = match pairs.position(|(one, other)| one.is_empty() != other.is_empty()) {
            Some(at) => {
                format!("line {} is blank in only one of {sources} and {references}", at + 1)
            }
            None if self.sources.len() == self.references.len() => return Ok(()),
            None => format!(
                "{sources} has {} lines, and {references} has {}",
                self.sources.len(),
                self.references.len()
            ),
        };
        Err(Fault::new(message, "put each reference on the same line as its source"))
    }
}

impl Source for Sentences {
    fn len(&self) -> usize {
        self.sources.len()
    }

    fn shapes(&self) -> Vec<Vec<usize>> {
        Vec::new()
    }

    fn sample_bytes(&self) -> usize {
        self.sources.iter().map(String::len).max().unwrap_or(0)
    }

    fn describe(&self) -> String {
        "lines of text, as UTF-8".into()
    }

    fn sample(&self, index: usize) -> Result<Sample, Fault> {
        Ok(Sample {
            tensors: vec![Tensor::of_text(self.sources[index].clone())],
            ..Sample::default()
        })
    }

    fn check(&self, index: usize) -> Result<Vec<Sha256>, Fault> {
        let both = [&self.sources[index]].into_iter().chain(self.references.get(index));
        Ok(both.map(|sentence| Sha256::of(sentence.as_bytes())).collect())
    }

    fn truth(&self, index: usize) -> Result<Option<Truth>, Fault> {
        Ok(self.references.get(index).cloned().map(Truth::Text))
    }
}
