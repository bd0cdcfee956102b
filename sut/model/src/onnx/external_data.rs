//! Puts an ONNX model's external data (weights that are kept in other files) inside the model.

use bytes::Bytes;
use prost::Message as _;

use super::protobuf::{MessageType, Value, append_bytes_field, next_field_or_error, rewrite};
use super::schema::{DATA_LOCATION, EXTERNAL_DATA, Entry, RAW_DATA};
use crate::error::{ContentError, ContentResult, MAX_BYTES_WITH_DATA};

/// The part of a data file that has one tensor's bytes.
#[derive(Default)]
struct FileRange {
    location: String, // The file's path, relative to the model's folder.
    offset: usize,
    length: Option<usize>, // `None` means up to the end of the file.
}

/// Returns `model` with all its data inside. `read` returns the bytes of the file at a path.
pub fn join_external_data(
    model: &[u8],
    mut read: impl FnMut(&str) -> ContentResult<Bytes>,
) -> ContentResult<Vec<u8>> {
    let mut total_size = model.len() as u64; // The model's bytes, with the data joined so far.
    // `rewrite` copies the model, and replaces each tensor with the closure's result.
    rewrite(model, MessageType::Tensor, |tensor| {
        let (mut new_tensor, range) = remove_file_reference(tensor)?;
        if let Some(range) = range {
            let file = read(&range.location)?;
            let data = range.slice_of(&file)?;
            total_size += data.len() as u64;
            if total_size > MAX_BYTES_WITH_DATA {
                return Err(ContentError::DataTooLarge);
            }
            append_bytes_field(&mut new_tensor, RAW_DATA, data);
        }
        Ok(new_tensor)
    })
}

/// Returns the encoded tensor without the fields that refer to a data file. Also returns the range
/// that those fields give, or `None` if the tensor's data is not external.
fn remove_file_reference(mut tensor: &[u8]) -> ContentResult<(Vec<u8>, Option<FileRange>)> {
    let mut other_fields = Vec::new();
    let mut range = FileRange::default();
    let mut is_external = false;
    while !tensor.is_empty() {
        // Fails if the field is malformed, or if protobuf libraries disagree on its value.
        let field = next_field_or_error(&mut tensor)?;
        match (field.number, field.value) {
            (DATA_LOCATION, Value::Number(flag @ (0 | 1))) => is_external = flag == 1,
            (EXTERNAL_DATA, Value::Bytes(entry)) => range.read_entry(entry)?,
            (DATA_LOCATION | EXTERNAL_DATA, _) => return Err(ContentError::Damaged),
            _ => other_fields.extend(field.encoded),
        }
    }
    Ok((other_fields, is_external.then_some(range)))
}

impl FileRange {
    /// Reads one key and value from the tensor's field `external_data`.
    fn read_entry(&mut self, entry: &[u8]) -> ContentResult<()> {
        let Entry { key, value } = Entry::decode(entry).map_err(|_| ContentError::Damaged)?;
        let number = value.parse().map_err(|_| ContentError::InvalidOffset);
        match key.as_str() {
            "location" => self.location = value,
            "offset" => self.offset = number?,
            "length" => self.length = Some(number?),
            _ => {}
        }
        Ok(())
    }

    fn slice_of<'a>(&self, file: &'a [u8]) -> ContentResult<&'a [u8]> {
        let from_offset = file.get(self.offset..);
        let data = from_offset.and_then(|rest| rest.get(..self.length.unwrap_or(rest.len())));
        data.ok_or_else(|| ContentError::DataFileTooShort(self.location.clone()))
    }
}
