//! Writes TFLite files. The field numbers come from `schema.fbs`.

use flatbuffers::{FlatBufferBuilder, Push, UnionWIPOffset, WIPOffset};

pub const CONV_2D: i32 = 3;
pub const FULLY_CONNECTED: i32 = 9;
/// The code of a custom operator. In this writer, it is always the Edge TPU's operator.
pub const CUSTOM: i32 = 32;

type Offset = WIPOffset<UnionWIPOffset>;

#[derive(Default)]
pub struct Graph {
    file: FlatBufferBuilder<'static>,
    tensors: Vec<Offset>,
    codes: Vec<Offset>,
    /// The graph's operators. An operator that is listed several times is stored only once.
    pub operators: Vec<Offset>,
    metadata: Vec<u8>,
}

impl Graph {
    /// Adds a float32 tensor, and returns its index. In `shape`, -1 is an open dimension.
    /// `quantization` is a scale and a zero point.
    pub fn tensor(&mut self, name: &str, shape: &[i32], quantization: Option<(f32, i64)>) -> i32 {
        let fixed: Vec<i32> = shape.iter().map(|size| size.abs()).collect();
        let mut fields = vec![(0, self.list(&fixed)), (3, self.text(name)), (7, self.list(shape))];
        if let Some((scale, zero_point)) = quantization {
            let parts = [(2, self.list(&[scale])), (3, self.list(&[zero_point]))];
            fields.push((4, self.table(&[], &parts)));
        }
        self.add_tensor(0, &fields)
    }

    /// Adds a tensor of weights, and returns its index. All weights share one short buffer, because
    /// counting operations needs only their shapes.
    pub fn weights(&mut self, shape: &[i32]) -> i32 {
        let shape = self.list(shape);
        self.add_tensor(1, &[(0, shape)])
    }

    /// Gives the first input a `NormalizationOptions`, as defined in `metadata_schema.fbs`.
    pub fn normalise(&mut self, mean: &[f32], std: &[f32]) {
        let mut builder = Self::default();
        let values = [(0, builder.list(mean)), (1, builder.list(std))];
        let options = builder.table(&[], &values);
        let mut inner = builder.table(&[(0, 1)], &[(1, options)]);
        // Nest the table in the input's process units (field 4), then in the subgraph's inputs
        // (field 2), then in the model's subgraphs (field 3).
        for field in [4, 2, 3] {
            let list = builder.list(&[inner]);
            inner = builder.table(&[], &[(field, list)]);
        }
        builder.file.finish(inner, Some("M001"));
        self.metadata = builder.file.finished_data().to_vec();
    }

    pub fn operator(&mut self, code: i32, inputs: &[i32], output: i32) {
        self.strided(code, inputs, output, 1);
    }

    /// Adds an operator that has the options of a convolution with this stride and no padding.
    pub fn strided(&mut self, code: i32, inputs: &[i32], output: i32, stride: i32) {
        let options = self.table(&[(0, 1), (1, stride), (2, stride)], &[]);
        let fields = [(1, self.list(inputs)), (2, self.list(&[output])), (4, options)];
        let operator = self.table(&[(0, self.codes.len() as i32)], &fields);
        let custom = self.text("edgetpu-custom-op");
        let code = self.table(&[(3, code)], &[(1, custom)]);
        self.operators.push(operator);
        self.codes.push(code);
    }

    pub fn finish(mut self, inputs: &[i32], outputs: &[i32]) -> Vec<u8> {
        let [tensors, codes, operators] = [&self.tensors, &self.codes, &self.operators]
            .map(|tables| self.file.create_vector(tables).as_union_value());
        let parts = [(0, tensors), (1, self.list(inputs)), (2, self.list(outputs)), (3, operators)];
        let graph = self.table(&[], &parts);
        let data = self.list(&[0_u8; 4]);
        let metadata = self.list(&self.metadata.clone());
        let buffers = [
            self.table(&[], &[]),
            self.table(&[], &[(0, data)]),
            self.table(&[], &[(0, metadata)]),
        ];
        let name = self.text("TFLITE_METADATA");
        let entry = self.table(&[(1, 2)], &[(0, name)]);
        let parts = [
            (1, codes),
            (2, self.list(&[graph])),
            (4, self.list(&buffers)),
            (6, self.list(&[entry])),
        ];
        let model = self.table(&[(0, 3)], &parts);
        self.file.finish(model, Some("TFL3"));
        self.file.finished_data().to_vec()
    }

    fn add_tensor(&mut self, buffer: i32, fields: &[(u16, Offset)]) -> i32 {
        let tensor = self.table(&[(2, buffer)], fields);
        self.tensors.push(tensor);
        self.tensors.len() as i32 - 1
    }

    fn list<T: Push<Output: 'static>>(&mut self, items: &[T]) -> Offset {
        self.file.create_vector(items).as_union_value()
    }

    fn text(&mut self, text: &str) -> Offset {
        self.file.create_string(text).as_union_value()
    }

    /// Writes a FlatBuffers table. Each pair is a field's number in the schema, and its value.
    fn table(&mut self, numbers: &[(u16, i32)], offsets: &[(u16, Offset)]) -> Offset {
        let start = self.file.start_table();
        numbers.iter().for_each(|&(field, value)| self.file.push_slot_always(4 + 2 * field, value));
        offsets.iter().for_each(|&(field, value)| self.file.push_slot_always(4 + 2 * field, value));
        self.file.end_table(start).as_union_value()
    }
}
