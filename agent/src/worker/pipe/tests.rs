use std::io::{Read, Write};

use bytes::BytesMut;

use super::ring::BYTES;
use super::*;

fn both() -> (Pipes<AgentEnd>, Pipes<WorkerEnd>) {
    let (ours, entrance) = offer().unwrap();
    (ours, accept(entrance).unwrap())
}

fn noise(length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(length as u64).fill(&mut bytes);
    bytes
}

/// A wake-up that was lost would leave both ends asleep, so that this ran out of time.
#[tokio::test]
async fn bytes_of_any_length_come_back_whole_however_each_end_waits() {
    let lengths = || (1..3000).chain([BYTES - 1, BYTES, BYTES + 1, 5 * BYTES + 3]);
    for (agent_polls, worker_polls) in [(false, false), (true, false), (false, true), (true, true)]
    {
        let (mut agent, mut worker) = both();
        worker.orders.is_polling = worker_polls;
        let echo = std::thread::spawn(move || {
            for mut bytes in lengths().map(|length| vec![0; length]) {
                worker.orders.read_exact(&mut bytes).unwrap();
                worker.replies.write_all(&bytes).unwrap();
            }
        });
        let ask = async {
            for sent in lengths().map(noise) {
                agent.orders.write_all(&sent).await.unwrap();
                let mut heard = BytesMut::new();
                while heard.len() < sent.len() {
                    agent.replies.read(&mut heard, || agent_polls).await.unwrap();
                }
                assert!(heard == sent, "{} bytes", sent.len());
            }
        };
        tokio::time::timeout(std::time::Duration::from_secs(240), ask).await.unwrap();
        echo.join().unwrap();
    }
}

#[tokio::test]
async fn a_workers_last_words_are_heard_and_then_its_end() {
    for is_polling in [false, true] {
        let (mut agent, mut worker) = both();
        worker.replies.write_all(b"lost").unwrap();
        drop(worker);
        let mut heard = BytesMut::new();
        agent.replies.read(&mut heard, || is_polling).await.unwrap();
        assert!(agent.replies.read(&mut heard, || is_polling).await.is_err());
        assert_eq!(heard, b"lost"[..]);
        assert!(agent.orders.write_all(&noise(BYTES + 1)).await.is_err());
    }
}

/// Or it would work through all that it has queued, and be killed before it closed its stick.
#[tokio::test]
async fn a_worker_learns_at_once_that_it_is_dismissed() {
    let (mut agent, mut worker) = both();
    agent.orders.write_all(b"work").await.unwrap();
    drop(agent);
    assert!(worker.replies.write_all(b"answer").is_err());
    assert!(worker.orders.read(&mut [0]).is_err());
}

#[test]
fn counts_may_wrap_but_not_lie() {
    let file = Ring::allocate().unwrap();
    assert!(rustix::fs::ftruncate(&file, 0).is_err());
    let [mut reader, mut writer] =
        [Side::Reader, Side::Writer].map(|side| Ring::map(&file, side).unwrap());
    [&mut reader, &mut writer].into_iter().for_each(|ring| ring.advance(u32::MAX as usize - 1));
    assert_eq!([b"abcde", &b"cde"[..]].map(|rest| writer.write(rest).unwrap()), [2, 3]);
    assert_eq!([&reader, &writer].map(|ring| ring.available().unwrap()), [5, BYTES - 5]);
    assert_eq!(reader.unread().unwrap(), b"ab");
    reader.advance(2);
    assert_eq!(reader.unread().unwrap(), b"cde");

    writer.advance(BYTES - 2);
    assert!(reader.unread().is_err());
    reader.advance(BYTES + 2);
    assert!(writer.write(b"x").is_err());
}
