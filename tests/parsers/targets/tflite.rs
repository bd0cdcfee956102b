//! Provides a fuzz check and seed inputs for TFLite files.

use wattrig_model::Builtin;
use wattrig_types::ModelFormat;

use super::{Parser, Target, model};
use crate::writers::tflite::{CONV_2D, CUSTOM, FULLY_CONNECTED, Graph};

pub const TARGET: Target = Target { name: "tflite", parsers: &[Parser { check, seeds }] };

fn check(bytes: &[u8]) -> bool {
    model::check(bytes, None).is_some()
}

/// Returns the built-in null model, and models in which a second operator follows a convolution.
fn seeds() -> Vec<Vec<u8>> {
    // These operator codes are values of `BuiltinOperator` in TFLite's `schema.fbs`.
    const OTHERS: [i32; 11] = [0, 2, 4, 17, 22, 34, 38, 39, 67, 126, 132];
    let model_with = |code| {
        let mut graph = Graph::default();
        graph.normalise(&[127.5], &[1.0, 2.0, 3.0]);
        let x = graph.tensor("x", &[-1, 8, -1, 3], Some((0.5, 128)));
        let filters = graph.weights(&[4, 3, 3, 3]);
        let convolved = graph.tensor("c", &[-1, 6, -1, 4], None);
        let y = graph.tensor("y", &[-1, 6, -1, 4], None);
        graph.operator(CONV_2D, &[x, filters, -1], convolved);
        graph.operator(code, &[convolved, filters, convolved], y);
        graph.finish(&[x], &[y])
    };
    let null = Builtin::Null.build(ModelFormat::Tflite).bytes.into();
    [FULLY_CONNECTED, CUSTOM].into_iter().chain(OTHERS).map(model_with).chain([null]).collect()
}
