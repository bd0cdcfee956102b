//! A gRPC client for tests that call a device agent directly, through `wattrig.v1`.

use bytes::Bytes;
use tokio::sync::mpsc;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::transport::Channel;
use tonic::{Status, Streaming};
use wattrig_proto::v1::device_agent_client::DeviceAgentClient;
use wattrig_proto::v1::session_reply::Reply;
use wattrig_proto::v1::session_request::Request;
use wattrig_proto::{hash_to_wire, v1};
use wattrig_types::{ElementType, ModelFormat, Sha256, Tensor};

use super::Bench;
use super::agents::{Agent, Clocks};

pub type Client = DeviceAgentClient<Channel>;
/// A tensor's shape and values.
pub type Floats<'a> = (&'a [usize], &'a [f32]);

/// Starts a device agent, and connects to it.
pub async fn connect(bench: &Bench) -> (Agent, Client) {
    let agent = Agent::start(bench, "agent", "cache_dir = 'cache'", Clocks::Injected, 0);
    let client = Client::new(wattrig_proto::connect(&agent.address, None).await.unwrap());
    (agent, client)
}

/// Uploads `content`, and declares `sha256` as its hash.
pub async fn upload(client: &mut Client, content: &[u8], sha256: Sha256) -> Result<(), Status> {
    let data = content
        .chunks(1 << 20)
        .map(|data| v1::Chunk { data: data.to_vec().into(), sha256: Bytes::new() });
    let last = v1::Chunk { data: Bytes::new(), sha256: hash_to_wire(sha256) };
    client.upload(tokio_stream::iter(data.chain([last]).collect::<Vec<_>>())).await.map(drop)
}

/// Uploads a model's files, and returns the message that opens `device` with that model.
pub async fn upload_model(
    client: &mut Client,
    device: &str,
    format: ModelFormat,
    files: &[&[u8]],
) -> Result<v1::OpenDevice, Status> {
    let mut model =
        v1::Model { format: v1::ModelFormat::from(format).into(), ..Default::default() };
    for content in files {
        upload(client, content, Sha256::of(content)).await?;
        model.sha256.push(hash_to_wire(Sha256::of(content)));
    }
    Ok(v1::OpenDevice::new(device.into(), model, Default::default()))
}

pub struct Session {
    pub requests: mpsc::UnboundedSender<v1::SessionRequest>,
    pub replies: Streaming<v1::SessionReply>,
}

impl Session {
    /// Uploads each device's model, and opens a session on the devices.
    pub async fn open(
        client: &mut Client,
        devices: &[(&str, ModelFormat, &[u8])],
    ) -> Result<Self, Status> {
        let mut open = v1::Open::default();
        for (name, format, content) in devices {
            open.devices.push(upload_model(client, name, *format, &[content]).await?);
        }
        Self::open_with(client, open).await
    }

    /// Starts a session with the message `open`, and waits until every device is open.
    pub async fn open_with(client: &mut Client, open: v1::Open) -> Result<Self, Status> {
        let (requests, queue) = mpsc::unbounded_channel();
        let replies = client.session(UnboundedReceiverStream::new(queue)).await?.into_inner();
        let mut session = Self { requests, replies };
        let devices = open.devices.len();
        session.send(Request::Open(open));
        for _ in 0..devices {
            let reply = session.reply().await?;
            assert!(matches!(reply, Reply::Opened(_)), "{reply:?}");
        }
        Ok(session)
    }

    /// Waits for the next reply. The reply `Lost` is returned as an error.
    pub async fn reply(&mut self) -> Result<Reply, Status> {
        match self.replies.message().await?.unwrap().reply.unwrap() {
            Reply::Lost(fault) => Err(Status::aborted(fault.message)),
            reply => Ok(reply),
        }
    }

    pub fn send(&self, request: Request) {
        self.requests.send(v1::SessionRequest { request: Some(request) }).unwrap();
    }

    /// Runs one sample of float tensors, which is sent inside the task, and returns the outputs.
    pub async fn run(&mut self, slot: u32, inputs: &[Floats<'_>]) -> Result<Vec<Vec<f32>>, String> {
        let tensor = |(shape, values): &Floats| {
            let data: Vec<u8> = values.iter().flat_map(|value| value.to_le_bytes()).collect();
            Tensor::new(ElementType::Float32, shape.to_vec(), data).unwrap()
        };
        let outputs =
            self.run_tensors(slot, &inputs.iter().map(tensor).collect::<Vec<_>>()).await?;
        Ok(outputs.iter().map(|output| output.decode(f32::from_le_bytes)).collect())
    }

    pub async fn run_tensors(
        &mut self,
        slot: u32,
        inputs: &[Tensor],
    ) -> Result<Vec<Tensor>, String> {
        let sample = v1::Sample::new(inputs);
        let task =
            v1::Task { id: 77, input: Some(v1::task::Input::Inline(sample)), return_outputs: true };
        self.send(Request::Run(v1::Run { slot, tasks: vec![task] }));
        let reply = self.replies.message().await.unwrap().unwrap();
        let Some(Reply::Answers(mut answers)) = reply.reply else { panic!("{reply:?}") };
        let answer = answers.answers.remove(0);
        assert_eq!((reply.slot, answer.id), (slot, 77));
        let tensor = |output| Tensor::try_from(output).unwrap();
        answer.failure.map_or(Ok(answer.outputs.into_iter().map(tensor).collect()), |fault| {
            Err(fault.message)
        })
    }
}
