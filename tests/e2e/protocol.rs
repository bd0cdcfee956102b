//! The device agent's side of `wattrig.v1`, spoken to directly.

use bytes::Bytes;
use tokio::sync::mpsc;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::transport::Channel;
use tonic::{Status, Streaming};
use wattrig_model::Builtin;
use wattrig_proto::v1::device_agent_client::DeviceAgentClient;
use wattrig_proto::v1::session_reply::Reply;
use wattrig_proto::v1::session_request::Request;
use wattrig_proto::{hash_to_wire, v1};
use wattrig_types::{ElementType, ModelFormat, Sha256, Tensor};

use crate::support::agents::{Agent, Clocks};
use crate::support::{Bench, onnx};

type Client = DeviceAgentClient<Channel>;
/// A tensor's shape and values.
type Floats<'a> = (&'a [usize], &'a [f32]);

async fn connect(bench: &Bench) -> (Agent, Client) {
    let agent = Agent::start(bench, "agent", "cache_dir = 'cache'", Clocks::Injected, 0);
    let client = Client::new(wattrig_proto::connect(&agent.address).await.unwrap());
    (agent, client)
}

async fn upload(client: &mut Client, content: &[u8], named: Sha256) -> Result<(), Status> {
    let data = content
        .chunks(1 << 20)
        .map(|data| v1::Chunk { data: data.to_vec().into(), sha256: Bytes::new() });
    let last = v1::Chunk { data: Bytes::new(), sha256: hash_to_wire(named) };
    client.upload(tokio_stream::iter(data.chain([last]).collect::<Vec<_>>())).await.map(drop)
}

struct Session {
    requests: mpsc::UnboundedSender<v1::SessionRequest>,
    replies: Streaming<v1::SessionReply>,
}

impl Session {
    async fn open(
        client: &mut Client,
        devices: &[(&str, ModelFormat, &[u8])],
    ) -> Result<Self, Status> {
        let mut open = v1::Open::default();
        for (name, format, content) in devices {
            let hash = Sha256::of(content);
            upload(client, content, hash).await?;
            let model = v1::Model {
                format: v1::ModelFormat::from(*format).into(),
                sha256: vec![hash_to_wire(hash)],
            };
            open.devices.push(v1::OpenDevice { name: name.to_string(), model: Some(model) });
        }
        let (requests, queue) = mpsc::unbounded_channel();
        let replies = client.session(UnboundedReceiverStream::new(queue)).await?.into_inner();
        let mut session = Self { requests, replies };
        session.send(Request::Open(open));
        for _ in devices {
            let reply = session.replies.message().await?.unwrap().reply;
            assert!(matches!(reply, Some(Reply::Opened(_))), "{reply:?}");
        }
        Ok(session)
    }

    fn send(&self, request: Request) {
        self.requests.send(v1::SessionRequest { request: Some(request) }).unwrap();
    }

