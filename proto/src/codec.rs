//! Protobuf for gRPC, with a message's fields counted before any memory is spent on them.

use std::any::TypeId;
use std::marker::PhantomData;

use bytes::{Buf, Bytes};
use prost::Message;
use prost::encoding::{DecodeContext, WireType, decode_key, decode_varint, skip_field};
use tonic::codec::{DecodeBuf, Decoder};
use tonic::{Code, Status};
use tonic_prost::ProstEncoder;

use crate::{WireError, limits, status, v1};

/// The fields of a message that have lists inside them, by their numbers.
type Layout = &'static [(u32, Inner)];

#[derive(Clone, Copy)]
enum Inner {
    Message(Layout),
    /// Of numbers, which take at least a byte each.
    Packed,
}

const FLAT: Inner = Inner::Message(&[]);
const SAMPLE: Layout = &[(1, Inner::Message(&[(2, Inner::Packed)]))];
const OPEN: Layout = &[(1, Inner::Message(&[(2, FLAT)]))];
const RUN: Layout = &[(2, Inner::Message(&[(3, Inner::Message(SAMPLE))]))];
/// No other request has a list below its top.
const SESSION_REQUEST: Layout = &[(1, Inner::Message(OPEN)), (2, FLAT), (3, Inner::Message(RUN))];

/// The generated clients and servers use it.
pub struct Codec<T, U>(PhantomData<(T, U)>);

impl<T, U> Default for Codec<T, U> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

impl<T: Message + 'static, U: Message + Default + 'static> tonic::codec::Codec for Codec<T, U> {
    type Encode = T;
    type Decode = U;
    type Encoder = ProstEncoder<T>;
    type Decoder = Self;

    fn encoder(&mut self) -> Self::Encoder {
        ProstEncoder::default()
    }

    fn decoder(&mut self) -> Self {
        Self::default()
    }
}

impl<T, U: Message + Default + 'static> Decoder for Codec<T, U> {
    type Item = U;
    type Error = Status;

    fn decode(&mut self, source: &mut DecodeBuf<'_>) -> Result<Option<U>, Status> {
        let is_session = TypeId::of::<U>() == TypeId::of::<v1::SessionRequest>();
        let bytes = source.copy_to_bytes(source.remaining());
        match decode(bytes, if is_session { SESSION_REQUEST } else { &[] }) {
            Ok(message) => Ok(Some(message)),
            Err(error @ WireError::Fields) => Err(status(Code::ResourceExhausted, error)),
            Err(error) => Err(status(Code::InvalidArgument, error)),
        }
    }
}

impl v1::Sample {
    /// From a file that a controller uploaded.
    pub fn from_file(content: Bytes) -> Result<Self, WireError> {
        decode(content, SAMPLE)
    }
}

fn decode<M: Message + Default>(bytes: Bytes, layout: Layout) -> Result<M, WireError> {
    // A field takes at least a byte, so the usual query is not read twice.
    if bytes.len() > limits::MESSAGE_FIELDS {
        count(&bytes, layout, &mut { limits::MESSAGE_FIELDS })?;
    }
    Ok(M::decode(bytes)?)
}

fn count(mut bytes: &[u8], layout: Layout, left: &mut usize) -> Result<(), WireError> {
    let spend = |left: &mut usize, fields| {
        left.checked_sub(fields).map(|rest| *left = rest).ok_or(WireError::Fields)
    };
    while !bytes.is_empty() {
        spend(left, 1)?;
        let (number, kind) = decode_key(&mut bytes)?;
        let mut field = bytes;
        skip_field(kind, number, &mut bytes, DecodeContext::default())?;
        let inner = layout.iter().find(|(known, _)| *known == number);
        if let (Some((_, inner)), WireType::LengthDelimited) = (inner, kind) {
            let length = decode_varint(&mut field)? as usize;
            match inner {
                Inner::Message(layout) => count(&field[..length], layout, left)?,
                Inner::Packed => spend(left, length)?,
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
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
        let lists = |length: usize| {
            let model =
                Some(v1::Model { sha256: vec![Bytes::new(); length], ..Default::default() });
            [
                open(vec![Default::default(); length]),
                open(vec![v1::OpenDevice { model, ..Default::default() }]),
                Request::Load(v1::Load { samples: vec![Default::default(); length], more: false }),
                run(vec![Default::default(); length]),
                inline(vec![Default::default(); length]),
                inline(vec![tensor(vec![1; length], Vec::new())]),
            ]
        };
        let is_taken = |request| {
            let bytes = v1::SessionRequest { request: Some(request) }.encode_to_vec().into();
            match decode::<v1::SessionRequest>(bytes, SESSION_REQUEST) {
                Err(WireError::Fields) => false,
                other => other.map(|_| true).unwrap(),
            }
        };
        assert_eq!(lists(limits::MESSAGE_FIELDS - 5).map(is_taken), [true; 6]);
        assert_eq!(lists(limits::MESSAGE_FIELDS).map(is_taken), [false; 6]);
        assert!(is_taken(inline(vec![tensor(vec![1], vec![8; 4 * limits::MESSAGE_FIELDS])])));
    }
}
