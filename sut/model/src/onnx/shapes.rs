//! Infers the shape of every tensor in an ONNX graph, for one sample. ONNX files seldom declare
//! those shapes. A *rule* computes one operator's output shapes. Without a rule, they stay unknown.
//!
//! The rules come from the crate `rten-shape-inference`. Its `SymTensor` holds a tensor's shape,
//! and the values of up to `MAX_KEPT_VALUES` integers too, because graphs compute shapes from them.

use std::collections::HashMap;

use rten_shape_inference::ops::{self, Padding};
use rten_shape_inference::{
    BinaryOp, InferShapes, InferShapesContext, ReductionOp, SymExpr, SymTensor, SymbolGen, UnaryOp,
    VariadicOp,
};
use wattrig_types::TensorSpec;

use super::schema::{self, Graph, INT32, INT64, Node, clamp_to_i32};
use super::shape_guards::{MAX_KEPT_VALUES, MAX_LIST_LENGTH, is_safe_to_infer, to_plain_numbers};
use crate::layer_work::is_listed;

// Upper limits that keep the rules' 32-bit arithmetic from overflowing on a damaged file.
const MAX_BLOCK_SIZE: i32 = 1024; // For the attribute `blocksize` of DepthToSpace.
const MAX_KERNEL_SETTING: usize = 4096; // For a kernel's size, stride, dilation or padding.

/// The operators whose first output has the shape of their first input.
const SAME_SHAPE: &str = "Abs BatchNormalization Ceil Celu Clip Cos CumSum DequantizeLinear \
    Dropout Elu Erf Exp Floor Gelu GroupNormalization HardSigmoid HardSwish Hardmax \
    InstanceNormalization LRN LayerNormalization LeakyRelu Log LogSoftmax LpNormalization Mish Neg \
    Not PRelu QuantizeLinear RMSNormalization Reciprocal Relu Round ScatterElements ScatterND Selu \
    Shrink Sigmoid Sign Sin Softmax Softplus Softsign Sqrt Swish Tanh ThresholdedRelu Trilu";
/// The operators that combine two inputs element by element, with broadcasting.
const BROADCASTING: &str = "And Greater GreaterOrEqual Less LessOrEqual Mod Or Pow Xor";

pub(super) struct Shapes<'a> {
    tensors: HashMap<&'a str, SymTensor>,
    symbols: SymbolGen, // Makes a symbol for each size that a rule cannot compute.
}

impl<'a> Shapes<'a> {
    pub fn infer(graph: &'a Graph, inputs: &'a [TensorSpec]) -> Self {
        let mut shapes = Self { tensors: HashMap::new(), symbols: SymbolGen::new() };
        for declared in graph.value_info.iter().chain(&graph.output) {
            let sizes = declared.dims().map(|dims| dims.iter().map(|dim| positive_size(dim.value)));
            let dims = sizes.and_then(Iterator::collect);
            shapes.record(&declared.name, dims.map(SymTensor::from_shape));
        }
        for input in inputs {
            let shape = input.sample_shape();
            let dims = shape.and_then(|dims| dims.into_iter().map(positive_size).collect());
            shapes.record(&input.name, dims.map(SymTensor::from_shape));
        }
        for tensor in &graph.initializer {
            shapes.record(&tensor.name, from_constant(tensor));
        }
        for node in &graph.node {
            for (name, value) in node.output.iter().zip(shapes.outputs(node).unwrap_or_default()) {
                shapes.record(name, Some(value));
            }
        }
        shapes
    }

    /// The shape of the tensor called `name`. Returns `None` if the name or the shape is missing.
    pub fn of(&self, name: Option<&String>) -> Option<Vec<u64>> {
        let dims = self.tensors.get(name?.as_str())?.shape()?;
        dims.map(|dim| match dim {
            SymExpr::Value(size) => size.try_into().ok(),
            _ => None,
        })
        .collect()
    }

    /// Records a shape only if all its sizes are known. Any other shape is of no use for counting
    /// multiply-adds, and would replace a shape that the file declares.
    fn record(&mut self, name: &'a str, value: Option<SymTensor>) {
        if let Some(plain) = value.as_ref().and_then(to_plain_numbers) {
            self.tensors.insert(name, plain);
        }
    }

