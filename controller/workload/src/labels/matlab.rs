//! The 2012 devkit's `meta.mat`: a MAT-file of level 5, with an array of structures called
//! `synsets`. The crate that reads such files passes over structures.

use std::io::Read;

const HEADER_BYTES: usize = 128;
/// The header ends with these if the file is little-endian.
const LITTLE_ENDIAN: &[u8] = b"IM";
/// The devkit's is about 1.3 MB.
const MAX_INFLATED_BYTES: u64 = 8 << 20;

// The types of data elements.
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

const DAMAGED: &str = "it is damaged, or cut short";

#[derive(Clone, Copy)]
struct Element<'a> {
    kind: u32,
    data: &'a [u8],
}

/// The elements in some bytes, up to the first that is not whole.
struct Elements<'a>(&'a [u8]);

/// The devkit's number and the WordNet id of each class that has no others below it.
pub(super) fn leaf_synsets(file: &[u8]) -> Result<Vec<(i64, String)>, &'static str> {
    let parts = file.split_at_checked(HEADER_BYTES);
    let (_, body) = parts
        .filter(|(header, _)| header.ends_with(LITTLE_ENDIAN))
        .ok_or("it is not a little-endian MAT-file of level 5")?;
    let mut allowance = MAX_INFLATED_BYTES;
    for element in Elements(body) {
        let mut inflated = Vec::new();
        let mut variable = element;
        if element.kind == COMPRESSED {
            let mut stream = flate2::read::ZlibDecoder::new(element.data).take(allowance);
            allowance -= stream.read_to_end(&mut inflated).map_err(|_| DAMAGED)? as u64;
            variable = Elements(&inflated).next().ok_or(DAMAGED)?;
        }
        // An array has its flags, its dimensions and its name, and then its content.
        let mut parts = Elements(variable.data);
        if variable.kind == MATRIX && parts.nth(2).is_some_and(|name| name.data == b"synsets") {
            return leaves(parts).ok_or("its `synsets` are not the devkit's");
        }
    }
    Err("it has no `synsets`, or is cut short")
}

/// Structures have the length of their fields' names, those names, and each one's fields in turn.
fn leaves(mut structures: Elements) -> Option<Vec<(i64, String)>> {
    let name_length = usize::try_from(structures.next()?.number()?).ok().filter(|&n| n > 0)?;
    let names = structures.next()?.data.chunks(name_length);
    let names: Vec<&[u8]> = names.filter_map(|name| name.split(|&byte| byte == 0).next()).collect();
    let number_field = names.iter().position(|name| name.starts_with(b"ILSVRC"))?;
    let id_field = names.iter().position(|name| name == b"WNID")?;
    let children_field = names.iter().position(|name| name == b"num_children");

    let fields: Vec<Element> = structures.collect();
    let mut leaves = Vec::new();
    for synset in fields.chunks_exact(names.len()) {
        let children = children_field.map_or(Some(0), |at| synset[at].content()?.number())?;
        if children == 0 {
            let number = synset[number_field].content()?.number()?;
            leaves.push((number, synset[id_field].content()?.ascii()?));
        }
    }
    Some(leaves)
}

impl Element<'_> {
    /// Of an array of numbers or letters.
    fn content(self) -> Option<Self> {
        Elements(self.data).nth(3)
    }

    /// The first. MATLAB stores a number in the smallest type that holds it.
    fn number(self) -> Option<i64> {
        let data = self.data;
        Some(match self.kind {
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

    fn ascii(self) -> Option<String> {
        let width = match self.kind {
            INT8 | UINT8 | UTF8 => 1,
            UINT16 | UTF16 => 2,
            _ => return None,
        };
        Some(self.data.iter().step_by(width).map(|&byte| char::from(byte)).collect())
    }
}

impl<'a> Iterator for Elements<'a> {
    type Item = Element<'a>;

    fn next(&mut self) -> Option<Element<'a>> {
        let (tag, rest) = self.0.split_first_chunk::<8>()?;
        let [first, second] = [0, 1].map(|word| u32::from_le_bytes(tag.as_chunks().0[word]));
        // Up to four bytes may be inside the tag, whose first word then has their number too.
        if let length @ 1.. = (first >> 16) as usize {
            self.0 = rest;
            return Some(Element { kind: first & 0xffff, data: tag.get(4..4 + length)? });
        }
        let (data, rest) = rest.split_at_checked(second as usize)?;
        let padding = if first == COMPRESSED { 0 } else { data.len().wrapping_neg() % 8 };
        self.0 = rest.get(padding..).unwrap_or_default();
        Some(Element { kind: first, data })
    }
}
