//! Provides fuzz checks and seed inputs for ONNX files, their shape inference and their external
//! data. A check returns whether its input was accepted.

use wattrig_model::{Builtin, ContentError, Model, add_missing_kernel_shapes, join_external_data};
use wattrig_types::ModelFormat;

use super::{Parser, Target, accepted, model};
use crate::writers::onnx::{Graph, field, int, ints, number};

pub const TARGET: Target = Target {
    name: "onnx",
    parsers: &[
        Parser { check: check_file, seeds: file_seeds },
        Parser { check: check_graph, seeds: graph_seeds },
        Parser { check: check_external_data, seeds: external_data_seeds },
    ],
};

const OPERATORS: &str = "Conv ConvTranspose QLinearConv MaxPool AveragePool GlobalAveragePool Gemm \
    MatMul QLinearMatMul Add Sub Mul Div Equal Where Max Identity Cast DynamicQuantizeLinear Concat \
    Constant ConstantOfShape DepthToSpace Expand Flatten Gather Pad Range Reshape Resize Shape Slice \
    Split Squeeze Tile Transpose Unsqueeze Upsample ReduceMean Relu Pow Loop";
/// The names of attributes whose value is one integer.
const SCALARS: &str = "axis group transA transB to blocksize allowzero start end keepdims ceil_mode \
    value_int";
/// The names of attributes whose value is a list of integers.
const LISTS: &str = "axes starts ends pads split perm strides dilations kernel_shape \
    output_padding value_ints";
/// Common sizes, and numbers at the limits of 32-bit and 64-bit integers. 46,341 is the smallest
/// number whose square exceeds `i32::MAX`.
const NUMBERS: [i64; 16] = [
    0,
    1,
    2,
    3,
    4,
    7,
    -1,
    -2,
    64,
    4096,
    46_341,
    1 << 30,
    i32::MAX as i64,
    i32::MIN as i64,
    i64::MAX,
    i64::MIN,
];

fn check_file(bytes: &[u8]) -> bool {
    let Some(model) = model::check(bytes, None) else { return false };
    if model.format == ModelFormat::Onnx {
        // No content of a file may stop the parser from seeing the fields after it. The appended
        // field is a function that has a tensor with external data.
        let added = field(25, field(11, field(5, number(14, 1))));
        let error = Model::parse([bytes, &added].concat().into()).err();
        assert_eq!(error, Some(ContentError::ExternalWeights));
    }
    true
}

/// Checks shape inference. A mutated file seldom has valid lengths and names, so it seldom reaches
/// shape inference. This check therefore turns any bytes into a well-formed graph, although the
/// graph's operators may make no sense.
fn check_graph(choice_bytes: &[u8]) -> bool {
    let model = model::check(&generate_graph(choice_bytes), None).unwrap();
    let completed = Model::parse(add_missing_kernel_shapes(&model.bytes).unwrap().into()).unwrap();
    assert_eq!((completed.interface, completed.graph), (model.interface, model.graph));
    true
}

/// Checks that a model no longer refers to external data after `join_external_data` accepted it.
fn check_external_data(bytes: &[u8]) -> bool {
    let joined = join_external_data(bytes, |_| Ok(vec![7; 64].into()));
    let Some(joined) = accepted(joined) else { return false };
    assert_ne!(Model::parse(joined.into()).err(), Some(ContentError::ExternalWeights));
    true
}

fn external_data_seeds() -> Vec<Vec<u8>> {
    let mut graph = Graph::default();
    graph.external("w", "model.onnx.data", Some((8, 16)));
    graph.external("all", "weights/all", None);
    graph.internal("own", &[1, 2, 3]);
    vec![graph.finish()]
}

/// The unread bytes of a fuzz input. Each byte makes one choice about the generated graph.
struct Choices<'a>(&'a [u8]);

impl Choices<'_> {
    /// Consumes one byte, and returns a number below `count`. Returns 0 if no bytes remain.
    fn below(&mut self, count: usize) -> usize {
        self.0.split_off_first().map_or(0, |&byte| usize::from(byte) % count)
    }

    fn word(&mut self, words: &'static str) -> &'static str {
        words.split(' ').nth(self.below(words.split(' ').count())).unwrap()
    }

    fn number(&mut self) -> i64 {
        NUMBERS[self.below(NUMBERS.len())]
    }

    fn numbers(&mut self) -> Vec<i64> {
        (0..self.below(9)).map(|_| self.number()).collect()
    }

    fn attribute(&mut self) -> Vec<u8> {
        match self.below(8) {
            0 => [field(1, "auto_pad"), field(4, "SAME_UPPER")].concat(),
            1 => [field(1, "value"), field(5, Graph::integers("", &[self.number()]))].concat(),
            2..5 => int(self.word(SCALARS), self.number()),
            _ => ints(self.word(LISTS), &self.numbers()),
        }
    }
}

/// Returns an ONNX file whose inputs, constants and nodes are chosen by `choice_bytes`.
fn generate_graph(choice_bytes: &[u8]) -> Vec<u8> {
    let mut choices = Choices(choice_bytes);
    let mut graph = Graph::default();
    // In ONNX, the empty name means that an optional input is omitted.
    let mut names = vec![String::new()];
    while !choices.0.is_empty() {
        let name = names.len().to_string();
        match choices.below(8) {
            0 => graph.input(&name, &choices.numbers()),
            1 => graph.weights(&name, &choices.numbers()),
            2 => graph.list(&name, &choices.numbers()),
            3 => graph.scalar(&name, choices.number()),
            _ => {
                let operator = choices.word(OPERATORS);
                let inputs: Vec<&str> = (0..choices.below(6))
                    .map(|_| names[names.len() - 1 - choices.below(names.len())].as_str())
                    .collect();
                let attributes: Vec<_> =
                    (0..choices.below(4)).map(|_| choices.attribute()).collect();
                graph.node(operator, &inputs, &name, &attributes);
            }
        }
        names.push(name);
    }
    graph.finish()
}

/// Returns two seeds for each operator. Its first input is an image, and its second input is the
/// filters in one seed and a list in the other.
fn graph_seeds() -> Vec<Vec<u8>> {
    // These choices make a 1x3x7x7 input, 4x3x3x3 weights, and the list [1, -1].
    let values = [0, 4, 1, 3, 5, 5, 1, 4, 4, 3, 3, 3, 2, 2, 1, 6];
    let seeds_for =
        |operator| [2, 1].map(|second| [&values[..], &[4, operator, 2, 2, second - 1, 0]].concat());
    (0..OPERATORS.split(' ').count() as u8).flat_map(seeds_for).collect()
}

fn file_seeds() -> Vec<Vec<u8>> {
    let mut branch = Graph::default();
    branch.weights("kept", &[2]);
    let mut graph = Graph::default();
    graph.input("x", &[-1, 3, 8, 8]);
    graph.weights("w", &[4, 3, 3, 3]);
    graph.node("Conv", &["x", "w"], "c", &[ints("strides", &[2, 2]), ints("pads", &[1; 4])]);
    graph.list("to", &[1, -1]);
    graph.node("Reshape", &["c", "to"], "r", &[]);
    graph.weights("d", &[10, 64]);
    graph.node("Gemm", &["r", "d"], "y", &[int("transB", 1)]);
    graph.output("y", &[-1, 10]);
    let plain = graph.finish();
    graph.node("If", &["y"], "z", &[[field(1, "then_branch"), field(6, &branch.0)].concat()]);
    vec![plain, graph.finish(), Builtin::Null.build(ModelFormat::Onnx).bytes.into()]
}
