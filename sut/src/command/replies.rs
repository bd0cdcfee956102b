//! What a program writes: a line of JSON, and then the bytes of any tensors that it lists.

use std::io::{BufRead, Read};

use wattrig_types::Tensor;

use super::message::{Layout, Reply};

const LONGEST_LINE: u64 = 1 << 20;
/// With its envelope, an answer must fit in a message of 256 MiB.
const MAX_OUTPUT_BYTES: usize = 255 << 20;
/// Room for more than this is made only as the bytes come.
const TRUSTED_BYTES: usize = 8 << 20;
const QUOTED_CHARACTERS: usize = 80;

/// After either, there is no telling where a message begins.
#[derive(Debug, PartialEq)]
pub enum NoReply {
    Ended,
    /// How it broke the protocol.
    Breach(String),
}

pub fn read_reply(pipe: &mut impl BufRead) -> Result<(Reply, Vec<Tensor>), NoReply> {
    let reply = line(pipe)?;
    let tensors = match &reply {
        Reply::Outputs { tensors: layouts } => tensors(pipe, layouts)?,
        _ => Vec::new(),
    };
    Ok((reply, tensors))
}

fn line(pipe: &mut impl BufRead) -> Result<Reply, NoReply> {
    let mut line = Vec::new();
    let Ok(length @ 1..) = pipe.take(LONGEST_LINE).read_until(b'\n', &mut line) else {
        return Err(NoReply::Ended);
    };
    let breach = |why: &dyn std::fmt::Display| {
        let text = String::from_utf8_lossy(&line);
        let start: String = text.trim_end().chars().take(QUOTED_CHARACTERS).collect();
        NoReply::Breach(format!("it wrote {start:?}, which is no reply ({why})"))
    };
    // The rest of the line would be taken for a tensor, or for the next reply.
    if length as u64 == LONGEST_LINE && !line.ends_with(b"\n") {
        return Err(breach(&"the line is over 1 MiB"));
    }
    serde_json::from_slice(&line).map_err(|error| breach(&error))
}

fn tensors(pipe: &mut impl BufRead, layouts: &[Layout]) -> Result<Vec<Tensor>, NoReply> {
    let mut room = MAX_OUTPUT_BYTES;
    let read = |Layout { element, shape }: &Layout| {
        let Some(size) = element.bytes_for(shape).filter(|&size| size <= room) else {
            return Err(NoReply::Breach(format!("its outputs are over 255 MiB, at {shape:?}")));
        };
        room -= size;
        let mut data = Vec::with_capacity(size.min(TRUSTED_BYTES));
        pipe.take(size as u64).read_to_end(&mut data).map_err(|_| NoReply::Ended)?;
        Tensor::new(*element, shape.clone(), data).map_err(|_| NoReply::Ended)
    };
    layouts.iter().map(read).collect()
}
