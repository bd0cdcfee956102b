//! Reads ImageNet's classes from `meta.mat`, a MATLAB file (format version 5) in ImageNet's 2012
//! development kit (devkit). The file's array `synsets` has a structure for each class and each
//! group of classes. The Rust crate for MAT-files skips structures, so it cannot be used.

use std::io::Read;

const HEADER_BYTES: usize = 128;
/// The header of a little-endian file ends with these bytes.
const LITTLE_ENDIAN_MARK: &[u8] = b"IM";
/// The devkit's file has about 1.3 MB after decompression.
const MAX_DECOMPRESSED_BYTES: u64 = 8 << 20;

// The data types of elements, as the MAT-file format numbers them.
const INT8: u32 = 1;
const UINT8: u32 = 2;
const INT16: u32 = 3;
const UINT16: u32 = 4;
const INT32: u32 = 5;
const UINT32: u32 = 6;
const DOUBLE: u32 = 9;
const INT64: u32 = 12;
const MATRIX: u32 = 14;
const COMPRESSED: u32 = 15;
const UTF8: u32 = 16;
const UTF16: u32 = 17;

// A matrix is a sequence of elements: its flags, its dimensions, its name, and then its content.
const MATRIX_NAME_INDEX: usize = 2;
const MATRIX_CONTENT_INDEX: usize = 3;

const DAMAGED: &str = "it is damaged, or incomplete";

/// A MAT-file is a sequence of elements. The data of an element may be more elements.
#[derive(Clone, Copy)]
struct Element<'a> {
    data_type: u32,
    data: &'a [u8],
}

/// Iterates over the elements in some bytes, and stops at the first incomplete element.
struct Elements<'a>(&'a [u8]);

/// Returns each class's number in the devkit (not in a model) and its WordNet id, like `n01440764`.
pub(super) fn read_classes(file: &[u8]) -> Result<Vec<(i64, String)>, &'static str> {
    let body = match file.split_at_checked(HEADER_BYTES) {
        Some((header, body)) if header.ends_with(LITTLE_ENDIAN_MARK) => body,
        _ => return Err("it is not a little-endian MAT-file of format version 5"),
    };
    let mut bytes_left = MAX_DECOMPRESSED_BYTES;
    for element in Elements(body) {
        let mut decompressed = Vec::new();
        let mut variable = element;
        if element.data_type == COMPRESSED {
            let mut stream = flate2::read::ZlibDecoder::new(element.data).take(bytes_left);
            bytes_left -= stream.read_to_end(&mut decompressed).map_err(|_| DAMAGED)? as u64;
            variable = Elements(&decompressed).next().ok_or(DAMAGED)?;
        }
        let mut parts = Elements(variable.data);
        let name = parts.nth(MATRIX_NAME_INDEX);
        if variable.data_type == MATRIX && name.is_some_and(|name| name.data == b"synsets") {
            return classes_in_synsets(parts).ok_or("its `synsets` has an unknown layout");
        }
    }
    Err("it has no `synsets`, or is incomplete")
}

/// `content` is an array of structures: the length of a field's name, the names, and the fields of
/// each structure in turn. The class number's field is named after the contest: `ILSVRC2012_ID`.
fn classes_in_synsets(mut content: Elements) -> Option<Vec<(i64, String)>> {
    let name_length = usize::try_from(content.next()?.first_number()?).ok().filter(|&n| n > 0)?;
    let padded_names = content.next()?.data.chunks(name_length);
    let names: Vec<&[u8]> =
        padded_names.filter_map(|name| name.split(|&byte| byte == 0).next()).collect();
    let number_field = names.iter().position(|name| name.starts_with(b"ILSVRC"))?;
    let id_field = names.iter().position(|name| name == b"WNID")?; // The WordNet id.
    let children_field = names.iter().position(|name| name == b"num_children");

    let fields: Vec<Element> = content.collect();
    let mut classes = Vec::new();
    for synset in fields.chunks_exact(names.len()) {
        // A synset is one structure of the array. If it has children, it is a group of classes.
        let child_count = match children_field {
            Some(field) => synset[field].matrix_content()?.first_number()?,
            None => 0,
        };
        if child_count == 0 {
            let number = synset[number_field].matrix_content()?.first_number()?;
            classes.push((number, synset[id_field].matrix_content()?.ascii_text()?));
        }
    }
    Some(classes)
}

impl Element<'_> {
    fn matrix_content(self) -> Option<Self> {
        Elements(self.data).nth(MATRIX_CONTENT_INDEX)
    }

    /// MATLAB stores a number in the smallest type that holds it.
    fn first_number(self) -> Option<i64> {
        let data = self.data;
        Some(match self.data_type {
            INT8 => i8::from_le_bytes(*data.first_chunk()?).into(),
            UINT8 => u8::from_le_bytes(*data.first_chunk()?).into(),
            INT16 => i16::from_le_bytes(*data.first_chunk()?).into(),
            UINT16 => u16::from_le_bytes(*data.first_chunk()?).into(),
            INT32 => i32::from_le_bytes(*data.first_chunk()?).into(),
            UINT32 => u32::from_le_bytes(*data.first_chunk()?).into(),
            INT64 => i64::from_le_bytes(*data.first_chunk()?),
            DOUBLE => f64::from_le_bytes(*data.first_chunk()?) as i64,
            _ => return None,
        })
    }

    /// Reads an array of ASCII codes, each stored as a number of 1 or 2 bytes.
    fn ascii_text(self) -> Option<String> {
        let bytes_per_code = match self.data_type {
            INT8 | UINT8 | UTF8 => 1,
            UINT16 | UTF16 => 2,
            _ => return None,
        };
        Some(self.data.iter().step_by(bytes_per_code).map(|&code| char::from(code)).collect())
    }
}

impl<'a> Iterator for Elements<'a> {
    type Item = Element<'a>;

    fn next(&mut self) -> Option<Element<'a>> {
        // An element starts with a tag of two 32-bit words: its data type, and its length.
        let (tag, rest) = self.0.split_first_chunk::<8>()?;
        let [data_type, length] = [0, 1].map(|word| u32::from_le_bytes(tag.as_chunks().0[word]));
        // In a small element, the first word's high half is the length. The second word is data.
        if let small_length @ 1.. = (data_type >> 16) as usize {
            self.0 = rest;
            let data = tag.get(4..4 + small_length)?;
            return Some(Element { data_type: data_type & 0xffff, data });
        }
        let (data, rest) = rest.split_at_checked(length as usize)?;
        let padded_length =
            if data_type == COMPRESSED { data.len() } else { data.len().next_multiple_of(8) };
        self.0 = rest.get(padded_length - data.len()..).unwrap_or_default();
        Some(Element { data_type, data })
    }
}
