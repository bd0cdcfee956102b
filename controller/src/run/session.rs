//! The target's devices, open: one stream to each of their agents, for each variant of the model.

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

/// For loading a model or a set of samples, unless the cell's `timeout` is longer.
const LOAD_TIMEOUT: Duration = Duration::from_secs(120);
/// An agent waits for its sticks to reset.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(20);
const SAMPLES_PER_LOAD: usize = 8192;

/// `None` marks the end, which a `StreamMap` would otherwise swallow.
type Replies = Pin<Box<dyn Stream<Item = Option<Result<v1::SessionReply, Status>>>>>;

/// Devices are numbered by their place in the target.
pub(crate) struct Session {
    links: Vec<Link>,
    replies: StreamMap<usize, Replies>,
    /// Each device's link and slot.
    routes: Vec<(usize, u32)>,
    pub names: Vec<String>,
    load_timeout: Duration,
    /// What each device's agent says of its runtime and its link.
    pub opened: Vec<v1::Opened>,
}

struct Link {
    agent_cache: AgentCache,
    variant: usize,
    /// It holds no more than the dispatcher lets be in flight.
    requests: mpsc::UnboundedSender<v1::SessionRequest>,
    /// The device in each slot.
    devices: Vec<usize>,
}

impl Session {
    /// Sends the model, and waits until every device has loaded it.
    pub async fn open(cell: &Cell) -> Result<Self, Fault> {
        match Self::open_once(cell).await {
            // The agent has removed the file, so it is sent this time.
            Err(fault) if fault.is(Fault::CACHE_DAMAGED) => Self::open_once(cell).await,
            opened => opened,
        }
    }

    async fn open_once(cell: &Cell) -> Result<Self, Fault> {
        let devices = &cell.target.devices;
        let mut session = Self {
            links: Vec::new(),
            replies: StreamMap::new(),
            routes: Vec::new(),
            names: devices.iter().map(|device| device.name.clone()).collect(),
            load_timeout: LOAD_TIMEOUT.max(cell.params.timeout.0),
            opened: Vec::new(),
        };
        for (number, device) in devices.iter().enumerate() {
            // All the workers on a stream load the same samples.
            let variant = cell.variants.of_device[number];
            let is_its = |link: &Link| {
                link.agent_cache.host.name == device.host.name && link.variant == variant
            };
            let known = session.links.iter().position(is_its);
            let link = known.unwrap_or(session.links.len());
            if known.is_none() {
                let agent_cache =
                    AgentCache { host: device.host.clone(), channel: device.host.connect().await? };
                agent_cache.supply(&cell.variants.on(number).files).await?;
                session.add_link(agent_cache, variant).await?;
            }
            session.routes.push((link, session.links[link].devices.len() as u32));
            session.links[link].devices.push(number);
        }
        for link in &session.links {
            let open = |&number: &usize| {
                let (name, model) =
                    (devices[number].described.name.clone(), cell.variants.on(number).to_wire());
                v1::OpenDevice::new(name, model, cell.setups[number])
            };
            let devices = link.devices.iter().map(open).collect();
            link.send(Request::Open(v1::Open { devices, holder: Some(LEASE_HOLDER.clone()) }));
        }
        let opened = |reply| if let Reply::Opened(opened) = reply { Some(opened) } else { None };
        match session.hear_from_all(&format!("loading {}", cell.variants.name()), opened).await {
            Ok(opened) => Ok(Self { opened, ..session }),
            Err(fault) => {
                session.close().await;
                Err(fault)
            }
        }
    }

    /// Of the agents that run this variant.
    pub fn agent_caches(&self, variant: usize) -> Vec<AgentCache> {
        self.links
            .iter()
            .filter(|link| link.variant == variant)
            .map(|link| link.agent_cache.clone())
            .collect()
    }

