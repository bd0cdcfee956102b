//! Data for a translation model. One file has a sentence on each line. Another file has the correct
//! translations, called references, with the same line numbers.

use std::path::Path;
use std::sync::Arc;

use wattrig_records::Truth;
use wattrig_types::{Fault, Sha256, Tensor, text};

use crate::answers::AnswerReader;
use crate::request::DataRequest;
use crate::sample_source::{OpenedData, Sample, SampleSource};

pub(crate) const SOURCES_FILE: &str = "source.txt";
pub(crate) const REFERENCES_FILE: &str = "reference.txt";

struct Sentences {
    sources: Vec<String>, // The sentences to translate.
    /// The correct translations. The list is empty if the answers are not scored.
    references: Vec<String>,
}

pub(crate) fn open(
    folder: &Path,
    references_file: &Path,
    request: DataRequest,
) -> Result<OpenedData, Fault> {
    let sources_file = folder.join(SOURCES_FILE);
    if !matches!(&request.model.inputs[..], [input] if input.is_text()) {
        let file = sources_file.display();
        return Err(Fault::new(
            format!("{file} holds text, but the model does not take a text as its only input"),
            "use a manifest whose input has element = \"text\", on a `command` device; docs/command-devices.md shows how",
        ));
    }
    let mut sentences = Sentences { sources: read_lines(&sources_file)?, references: Vec::new() };
    let mut answer_reader = None;
    if request.will_be_scored {
        sentences.references = read_lines(references_file)?;
        sentences.check_lines_match(&sources_file, references_file)?;
        answer_reader = Some(AnswerReader::for_translator(&request.model.outputs)?);
    }
    Ok(OpenedData { samples: Arc::new(sentences), answer_reader })
}

fn read_lines(path: &Path) -> Result<Vec<String>, Fault> {
    let help = "source.txt has a sentence on each line, and reference.txt its translation";
    let text = text::read(path, help)?;
    // The data sets of WMT, the Conference on Machine Translation, have carriage returns inside
    // lines. So a carriage return ends a line only in a file that has no line feed.
    let line_end = if text.contains('\n') { '\n' } else { '\r' };
    let text = text.trim_end();
    if text.is_empty() {
        return Err(Fault::new(format!("{} is empty", path.display()), help));
    }
    Ok(text.split(line_end).map(|line| line.trim().into()).collect())
}

impl Sentences {
    /// Checks that the two files have the same number of lines, and the same blank lines.
    fn check_lines_match(&self, sources_file: &Path, references_file: &Path) -> Result<(), Fault> {
        let sources = sources_file.display();
        let references = references_file.display();
        let count = self.sources.len();
        let reference_count = self.references.len();
        let mut pairs = self.sources.iter().zip(&self.references);
        let message = match pairs.position(|(one, other)| one.is_empty() != other.is_empty()) {
            Some(index) => {
                format!("line {} is blank in only one of {sources} and {references}", index + 1)
            }
            None if count == reference_count => return Ok(()),
            None => format!("{sources} has {count} lines, and {references} has {reference_count}"),
        };
        Err(Fault::new(message, "give each translation the same line number as its sentence"))
    }
}

impl SampleSource for Sentences {
    fn len(&self) -> usize {
        self.sources.len()
    }

    fn shapes(&self) -> Vec<Vec<usize>> {
        Vec::new() // The samples have no common shape.
    }

    fn sample_bytes(&self) -> usize {
        self.sources.iter().map(String::len).max().unwrap_or(0)
    }

    fn describe(&self) -> String {
        "lines of text, as UTF-8".into()
    }

    fn sample(&self, index: usize) -> Result<Sample, Fault> {
        let tensor = Tensor::of_text(self.sources[index].clone());
        Ok(Sample { tensors: vec![tensor], ..Sample::default() })
    }

    /// A sentence is already in memory, so there is no need to check that it can be read.
    fn check_and_hash(&self, index: usize) -> Result<Vec<Sha256>, Fault> {
        let sentences = [&self.sources[index]].into_iter().chain(self.references.get(index));
        Ok(sentences.map(|sentence| Sha256::of(sentence.as_bytes())).collect())
    }

    fn truth(&self, index: usize) -> Result<Option<Truth>, Fault> {
        Ok(self.references.get(index).cloned().map(Truth::Text))
    }
}
