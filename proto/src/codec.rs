//! Encodes and decodes the protobuf messages of gRPC calls. A small message can take much memory
//! once it is decoded, so the decoder first counts the fields and refuses too many.

use std::any::TypeId;
use std::marker::PhantomData;

use bytes::{Buf, Bytes};
use prost::encoding::{DecodeContext, WireType, decode_key, decode_varint, skip_field};
use tonic::codec::{DecodeBuf, Decoder};
use tonic::{Code, Status};
use tonic_prost::ProstEncoder;

use self::FieldContent::{Message, PackedNumbers};
use crate::convert::WireError;
use crate::limits::MAX_MESSAGE_FIELDS;
use crate::status::status;
use crate::v1;

/// A message's fields whose content is also counted: each field's number in the `.proto` file, and
/// its content. Any other field counts as one. Each constant below is for the message of its name.
type NestedLists = &'static [(u32, FieldContent)];

#[derive(Clone, Copy)]
enum FieldContent {
    Message(NestedLists), // Its own fields are counted, even if the list is empty.
    /// A list of numbers. Each takes at least one byte, so each byte counts as one field.
    PackedNumbers,
}

/// `Sample.tensors` is field 1, and `Tensor.shape` inside it is field 2.
const SAMPLE: NestedLists = &[(1, Message(&[(2, PackedNumbers)]))];
/// `Model.input_shapes` is field 4, and `Shape.sizes` inside it is field 1.
const MODEL: NestedLists = &[(4, Message(&[(1, PackedNumbers)]))];
/// `Open.devices` is field 1, and `OpenDevice.model` inside it is field 2.
const OPEN: NestedLists = &[(1, Message(&[(2, Message(MODEL))]))];
/// `Run.tasks` is field 2, and `Task.inline` inside it is field 3.
const RUN: NestedLists = &[(2, Message(&[(3, Message(SAMPLE))]))];
/// `open`, `load` and `run` are fields 1, 2 and 3. No other kind of request has nested lists.
const SESSION_REQUEST: NestedLists = &[(1, Message(OPEN)), (2, Message(&[])), (3, Message(RUN))];

/// The codec of the generated clients and servers. It encodes a `T` and decodes a `U`.
#[derive(Default)]
pub struct Codec<T, U>(PhantomData<(T, U)>);

impl<T: prost::Message + 'static, U: prost::Message + Default + 'static> tonic::codec::Codec
    for Codec<T, U>
{
    type Encode = T;
    type Decode = U;
    type Encoder = ProstEncoder<T>;
    type Decoder = Self;

    fn encoder(&mut self) -> Self::Encoder {
        ProstEncoder::default()
    }

    fn decoder(&mut self) -> Self {
        Self(PhantomData)
    }
}

impl<T, U: prost::Message + Default + 'static> Decoder for Codec<T, U> {
    type Item = U;
    type Error = Status;

    fn decode(&mut self, source: &mut DecodeBuf<'_>) -> Result<Option<U>, Status> {
        let is_session = TypeId::of::<U>() == TypeId::of::<v1::SessionRequest>();
        let bytes = source.copy_to_bytes(source.remaining());
        match decode(bytes, if is_session { SESSION_REQUEST } else { &[] }) {
            Ok(message) => Ok(Some(message)),
            Err(error @ WireError::TooManyFields) => Err(status(Code::ResourceExhausted, error)),
            Err(error) => Err(status(Code::InvalidArgument, error)),
        }
    }
}

impl v1::Sample {
    /// Decodes a sample from the file that a controller uploaded.
    pub fn from_file(content: Bytes) -> Result<Self, WireError> {
        decode(content, SAMPLE)
    }
}

fn decode<M: prost::Message + Default>(bytes: Bytes, nested: NestedLists) -> Result<M, WireError> {
    // A field takes at least one byte, so only a longer message can exceed the limit.
    if bytes.len() > MAX_MESSAGE_FIELDS {
        let mut count = 0;
        count_fields(&bytes, nested, &mut count)?;
    }
    Ok(M::decode(bytes)?)
}

/// Adds the fields of the message in `bytes` to `count`. Fails as soon as they are too many.
fn count_fields(mut bytes: &[u8], nested: NestedLists, count: &mut usize) -> Result<(), WireError> {
    while !bytes.is_empty() {
        add_within_limit(count, 1)?;
        let (number, wire_type) = decode_key(&mut bytes)?;
        let mut field = bytes;
        skip_field(wire_type, number, &mut bytes, DecodeContext::default())?;
        let entry = nested.iter().find(|(listed, _)| *listed == number);
        if let (Some((_, content)), WireType::LengthDelimited) = (entry, wire_type) {
            let length = decode_varint(&mut field)? as usize;
            match content {
                Message(nested) => count_fields(&field[..length], nested, count)?,
                PackedNumbers => add_within_limit(count, length)?,
            }
        }
    }
    Ok(())
}

fn add_within_limit(count: &mut usize, fields: usize) -> Result<(), WireError> {
    *count += fields;
    if *count > MAX_MESSAGE_FIELDS { Err(WireError::TooManyFields) } else { Ok(()) }
}

#[cfg(test)]
mod tests {
    use prost::Message as _;
    use v1::session_request::Request;

    use super::*;

    #[test]
    fn every_list_of_a_session_is_counted_and_a_tensors_bytes_are_not() {
        let run = |tasks| Request::Run(v1::Run { slot: 0, tasks });
        let inline = |tensors| {
            let input = Some(v1::task::Input::Inline(v1::Sample { tensors }));
            run(vec![v1::Task { input, ..Default::default() }])
        };
        let tensor = |shape, data: Vec<u8>| v1::Tensor { element: 0, shape, data: data.into() };
        let open = |devices| Request::Open(v1::Open { devices, holder: None });
        let open_model = |sha256, input_shapes| {
            let model = Some(v1::Model { sha256, input_shapes, ..Default::default() });
            open(vec![v1::OpenDevice { model, ..Default::default() }])
        };
        let requests_with_list_of = |length: usize| {
            [
                open(vec![Default::default(); length]),
                open_model(vec![Bytes::new(); length], Vec::new()),
                open_model(Vec::new(), vec![Default::default(); length]),
                open_model(Vec::new(), vec![v1::Shape { sizes: vec![1; length] }]),
                Request::Load(v1::Load { samples: vec![Default::default(); length], more: false }),
                run(vec![Default::default(); length]),
                inline(vec![Default::default(); length]),
                inline(vec![tensor(vec![1; length], Vec::new())]),
            ]
        };
        let is_accepted = |request| {
            let bytes = v1::SessionRequest { request: Some(request) }.encode_to_vec().into();
            match decode::<v1::SessionRequest>(bytes, SESSION_REQUEST) {
                Err(WireError::TooManyFields) => false,
                other => other.map(|_| true).unwrap(),
            }
        };
        let length = MAX_MESSAGE_FIELDS - 5; // Leaves room for the fields around the list.
        assert_eq!(requests_with_list_of(length).map(is_accepted), [true; 8]);
        assert_eq!(requests_with_list_of(MAX_MESSAGE_FIELDS).map(is_accepted), [false; 8]);
        assert!(is_accepted(inline(vec![tensor(vec![1], vec![8; 4 * MAX_MESSAGE_FIELDS])])));
    }
}
