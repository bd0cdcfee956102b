//! Checks the invariants that a parsed model must keep in every file format.

use wattrig_model::{Model, WorkCount};
use wattrig_workload::model_metadata::declared_in_model;

use super::accepted;
use super::preprocessing::assert_valid_steps;

/// Parses a model and asserts its invariants. Returns `None` if the parser rejects the files.
pub fn check(graph: &[u8], weights: Option<&[u8]>) -> Option<Model> {
    let weights = weights.map(|weights| weights.to_vec().into());
    let model = accepted(Model::from_files(graph.to_vec().into(), weights))?;
    assert_eq!(model.bytes, graph);
    assert!(model.graph.operators.values().sum::<usize>() <= graph.len());
    for spec in model.interface.inputs.iter().chain(&model.interface.outputs) {
        let scale = spec.quantization.map_or(1.0, |quantization| quantization.scale);
        assert!(scale > 0.0 && scale.is_finite(), "{spec} has a scale of {scale}");
    }
    let count = WorkCount::of(&model, None);
    assert_eq!(count.work.as_ref().ok(), model.graph.work().as_ref());
    assert!(count.work.err().is_none_or(|why| !why.is_empty()));
    let shares = count.edge_tpu.map(|chip| [chip.operator_share, chip.multiply_add_share]);
    assert!(shares.iter().flatten().flatten().all(|share| (0.0..=1.0).contains(share)));
    assert_valid_steps(&declared_in_model(&model));
    let inputs = model.interface.inputs.iter();
    let shapes = inputs.map(|input| input.shape.iter().map(|size| size.unwrap_or(8)).collect());
    let sized = model.with_input_shapes(&Vec::from_iter(shapes));
    assert!(sized.interface.inputs.iter().all(|input| !input.shape.contains(&None)));
    Some(model)
}
