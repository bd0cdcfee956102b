//! Tests the shared-memory pipes between an agent and a worker, with both ends in one process.

use std::io::{Read, Write};

use bytes::BytesMut;

use super::ring::CAPACITY_BYTES;
use super::*;

fn connect() -> (Pipes<AgentEnd>, Pipes<WorkerEnd>) {
    let (agent, socket) = create().unwrap();
    (agent, accept(socket).unwrap())
}

fn random_bytes(length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(length as u64).fill(&mut bytes);
    bytes
}

/// A wake-up that was lost would leave both ends asleep, and the test would time out.
#[tokio::test]
async fn messages_of_any_length_arrive_intact_with_and_without_polling() {
    let around_capacity = CAPACITY_BYTES - 1..=CAPACITY_BYTES + 1;
    let lengths = (1..3000).chain(around_capacity).chain([5 * CAPACITY_BYTES + 3]);
    for [agent_polls, worker_polls] in [[false; 2], [true, false], [false, true], [true; 2]] {
        let (mut agent, mut worker) = connect();
        worker.orders.is_polling = worker_polls;
        let echo_lengths = lengths.clone();
        let echo = std::thread::spawn(move || {
            for mut bytes in echo_lengths.map(|length| vec![0; length]) {
                worker.orders.read_exact(&mut bytes).unwrap();
                worker.replies.write_all(&bytes).unwrap();
            }
        });
        let send_and_check = async {
            for sent in lengths.clone().map(random_bytes) {
                agent.orders.write_all(&sent).await.unwrap();
                let mut received = BytesMut::new();
                while received.len() < sent.len() {
                    agent.replies.read(&mut received, &agent_polls.into()).await.unwrap();
                }
                assert!(received == sent, "{} bytes", sent.len());
            }
        };
        tokio::time::timeout(std::time::Duration::from_secs(240), send_and_check).await.unwrap();
        echo.join().unwrap();
    }
}

#[tokio::test]
async fn the_last_bytes_of_a_worker_are_read_before_its_exit_is_reported() {
    for is_polling in [false, true] {
        let (mut agent, mut worker) = connect();
        worker.replies.write_all(b"lost").unwrap();
        drop(worker);
        let mut received = BytesMut::new();
        agent.replies.read(&mut received, &is_polling.into()).await.unwrap();
        assert!(agent.replies.read(&mut received, &is_polling.into()).await.is_err());
        assert_eq!(received, b"lost"[..]);
        assert!(agent.orders.write_all(&random_bytes(CAPACITY_BYTES + 1)).await.is_err());
    }
}

/// Otherwise the worker would run its queued tasks, and would be killed while its stick is open.
#[tokio::test]
async fn a_worker_learns_at_once_that_the_agent_has_closed_the_pipes() {
    let (mut agent, mut worker) = connect();
    agent.orders.write_all(b"work").await.unwrap();
    drop(agent);
    assert!(worker.replies.write_all(b"answer").is_err());
    assert!(worker.orders.read(&mut [0]).is_err());
}

#[test]
fn counts_may_wrap_but_an_impossible_count_is_an_error() {
    let file = Ring::allocate().unwrap();
    assert!(rustix::fs::ftruncate(&file, 0).is_err());
    let [mut reader, mut writer] =
        [Side::Reader, Side::Writer].map(|side| Ring::map(&file, side).unwrap());
    [&mut reader, &mut writer].into_iter().for_each(|ring| ring.advance(u32::MAX as usize - 1));
    assert_eq!([b"abcde", &b"cde"[..]].map(|rest| writer.write(rest).unwrap()), [2, 3]);
    assert_eq!([&reader, &writer].map(|ring| ring.available().unwrap()), [5, CAPACITY_BYTES - 5]);
    assert_eq!(reader.unread_bytes().unwrap(), b"ab");
    reader.advance(2);
    assert_eq!(reader.unread_bytes().unwrap(), b"cde");

    writer.advance(CAPACITY_BYTES - 2);
    assert!(reader.unread_bytes().is_err());
    reader.advance(CAPACITY_BYTES + 2);
    assert!(writer.write(b"x").is_err());
}
