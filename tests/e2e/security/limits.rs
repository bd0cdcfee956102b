//! Tests an agent's limits. A request that exceeds a limit must be refused quickly and with a clear
//! message, and the agent must continue to work.

use std::time::Duration;

use bytes::Bytes;
use prost::Message;
use rustix::process::Signal;
use tokio_stream::StreamExt;
use tonic::Status;
use wattrig_proto::limits::*;
use wattrig_proto::v1::host_client::HostClient;
use wattrig_proto::v1::power_agent_client::PowerAgentClient;
use wattrig_proto::v1::session_reply::Reply;
use wattrig_proto::v1::session_request::Request;
use wattrig_proto::{hash_to_wire, v1};
use wattrig_types::{ByteSize, ElementType, ModelFormat, Sha256, Tensor};

use crate::support::agents::Agent;
use crate::support::client::{Client, Session, upload, upload_model};
use crate::support::meter::Meter;
use crate::support::{Bench, descendants, files, signal};

/// The memory limit for the agent, and for each worker. Without the agent's own limits, each test
/// case would need several times as much.
const MEMORY_CAP: &str = "--data=200000000";
const TIME_CAP: Duration = Duration::from_secs(60);
const MEGABYTE: usize = 1 << 20;

/// Starts an agent under the `prlimit` option `memory`, and connects to it.
pub async fn start_capped(bench: &Bench, memory: &str, config: &str) -> (Agent, Client) {
    bench.write("agent.toml", format!("cache_dir = 'cache'\n{config}"));
    let agent = Agent::spawn(
        &mut bench.command(&["prlimit", memory], "agent --listen 127.0.0.1:0 --config agent.toml"),
    );
    let client = Client::new(wattrig_proto::connect(&agent.address, None).await.unwrap());
    (agent, client)
}

/// Checks that `call` fails within `TIME_CAP`, with a message that contains `words`.
pub async fn assert_refusal<T>(call: impl Future<Output = Result<T, Status>>, words: &str) {
    let refusal = tokio::time::timeout(TIME_CAP, call).await.expect(words).err().expect(words);
    assert!(refusal.message().contains(words), "`{words}` is not in {refusal:?}");
}

/// Opens a session. Use a different `stick` each time, because the previous one may not be free
/// yet.
async fn session(client: &mut Client, stick: &str, batch: u32) -> Session {
    let device = upload_model(client, stick, ModelFormat::Onnx, &[b"model"]).await.unwrap();
    let devices = vec![v1::OpenDevice { batch, ..device }];
    Session::open_with(client, v1::Open { devices, holder: None }).await.unwrap()
}

fn run_request(count: usize, input: Option<v1::task::Input>) -> Request {
    Request::Run(v1::Run { slot: 0, tasks: vec![v1::Task { input, ..Default::default() }; count] })
}

fn sample(bytes: usize) -> v1::Sample {
    v1::Sample::new(&[Tensor::new(ElementType::Uint8, vec![1, bytes], vec![0; bytes]).unwrap()])
}

/// Uploads `content`, and returns a request that loads it as `count` samples.
async fn load_request(client: &mut Client, content: &[u8], count: u32) -> Request {
    upload(client, content, Sha256::of(content)).await.unwrap();
    let sha256 = hash_to_wire(Sha256::of(content));
    let samples =
        (0..count).map(|index| v1::StoredSample { index, sha256: sha256.clone() }).collect();
    Request::Load(v1::Load { samples, more: false })
}

