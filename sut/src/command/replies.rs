//! Reads a reply from a `command` device's program: a line of JSON, and then its tensors' bytes.

use std::fmt::Display;
use std::io::{BufRead, Read};

use wattrig_types::Tensor;

use super::message::{Reply, TensorHeader};

const MAX_LINE_BYTES: u64 = 1 << 20;
/// The output tensors and the other fields of an answer must fit in one gRPC message of 256 MiB.
const MAX_OUTPUT_BYTES: usize = 255 << 20;
/// A stated size could be wrong, so beyond this size a buffer grows only as bytes arrive.
const MAX_PREALLOCATED_BYTES: usize = 8 << 20;
const QUOTED_CHARACTERS: usize = 80; // The most characters of a bad line that an error shows.

/// Why no reply was read. After either case, no later reply can be read: its start is unknown.
#[derive(Debug, PartialEq)]
pub enum NoReply {
    Ended,                 // The program has closed its output.
    ProtocolError(String), // The program has broken the protocol, and the text says how.
}

pub fn read_reply(pipe: &mut impl BufRead) -> Result<(Reply, Vec<Tensor>), NoReply> {
    let reply = read_json_line(pipe)?;
    let tensors = match &reply {
        Reply::Outputs { tensors: headers } => read_tensors(pipe, headers)?,
        _ => Vec::new(),
    };
    Ok((reply, tensors))
}

fn read_json_line(pipe: &mut impl BufRead) -> Result<Reply, NoReply> {
    let mut line = Vec::new();
    let Ok(length @ 1..) = pipe.take(MAX_LINE_BYTES).read_until(b'\n', &mut line) else {
        return Err(NoReply::Ended);
    };
    // The rest of a longer line would be mistaken for a tensor, or for the next reply.
    if length as u64 == MAX_LINE_BYTES && !line.ends_with(b"\n") {
        return Err(bad_line(&line, "the line is over 1 MiB"));
    }
    serde_json::from_slice(&line).map_err(|error| bad_line(&line, error))
}

fn bad_line(line: &[u8], reason: impl Display) -> NoReply {
    let text = String::from_utf8_lossy(line);
    let start: String = text.trim_end().chars().take(QUOTED_CHARACTERS).collect();
    NoReply::ProtocolError(format!("it wrote {start:?}, which is not a valid reply ({reason})"))
}

fn read_tensors(pipe: &mut impl BufRead, headers: &[TensorHeader]) -> Result<Vec<Tensor>, NoReply> {
    let mut tensors = Vec::new();
    let mut bytes_left = MAX_OUTPUT_BYTES;
    for TensorHeader { element, shape } in headers {
        let Some(size) = element.bytes_for(shape).filter(|&size| size <= bytes_left) else {
            let reason = format!("its outputs are over 255 MiB; one has the shape {shape:?}");
            return Err(NoReply::ProtocolError(reason));
        };
        bytes_left -= size;
        let mut data = Vec::with_capacity(size.min(MAX_PREALLOCATED_BYTES));
        pipe.take(size as u64).read_to_end(&mut data).map_err(|_| NoReply::Ended)?;
        // `Tensor::new` fails if the pipe ended before `size` bytes arrived.
        tensors.push(Tensor::new(*element, shape.clone(), data).map_err(|_| NoReply::Ended)?);
    }
    Ok(tensors)
}
