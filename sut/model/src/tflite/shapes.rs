//! Computes the open dimensions of a TFLite operator's output from the shapes of its inputs.

use super::schema::{buffer, operator, tensor};
use super::table::Table;
use crate::layer_work::is_listed;
use crate::open_dimensions::{KernelAxis, MAX_AXES_OR_INPUTS, PartialShape, ShapeRule};

/// The operators whose output has the shape of their inputs, after broadcasting.
const ELEMENTWISE: &str = "ABS ADD ADD_N CAST DEQUANTIZE DIV ELU EXP GELU HARD_SWISH \
    L2_NORMALIZATION LEAKY_RELU LOCAL_RESPONSE_NORMALIZATION LOGISTIC MAXIMUM MINIMUM MUL NEG POW \
    PRELU QUANTIZE RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1 RSQRT SOFTMAX SQRT SQUARE \
    SQUARED_DIFFERENCE SUB TANH";

// Field numbers in convolution and pooling options. Each height field follows its width field.
const PADDING_FIELD: u16 = 0;
const STRIDE_WIDTH_FIELD: u16 = 1;
const POOL_WIDTH_FIELD: u16 = 3;
const DILATION_FIELD: u16 = 4;
const DEPTHWISE_DILATION_FIELD: u16 = 5;

const AXIS_FIELD: u16 = 0; // The number of the field `ConcatenationOptions.axis`.
const NO_PADDING: u8 = 1; // `Padding.VALID` in TFLite's schema.
const INT32: u8 = 2; // `TensorType.INT32` in TFLite's schema.

pub(super) struct Operator<'a> {
    pub name: &'a str,
    pub node: Table<'a>, // The operator's entry in the file. A `Table` is a FlatBuffers table.
    /// The indices of the operator's inputs in `tensors`.
    pub inputs: &'a [i32],
    pub tensors: &'a [Table<'a>],
    pub buffers: &'a [Table<'a>],
}

impl Operator<'_> {
    /// Fills in the open dimensions of `shapes[output]`. `shapes` has the shape of every tensor.
    /// `None` if none is open, or the operator has no `ShapeRule` or absurdly many axes or inputs.
    pub fn infer_shape(&self, output: Option<&i32>, shapes: &mut [PartialShape]) -> Option<()> {
        let index = *output? as usize;
        let output = shapes.get(index)?;
        if output.len().max(self.inputs.len()) > MAX_AXES_OR_INPUTS || !output.contains(&None) {
            return None;
        }
        let mut filled = output.clone();
        let inputs: Vec<&PartialShape> =
            self.inputs.iter().filter_map(|&input| shapes.get(input as usize)).collect();
        self.rule(&inputs)?.fill(&mut filled, &inputs);
        shapes[index] = filled;
        Some(())
    }

    fn rule(&self, inputs: &[&PartialShape]) -> Option<ShapeRule> {
        Some(match self.name {
            "CONV_2D" => self.convolution(inputs.get(1)?, DILATION_FIELD)?,
            "DEPTHWISE_CONV_2D" => self.convolution(inputs.get(1)?, DEPTHWISE_DILATION_FIELD)?,
            "AVERAGE_POOL_2D" | "MAX_POOL_2D" => {
                self.sliding_window(self.height_and_width(POOL_WIDTH_FIELD)?, [1, 1])? // No dilation.
            }
            "PAD" | "PADV2" | "MIRROR_PAD" => {
                let before_and_after = self.constant_second_input()?;
                ShapeRule::Pad(before_and_after.chunks(2).map(|pair| pair.iter().sum()).collect())
            }
            "TRANSPOSE" => ShapeRule::Transpose(self.constant_second_input()?),
            "CONCATENATION" => {
                ShapeRule::Concatenate((self.options()?.integer(AXIS_FIELD).ok()? as i32).into())
            }
            "RESHAPE" => ShapeRule::Flatten, // Any shape except [batch, elements] stays open.
            name if is_listed(ELEMENTWISE, name) => ShapeRule::Broadcast,
            _ => return None,
        })
    }

    /// The axes of the weights are: filters, rows, columns, channels.
    fn convolution(&self, weights: &PartialShape, dilation_field: u16) -> Option<ShapeRule> {
        let [_, Some(rows), Some(columns), _] = weights[..] else { return None };
        // A dilation that the file omits reads as 0, and means 1.
        let dilation = self.height_and_width(dilation_field)?.map(|side| side.max(1));
        self.sliding_window([rows, columns], dilation)
    }

    fn sliding_window(&self, kernel: [u64; 2], dilation: [u64; 2]) -> Option<ShapeRule> {
        let stride = self.height_and_width(STRIDE_WIDTH_FIELD)?;
        let padding = (self.options()?.byte(PADDING_FIELD).ok()? == NO_PADDING).then_some(0);
        let rows_and_columns = [0, 1].map(|index| KernelAxis {
            axis: 1 + index, // Axis 0 is the batch.
            kernel: kernel[index],
            stride: stride[index],
            dilation: dilation[index],
            padding,          // `None` is the schema's `Padding.SAME`.
            rounds_up: false, // A position at which the kernel only partly fits gives no output.
        });
        Some(ShapeRule::SlidingWindow(rows_and_columns.into()))
    }

    /// Reads a pair of options, such as the strides, given the field number of the width.
    fn height_and_width(&self, width_field: u16) -> Option<[u64; 2]> {
        let options = self.options()?;
        let width = options.integer(width_field).ok()?;
        let height = options.integer(width_field + 1).ok()?;
        Some([height.into(), width.into()])
    }

    fn options(&self) -> Option<Table<'_>> {
        self.node.table(operator::OPTIONS).ok()?
    }

    /// The values of the operator's second input, if that is a short constant list of integers.
    fn constant_second_input(&self) -> Option<Vec<i64>> {
        let constant = self.tensors.get(*self.inputs.get(1)? as usize)?;
        let buffer = self.buffers.get(constant.integer(tensor::BUFFER).ok()? as usize)?;
        let single_bytes = buffer.vector::<1>(buffer::DATA).ok()?;
        let (i32s, _) = single_bytes.as_flattened().as_chunks();
        (constant.byte(tensor::TYPE).ok()? == INT32 && i32s.len() <= MAX_AXES_OR_INPUTS)
            .then(|| i32s.iter().map(|&bytes| i32::from_le_bytes(bytes).into()).collect())
    }
}
