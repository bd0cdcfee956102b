//! A chain of layers with weights, from which either file format can be written.

use rand_mt::Mt;

pub(crate) struct Network {
    pub input: Shape,
    pub layers: Vec<Layer>,
    random: Mt,
}

/// The size of one sample's activations.
#[derive(Clone, Copy)]
pub(crate) enum Shape {
    /// A square image.
    Image {
        side: usize,
        channels: usize,
    },
    Vector(usize),
}

pub(crate) struct Layer {
    pub operation: Operation,
    pub output: Shape,
}

pub(crate) enum Operation {
    Convolution(Convolution),
    /// The mean over the whole image, which has this side.
    Mean(usize),
    Flatten,
    Softmax,
    Relu,
}

/// Padded as TensorFlow's `SAME`.
pub(crate) struct Convolution {
    pub kernel: usize,
    pub stride: usize,
    /// The padding before and after each row and column.
    pub padding: [usize; 2],
    pub depthwise: bool,
    pub relu6: bool,
    /// Filters, input channels to each, rows, columns.
    pub weight_shape: [usize; 4],
    pub weights: Vec<f32>,
    pub bias: Vec<f32>,
}

impl Network {
    pub fn new(input: Shape, seed: u32) -> Self {
        Self { input, layers: Vec::new(), random: Mt::new(seed) }
    }

    pub fn output(&self) -> Shape {
        self.layers.last().map_or(self.input, |layer| layer.output)
    }

    pub fn convolution(&mut self, kernel: usize, stride: usize, filters: usize) {
        self.convolve(kernel, stride, Some(filters), true);
    }

    pub fn depthwise(&mut self, kernel: usize, stride: usize) {
        self.convolve(kernel, stride, None, true);
    }

    /// Average pooling, a 1x1 convolution to the classes, and softmax.
    pub fn classifier(&mut self, classes: usize) {
        let (side, channels) = self.image();
        self.push(Operation::Mean(side), Shape::Image { side: 1, channels });
        self.convolve(1, 1, Some(classes), false);
        self.push(Operation::Flatten, Shape::Vector(classes));
        self.push(Operation::Softmax, Shape::Vector(classes));
    }

    pub fn push(&mut self, operation: Operation, output: Shape) {
        self.layers.push(Layer { operation, output });
    }

    fn image(&self) -> (usize, usize) {
        match self.output() {
            Shape::Image { side, channels } => (side, channels),
            Shape::Vector(_) => unreachable!("the built-in networks flatten last"),
        }
    }

    fn convolve(&mut self, kernel: usize, stride: usize, filters: Option<usize>, relu6: bool) {
        let (side, channels) = self.image();
        let depthwise = filters.is_none();
        let (filters, depth) = filters.map_or((channels, 1), |filters| (filters, channels));
        let output_side = side.div_ceil(stride);
        let padding = ((output_side - 1) * stride + kernel).saturating_sub(side);
        // He's scale keeps activations near 1. Subnormal ones would slow a processor down, and
        // the timing would no longer be that of a trained network.
        let fan_in = depth * kernel * kernel;
        let weights = self.uniform(filters * fan_in, (6.0 / fan_in as f32).sqrt());
        let convolution = Convolution {
            kernel,
            stride,
            padding: [padding / 2, padding.div_ceil(2)],
            depthwise,
            relu6,
            weight_shape: [filters, depth, kernel, kernel],
            weights,
            bias: self.uniform(filters, 0.05),
        };
        let output = Shape::Image { side: output_side, channels: filters };
        self.push(Operation::Convolution(convolution), output);
    }

    fn uniform(&mut self, count: usize, limit: f32) -> Vec<f32> {
        let unit = |bits: u32| bits as i32 as f32 / i32::MAX as f32;
        (0..count).map(|_| limit * unit(self.random.next_u32())).collect()
    }
}

pub(crate) fn little_endian(values: impl IntoIterator<Item = f32>) -> Vec<u8> {
    values.into_iter().flat_map(f32::to_le_bytes).collect()
}
