//! What a worker says to its agent: a frame with a `SessionReply`, or for the usual answer, which
//! has neither outputs nor a failure, a mark and its four numbers. Protobuf would take a fifth of
//! what a sample costs the harness.

use std::io::{self, Write};
use std::sync::Mutex;

use bytes::{Buf, BufMut, BytesMut};
use prost::Message;
use wattrig_proto::limits::MESSAGE_BYTES;
use wattrig_proto::v1;
use wattrig_proto::v1::session_reply::Reply;
use wattrig_types::{ByteSize, Fault};

use super::pipe::{AgentEnd, WorkerEnd};
use super::protocol::frame;

/// In the place of a frame's length.
const PLAIN: u32 = u32::MAX;
const LENGTH_BYTES: usize = size_of::<u32>();
const PLAIN_BYTES: usize = LENGTH_BYTES + 4 * size_of::<u64>();
/// Answers that have already come are sent on together, up to so many.
const MAX_MERGED: usize = 1024;

pub(super) struct Outbox(pub Mutex<WorkerEnd>);

/// The agent's end.
pub(crate) struct Relay {
    pipe: AgentEnd,
    unread: BytesMut,
}

impl Outbox {
    pub fn send(&self, reply: Reply) -> io::Result<()> {
        let frame_of = |reply| frame(&v1::SessionReply { slot: 0, reply: Some(reply) });
        let mut frame = frame_of(reply);
        if frame.len() > MESSAGE_BYTES {
            let message = format!("its outputs come to over {}", ByteSize(MESSAGE_BYTES as u64));
            frame = frame_of(Reply::Lost(Fault::new(message, "lower `batch`").into()));
        }
        self.write(&frame)
    }

    /// The answers of one call go together. `scratch` only saves allocating.
    pub fn answer(&self, answers: &mut Vec<v1::Answer>, scratch: &mut Vec<u8>) -> io::Result<()> {
        if answers.iter().any(|answer| !answer.outputs.is_empty() || answer.failure.is_some()) {
            return self.send(Reply::Answers(v1::Answers { answers: std::mem::take(answers) }));
        }
        scratch.clear();
        for answer in answers.drain(..) {
            scratch.put_u32(PLAIN);
            scratch.put_u64(answer.id);
            for stamp in [answer.arrived_ns, answer.invoke_start_ns, answer.invoke_end_ns] {
                scratch.put_i64(stamp);
            }
        }
        self.write(scratch)
    }

    fn write(&self, bytes: &[u8]) -> io::Result<()> {
        self.0.lock().expect("no holder panics").write_all(bytes)
    }
}

impl Relay {
    pub fn new(pipe: AgentEnd) -> Self {
        Self { pipe, unread: BytesMut::new() }
    }

    /// With the memory that it takes. No answer ever waits for a later one.
    pub async fn next(&mut self, is_polling: impl Fn() -> bool) -> io::Result<(Reply, usize)> {
        loop {
            match take_reply(&mut self.unread)? {
                Some(reply) => return Ok(reply),
                None => self.pipe.read(&mut self.unread, &is_polling).await?,
            }
        }
    }
}

/// `None` until one has come whole.
fn take_reply(unread: &mut BytesMut) -> io::Result<Option<(Reply, usize)>> {
    let Some(length) = unread.first_chunk().copied().map(u32::from_be_bytes) else {
        return Ok(None);
    };
    if length == PLAIN {
        let records = unread.chunks_exact(PLAIN_BYTES).take(MAX_MERGED);
        let mut answers = Vec::with_capacity(records.len());
        answers.extend(records.map_while(plain));
        unread.advance(answers.len() * PLAIN_BYTES);
        let bytes = size_of_val(answers.as_slice());
        return Ok((bytes > 0).then_some((Reply::Answers(v1::Answers { answers }), bytes)));
    }
    let length = length as usize;
    if length > MESSAGE_BYTES {
        return Err(io::ErrorKind::InvalidData.into());
    } else if unread.len() < LENGTH_BYTES + length {
        return Ok(None);
    }
    unread.advance(LENGTH_BYTES);
    let reply = v1::SessionReply::decode(unread.split_to(length))?.reply;
    Ok(Some((reply.ok_or(io::ErrorKind::InvalidData)?, length)))
}

fn plain(mut record: &[u8]) -> Option<v1::Answer> {
    (record.get_u32() == PLAIN).then(|| v1::Answer {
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

    #[tokio::test]
    async fn answers_that_have_come_go_together_and_all_stay_in_order() {
        let (mut agent, entrance) = pipe::offer().unwrap();
        let outbox = Outbox(Mutex::new(pipe::accept(entrance).unwrap().replies));
        let plain = |id: u64| {
            let [arrived_ns, invoke_start_ns, invoke_end_ns] = [-1, 2, 3].map(|step| step << id);
            v1::Answer { id, arrived_ns, invoke_start_ns, invoke_end_ns, ..Default::default() }
        };
        let failed = v1::Answer { failure: Some(Fault::new("no", "").into()), ..plain(4) };
        let full = v1::Answer { outputs: vec![Default::default()], ..plain(6) };
        let calls = [
            vec![plain(1), plain(2)],
            vec![plain(3)],
            vec![failed],
            vec![plain(5), full],
            vec![plain(61)],
        ];
        calls.iter().for_each(|call| outbox.answer(&mut call.clone(), &mut Vec::new()).unwrap());
        let mut written = BytesMut::new();
        agent.replies.read(&mut written, || false).await.unwrap();

        let heard_in_pieces = |length| {
            let (mut unread, mut heard) = (BytesMut::new(), Vec::new());
            for piece in written.chunks(length) {
                unread.extend_from_slice(piece);
                while let Some((Reply::Answers(reply), _)) = take_reply(&mut unread).unwrap() {
                    heard.push(reply.answers);
                }
            }
            heard
        };
        assert!(heard_in_pieces(written.len()).iter().map(Vec::len).eq([3, 1, 2, 1]));
        for length in 1..=written.len() {
            assert_eq!(heard_in_pieces(length).concat(), calls.concat(), "{length}");
        }
        for garbage in [&[0xff, 0xff, 0xff, 0xfe][..], &[0, 0, 0, 0], &[0, 0, 0, 1, 0xff]] {
            assert!(take_reply(&mut garbage.into()).is_err(), "{garbage:?}");
        }
    }
}
