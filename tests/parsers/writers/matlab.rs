//! Writes MATLAB's Level 5 MAT-files, following MathWorks' description of the format.

const INT8: u32 = 1;
const UINT8: u32 = 2;
const UINT16: u32 = 4;
const INT32: u32 = 5;
const UINT32: u32 = 6;
const DOUBLE: u32 = 9;
const MATRIX: u32 = 14;
const STRUCTURE_CLASS: u8 = 2;
const CHARACTER_CLASS: u8 = 4;
const DOUBLE_CLASS: u8 = 6;
const NAME_BYTES: usize = 32;

/// Returns a `meta.mat` like the one in ImageNet's development kit. Each synset (class) is given as
/// its `ILSVRC2012_ID`, its WordNet id, and its number of children.
pub fn meta(synsets: &[(u16, String, u16)]) -> Vec<u8> {
    let names = ["ILSVRC2012_ID", "WNID", "words", "num_children"];
    let names: String = names.map(|name| format!("{name:\0<NAME_BYTES$}")).concat();
    let mut content = element(INT32, &(NAME_BYTES as u32).to_le_bytes());
    content.extend(element(INT8, names.as_bytes()));
    for (number, id, children) in synsets {
        content.extend([count(*number), text(id), text("kit fox"), count(*children)].concat());
    }
    let header = format!("{:124}\0\x01IM", "MATLAB 5.0 MAT-file");
    let other = matrix(DOUBLE_CLASS, "cost_matrix", 1, &element(DOUBLE, &[0; 8]));
    [header.into(), other, matrix(STRUCTURE_CLASS, "synsets", synsets.len(), &content)].concat()
}

/// Encodes a number of the class double. MATLAB stores it in the smallest type that it fits in.
fn count(number: u16) -> Vec<u8> {
    let stored = match u8::try_from(number) {
        Ok(small) => element(UINT8, &[small]),
        Err(_) => element(UINT16, &number.to_le_bytes()),
    };
    matrix(DOUBLE_CLASS, "", 1, &stored)
}

fn text(text: &str) -> Vec<u8> {
    let units: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    matrix(CHARACTER_CLASS, "", text.len(), &element(UINT16, &units))
}

fn matrix(class: u8, name: &str, length: usize, content: &[u8]) -> Vec<u8> {
    let flags = element(UINT32, &[class, 0, 0, 0, 0, 0, 0, 0]);
    let dimensions = element(INT32, &[1, length as u32].map(u32::to_le_bytes).concat());
    element(MATRIX, &[&flags, &dimensions, &element(INT8, name.as_bytes()), content].concat())
}

/// Encodes a data element. Data of 1 to 4 bytes uses the format's short tag.
fn element(kind: u32, data: &[u8]) -> Vec<u8> {
    let length = data.len() as u32;
    let mut bytes = match length {
        1..=4 => (length << 16 | kind).to_le_bytes().into(),
        _ => [kind, length].map(u32::to_le_bytes).concat(),
    };
    bytes.extend(data);
    bytes.resize(bytes.len().next_multiple_of(8), 0);
    bytes
}
