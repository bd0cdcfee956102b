//! Puts a model's external data inside it.

use bytes::Bytes;
use prost::Message as _;

use super::schema::{DATA_LOCATION, EXTERNAL_DATA, Entry, RAW_DATA};
use super::wire::{Message, Value, plain_field, put_bytes, rewrite};
use crate::ContentError;

/// Protobuf's limit for one message.
pub const MAX_JOINED_BYTES: u64 = 2 << 30;

/// Where a tensor's bytes are.
#[derive(Default)]
struct Place {
    location: String,
    offset: usize,
    /// `None` reaches to the end of the file.
    length: Option<usize>,
}

/// `graph` as a model that is one file. `read` gives the whole file at a location.
pub fn join_external_data(
    graph: &[u8],
    mut read: impl FnMut(&str) -> Result<Bytes, ContentError>,
) -> Result<Vec<u8>, ContentError> {
    let mut joined_bytes = graph.len() as u64;
    rewrite(graph, Message::Tensor, |tensor| {
        let (mut rest_of_tensor, place) = split(tensor)?;
        if let Some(place) = place {
            let file = read(&place.location)?;
            let data = place.within(&file)?;
            joined_bytes += data.len() as u64;
            if joined_bytes > MAX_JOINED_BYTES {
                return Err(ContentError::DataTooLarge);
            }
            put_bytes(&mut rest_of_tensor, RAW_DATA, data);
        }
        Ok(rest_of_tensor)
    })
}

/// The tensor without the fields that point outside it, and where they point if it is external.
fn split(mut tensor: &[u8]) -> Result<(Vec<u8>, Option<Place>), ContentError> {
    let mut kept = Vec::new();
    let mut place = Place::default();
    let mut is_external = false;
    while !tensor.is_empty() {
        let field = plain_field(&mut tensor)?;
        match (field.number, field.value) {
            (DATA_LOCATION, Value::Number(location @ (0 | 1))) => is_external = location == 1,
            (EXTERNAL_DATA, Value::Bytes(entry)) => place.take(entry)?,
            (DATA_LOCATION | EXTERNAL_DATA, _) => return Err(ContentError::Damaged),
            _ => kept.extend(field.encoded),
        }
    }
    Ok((kept, is_external.then_some(place)))
}

impl Place {
    fn take(&mut self, entry: &[u8]) -> Result<(), ContentError> {
        let Entry { key, value } = Entry::decode(entry).map_err(|_| ContentError::Damaged)?;
        let number = value.parse().map_err(|_| ContentError::Misplaced);
        match key.as_str() {
            "location" => self.location = value,
            "offset" => self.offset = number?,
            "length" => self.length = Some(number?),
            _ => {}
        }
        Ok(())
    }

    fn within<'a>(&self, file: &'a [u8]) -> Result<&'a [u8], ContentError> {
        let from_offset = file.get(self.offset..);
        let data = from_offset.and_then(|rest| rest.get(..self.length.unwrap_or(rest.len())));
        data.ok_or_else(|| ContentError::DataShort(self.location.clone()))
    }
}
