//! Builds tiny TFLite models for tests. Field numbers and operator codes come from TFLite's
//! `schema.fbs`.

use flatbuffers::{FlatBufferBuilder, UnionWIPOffset, WIPOffset};

/// One layer of a sequential model. It turns one float32 vector into another.
#[derive(Clone, Copy)]
pub enum Layer {
    /// A fully connected layer with this many outputs.
    Dense(i32),
    /// A custom Edge TPU operator with this many outputs.
    EdgeTpu(i32),
    Relu,
}

enum Field {
    Number(i32),
    Offset(WIPOffset<UnionWIPOffset>),
}

struct File(FlatBufferBuilder<'static>);

/// Encodes a model that passes a vector of `length` values through `layers`.
pub fn model(mut length: i32, layers: &[Layer]) -> Vec<u8> {
    let mut file = File(FlatBufferBuilder::new());
    let mut buffers = vec![file.table(vec![])];
    let mut tensors = vec![file.tensor("input", [1, length], 0)];
    let mut codes = Vec::new();
    let mut operators = Vec::new();
    for (number, &layer) in layers.iter().enumerate() {
        let mut inputs = vec![tensors.len() as i32 - 1];
        // The operator codes are FULLY_CONNECTED (9), CUSTOM (32) and RELU (19).
        let (code, next) = match layer {
            Layer::Dense(next) => {
                let zeros = file.list(&vec![0_u8; (4 * next * length) as usize]);
                buffers.push(file.table(vec![(0, zeros)]));
                tensors.push(file.tensor("weights", [next, length], buffers.len() as i32 - 1));
                inputs.push(tensors.len() as i32 - 1);
                (9, next)
            }
            Layer::EdgeTpu(next) => (32, next),
            Layer::Relu => (19, length),
        };
        length = next;
        tensors.push(file.tensor(
            if number + 1 == layers.len() { "output" } else { "step" },
            [1, length],
            0,
        ));
        let custom = file.text("edgetpu-custom-op");
        codes.push(file.table(vec![(1, custom), (3, Field::Number(code))]));
        let inputs = file.list(&inputs);
        let outputs = file.list(&[tensors.len() as i32 - 1]);
        operators.push(file.table(vec![
            (0, Field::Number(number as i32)),
            (1, inputs),
            (2, outputs),
        ]));
    }
    let parts = [
        file.list(&tensors),
        file.list(&[0]),
        file.list(&[tensors.len() as i32 - 1]),
        file.list(&operators),
    ];
    let graph = file.table((0..).zip(parts).collect());
    let parts = vec![
        (0, Field::Number(3)),
        (1, file.list(&codes)),
        (2, file.list(&[graph])),
        (4, file.list(&buffers)),
    ];
    let model = file.table(parts);
    file.0.finish(model, Some("TFL3"));
    file.0.finished_data().to_vec()
}

impl File {
    fn tensor(&mut self, name: &str, shape: [i32; 2], buffer: i32) -> WIPOffset<UnionWIPOffset> {
        let fields = vec![(0, self.list(&shape)), (2, Field::Number(buffer)), (3, self.text(name))];
        self.table(fields)
    }

    fn list<T: flatbuffers::Push + 'static>(&mut self, items: &[T]) -> Field {
        Field::Offset(self.0.create_vector(items).as_union_value())
    }

    fn text(&mut self, text: &str) -> Field {
        Field::Offset(self.0.create_string(text).as_union_value())
    }

    fn table(&mut self, fields: Vec<(u16, Field)>) -> WIPOffset<UnionWIPOffset> {
        let start = self.0.start_table();
        for (number, field) in fields {
            match field {
                Field::Number(value) => self.0.push_slot_always(4 + 2 * number, value),
                Field::Offset(value) => self.0.push_slot_always(4 + 2 * number, value),
            }
        }
        self.0.end_table(start).as_union_value()
    }
}
