//! Opens the devices of a run on their agents, and exchanges tasks and answers with them.
//!
//! The devices of a pool may run different files (variants) of one model. So one `Session` has a
//! gRPC stream (a session of the protocol) for each agent and variant.

use std::pin::Pin;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tokio_stream::{Stream, StreamExt, StreamMap};
use tonic::Status;
use wattrig_proto::v1::session_reply::Reply;
use wattrig_proto::v1::session_request::Request;
use wattrig_proto::{WireError, hash_to_wire, v1};
use wattrig_records::SampleRow;
use wattrig_types::Fault;

use crate::lab::{LEASE_HOLDER, device_client};
use crate::plan::Cell;
use crate::run::uploaded_samples::AgentCache;

/// The timeout for loading a model or a set of samples, unless the study key `timeout` is longer.
const LOAD_TIMEOUT: Duration = Duration::from_secs(120);
/// Closing can be slow, because an agent waits for its USB sticks to reset.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(20);
const MAX_SAMPLES_PER_LOAD_REQUEST: usize = 8192;

/// One stream's replies, and then a `None`, because `StreamMap` silently drops a stream that ends.
type Replies = Pin<Box<dyn Stream<Item = Option<Result<v1::SessionReply, Status>>>>>;

/// The open devices of one run. A `device: usize` is an index into the target's devices.
pub(crate) struct Session {
    streams: Vec<AgentStream>,
    replies: StreamMap<usize, Replies>, // The keys are indices into `streams`.
    /// The stream and the slot of each device.
    routes: Vec<Route>,
    pub device_names: Vec<String>,
    load_timeout: Duration,
    /// What each device's agent said about the runtime and the USB link when it opened the device.
    pub opened: Vec<v1::Opened>,
}

struct Route {
    stream: usize,
    slot: u32, // The device's index among the devices on its stream.
}

struct AgentStream {
    agent_cache: AgentCache, // The connection to the agent's cache of models and samples.
    variant: usize,
    /// The queue needs no bound, because the caller limits the number of tasks in flight.
    requests: mpsc::UnboundedSender<v1::SessionRequest>,
    /// The device in each slot.
    devices: Vec<usize>,
}

impl Session {
    /// Uploads the model, and waits until every device has loaded it.
    pub async fn open(cell: &Cell) -> Result<Self, Fault> {
        match Self::try_open(cell).await {
            // The agent has deleted its damaged copy, so a second try uploads the file again.
            Err(fault) if fault.has_code(Fault::CACHE_DAMAGED) => Self::try_open(cell).await,
            opened => opened,
        }
    }

    async fn try_open(cell: &Cell) -> Result<Self, Fault> {
        let devices = &cell.target.devices;
        let mut session = Self {
            streams: Vec::new(),
            replies: StreamMap::new(),
            routes: Vec::new(),
            device_names: devices.iter().map(|device| device.name.clone()).collect(),
            load_timeout: LOAD_TIMEOUT.max(cell.params.timeout.0),
            opened: Vec::new(),
        };
        for device in 0..devices.len() {
            let stream = session.find_or_open_stream(cell, device).await?;
            let slots = &mut session.streams[stream].devices;
            session.routes.push(Route { stream, slot: slots.len() as u32 });
            slots.push(device);
        }
        for stream in &session.streams {
            let to_open = stream.devices.iter().map(|&device| {
                let name_at_agent = devices[device].agent_info.name.clone();
                let model = cell.variants.on_device(device).to_wire();
                v1::OpenDevice::new(name_at_agent, model, cell.setups[device])
            });
            let holder = Some(LEASE_HOLDER.clone());
            stream.send(Request::Open(v1::Open { devices: to_open.collect(), holder }));
        }
        let activity = format!("loading {}", cell.variants.name());
        let replies = session.await_each_device(&activity, |reply| match reply {
            Reply::Opened(opened) => Some(opened),
            _ => None,
        });
        match replies.await {
            Ok(opened) => Ok(Self { opened, ..session }),
            Err(fault) => {
                session.close().await;
                Err(fault)
            }
        }
    }

    pub fn agent_caches(&self, variant: usize) -> Vec<AgentCache> {
        let streams = self.streams.iter().filter(|stream| stream.variant == variant);
        streams.map(|stream| stream.agent_cache.clone()).collect()
    }

    /// Tells each device's worker process to load samples from its agent's cache into memory.
    pub async fn load_samples(&mut self, by_variant: &[Vec<SampleRow>]) -> Result<(), Fault> {
        for stream in &self.streams {
            let variant_samples = &by_variant[stream.variant];
            let mut chunks = variant_samples.chunks(MAX_SAMPLES_PER_LOAD_REQUEST).peekable();
            while let Some(chunk) = chunks.next() {
                let samples = chunk.iter().map(|row| v1::StoredSample {
                    index: row.sample_index,
                    sha256: hash_to_wire(row.sha256),
                });
                let more = chunks.peek().is_some(); // Another request continues the list.
                stream.send(Request::Load(v1::Load { samples: samples.collect(), more }));
            }
        }
        let replies = self.await_each_device("loading samples", |reply| {
            matches!(reply, Reply::Loaded(_)).then_some(())
        });
        replies.await.map(drop)
    }

