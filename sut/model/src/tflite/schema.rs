//! The ids of the fields in TFLite's FlatBuffers schema, `schema.fbs`, that wattrig reads or
//! writes. Each module is one table of the schema.

/// Bytes 4 to 7 of every TFLite file.
pub const IDENTIFIER: &str = "TFL3";

pub mod model {
    pub const VERSION: u16 = 0;
    pub const OPERATOR_CODES: u16 = 1;
    pub const SUBGRAPHS: u16 = 2;
    pub const BUFFERS: u16 = 4;
    pub const METADATA: u16 = 6;
    pub const EXTERNAL_BUFFER_GROUPS: u16 = 8;
    pub const EXTERNAL_BUFFERS: u16 = 9;
}

pub mod subgraph {
    pub const TENSORS: u16 = 0;
    pub const INPUTS: u16 = 1;
    pub const OUTPUTS: u16 = 2;
    pub const OPERATORS: u16 = 3;
}

pub mod tensor {
    pub const SHAPE: u16 = 0;
    pub const TYPE: u16 = 1;
    pub const BUFFER: u16 = 2;
    pub const NAME: u16 = 3;
    pub const QUANTIZATION: u16 = 4;
    pub const SHAPE_SIGNATURE: u16 = 7; // The shape, with -1 for each open dimension.
}

pub mod quantization {
    pub const SCALE: u16 = 2;
    pub const ZERO_POINT: u16 = 3;
}

pub mod buffer {
    pub const DATA: u16 = 0;
}

pub mod metadata {
    pub const NAME: u16 = 0;
    pub const BUFFER: u16 = 1;
}

pub mod operator {
    pub const OPCODE_INDEX: u16 = 0; // An index into the model's `OPERATOR_CODES`.
    pub const INPUTS: u16 = 1;
    pub const OUTPUTS: u16 = 2;
    pub const OPTIONS_TYPE: u16 = 3; // Says which type of table `OPTIONS` is.
    pub const OPTIONS: u16 = 4;
}

pub mod operator_code {
    pub const DEPRECATED_BUILTIN_CODE: u16 = 0; // Like `BUILTIN_CODE`, but only 8 bits wide.
    pub const CUSTOM_CODE: u16 = 1; // The name of a custom operator.
    pub const BUILTIN_CODE: u16 = 3; // The number of a standard operator.
}

/// The offset of a field's entry in a vtable, which is the list of the positions of a table's
/// fields. A vtable starts with 4 bytes of sizes, and each entry has 2 bytes.
pub const fn vtable_offset(field: u16) -> u16 {
    4 + 2 * field
}
