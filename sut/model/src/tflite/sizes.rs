//! The rule by which each TFLite operator sizes its output.

use super::schema::{buffer, operator, tensor};
use super::table::Table;
use crate::graph::Stated;
use crate::open_sizes::{MAX_LIST, Rule, Window};

const ELEMENTWISE: &str = "ABS ADD ADD_N CAST DEQUANTIZE DIV ELU EXP GELU HARD_SWISH \
    L2_NORMALIZATION LEAKY_RELU LOCAL_RESPONSE_NORMALIZATION LOGISTIC MAXIMUM MINIMUM MUL NEG POW \
    PRELU QUANTIZE RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1 RSQRT SOFTMAX SQRT SQUARE \
    SQUARED_DIFFERENCE SUB TANH";

// The numbers of the fields in the options of convolutions and pools. Each width is followed by its
// height.
const PADDING: u16 = 0;
const STRIDE_WIDTH: u16 = 1;
const POOL_WIDTH: u16 = 3;
const DILATION_WIDTH: u16 = 4;
const DEPTHWISE_DILATION_WIDTH: u16 = 5;
/// `Padding.VALID`
const NO_PADDING: u8 = 1;
/// `ConcatenationOptions.axis`
const AXIS: u16 = 0;
/// `TensorType.INT32`
const INT32: u8 = 2;

pub(super) struct Operator<'a> {
    pub name: &'a str,
    pub node: Table<'a>,
    /// Their places among `tensors`.
    pub inputs: &'a [i32],
    pub tensors: &'a [Table<'a>],
    pub buffers: &'a [Table<'a>],
}

impl Operator<'_> {
    /// `shapes` has every tensor's, and gains what can be known of the output's.
    pub fn fill_output(&self, output: Option<&i32>, shapes: &mut [Stated]) -> Option<()> {
        let at = *output? as usize;
        let mut filled = shapes.get(at).filter(|shape| shape.len() <= MAX_LIST)?.clone();
        if !filled.contains(&None) || self.inputs.len() > MAX_LIST {
            return None;
        }
        let inputs: Vec<&Stated> =
            self.inputs.iter().filter_map(|&input| shapes.get(input as usize)).collect();
        self.rule(&inputs)?.fill(&mut filled, &inputs);
        shapes[at] = filled;
        Some(())
    }

    fn rule(&self, inputs: &[&Stated]) -> Option<Rule> {
        Some(match self.name {
            "CONV_2D" => self.convolution(inputs.get(1)?, DILATION_WIDTH)?,
            "DEPTHWISE_CONV_2D" => self.convolution(inputs.get(1)?, DEPTHWISE_DILATION_WIDTH)?,
            "AVERAGE_POOL_2D" | "MAX_POOL_2D" => self.slide(self.sides(POOL_WIDTH)?, [1, 1])?,
            "PAD" | "PADV2" | "MIRROR_PAD" => {
                let sides = self.second_input()?;
                Rule::Pad(sides.chunks(2).map(|pair| pair.iter().sum()).collect())
            }
            "TRANSPOSE" => Rule::Transpose(self.second_input()?),
            "CONCATENATION" => {
                Rule::Concatenate((self.options()?.integer(AXIS).ok()? as i32).into())
            }
            "RESHAPE" => Rule::Flatten,
            name if ELEMENTWISE.split(' ').any(|known| known == name) => Rule::Broadcast,
            _ => return None,
        })
    }

    /// Weights are filters, rows, columns, channels.
    fn convolution(&self, weights: &Stated, dilation_field: u16) -> Option<Rule> {
        let [_, Some(rows), Some(columns), _] = weights[..] else { return None };
        // A dilation that is left out is 1.
        let dilation = self.sides(dilation_field)?.map(|side| side.max(1));
        self.slide([rows, columns], dilation)
    }

    fn slide(&self, kernel: [u64; 2], dilation: [u64; 2]) -> Option<Rule> {
        let stride = self.sides(STRIDE_WIDTH)?;
        let padding = (self.options()?.byte(PADDING).ok()? == NO_PADDING).then_some(0);
        let windows = [0, 1].map(|side| Window {
            axis: 1 + side,
            kernel: kernel[side],
            stride: stride[side],
            dilation: dilation[side],
            padding,
            rounds_up: false,
        });
        Some(Rule::Slide(windows.into()))
    }

    /// An option's height and width.
    fn sides(&self, width_field: u16) -> Option<[u64; 2]> {
        let options = self.options()?;
        let width = options.integer(width_field).ok()?;
        let height = options.integer(width_field + 1).ok()?;
        Some([height.into(), width.into()])
    }

    fn options(&self) -> Option<Table<'_>> {
        self.node.table(operator::OPTIONS).ok()?
    }

    /// Its values, if it is a short constant of integers.
    fn second_input(&self) -> Option<Vec<i64>> {
        let constant = self.tensors.get(*self.inputs.get(1)? as usize)?;
        let held = self.buffers.get(constant.integer(tensor::BUFFER).ok()? as usize)?;
        let (words, _) = held.vector::<1>(buffer::DATA).ok()?.as_flattened().as_chunks();
        (constant.byte(tensor::TYPE).ok()? == INT32 && words.len() <= MAX_LIST)
            .then(|| words.iter().map(|&word| i32::from_le_bytes(word).into()).collect())
    }
}