#[tokio::test]
async fn messages_names_and_samples_above_their_limits_are_refused() {
    let bench = Bench::untimed();
    let (_agent, mut client) = start_capped(&bench, MEMORY_CAP, "cache_size = '32 MiB'").await;
    let many = 4 * MAX_MESSAGE_FIELDS;
    let empty_tensors = v1::Sample { tensors: vec![Default::default(); many] }.encode_to_vec();
    let cases = [
        (
            run_request(1, Some(v1::task::Input::Inline(sample(MAX_MESSAGE_BYTES)))),
            "the limit is: 268435456 bytes",
        ),
        (run_request(many, None), "over 1048576 fields"),
        (load_request(&mut client, &empty_tensors, 1).await, "over 1048576 fields"),
        (
            load_request(&mut client, &sample(30_000).encode_to_vec(), 100_000).await,
            "over the agent's `cache_size`",
        ),
    ];
    for (number, (request, words)) in cases.into_iter().enumerate() {
        let mut session = session(&mut client, &format!("sim:{number}ms"), 1).await;
        session.send(request);
        assert_refusal(session.reply(), words).await;
    }

    let mut session = session(&mut client, "sim:0.5ms", 1000).await;
    session.send(load_request(&mut client, &sample(MEGABYTE).encode_to_vec(), 1).await);
    assert!(matches!(session.reply().await, Ok(Reply::Loaded(_))));
    session.send(run_request(1, Some(v1::task::Input::Loaded(0))));
    let Ok(Reply::Answers(v1::Answers { answers })) = session.reply().await else { panic!() };
    assert!(answers[0].failure.as_ref().unwrap().message.contains("the batch is larger than 256"));

    let meter = Meter::start(&bench, "sensors.x = { kind = 'hwmon', path = 'chip' }");
    let mut power =
        PowerAgentClient::new(wattrig_proto::connect(&meter.address, None).await.unwrap());
    for (names, words) in [
        (vec!["x".into(); MAX_NAMES_PER_REQUEST + 1], "at most 1024 names"),
        (vec!["x".repeat(MAX_NAME_BYTES + 1)], "at most 256 bytes in a name"),
    ] {
        assert_refusal(client.list_devices(v1::ListDevicesRequest { names: names.clone() }), words)
            .await;
        assert_refusal(client.hold(v1::HoldRequest { names: names.clone(), holder: None }), words)
            .await;
        let devices = names
            .iter()
            .map(|name| v1::OpenDevice { name: name.clone(), ..Default::default() })
            .collect();
        assert_refusal(Session::open_with(&mut client, v1::Open { devices, holder: None }), words)
            .await;
        let request = v1::HealthRequest::with_controller_cpu_time(names.clone());
        assert_refusal(
            async {
                client.watch_health(tokio_stream::once(request)).await?.into_inner().message().await
            },
            words,
        )
        .await;
        assert_refusal(
            power.watch(v1::WatchRequest { sensors: names, ..Default::default() }),
            words,
        )
        .await;
    }
    assert_refusal(
        client.find_missing(v1::Hashes { sha256: vec![Bytes::new(); 2 * many] }),
        "over 1048576 fields",
    )
    .await;
    assert!(
        client
            .list_devices(v1::ListDevicesRequest {
                names: vec!["cpu".into(); MAX_NAMES_PER_REQUEST]
            })
            .await
            .is_ok()
    );
}

#[tokio::test]
async fn an_upload_is_streamed_to_disk_and_one_larger_than_the_cache_leaves_no_file() {
    let bench = Bench::untimed();
    let (_agent, mut client) = start_capped(&bench, MEMORY_CAP, "cache_size = '300 MiB'").await;
    let large = vec![7; 250 * MEGABYTE];
    upload(&mut client, &large, Sha256::of(&large)).await.unwrap();
    let chunk = v1::Chunk { data: vec![0; MEGABYTE].into(), sha256: Bytes::new() };
    let endless = client.upload(tokio_stream::iter(std::iter::repeat_n(chunk, 2000)));
    assert_refusal(endless, "larger than the agent's whole cache").await;
    upload(&mut client, b"small", Sha256::of(b"small")).await.unwrap();
    let mut sizes =
        Vec::from_iter(files(&bench.path("cache")).into_values().map(|content| content.len()));
    sizes.sort_unstable();
    assert_eq!(sizes, [5, large.len()]);
}

