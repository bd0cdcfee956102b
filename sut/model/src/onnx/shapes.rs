//! The shape of every value in an ONNX graph, for one sample. Files seldom state them, so they are
//! inferred; what follows an operator that is not known here stays unknown.

use std::collections::HashMap;

use rten_shape_inference::ops::{self, Padding};
use rten_shape_inference::{
    BinaryOp, InferShapes, InferShapesContext, ReductionOp, SymExpr, SymTensor, SymbolGen, UnaryOp,
    VariadicOp,
};
use wattrig_types::TensorSpec;

use super::limits::{self, LONGEST_LIST, MAX_VALUES};
use super::schema::{self, Graph, Node};

/// The operators whose first output is shaped like their first input.
const SAME_SHAPE: &str = "Abs BatchNormalization Ceil Celu Clip Cos CumSum DequantizeLinear \
    Dropout Elu Erf Exp Floor Gelu GroupNormalization HardSigmoid HardSwish Hardmax \
    InstanceNormalization LRN LayerNormalization LeakyRelu Log LogSoftmax LpNormalization Mish Neg \
    Not PRelu QuantizeLinear RMSNormalization Reciprocal Relu Round ScatterElements ScatterND Selu \
    Shrink Sigmoid Sign Sin Softmax Softplus Softsign Sqrt Swish Tanh ThresholdedRelu Trilu";
const BROADCASTING: &str = "And Greater GreaterOrEqual Less LessOrEqual Mod Or Pow Xor";

pub(super) struct Shapes<'a> {
    values: HashMap<&'a str, SymTensor>,
    symbols: SymbolGen,
}

impl<'a> Shapes<'a> {
    pub fn infer(graph: &'a Graph, inputs: &'a [TensorSpec]) -> Self {
        let mut this = Self { values: HashMap::new(), symbols: SymbolGen::new() };
        for stated in graph.value_info.iter().chain(&graph.output) {
            let dims =
                stated.dims().and_then(|dims| dims.iter().map(|dim| size(dim.value)).collect());
            this.keep(&stated.name, dims.map(SymTensor::from_shape));
        }
        for input in inputs {
            let dims = input.sample_shape().and_then(|dims| dims.into_iter().map(size).collect());
            this.keep(&input.name, dims.map(SymTensor::from_shape));
        }
        for tensor in &graph.initializer {
            this.keep(&tensor.name, constant(tensor));
        }
        for node in &graph.node {
            for (name, value) in node.output.iter().zip(this.outputs(node).unwrap_or_default()) {
                this.keep(name, Some(value));
            }
        }
        this
    }

    pub fn of(&self, value: Option<&String>) -> Option<Vec<u64>> {
        fixed(self.values.get(value?.as_str())?)
    }

    /// A symbol helps no count, and would hide a shape that the file states.
    fn keep(&mut self, name: &'a str, value: Option<SymTensor>) {
        self.values.extend(value.as_ref().and_then(limits::settled).map(|value| (name, value)));
    }

    fn outputs(&mut self, node: &Node) -> Option<Vec<SymTensor>> {
        if node.op_type == "Constant" {
            return Some(vec![constant_node(node)?]);
        }
        let lists = node.attribute.iter().map(|attribute| attribute.ints.len());
        if lists.chain([node.input.len()]).any(|length| length > LONGEST_LIST) {
            return None;
        }
        let value = |name: &String| {
            let known = self.values.get(name.as_str()).cloned();
            (!name.is_empty()).then(|| known.unwrap_or(SymTensor::unknown("not inferred")))
        };
        let mut inputs: Vec<Option<SymTensor>> = node.input.iter().map(value).collect();
        if node.op_type.starts_with("QLinear") {
            inputs = [0, 3].map(|at| inputs.get(at).cloned().flatten()).into();
        }
        // Later operator sets take as inputs what earlier ones took as attributes.
        let moved: &[&str] = match node.op_type.as_str() {
            "Squeeze" | "Unsqueeze" => &["axes"],
            "Slice" => &["starts", "ends", "axes"],
            "Pad" => &["pads"],
            "Split" => &["split"],
            _ => &[],
        };
        inputs
            .extend(moved.iter().filter_map(|name| node.ints(name)).map(|list| Some(vector(list))));
        let infer = |rule: &dyn InferShapes| {
            rule.infer_shapes(InferShapesContext::new(&inputs), &mut self.symbols).ok()
        };
        limits::allow(&node.op_type, &inputs)
            .then(|| with_rule(node, inputs.first()?.as_ref(), infer))?
    }
}

