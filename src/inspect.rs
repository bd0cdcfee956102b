//! `wattrig inspect`.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Serialize;
use wattrig_controller::ModelSource;
use wattrig_model::Census;
use wattrig_types::{Fault, ModelFormat, Sha256, TensorSpec};

use crate::{Exit, terminal};

/// What `--json` prints. `docs/commands.md` describes each field.
#[derive(Serialize)]
struct Inspection {
    name: String,
    format: ModelFormat,
    sha256: Sha256,
    weights_sha256: Option<Sha256>,
    inputs: Vec<TensorSpec>,
    outputs: Vec<TensorSpec>,
    weight_type: Option<String>,
    operators: BTreeMap<String, usize>,
    multiply_adds: Option<u64>,
    uncounted: Option<String>,
    edge_tpu: Option<EdgeTpu>,
}

#[derive(Serialize)]
struct EdgeTpu {
    twin: Option<String>,
    operator_share: Option<f64>,
    multiply_add_share: Option<f64>,
    left_on_cpu: BTreeMap<String, usize>,
}

pub fn run(argument: &Path, json: bool) -> Result<Exit, Fault> {
    let inspection = Inspection::of(&ModelSource::open(argument)?);
    if json {
        terminal::print_json(&inspection);
    } else {
        terminal::print(&format!("{}\n", terminal::columns(inspection.rows())));
    }
    Ok(Exit::Success)
}

impl Inspection {
    fn of(source: &ModelSource) -> Self {
        let model = source.in_format(source.formats()[0]);
        let census = Census::of(&model, source.path());
        Self {
            name: source.name().into(),
            format: model.format,
            sha256: model.sha256(),
            weights_sha256: model.weights_sha256(),
            inputs: model.interface.inputs,
            outputs: model.interface.outputs,
            weight_type: model.graph.weight_type().map(Into::into),
            operators: model.graph.operators,
            multiply_adds: census.work.as_ref().ok().map(|work| work.multiply_adds),
            uncounted: census.work.err(),
            edge_tpu: census.edge_tpu.map(|split| EdgeTpu {
                twin: split.twin.map(|path| path.display().to_string()),
                operator_share: split.operator_share,
                multiply_add_share: split.multiply_add_share,
                left_on_cpu: split.on_cpu,
            }),
        }
    }

    fn rows(&self) -> Vec<Vec<String>> {
        let mut rows = vec![("model", format!("{} ({})", self.name, self.format))];
        rows.push(("SHA-256", self.sha256.to_string()));
        let second = match self.format {
            ModelFormat::Ir => "of its .bin",
            ModelFormat::Onnx => "of its external data",
            _ => "of its file",
        };
        rows.extend(self.weights_sha256.map(|hash| (second, hash.to_string())));
        rows.extend(self.inputs.iter().map(|input| ("input", tensor(input))));
        rows.extend(self.outputs.iter().map(|output| ("output", tensor(output))));
        rows.extend(
            self.weight_type
                .clone()
                .filter(|_| self.edge_tpu.is_none())
                .map(|name| ("weights", name)),
        );
        rows.extend((!self.operators.is_empty()).then(|| ("operators", listing(&self.operators))));
        match &self.edge_tpu {
            Some(split) => rows.extend(split.rows()),
            None if self.format == ModelFormat::Tflite => {
                rows.push(("on the Edge TPU", "nothing: it is not compiled for it".into()))
            }
            None => {}
        }
        let each = match self.inputs.first().map(|input| &input.shape[..]) {
            Some([Some(rows @ 2..), _, ..]) => format!("for all {rows} rows of its input"),
            _ => "for each sample".into(),
        };
        let count = self.multiply_adds.map(|count| {
            format!("{} {each}, or {} operations", grouped(count), grouped(count.saturating_mul(2)))
        });
        let unknown = self.uncounted.as_ref().map(|why| format!("not known: {why}"));
        rows.extend(count.or(unknown).map(|text| ("multiply-adds", text)));
        rows.iter().flat_map(|(label, text)| labelled_lines(label, text)).collect()
    }
}

impl EdgeTpu {
    fn rows(&self) -> Vec<(&'static str, String)> {
        // Rounded down, so that 100% means all.
        let share = |share: Option<f64>| {
            share.map_or("an unknown share".into(), |share| {
                format!("{}%", (share * 1e3).floor() / 10.0)
            })
        };
        let (operators, work) = (share(self.operator_share), share(self.multiply_add_share));
        let mut rows = vec![(
            "on the Edge TPU",
            format!("{operators} of the operators, {work} of the multiply-adds"),
        )];
        rows.extend(
            (!self.left_on_cpu.is_empty()).then(|| ("left on the CPU", listing(&self.left_on_cpu))),
        );
        rows.extend(self.twin.clone().map(|path| ("uncompiled twin", path)));
        rows
    }
}

/// A row for each line of the text, of which the first has the label.
fn labelled_lines(label: &str, text: &str) -> Vec<Vec<String>> {
    let labels = std::iter::once(label).chain(std::iter::repeat(""));
    labels.zip(text.lines()).map(|(label, line)| vec![label.into(), line.into()]).collect()
}

fn tensor(spec: &TensorSpec) -> String {
    match spec.quantization {
        Some(steps) => format!("{spec}, scale {}, zero point {}", steps.scale, steps.zero_point),
        None => spec.to_string(),
    }
}

/// The commonest first, one on each line.
fn listing(operators: &BTreeMap<String, usize>) -> String {
    let mut operators: Vec<_> = operators.iter().collect();
    operators.sort_by_key(|(_, count)| std::cmp::Reverse(**count));
    let width = operators.first().map_or(0, |(_, count)| count.to_string().len());
    operators
        .iter()
        .map(|(name, count)| format!("{count:>width$} {name}"))
        .collect::<Vec<_>>()
        .join("\n")
}

fn grouped(count: u64) -> String {
    match count / 1000 {
        0 => count.to_string(),
        thousands => format!("{},{:03}", grouped(thousands), count % 1000),
    }
}