#[tokio::test]
async fn the_work_that_waits_for_a_stuck_device_is_limited() {
    let bench = Bench::untimed();
    let (agent, mut client) = start_capped(&bench, MEMORY_CAP, "").await;
    let mut first = session(&mut client, "sim:1h", 1).await;
    (0..300).for_each(|_| {
        first.send(run_request(4096, Some(v1::task::Input::Inline(v1::Sample::default()))))
    });
    // The limit is `MAX_UNANSWERED_SAMPLES` + 2 × `batch` × `in_flight`.
    assert_refusal(first.reply(), "at most 1048578 unanswered samples").await;

    // These tasks are few but large. While the worker is suspended, they wait outside the agent's
    // memory, and none is lost.
    let mut second = session(&mut client, "sim:0ms", 1).await;
    let worker = descendants(agent.child.id())[0];
    let task = run_request(1, Some(v1::task::Input::Inline(sample(MEGABYTE))));
    signal(worker, Signal::STOP);
    (0..600).for_each(|_| second.send(task.clone()));
    assert!(tokio::time::timeout(Duration::from_secs(3), second.reply()).await.is_err());
    signal(worker, Signal::CONT);
    let mut answered = 0;
    while answered < 600 {
        let Ok(Reply::Answers(reply)) = second.reply().await else { panic!("after {answered}") };
        answered += reply.answers.len();
    }
    assert_eq!(answered, 600);
}

#[tokio::test]
async fn workers_calls_and_connections_above_their_limits_are_refused() {
    let bench = Bench::untimed();
    let (agent, mut client) = start_capped(&bench, MEMORY_CAP, "").await;
    let stick = |number| v1::OpenDevice { name: format!("sim:{number}ms"), ..Default::default() };
    let open = v1::Open { devices: (0..=MAX_WORKERS).map(stick).collect(), holder: None };
    assert_refusal(Session::open_with(&mut client, open), "at most 128 open devices").await;
    assert!(descendants(agent.child.id()).is_empty());

    let connect =
        async || HostClient::new(wattrig_proto::connect(&agent.address, None).await.unwrap());
    let mut host = connect().await;
    let mut calls = Vec::new();
    for _ in 0..MAX_CALLS {
        let (end, ended) = tokio::sync::mpsc::channel(1);
        calls.push((
            end,
            host.probe(tokio_stream::wrappers::ReceiverStream::new(ended))
                .await
                .unwrap()
                .into_inner(),
        ));
    }
    assert_refusal(host.describe(v1::DescribeRequest {}), "at most 256 calls at once").await;
    for (end, mut replies) in calls {
        drop(end);
        assert!(replies.next().await.is_none());
    }

    let mut connections = Vec::new();
    // `client` and `host` already use two connections.
    for _ in 2..MAX_CONNECTIONS {
        connections.push(connect().await);
        connections.last_mut().unwrap().describe(v1::DescribeRequest {}).await.unwrap();
    }
    assert_refusal(connect().await.describe(v1::DescribeRequest {}), "at most 256 connections")
        .await;
    connections.clear();
    let accepts_again =
        async { while connect().await.describe(v1::DescribeRequest {}).await.is_err() {} };
    tokio::time::timeout(TIME_CAP, accepts_again).await.unwrap();
}

#[test]
fn the_limits_in_the_manual_match_the_code() {
    let manual = include_str!("../../../docs/security.md").replace(',', "");
    let bytes = |count: usize| ByteSize(count as u64).to_string().replace(".0", "");
    let rows = [
        ("a message", bytes(MAX_MESSAGE_BYTES)),
        ("fields in a message", MAX_MESSAGE_FIELDS.to_string()),
        (
            "names in a request",
            format!("{MAX_NAMES_PER_REQUEST} names of at most {MAX_NAME_BYTES} bytes"),
        ),
        ("connections", MAX_CONNECTIONS.to_string()),
        ("calls at once", MAX_CALLS.to_string()),
        ("open devices", MAX_WORKERS.to_string()),
        ("unanswered samples of a device", MAX_UNANSWERED_SAMPLES.to_string()),
        ("a queue to a worker or a controller", bytes(MAX_QUEUE_BYTES)),
        ("files in the cache", MAX_CACHE_FILES.to_string()),
    ];
    for (what, limit) in rows {
        assert!(manual.contains(&format!("| {what} | {limit}")), "{what}: {limit}");
    }
}
