//! ONNX files, and the inference of their shapes.

use wattrig_model::{Builtin, ContentError, Model, join_external_data, with_kernel_shapes};
use wattrig_types::ModelFormat;

use super::{Parser, Target, accepted, model};
use crate::writers::onnx::{Graph, field, int, ints, number};

pub const TARGET: Target = Target {
    name: "onnx",
    parsers: &[
        Parser { check: file, seeds: files },
        Parser { check: graph, seeds: recipes },
        Parser { check: external, seeds: with_external_data },
    ],
};

const OPERATORS: &str = "Conv ConvTranspose QLinearConv MaxPool AveragePool GlobalAveragePool Gemm \
    MatMul QLinearMatMul Add Sub Mul Div Equal Where Max Identity Cast DynamicQuantizeLinear Concat \
    Constant ConstantOfShape DepthToSpace Expand Flatten Gather Pad Range Reshape Resize Shape Slice \
    Split Squeeze Tile Transpose Unsqueeze Upsample ReduceMean Relu Pow Loop";
const SCALARS: &str = "axis group transA transB to blocksize allowzero start end keepdims ceil_mode \
    value_int";
const LISTS: &str = "axes starts ends pads split perm strides dilations kernel_shape \
    output_padding value_ints";
/// Small numbers, and the edges of 32 and 64 bits.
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

fn file(bytes: &[u8]) -> bool {
    let Some(model) = model::check(bytes, None) else { return false };
    if model.format == ModelFormat::Onnx {
        // Nothing in a file may hide what follows it: here a function's external tensor.
        let added = field(25, field(11, field(5, number(14, 1))));
        let refusal = Model::parse([bytes, &added].concat().into()).err();
        assert_eq!(refusal, Some(ContentError::ExternalWeights));
    }
    true
}

/// Changed bytes seldom leave a file's lengths and names right, and so seldom reach its shapes.
/// Here any bytes make a well-formed graph, of operators that need not make sense.
fn graph(recipe: &[u8]) -> bool {
    let model = model::check(&from_recipe(recipe), None).unwrap();
    let completed = Model::parse(with_kernel_shapes(&model.bytes).unwrap().into()).unwrap();
    assert_eq!((completed.interface, completed.graph), (model.interface, model.graph));
    true
}

/// Whatever is joined points outside itself no more.
fn external(bytes: &[u8]) -> bool {
    let joined = join_external_data(bytes, |_| Ok(vec![7; 64].into()));
    let Some(joined) = accepted(joined) else { return false };
    assert_ne!(Model::parse(joined.into()).err(), Some(ContentError::ExternalWeights));
    true
}

fn with_external_data() -> Vec<Vec<u8>> {
    let mut graph = Graph::default();
    graph.external("w", "model.onnx.data", Some((8, 16)));
    graph.external("all", "weights/all", None);
    graph.internal("own", &[1, 2, 3]);
    vec![graph.finish()]
}

struct Choices<'a>(&'a [u8]);

impl Choices<'_> {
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

fn from_recipe(recipe: &[u8]) -> Vec<u8> {
    let mut choices = Choices(recipe);
    let mut graph = Graph::default();
    // The first stands for an input that is left out.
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

/// Each operator, on an image, filters and a list.
fn recipes() -> Vec<Vec<u8>> {
    let values = [0, 4, 1, 3, 5, 5, 1, 4, 4, 3, 3, 3, 2, 2, 1, 6];
    let with =
        |operator| [2, 1].map(|second| [&values[..], &[4, operator, 2, 2, second - 1, 0]].concat());
    (0..OPERATORS.split(' ').count() as u8).flat_map(with).collect()
}

fn files() -> Vec<Vec<u8>> {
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