    /// Puts each variant's samples, which the agents hold, in its workers' memory.
    pub async fn load(&mut self, samples: &[Vec<SampleRow>]) -> Result<(), Fault> {
        let stored = |row: &SampleRow| v1::StoredSample {
            index: row.sample_index,
            sha256: hash_to_wire(row.sha256),
        };
        for link in &self.links {
            let mut parts = samples[link.variant].chunks(SAMPLES_PER_LOAD).peekable();
            while let Some(part) = parts.next() {
                let (samples, more) = (part.iter().map(stored).collect(), parts.peek().is_some());
                link.send(Request::Load(v1::Load { samples, more }));
            }
        }
        let loaded = |reply| matches!(reply, Reply::Loaded(_)).then_some(());
        self.hear_from_all("loading samples", loaded).await.map(drop)
    }

    pub fn run(&self, device: usize, tasks: Vec<v1::Task>) {
        let (link, slot) = self.routes[device];
        self.links[link].send(Request::Run(v1::Run { slot, tasks }));
    }

    pub fn set_polling(&self, is_on: bool) {
        self.links.iter().for_each(|link| link.send(Request::Polling(is_on)));
    }

    /// The next answers, and the device that gave them. Nothing is lost if this is cancelled.
    pub async fn answers(&mut self) -> Result<(usize, Vec<v1::Answer>), Fault> {
        match self.next_reply("running").await? {
            (device, Reply::Answers(v1::Answers { answers })) => Ok((device, answers)),
            _ => Err(WireError::Missing("answers").into()),
        }
    }

    /// Waits for the agents to free the devices, so that the next run finds them free.
    pub async fn close(mut self) {
        self.links.clear();
        let drained = async { while self.replies.next().await.is_some() {} };
        let _ = tokio::time::timeout(CLOSE_TIMEOUT, drained).await;
    }

    async fn add_link(&mut self, agent_cache: AgentCache, variant: usize) -> Result<(), Fault> {
        let (requests, queue) = mpsc::unbounded_channel();
        let mut client = device_client(agent_cache.channel.clone());
        let replies =
            agent_cache.host.call(client.session(UnboundedReceiverStream::new(queue))).await?;
        let replies = replies.map(Some).chain(tokio_stream::once(None));
        self.replies.insert(self.links.len(), Box::pin(replies));
        self.links.push(Link { agent_cache, variant, requests, devices: Vec::new() });
        Ok(())
    }

    async fn hear_from_all<T>(
        &mut self,
        doing: &str,
        expected: impl Fn(Reply) -> Option<T>,
    ) -> Result<Vec<T>, Fault> {
        let mut heard: Vec<Option<T>> = self.names.iter().map(|_| None).collect();
        while let Some(silent) = heard.iter().position(Option::is_none) {
            // Sticks open one after another, so each gets the whole time.
            let Ok(reply) = tokio::time::timeout(self.load_timeout, self.next_reply(doing)).await
            else {
                let (name, limit) = (&self.names[silent], self.load_timeout);
                let message = format!("the device `{name}` was still {doing} after {limit:?}");
                return Err(Fault::new(message, "if it is that slow, raise `timeout`"));
            };
            let (device, reply) = reply?;
            heard[device] =
                Some(expected(reply).ok_or(WireError::Missing("reply to its request"))?);
        }
        Ok(heard.into_iter().flatten().collect())
    }

    async fn next_reply(&mut self, doing: &str) -> Result<(usize, Reply), Fault> {
        let (link, message) = self.replies.next().await.ok_or(WireError::Missing("reply"))?;
        let Link { agent_cache: AgentCache { host, .. }, devices, .. } = &self.links[link];
        let message = message.ok_or_else(|| host.unreachable_fault("it ended the session"))?;
        let v1::SessionReply { slot, reply } =
            message.map_err(|status| host.status_fault(&status))?;
        let device = *devices.get(slot as usize).ok_or(WireError::Missing("slot"))?;
        match reply.ok_or(WireError::Missing("reply"))? {
            Reply::Lost(fault) => {
                Err(Fault::from(fault).within(format!("device `{}`, {doing}", self.names[device])))
            }
            reply => Ok((device, reply)),
        }
    }
}

impl Link {
    /// If the stream has broken, its replies say so.
    fn send(&self, request: Request) {
        let _ = self.requests.send(v1::SessionRequest { request: Some(request) });
    }
}