    fn outputs(&mut self, node: &Node) -> Option<Vec<SymTensor>> {
        if node.op_type == "Constant" {
            return Some(vec![constant_node(node)?]);
        }
        let lists = node.attribute.iter().map(|attribute| attribute.ints.len());
        if lists.chain([node.input.len()]).any(|length| length > MAX_LIST_LENGTH) {
            return None; // The rule could build too deep an expression.
        }
        let inputs = self.inputs(node);
        if !is_safe_to_infer(&node.op_type, &inputs) {
            return None; // The rule could panic, or allocate a huge amount of memory.
        }
        with_rule(node, inputs.first()?.as_ref(), |rule| {
            rule.infer_shapes(InferShapesContext::new(&inputs), &mut self.symbols).ok()
        })
    }

    /// The node's inputs in the form that its rule expects. An omitted optional input is `None`.
    fn inputs(&self, node: &Node) -> Vec<Option<SymTensor>> {
        let mut inputs = Vec::from_iter(node.input.iter().map(|name| {
            let known = self.tensors.get(name.as_str()).cloned();
            (!name.is_empty()).then(|| known.unwrap_or(SymTensor::unknown("not inferred")))
        }));
        // Only a quantized operator's data (input 0) and weights (input 3) affect the shape.
        if node.op_type.starts_with("QLinear") {
            inputs = [0, 3].map(|index| inputs.get(index).cloned().flatten()).into();
        }
        // Old versions of ONNX have these lists as attributes, but the rules expect them as inputs.
        let attributes: &[&str] = match node.op_type.as_str() {
            "Squeeze" | "Unsqueeze" => &["axes"],
            "Slice" => &["starts", "ends", "axes"],
            "Pad" => &["pads"],
            "Split" => &["split"],
            _ => &[],
        };
        let lists = attributes.iter().filter_map(|name| node.ints(name));
        inputs.extend(lists.map(|list| Some(from_integers(list))));
        inputs
    }
}

