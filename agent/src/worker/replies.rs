//! Carries a worker process's replies to its agent.
//!
//! A reply is a frame: a big-endian `u32` length, and then a protobuf `SessionReply`. Most answers
//! have neither outputs nor a failure, and are sent in a compact form instead: a marker, the task's
//! id, when the agent received the task, and the start and end of the call. If they used protobuf,
//! it would make up 20% of the time that wattrig spends on a sample, not counting the inference.

use std::io::{self, Write};
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;

use bytes::{Buf, BufMut, BytesMut};
use prost::Message;
use wattrig_proto::limits::MAX_MESSAGE_BYTES;
use wattrig_proto::v1::session_reply::Reply;
use wattrig_proto::v1::{self, Answer};
use wattrig_types::{ByteSize, Fault};

use super::pipe::{AgentEnd, WorkerEnd};
use super::protocol::frame;

/// The first four bytes of a compact answer. A protobuf frame has its length in those bytes.
const COMPACT_MARKER: u32 = u32::MAX;
const LENGTH_BYTES: usize = size_of::<u32>();
const COMPACT_BYTES: usize = LENGTH_BYTES + 4 * size_of::<u64>();
/// Compact answers that have already arrived are merged into one reply, up to this number.
const MAX_MERGED_ANSWERS: usize = 1024;

/// The worker's end of the pipe of replies. All the worker's threads share it.
pub(super) struct Outbox(pub Mutex<WorkerEnd>);

/// The agent's end of the pipe of replies.
pub(crate) struct ReplyReader {
    pipe: AgentEnd,
    unread: BytesMut,
}

impl Outbox {
    pub fn send(&self, reply: Reply) -> io::Result<()> {
        let frame = reply_frame(reply);
        if frame.len() > MAX_MESSAGE_BYTES {
            let message =
                format!("the model's outputs exceed {}", ByteSize(MAX_MESSAGE_BYTES as u64));
            let fault = Fault::new(message, "lower `batch`");
            // `Lost` tells the agent that this device can answer no more tasks.
            return self.write(&reply_frame(Reply::Lost(fault.into())));
        }
        self.write(&frame)
    }

    /// Sends the answers of one batch, and empties `answers`. `buffer` only saves an allocation.
    pub fn send_answers(&self, answers: &mut Vec<Answer>, buffer: &mut Vec<u8>) -> io::Result<()> {
        if answers.iter().any(|answer| !answer.outputs.is_empty() || answer.failure.is_some()) {
            return self.send(Reply::Answers(v1::Answers { answers: std::mem::take(answers) }));
        }
        buffer.clear();
        for answer in answers.drain(..) {
            buffer.put_u32(COMPACT_MARKER);
            buffer.put_u64(answer.id);
            for timestamp in [answer.arrived_ns, answer.invoke_start_ns, answer.invoke_end_ns] {
                buffer.put_i64(timestamp);
            }
        }
        self.write(buffer)
    }

    fn write(&self, bytes: &[u8]) -> io::Result<()> {
        self.0.lock().expect("no thread panics while it holds the lock").write_all(bytes)
    }
}

fn reply_frame(reply: Reply) -> Vec<u8> {
    frame(&v1::SessionReply { slot: 0, reply: Some(reply) }) // The agent sets the real slot.
}

impl ReplyReader {
    pub fn new(pipe: AgentEnd) -> Self {
        Self { pipe, unread: BytesMut::new() }
    }

    /// Returns the next reply, and about how many bytes it takes. An answer is never held back
    /// to be merged with a later one. While `is_polling` is set, the thread does not sleep.
    pub async fn next(&mut self, is_polling: &AtomicBool) -> io::Result<(Reply, usize)> {
        loop {
            match take_reply(&mut self.unread)? {
                Some(reply) => return Ok(reply),
                None => self.pipe.read(&mut self.unread, is_polling).await?,
            }
        }
    }
}

