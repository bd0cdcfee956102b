//! A graph of layers with weights, from which either file format can be written.

use rand_mt::Mt;

pub(crate) struct Network {
    pub input: Shape,
    pub layers: Vec<Layer>,
    /// What follows each convolution but the classifier's.
    activation: Activation,
    /// The value that the next layer takes.
    current: usize,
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
    /// The network's input is value 0, and each layer's output the next.
    pub inputs: Vec<usize>,
    pub output: Shape,
}

pub(crate) enum Operation {
    Convolution(Convolution),
    /// The mean over the whole image, which has this side.
    Mean(usize),
    /// Over 3 by 3. Unless it is `padded`, the image loses its rim.
    MaxPool {
        stride: usize,
        padded: bool,
    },
    /// Joins its inputs' channels.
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

/// Padded as TensorFlow's `SAME`.
pub(crate) struct Convolution {
    pub kernel: usize,
    pub stride: usize,
    /// The padding before and after each row and column.
    pub padding: [usize; 2],
    pub depthwise: bool,
    pub activation: Activation,
    /// Filters, input channels to each, rows, columns.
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
        self.convolve(kernel, stride, Some(filters), self.activation);
    }

    pub fn depthwise(&mut self, kernel: usize, stride: usize) {
        self.convolve(kernel, stride, None, self.activation);
    }

    pub fn max_pool(&mut self, stride: usize, padded: bool) {
        let (side, channels) = self.image();
        let side = if padded { side } else { side - 2 }.div_ceil(stride);
        self.push(Operation::MaxPool { stride, padded }, Shape::Image { side, channels });
    }

    /// Starts each branch from the current value, and joins their ends.
    pub fn branches(&mut self, branches: &[&dyn Fn(&mut Self)]) {
        let (fork, mut inputs, mut channels) = (self.current, Vec::new(), 0);
        for branch in branches {
            self.current = fork;
            branch(self);
            inputs.push(self.current);
            channels += self.image().1;
        }
        let output = Shape::Image { side: self.image().0, channels };
        self.add(Layer { operation: Operation::Concatenation, inputs, output });
    }

    /// Average pooling, a 1x1 convolution to the classes, and softmax.
    pub fn classifier(&mut self, classes: usize) {
        let (side, channels) = self.image();
        self.push(Operation::Mean(side), Shape::Image { side: 1, channels });
        self.convolve(1, 1, Some(classes), Activation::None);
        self.push(Operation::Flatten, Shape::Vector(classes));
        self.push(Operation::Softmax, Shape::Vector(classes));
    }

    pub fn push(&mut self, operation: Operation, output: Shape) {
        self.add(Layer { operation, inputs: vec![self.current], output });
    }

    fn add(&mut self, layer: Layer) {
        self.layers.push(layer);
        self.current = self.layers.len();
    }

    fn image(&self) -> (usize, usize) {
        match self.output() {
            Shape::Image { side, channels } => (side, channels),
            Shape::Vector(_) => unreachable!("the built-in networks flatten last"),
        }
    }

    fn convolve(
        &mut self,
        kernel: usize,
        stride: usize,
        filters: Option<usize>,
        activation: Activation,
    ) {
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
            activation,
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