/// Calls `apply` with the shape rule for the node's operator. Returns `None` if there is no rule.
fn with_rule<T>(
    node: &Node,
    first_input: Option<&SymTensor>,
    apply: impl FnOnce(&dyn InferShapes) -> Option<T>,
) -> Option<T> {
    match node.op_type.as_str() {
        "Conv" | "ConvInteger" | "QLinearConv" | "ConvTranspose" | "MaxPool" | "AveragePool" => {
            with_kernel_rule(node, first_input?.ndim()?.checked_sub(2)?, apply)
        }
        "GlobalAveragePool" | "GlobalMaxPool" => apply(&ops::GlobalPool),
        "Gemm" => apply(&ops::Gemm {
            transpose_a: node.int_or("transA", 0) != 0,
            transpose_b: node.int_or("transB", 0) != 0,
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
        // The values of a tensor are tracked only while they are integers.
        "Cast" if matches!(node.int_or("to", 0), INT32 | INT64) => apply(&ops::Identity),
        "Cast" | "CastLike" => apply(&UnaryOp),
        "DynamicQuantizeLinear" => apply(&ops::DynamicQuantizeLinear),
        "Concat" => apply(&ops::Concat { axis: node.int_or("axis", 0) }),
        "ConstantOfShape" => {
            let fill = node.attribute("value").and_then(|value| value.tensor.as_ref()?.integers());
            let shape = first_input?.to_constant()?;
            // Given a fill value, the rule stores every output value, so the output must be small.
            let is_small = shape.values().iter().all(|&size| size <= MAX_KEPT_VALUES as i32);
            let value = if is_small { fill.and_then(|fill| fill.first().copied()) } else { None };
            apply(&ops::ConstantOfShape { value: value.map(clamp_to_i32) })
        }
        "DepthToSpace" => apply(&ops::DepthToSpace {
            block_size: node.int_or("blocksize", 1).clamp(1, MAX_BLOCK_SIZE) as u32,
        }),
        "Expand" => apply(&ops::Expand),
        "Flatten" => apply(&ops::Flatten { axis: node.int_or("axis", 1) }),
        "Gather" => apply(&ops::Gather { axis: node.int_or("axis", 0) }),
        "Pad" => apply(&ops::Pad),
        "Range" => apply(&ops::Range),
        "Reshape" => apply(&ops::Reshape { allow_zero: node.int_or("allowzero", 0) != 0 }),
        "Resize" => apply(&ops::Resize),
        "Shape" => {
            let [start, end] = ["start", "end"].map(|name| node.int(name).map(clamp_to_i32));
            apply(&ops::Shape { start, end })
        }
        "Slice" => apply(&ops::Slice),
        "Split" => apply(&ops::Split {
            axis: node.int_or("axis", 0),
            num_outputs: Some(node.output.len().max(1) as u32),
        }),
        "Squeeze" => apply(&ops::Squeeze),
        "Tile" => apply(&ops::Tile),
        "Transpose" => apply(&ops::Transpose { perm: node.ints_as_sizes("perm").as_deref() }),
        "Unsqueeze" => apply(&ops::Unsqueeze),
        "Upsample" => apply(&ops::Upsample),
        name if name.starts_with("Reduce") => {
            let axes: Option<Vec<i32>> =
                node.ints("axes").map(|axes| axes.iter().copied().map(clamp_to_i32).collect());
            let keep_dims = node.int_or("keepdims", 1) != 0;
            apply(&ReductionOp { axes: axes.as_deref(), keep_dims })
        }
        name if is_listed(SAME_SHAPE, name) => apply(&UnaryOp),
        name if is_listed(BROADCASTING, name) => apply(&BinaryOp),
        _ => None,
    }
}

/// Like [`with_rule`], for a convolution or a pooling layer that has `axis_count` spatial axes.
fn with_kernel_rule<T>(
    node: &Node,
    axis_count: usize,
    apply: impl FnOnce(&dyn InferShapes) -> Option<T>,
) -> Option<T> {
    let strides = &kernel_setting(node, "strides", axis_count, 1)?;
    let dilations = &kernel_setting(node, "dilations", axis_count, 1)?;
    let pads = kernel_setting(node, "pads", 2 * axis_count, 0)?;
    let same = node.attribute("auto_pad").is_some_and(|pad| pad.text.starts_with(b"SAME"));
    let padding = if same { Padding::Same } else { Padding::Fixed(&pads) };
    match node.op_type.as_str() {
        // `ops::Pool` and `ops::Conv` handle two spatial axes, and would silently drop any others.
        name if axis_count > 2 && name != "ConvTranspose" => None,
        "MaxPool" | "AveragePool" => {
            let kernel_size = &kernel_setting(node, "kernel_shape", axis_count, 1)?;
            let ceil_mode = node.int("ceil_mode") == Some(1);
            apply(&ops::Pool { dilations, kernel_size, padding, strides, ceil_mode })
        }
        "ConvTranspose" if node.attribute("output_shape").is_some() => None, // No rule reads it.
        "ConvTranspose" => {
            let groups = node.int_or("group", 1).max(1) as usize;
            let extra = kernel_setting(node, "output_padding", axis_count, 0)?;
            let output_padding = Some(extra.as_slice());
            apply(&ops::ConvTranspose { groups, padding, strides, dilations, output_padding })
        }
        _ => apply(&ops::Conv { dilations, padding, strides }),
    }
}

/// Reads an attribute that must have `length` sizes. `min` is their minimum, and also their
/// default. Returns `None` if the attribute is not valid.
fn kernel_setting(node: &Node, name: &str, length: usize, min: usize) -> Option<Vec<usize>> {
    let sizes = node.ints_as_sizes(name).unwrap_or(vec![min; length]);
    let in_range = sizes.iter().all(|size| (min..=MAX_KERNEL_SETTING).contains(size));
    (sizes.len() == length && in_range).then_some(sizes)
}

/// A `Constant` node has its value in one of three attributes.
fn constant_node(node: &Node) -> Option<SymTensor> {
    node.attribute("value")
        .and_then(|value| from_constant(value.tensor.as_ref()?))
        .or_else(|| Some(SymTensor::from_scalar(clamp_to_i32(node.int("value_int")?).into())))
        .or_else(|| node.ints("value_ints").map(from_integers))
}

/// The values of a list of at most 16 integers, or only the shape of any other tensor.
fn from_constant(tensor: &schema::Tensor) -> Option<SymTensor> {
    Some(match (&tensor.dims[..], tensor.integers().as_deref()) {
        ([], Some(&[value])) => SymTensor::from_scalar(clamp_to_i32(value).into()),
        ([_], Some(values)) => from_integers(values),
        (dims, _) => {
            SymTensor::from_shape(dims.iter().copied().map(positive_size).collect::<Option<_>>()?)
        }
    })
}

fn from_integers(values: &[i64]) -> SymTensor {
    SymTensor::from_vec(values.iter().map(|&value| clamp_to_i32(value).into()).collect())
}

fn positive_size(dim: impl TryInto<i32>) -> Option<SymExpr> {
    dim.try_into().ok().filter(|&size| size > 0).map(SymExpr::Value)
}