    /// Runs one inline sample of float tensors.
    async fn run(&mut self, slot: u32, inputs: &[Floats<'_>]) -> Result<Vec<Vec<f32>>, String> {
        let tensor = |(shape, values): &Floats| {
            let data: Vec<u8> = values.iter().flat_map(|value| value.to_le_bytes()).collect();
            Tensor::new(ElementType::Float32, shape.to_vec(), data).unwrap()
        };
        let sample = v1::Sample::new(&inputs.iter().map(tensor).collect::<Vec<_>>());
        let task =
            v1::Task { id: 77, input: Some(v1::task::Input::Inline(sample)), return_outputs: true };
        self.send(Request::Run(v1::Run { slot, tasks: vec![task] }));
        let reply = self.replies.message().await.unwrap().unwrap();
        let Some(Reply::Answers(mut answers)) = reply.reply else { panic!("{reply:?}") };
        let answer = answers.answers.remove(0);
        assert_eq!((reply.slot, answer.id), (slot, 77));
        let floats = |output| Tensor::try_from(output).unwrap().decode(f32::from_le_bytes);
        answer.failure.map_or(Ok(answer.outputs.into_iter().map(floats).collect()), |fault| {
            Err(fault.message)
        })
    }
}

#[tokio::test]
async fn samples_have_several_tensors_of_varying_size_and_may_fail_alone() {
    let bench = Bench::new();
    let (_agent, mut client) = connect(&bench).await;
    let model = onnx::model(
        &[("a", &[0]), ("b", &[0])],
        &[("Add", &["a", "b"], "sum"), ("Mul", &["a", "b"], "product")],
        &[("sum", &[0]), ("product", &[0])],
    );
    let devices =
        [("sim:0ms", ModelFormat::Onnx, &model[..]), ("cpu", ModelFormat::Onnx, &model[..])];
    let mut session = Session::open(&mut client, &devices).await.unwrap();
    let two: Floats = (&[2], &[1.0, 3.0]);
    let three: Floats = (&[3], &[2.0, 4.0, 5.0]);
    assert_eq!(session.run(1, &[two, two]).await.unwrap(), [[2.0, 6.0], [1.0, 9.0]]);
    assert!(session.run(1, &[two, three]).await.unwrap_err().contains("failed to run"));
    assert!(session.run(1, &[two]).await.unwrap_err().contains("the model takes 2"));
    assert_eq!(
        session.run(1, &[three, three]).await.unwrap(),
        [[4.0, 8.0, 10.0], [4.0, 16.0, 25.0]]
    );
    assert!(session.run(0, &[two, two]).await.unwrap().is_empty());

    // A device has one user at a time, and is free by the time its session's replies end.
    let refusal = Session::open(&mut client, &devices[1..]).await.err().unwrap();
    assert_eq!(refusal.message(), "the device `cpu` is in use");
    drop(session.requests);
    assert!(session.replies.message().await.unwrap().is_none());
    assert!(Session::open(&mut client, &devices[1..]).await.is_ok());
}

#[tokio::test]
async fn the_agent_lists_its_devices_and_keeps_files_by_hash() {
    let bench = Bench::new();
    let (_agent, mut client) = connect(&bench).await;
    let devices =
        client.list_devices(v1::ListDevicesRequest::default()).await.unwrap().into_inner().devices;
    let listed: Vec<_> =
        devices.iter().map(|device| (device.name.as_str(), device.simulated)).collect();
    assert_eq!(
        listed,
        [("cpu", false), ("tflite", false), ("sim:coral", true), ("sim:ncs2", true)]
    );

    let (kept, forged) = (Sha256::of(b"kept"), Sha256::of(b"forged"));
    upload(&mut client, b"kept", kept).await.unwrap();
    assert!(
        upload(&mut client, b"other", forged).await.unwrap_err().message().contains("its hash")
    );
    let asked = v1::Hashes { sha256: vec![hash_to_wire(kept), hash_to_wire(forged)] };
    assert_eq!(
        client.find_missing(asked).await.unwrap().into_inner().sha256,
        [hash_to_wire(forged)]
    );
    assert_eq!(bench.read(&format!("etc/cache/{kept}")), "kept");
}

#[tokio::test]
async fn the_built_in_mobilenet_is_the_same_network_in_both_runtimes() {
    let bench = Bench::new();
    bench.install_tflite();
    let (_agent, mut client) = connect(&bench).await;
    let [onnx, tflite] =
        [ModelFormat::Onnx, ModelFormat::Tflite].map(|f| Builtin::MobileNetV1.build(f).bytes);
    let devices =
        [("cpu", ModelFormat::Onnx, &onnx[..]), ("tflite", ModelFormat::Tflite, &tflite[..])];
    let mut session = Session::open(&mut client, &devices).await.unwrap();

    const PIXELS: usize = 224 * 224;
    let value = |pixel: usize, channel: usize| ((pixel * (channel + 2)) as f32 * 0.003).sin();
    let planes: Vec<f32> = (0..3 * PIXELS).map(|at| value(at % PIXELS, at / PIXELS)).collect();
    let pixels: Vec<f32> = (0..3 * PIXELS).map(|at| value(at / 3, at % 3)).collect();
    let by_rten = session.run(0, &[(&[1, 3, 224, 224], &planes)]).await.unwrap().remove(0);
    let by_tflite = session.run(1, &[(&[1, 224, 224, 3], &pixels)]).await.unwrap().remove(0);
    let of_another = session.run(1, &[(&[1, 224, 224, 3], &planes)]).await.unwrap().remove(0);

    let furthest = |a: &[f32], b: &[f32]| {
        a.iter().zip(b).map(|(a, b)| (a / b - 1.0).abs()).fold(0.0, f32::max)
    };
    assert_eq!((by_rten.len(), by_tflite.len()), (1001, 1001));
    assert!((by_rten.iter().sum::<f32>() - 1.0).abs() < 1e-4);
    assert!(furthest(&by_rten, &by_tflite) < 1e-4, "{}", furthest(&by_rten, &by_tflite));
    // The input does reach the output, so that agreement means something.
    assert!(furthest(&of_another, &by_tflite) > 1e-3, "{}", furthest(&of_another, &by_tflite));
}