/// Removes the first reply from `unread`. Returns `None` if it has not fully arrived.
fn take_reply(unread: &mut BytesMut) -> io::Result<Option<(Reply, usize)>> {
    let Some(length) = unread.first_chunk().copied().map(u32::from_be_bytes) else {
        return Ok(None);
    };
    if length == COMPACT_MARKER {
        let records = unread.chunks_exact(COMPACT_BYTES).take(MAX_MERGED_ANSWERS);
        let mut answers = Vec::with_capacity(records.len());
        answers.extend(records.map_while(read_compact_answer));
        unread.advance(answers.len() * COMPACT_BYTES);
        let bytes = size_of_val(answers.as_slice());
        return Ok((bytes > 0).then_some((Reply::Answers(v1::Answers { answers }), bytes)));
    }
    let length = length as usize;
    if length > MAX_MESSAGE_BYTES {
        return Err(io::ErrorKind::InvalidData.into());
    } else if unread.len() < LENGTH_BYTES + length {
        return Ok(None);
    }
    unread.advance(LENGTH_BYTES);
    let reply = v1::SessionReply::decode(unread.split_to(length))?.reply;
    Ok(Some((reply.ok_or(io::ErrorKind::InvalidData)?, length)))
}

/// Returns `None` if `record` does not start with the marker, and so is a protobuf frame.
fn read_compact_answer(mut record: &[u8]) -> Option<Answer> {
    (record.get_u32() == COMPACT_MARKER).then(|| Answer {
        id: record.get_u64(),
        arrived_ns: record.get_i64(),
        invoke_start_ns: record.get_i64(),
        invoke_end_ns: record.get_i64(),
        ..Default::default()
    })
}

#[cfg(test)]
mod tests {
    use super::super::pipe;
    use super::*;

    fn compact(id: u64) -> Answer {
        let [arrived_ns, invoke_start_ns, invoke_end_ns] = [-1, 2, 3].map(|base| base << id);
        Answer { id, arrived_ns, invoke_start_ns, invoke_end_ns, ..Default::default() }
    }

    fn read_in_pieces(bytes: &[u8], piece_length: usize) -> Vec<Vec<Answer>> {
        let mut unread = BytesMut::new();
        let mut replies = Vec::new();
        for piece in bytes.chunks(piece_length) {
            unread.extend_from_slice(piece);
            while let Some((Reply::Answers(reply), _)) = take_reply(&mut unread).unwrap() {
                replies.push(reply.answers);
            }
        }
        replies
    }

    #[tokio::test]
    async fn answers_that_have_arrived_are_merged_and_stay_in_order() {
        let (mut agent, socket) = pipe::create().unwrap();
        let outbox = Outbox(Mutex::new(pipe::accept(socket).unwrap().replies));
        let failed = Answer { failure: Some(Fault::new("no", "").into()), ..compact(4) };
        let with_outputs = Answer { outputs: vec![Default::default()], ..compact(6) };
        let batches = [
            vec![compact(1), compact(2)],
            vec![compact(3)],
            vec![failed],
            vec![compact(5), with_outputs],
            vec![compact(61)],
        ];
        for batch in &batches {
            outbox.send_answers(&mut batch.clone(), &mut Vec::new()).unwrap();
        }
        let mut written = BytesMut::new();
        agent.replies.read(&mut written, &AtomicBool::new(false)).await.unwrap();

        // Only the first two batches merge. A batch with a failure or outputs is a protobuf frame.
        assert!(read_in_pieces(&written, written.len()).iter().map(Vec::len).eq([3, 1, 2, 1]));
        for length in 1..=written.len() {
            assert_eq!(read_in_pieces(&written, length).concat(), batches.concat(), "{length}");
        }
        for garbage in [&[0xff, 0xff, 0xff, 0xfe][..], &[0, 0, 0, 0], &[0, 0, 0, 1, 0xff]] {
            assert!(take_reply(&mut garbage.into()).is_err(), "{garbage:?}");
        }
    }
}
