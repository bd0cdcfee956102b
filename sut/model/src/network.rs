//! Builds a built-in model's neural network, layer by layer, for writing as ONNX or TFLite.
//!
//! Tensors are numbered: 0 is the network's input, and the output of layer `n` is `n + 1`.

use rand_mt::Mt;

pub(crate) struct Network {
    pub input: Shape,
    pub layers: Vec<Layer>,
    /// The activation function that follows each convolution added from now on.
    activation: Activation,
    /// The number of the tensor that is the next layer's input.
    current: usize,
    random: Mt, // A Mersenne Twister, which generates the random weights.
}

/// The shape of a tensor, for one sample.
#[derive(Clone, Copy)]
pub(crate) enum Shape {
    /// A square image.
    Image { side: usize, channels: usize },
    /// A list of this length.
    Vector(usize),
}

pub(crate) struct Layer {
    pub operation: Operation,
    /// The numbers of the layer's input tensors.
    pub inputs: Vec<usize>,
    pub output: Shape,
}

pub(crate) enum Operation {
    Convolution(Convolution),
    // The mean over the whole of a square image.
    GlobalAveragePool { side: usize },
    // The maximum over each square of 3 by 3 pixels.
    MaxPool { stride: usize, padding: Padding },
    // Joins the channels of its inputs.
    Concatenation,
    Flatten,
    Softmax,
    Relu,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Activation {
    None,
    Relu,
    Relu6,
}

/// TensorFlow's two kinds of padding.
#[derive(Clone, Copy)]
pub(crate) enum Padding {
    /// Enough padding to keep the image's size when the stride is 1.
    Same,
    /// No padding.
    Valid,
}

/// A convolution with [`Padding::Same`].
pub(crate) struct Convolution {
    pub kernel: usize, // The side of the square kernel, in pixels.
    pub stride: usize,
    /// The pixels of padding, as `[before, after]`. Rows and columns have the same padding.
    pub padding: [usize; 2],
    pub depthwise: bool,
    pub activation: Activation,
    /// The number of filters, the input channels of each filter, and the kernel's height and width.
    pub weight_shape: [usize; 4],
    pub weights: Vec<f32>,
    pub bias: Vec<f32>,
}

impl Network {
    pub fn new(input: Shape, activation: Activation, seed: u32) -> Self {
        Self { input, layers: Vec::new(), activation, current: 0, random: Mt::new(seed) }
    }

    pub fn output(&self) -> Shape {
        self.current.checked_sub(1).map_or(self.input, |layer| self.layers[layer].output)
    }

    pub fn convolution(&mut self, kernel: usize, stride: usize, filters: usize) {
        self.convolve(kernel, stride, Some(filters));
    }

    pub fn depthwise(&mut self, kernel: usize, stride: usize) {
        self.convolve(kernel, stride, None);
    }

    pub fn max_pool(&mut self, stride: usize, padding: Padding) {
        let (side, channels) = self.side_and_channels();
        let side = match padding {
            Padding::Same => side.div_ceil(stride),
            Padding::Valid => (side - 2).div_ceil(stride), // A square has `side - 2` positions.
        };
        self.push(Operation::MaxPool { stride, padding }, Shape::Image { side, channels });
    }

    /// Builds each branch from the current tensor, and concatenates the branches' outputs.
    pub fn branches(&mut self, branches: &[&dyn Fn(&mut Self)]) {
        let fork = self.current;
        let mut inputs = Vec::new();
        let mut channels = 0;
        for branch in branches {
            self.current = fork;
            branch(self);
            inputs.push(self.current);
            channels += self.side_and_channels().1;
        }
        let output = Shape::Image { side: self.side_and_channels().0, channels };
        self.add(Layer { operation: Operation::Concatenation, inputs, output });
    }

    /// Ends the network: average pooling, a 1x1 convolution with a filter per class, and softmax.
    pub fn classifier(&mut self, classes: usize) {
        let (side, channels) = self.side_and_channels();
        self.push(Operation::GlobalAveragePool { side }, Shape::Image { side: 1, channels });
        self.activation = Activation::None;
        self.convolution(1, 1, classes);
        self.push(Operation::Flatten, Shape::Vector(classes));
        self.push(Operation::Softmax, Shape::Vector(classes));
    }

    /// Adds a layer whose input is the current tensor.
    pub fn push(&mut self, operation: Operation, output: Shape) {
        self.add(Layer { operation, inputs: vec![self.current], output });
    }

    fn add(&mut self, layer: Layer) {
        self.layers.push(layer);
        self.current = self.layers.len();
    }

    fn side_and_channels(&self) -> (usize, usize) {
        match self.output() {
            Shape::Image { side, channels } => (side, channels),
            Shape::Vector(_) => unreachable!("no image layer follows a flattening layer"),
        }
    }

    /// With `filters` of `None` the convolution is depthwise: it has one filter for each channel.
    fn convolve(&mut self, kernel: usize, stride: usize, filters: Option<usize>) {
        let (side, channels) = self.side_and_channels();
        let depthwise = filters.is_none();
        let filter_channels = if depthwise { 1 } else { channels };
        let filters = filters.unwrap_or(channels);
        let output_side = side.div_ceil(stride);
        let padding = ((output_side - 1) * stride + kernel).saturating_sub(side);
        // Weights within ±sqrt(6 / fan_in), as in He et al., keep the activations near 1. If those
        // shrank to subnormal floats, a processor would be slower than with a trained network.
        let fan_in = filter_channels * kernel * kernel;
        let weights = self.random_weights(filters * fan_in, (6.0 / fan_in as f32).sqrt());
        let convolution = Convolution {
            kernel,
            stride,
            padding: [padding / 2, padding.div_ceil(2)],
            depthwise,
            activation: self.activation,
            weight_shape: [filters, filter_channels, kernel, kernel],
            weights,
            bias: self.random_weights(filters, 0.05),
        };
        let output = Shape::Image { side: output_side, channels: filters };
        self.push(Operation::Convolution(convolution), output);
    }

    /// Returns `count` random numbers, uniform between `-limit` and `limit`.
    fn random_weights(&mut self, count: usize, limit: f32) -> Vec<f32> {
        let draws = (0..count).map(|_| self.random.next_u32() as i32);
        draws.map(|draw| limit * (draw as f32 / i32::MAX as f32)).collect()
    }
}

pub(crate) fn little_endian(values: impl IntoIterator<Item = f32>) -> Vec<u8> {
    values.into_iter().flat_map(f32::to_le_bytes).collect()
}