    pub fn send_tasks(&self, device: usize, tasks: Vec<v1::Task>) {
        let Route { stream, slot } = self.routes[device];
        self.streams[stream].send(Request::Run(v1::Run { slot, tasks }));
    }

    /// Tells the agents whether to poll for work instead of sleeping.
    pub fn set_polling(&self, is_on: bool) {
        self.streams.iter().for_each(|stream| stream.send(Request::Polling(is_on)));
    }

    /// Returns the next device that answers, and its answers. Cancelling the call loses nothing.
    pub async fn next_answers(&mut self) -> Result<(usize, Vec<v1::Answer>), Fault> {
        match self.next_reply("running").await? {
            (device, Reply::Answers(v1::Answers { answers })) => Ok((device, answers)),
            _ => Err(WireError::Missing("answers").into()),
        }
    }

    /// Waits for the agents to free the devices, so that the next run finds them free.
    pub async fn close(mut self) {
        self.streams.clear();
        let drained = async { while self.replies.next().await.is_some() {} };
        let _ = tokio::time::timeout(CLOSE_TIMEOUT, drained).await;
    }

    /// Returns the index of the stream for `device`. Devices share a stream only if they run the
    /// same variant, because all devices on a stream load the same samples.
    async fn find_or_open_stream(&mut self, cell: &Cell, device: usize) -> Result<usize, Fault> {
        let host = &cell.target.devices[device].host;
        let variant = cell.variants.index_by_device[device];
        for (index, stream) in self.streams.iter().enumerate() {
            if stream.agent_cache.host.name == host.name && stream.variant == variant {
                return Ok(index);
            }
        }
        let agent_cache = AgentCache { host: host.clone(), channel: host.connect().await? };
        agent_cache.upload_missing(&cell.variants.on_device(device).files).await?;
        let (requests, queue) = mpsc::unbounded_channel();
        let mut client = device_client(agent_cache.channel.clone());
        let replies = host.call(client.session(UnboundedReceiverStream::new(queue))).await?;
        let index = self.streams.len();
        self.replies.insert(index, Box::pin(replies.map(Some).chain(tokio_stream::once(None))));
        self.streams.push(AgentStream { agent_cache, variant, requests, devices: Vec::new() });
        Ok(index)
    }

    /// Returns one reply from each device, converted by `extract`, which returns `None` for a reply
    /// of the wrong kind. Error messages say that the device was busy with `activity`.
    async fn await_each_device<T>(
        &mut self,
        activity: &str,
        extract: impl Fn(Reply) -> Option<T>,
    ) -> Result<Vec<T>, Fault> {
        let timeout = self.load_timeout;
        let mut replies: Vec<Option<T>> = self.device_names.iter().map(|_| None).collect();
        while let Some(silent_device) = replies.iter().position(Option::is_none) {
            // USB sticks open one after another, so each reply gets the whole timeout.
            let Ok(reply) = tokio::time::timeout(timeout, self.next_reply(activity)).await else {
                let name = &self.device_names[silent_device];
                let message = format!("the device `{name}` was still {activity} after {timeout:?}");
                return Err(Fault::new(message, "if it needs more time, raise `timeout`"));
            };
            let (device, reply) = reply?;
            let reply = extract(reply).ok_or(WireError::Missing("reply to its request"))?;
            replies[device] = Some(reply);
        }
        Ok(replies.into_iter().flatten().collect())
    }

    async fn next_reply(&mut self, activity: &str) -> Result<(usize, Reply), Fault> {
        let (stream, message) = self.replies.next().await.ok_or(WireError::Missing("reply"))?;
        let stream = &self.streams[stream];
        let host = &stream.agent_cache.host;
        let message = message.ok_or_else(|| host.unreachable_fault("it ended the session"))?;
        let message = message.map_err(|status| host.fault_for_status(&status))?;
        let &device =
            stream.devices.get(message.slot as usize).ok_or(WireError::Missing("slot"))?;
        match message.reply.ok_or(WireError::Missing("reply"))? {
            Reply::Lost(why_stopped) => {
                let name = &self.device_names[device];
                Err(Fault::from(why_stopped).prefixed(format!("device `{name}`, {activity}")))
            }
            reply => Ok((device, reply)),
        }
    }
}

impl AgentStream {
    /// Queues a request. If the stream has broken, the next reply is an error.
    fn send(&self, request: Request) {
        let _ = self.requests.send(v1::SessionRequest { request: Some(request) });
    }
}
