//! `wattrig inspect`: prints a model's inputs, outputs, operators and count of multiply-adds.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Serialize;
use wattrig_controller::ModelSource;
use wattrig_model::{EdgeTpuSplit, WorkCount};
use wattrig_types::{Fault, ModelFormat, Sha256, TensorSpec};

use crate::exit::Exit;
use crate::terminal;

/// What `--json` prints. `docs/commands.md` describes each field.
#[derive(Serialize)]
struct Inspection {
    name: String,
    format: ModelFormat,
    sha256: Sha256,
    weights_sha256: Option<Sha256>, // Of the model's files other than the main one, if it has any.
    inputs: Vec<TensorSpec>,
    outputs: Vec<TensorSpec>,
    weight_type: Option<String>,
    operators: BTreeMap<String, usize>,
    multiply_adds: Option<u64>,
    /// Why the multiply-adds could not be counted.
    uncounted: Option<String>,
    edge_tpu: Option<EdgeTpuSplit>, // How a compiled model is divided between Edge TPU and CPU.
}

pub fn run(model: &Path, json: bool) -> Result<Exit, Fault> {
    let inspection = Inspection::of(&ModelSource::open(model)?);
    if json {
        terminal::print_json(&inspection);
    } else {
        terminal::print(&format!("{}\n", terminal::format_table(inspection.rows())));
    }
    Ok(Exit::Success)
}

impl Inspection {
    fn of(source: &ModelSource) -> Self {
        let preferred_format = source.formats()[0]; // A model may be available in several formats.
        let model = source.in_format(preferred_format);
        let work_count = WorkCount::of(&model, source.path()); // The path helps to find a twin.
        Self {
            name: source.name().into(),
            format: model.format,
            sha256: model.sha256(),
            weights_sha256: model.weights_sha256(),
            inputs: model.interface.inputs,
            outputs: model.interface.outputs,
            weight_type: model.graph.weight_type().map(Into::into),
            operators: model.graph.operators,
            multiply_adds: work_count.work.as_ref().ok().map(|work| work.multiply_adds),
            uncounted: work_count.work.err(),
            edge_tpu: work_count.edge_tpu,
        }
    }

    fn rows(&self) -> Vec<Vec<String>> {
        let mut rows = vec![("model", format!("{} ({})", self.name, self.format))];
        rows.push(("SHA-256", self.sha256.to_string()));
        let weights_label = match self.format {
            ModelFormat::Ir => "of its .bin", // It continues the row above: "SHA-256 of its .bin".
            ModelFormat::Onnx => "of its external data",
            _ => "of its file", // The file that a manifest names.
        };
        rows.extend(self.weights_sha256.map(|hash| (weights_label, hash.to_string())));
        rows.extend(self.inputs.iter().map(|input| ("input", describe_tensor(input))));
        rows.extend(self.outputs.iter().map(|output| ("output", describe_tensor(output))));
        // The weights on an Edge TPU are inside its compiled operator, so their type is not known.
        if let (Some(name), None) = (&self.weight_type, &self.edge_tpu) {
            rows.push(("weights", name.clone()));
        }
        if !self.operators.is_empty() {
            rows.push(("operators", operator_lines(&self.operators)));
        }
        match &self.edge_tpu {
            Some(split) => rows.extend(edge_tpu_rows(split)),
            None if self.format == ModelFormat::Tflite => {
                rows.push(("on the Edge TPU", "nothing: the model is not compiled for it".into()))
            }
            None => {}
        }
        // A first dimension above 1 may be a batch, or a part of one sample. The file does not say.
        let count_scope = match self.inputs.first().map(|input| &input.shape[..]) {
            Some([Some(rows @ 2..), _, ..]) => format!("for all {rows} rows of its input"),
            _ => "for each sample".into(),
        };
        let count = self.multiply_adds.map(|count| {
            let operations = with_commas(count.saturating_mul(2));
            format!("{} {count_scope}, or {operations} operations", with_commas(count))
        });
        let unknown = self.uncounted.as_ref().map(|why| format!("not known: {why}"));
        rows.extend(count.or(unknown).map(|text| ("multiply-adds", text)));
        rows.iter().flat_map(|(label, text)| labelled_lines(label, text)).collect()
    }
}

fn edge_tpu_rows(split: &EdgeTpuSplit) -> Vec<(&'static str, String)> {
    let operators = percentage(split.operator_share);
    let work = percentage(split.multiply_add_share);
    let shares = format!("{operators} of the operators, {work} of the multiply-adds");
    let mut rows = vec![("on the Edge TPU", shares)];
    if !split.on_cpu.is_empty() {
        rows.push(("left on the CPU", operator_lines(&split.on_cpu)));
    }
    rows.extend(split.twin.as_ref().map(|path| ("uncompiled twin", path.display().to_string())));
    rows
}

/// Rounds down to 0.1%, so that only a share of exactly 1 is shown as 100%.
fn percentage(share: Option<f64>) -> String {
    share.map_or("an unknown share".into(), |share| format!("{}%", (share * 1e3).floor() / 10.0))
}

/// Returns a row for each line of `text`. Only the first row has the label.
fn labelled_lines(label: &str, text: &str) -> Vec<Vec<String>> {
    let labels = std::iter::once(label).chain(std::iter::repeat(""));
    labels.zip(text.lines()).map(|(label, line)| vec![label.into(), line.into()]).collect()
}

fn describe_tensor(spec: &TensorSpec) -> String {
    match spec.quantization {
        Some(quant) => format!("{spec}, scale {}, zero point {}", quant.scale, quant.zero_point),
        None => spec.to_string(),
    }
}

/// Returns one line for each operator, with the most common operator first.
fn operator_lines(operators: &BTreeMap<String, usize>) -> String {
    let mut operators: Vec<_> = operators.iter().collect();
    operators.sort_by_key(|(_, count)| std::cmp::Reverse(**count));
    let width = operators.first().map_or(0, |(_, count)| count.to_string().len());
    let lines = operators.iter().map(|(name, count)| format!("{count:>width$} {name}"));
    Vec::from_iter(lines).join("\n")
}

fn with_commas(count: u64) -> String {
    match count / 1000 {
        0 => count.to_string(),
        thousands => format!("{},{:03}", with_commas(thousands), count % 1000),
    }
}