fn with_rule<T>(
    node: &Node,
    first: Option<&SymTensor>,
    apply: impl FnOnce(&dyn InferShapes) -> Option<T>,
) -> Option<T> {
    let int = |name, default| node.int(name).map_or(default, narrow);
    let is_among = |names: &str| names.split(' ').any(|name| name == node.op_type);
    match node.op_type.as_str() {
        "Conv" | "ConvInteger" | "QLinearConv" | "ConvTranspose" | "MaxPool" | "AveragePool" => {
            with_window_rule(node, first?.ndim()?.checked_sub(2)?, apply)
        }
        "GlobalAveragePool" | "GlobalMaxPool" => apply(&ops::GlobalPool),
        "Gemm" => apply(&ops::Gemm {
            transpose_a: int("transA", 0) != 0,
            transpose_b: int("transB", 0) != 0,
        }),
        "MatMul" | "MatMulInteger" | "QLinearMatMul" => apply(&ops::MatMul),
        "Add" => apply(&ops::Add),
        "Sub" => apply(&ops::Sub),
        "Mul" => apply(&ops::Mul),
        "Div" => apply(&ops::Div),
        "Equal" => apply(&ops::Equal),
        "Where" => apply(&ops::Where),
        "Max" | "Min" | "Mean" | "Sum" => apply(&VariadicOp),
        "Identity" => apply(&ops::Identity),
        // Values are followed only while they are whole numbers.
        "Cast" if matches!(int("to", 0), schema::INT32 | schema::INT64) => apply(&ops::Identity),
        "Cast" | "CastLike" => apply(&UnaryOp),
        "DynamicQuantizeLinear" => apply(&ops::DynamicQuantizeLinear),
        "Concat" => apply(&ops::Concat { axis: int("axis", 0) }),
        "ConstantOfShape" => {
            let fill = node.attribute("value").and_then(|value| value.tensor.as_ref()?.integers());
            let is_short = first?.to_constant()?.values().iter().all(|&n| n <= MAX_VALUES as i32);
            let value = fill.filter(|_| is_short).and_then(|fill| Some(narrow(*fill.first()?)));
            apply(&ops::ConstantOfShape { value })
        }
        "DepthToSpace" => {
            apply(&ops::DepthToSpace { block_size: int("blocksize", 1).clamp(1, 1024) as u32 })
        }
        "Expand" => apply(&ops::Expand),
        "Flatten" => apply(&ops::Flatten { axis: int("axis", 1) }),
        "Gather" => apply(&ops::Gather { axis: int("axis", 0) }),
        "Pad" => apply(&ops::Pad),
        "Range" => apply(&ops::Range),
        "Reshape" => apply(&ops::Reshape { allow_zero: int("allowzero", 0) != 0 }),
        "Resize" => apply(&ops::Resize),
        "Shape" => {
            let [start, end] = ["start", "end"].map(|name| node.int(name).map(narrow));
            apply(&ops::Shape { start, end })
        }
        "Slice" => apply(&ops::Slice),
        "Split" => apply(&ops::Split {
            axis: int("axis", 0),
            num_outputs: Some(node.output.len().max(1) as u32),
        }),
        "Squeeze" => apply(&ops::Squeeze),
        "Tile" => apply(&ops::Tile),
        "Transpose" => apply(&ops::Transpose { perm: node.sizes("perm").as_deref() }),
        "Unsqueeze" => apply(&ops::Unsqueeze),
        "Upsample" => apply(&ops::Upsample),
        name if name.starts_with("Reduce") => {
            let axes: Option<Vec<i32>> =
                node.ints("axes").map(|axes| axes.iter().copied().map(narrow).collect());
            apply(&ReductionOp { axes: axes.as_deref(), keep_dims: int("keepdims", 1) != 0 })
        }
        _ if is_among(SAME_SHAPE) => apply(&UnaryOp),
        _ if is_among(BROADCASTING) => apply(&BinaryOp),
        _ => None,
    }
}

