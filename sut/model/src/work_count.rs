//! Counts the arithmetic in a model, including a model that is compiled for Google's Edge TPU.
//!
//! The compiled part of such a model cannot be read. The count then comes from its "twin": the
//! uncompiled file, which is `NAME.tflite` beside `NAME_edgetpu.tflite`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Serialize, Serializer};
use wattrig_types::Work;

use crate::graph::EDGE_TPU_OPERATOR;
use crate::model::Model;

/// The Edge TPU compiler adds this suffix to the name of the file that it compiles.
const COMPILED_SUFFIX: &str = "_edgetpu.tflite";

#[derive(Clone, Debug, PartialEq)]
pub struct WorkCount {
    /// The multiply-adds for one sample and the number of weights, or why they are not known.
    pub work: Result<Work, String>,
    /// `None` unless the model is compiled for the Edge TPU.
    pub edge_tpu: Option<EdgeTpuSplit>,
}

/// How a compiled model is divided between the Edge TPU and the host's processor.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct EdgeTpuSplit {
    /// The path of the uncompiled twin, if it was found.
    #[serde(serialize_with = "serialize_lossy")]
    pub twin: Option<PathBuf>,
    /// The Edge TPU's share of the operators, from 0 to 1. `None` if it is not known.
    pub operator_share: Option<f64>,
    /// The Edge TPU's share of the multiply-adds, from 0 to 1. `None` if it is not known.
    pub multiply_add_share: Option<f64>,
    /// How many operators of each name the compiler left to the host's processor.
    #[serde(rename = "left_on_cpu")]
    pub on_cpu: BTreeMap<String, usize>,
}

/// Replaces the bytes of the path that are not UTF-8, on which serde would fail.
fn serialize_lossy<S: Serializer>(path: &Option<PathBuf>, output: S) -> Result<S::Ok, S::Error> {
    path.as_deref().map(Path::to_string_lossy).serialize(output)
}

impl WorkCount {
    /// `path` is the model's file, or `None` for a model that did not come from a file.
    pub fn of(model: &Model, path: Option<&Path>) -> Self {
        let graph = &model.graph;
        if !graph.is_for_edge_tpu() {
            return Self { work: work_or_reason(model), edge_tpu: None };
        }
        let mut on_cpu = graph.operators.clone();
        on_cpu.remove(EDGE_TPU_OPERATOR);
        let twin = read_twin(model, path);
        let work = twin.as_ref().map_err(Clone::clone).and_then(|(_, twin)| work_or_reason(twin));

        let all_operators =
            twin.as_ref().ok().map(|(_, twin)| operator_count(&twin.graph.operators));
        let all_multiply_adds = work.as_ref().ok().map(|work| work.multiply_adds);
        let split = EdgeTpuSplit {
            operator_share: edge_tpu_share(operator_count(&on_cpu), all_operators),
            // The compiled file's count covers only the layers that it leaves to the processor.
            multiply_add_share: match graph.why_incomplete {
                None => edge_tpu_share(graph.counted_work.multiply_adds, all_multiply_adds),
                Some(_) => None, // Some of those layers could not be counted.
            },
            twin: twin.ok().map(|(path, _)| path),
            on_cpu,
        };
        Self { work, edge_tpu: Some(split) }
    }
}

/// Returns `path` with the file name that the Edge TPU compiler gives to its compiled form.
pub fn edge_tpu_model_path(path: &Path) -> PathBuf {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    path.with_file_name(format!("{stem}{COMPILED_SUFFIX}"))
}

fn twin_path(path: &Path) -> Option<PathBuf> {
    let stem = path.file_name()?.to_str()?.strip_suffix(COMPILED_SUFFIX)?;
    Some(path.with_file_name(format!("{stem}.tflite")))
}

fn operator_count(operators: &BTreeMap<String, usize>) -> u64 {
    operators.values().sum::<usize>() as u64
}

fn edge_tpu_share(on_cpu: u64, all: Option<u64>) -> Option<f64> {
    if on_cpu == 0 {
        return Some(1.0);
    }
    all.filter(|&all| all >= on_cpu).map(|all| 1.0 - on_cpu as f64 / all as f64)
}

fn work_or_reason(model: &Model) -> Result<Work, String> {
    let reason = model.graph.why_incomplete.as_deref().unwrap_or("it is compiled for the Edge TPU");
    model.graph.work().ok_or_else(|| reason.into())
}

/// Returns the twin's path and the twin, or the reason why the model has no usable twin.
fn read_twin(model: &Model, path: Option<&Path>) -> Result<(PathBuf, Model), String> {
    let problem = match path.and_then(twin_path) {
        None => format!("its name does not end in {COMPILED_SUFFIX}, so it has no uncompiled twin"),
        Some(path) => match Model::read(&path) {
            Ok(twin) if twin.interface == model.interface => return Ok((path, twin)),
            Ok(_) => format!("{} is not its twin: their inputs or outputs differ", path.display()),
            Err(_) if path.exists() => format!("its twin {} is unreadable", path.display()),
            Err(_) => format!("its uncompiled twin {} does not exist", path.display()),
        },
    };
    Err(format!("a graph compiled for the Edge TPU cannot be read, and {problem}"))
}