/// Convolutions and pools, over this many axes.
fn with_window_rule<T>(
    node: &Node,
    axes: usize,
    apply: impl FnOnce(&dyn InferShapes) -> Option<T>,
) -> Option<T> {
    let list = |name, length, least| {
        let list = node.sizes(name).unwrap_or(vec![least; length]);
        (list.len() == length && list.iter().all(|size| (least..=4096).contains(size)))
            .then_some(list)
    };
    let (strides, dilations) = (&list("strides", axes, 1)?, &list("dilations", axes, 1)?);
    let pads = list("pads", 2 * axes, 0)?;
    let same = node.attribute("auto_pad").is_some_and(|pad| pad.text.starts_with(b"SAME"));
    let padding = if same { Padding::Same } else { Padding::Fixed(&pads) };
    match node.op_type.as_str() {
        // The rules would leave out every axis after the second.
        name if axes > 2 && name != "ConvTranspose" => None,
        "MaxPool" | "AveragePool" => {
            let (kernel_size, ceil_mode) =
                (&list("kernel_shape", axes, 1)?, node.int("ceil_mode") == Some(1));
            apply(&ops::Pool { dilations, kernel_size, padding, strides, ceil_mode })
        }
        "ConvTranspose" if node.attribute("output_shape").is_some() => None,
        "ConvTranspose" => {
            let (groups, extra) = (
                node.int("group").map_or(1, narrow).max(1) as usize,
                list("output_padding", axes, 0)?,
            );
            apply(&ops::ConvTranspose {
                groups,
                padding,
                strides,
                dilations,
                output_padding: Some(&extra),
            })
        }
        _ => apply(&ops::Conv { dilations, padding, strides }),
    }
}

fn constant_node(node: &Node) -> Option<SymTensor> {
    let scalar = || Some(SymTensor::from_scalar(narrow(node.int("value_int")?).into()));
    let tensor = || constant(node.attribute("value")?.tensor.as_ref()?);
    tensor().or_else(scalar).or_else(|| node.ints("value_ints").map(vector))
}

/// Short lists of whole numbers keep their values: shapes are computed from them.
fn constant(tensor: &schema::Tensor) -> Option<SymTensor> {
    Some(match (&tensor.dims[..], tensor.integers().as_deref()) {
        ([], Some(&[value])) => SymTensor::from_scalar(narrow(value).into()),
        ([_], Some(values)) => vector(values),
        (dims, _) => SymTensor::from_shape(dims.iter().copied().map(size).collect::<Option<_>>()?),
    })
}

fn vector(values: &[i64]) -> SymTensor {
    SymTensor::from_vec(values.iter().map(|&value| narrow(value).into()).collect())
}

/// A slice "to the end" is written with the largest 64-bit number.
fn narrow(value: i64) -> i32 {
    value.clamp((-i32::MAX).into(), i32::MAX.into()) as i32
}

fn size(dim: impl TryInto<i32>) -> Option<SymExpr> {
    dim.try_into().ok().filter(|&size| size > 0).map(SymExpr::Value)
}

fn fixed(value: &SymTensor) -> Option<Vec<u64>> {
    let size = |dim| if let SymExpr::Value(size) = dim { size.try_into().ok() } else { None };
    value.shape()?.map(size).collect()
}
