//! One controller's hold on some devices: its requests go to their workers.

use std::sync::Arc;

use tokio::sync::mpsc;
use tonic::{Code, Status, Streaming};
use wattrig_proto::v1::session_request::Request;
use wattrig_proto::{WireError, status, v1};
use wattrig_types::nanos;

use super::catalog::{Device, Ready};
use super::sticks::Plugged;
use super::supervisor::Supervisor;
use super::{Agent, malformed};
use crate::worker::protocol::{self, Order, path_to_bytes};

/// Replies that wait for the network. When it is full, the workers wait too.
const REPLY_QUEUE: usize = 1024;

pub(super) type Replies = mpsc::Sender<Result<v1::SessionReply, Status>>;

pub(super) fn start(
    agent: Arc<Agent>,
    requests: Streaming<v1::SessionRequest>,
) -> mpsc::Receiver<Result<v1::SessionReply, Status>> {
    let (replies, stream) = mpsc::channel(REPLY_QUEUE);
    tokio::spawn(async move {
        let mut session = Session { agent, workers: Vec::new() };
        let outcome = tokio::select! {
            outcome = session.serve(requests, &replies) => outcome,
            () = replies.closed() => Ok(()),
        };
        // The devices are free before the stream ends, so the next session finds them so.
        for stopping in session.workers.into_iter().map(Supervisor::stop).collect::<Vec<_>>() {
            let _ = stopping.await;
        }
        if let Err(status) = outcome {
            tracing::warn!("a session ended: {}", status.message());
            let _ = replies.send(Err(status)).await;
        }
    });
    stream
}

struct Session {
    agent: Arc<Agent>,
    workers: Vec<Supervisor>,
}

impl Session {
    async fn serve(
        &mut self,
        mut requests: Streaming<v1::SessionRequest>,
        replies: &Replies,
    ) -> Result<(), Status> {
        while let Some(message) = requests.message().await? {
            let arrived_ns = self.agent.clock.now().nanos();
            match message.request {
                Some(Request::Open(open)) => self.open(open, replies).await?,
                Some(Request::Load(load)) => {
                    for worker in &self.workers {
                        worker.send(Order::Load(load.clone())).await;
                    }
                }
                Some(Request::Run(v1::Run { slot, tasks })) => {
                    let worker = self.workers.get(slot as usize);
                    let worker = worker.ok_or_else(|| malformed(WireError::Missing("slot")))?;
                    worker.send(Order::Run(protocol::Run { tasks, arrived_ns })).await;
                }
                None => return Err(malformed(WireError::Missing("request"))),
            }
        }
        Ok(())
    }

    async fn open(&mut self, open: v1::Open, replies: &Replies) -> Result<(), Status> {
        let Agent { catalog, cache, clock, .. } = &*self.agent;
        let refused = |fault| status(Code::FailedPrecondition, fault);
        for device in open.devices {
            let lease = catalog.lease(&device.name).map_err(refused)?;
            tracing::info!("opening {}", device.name);
            let Ready {
                device: Device { kind, which, simulation, command, .. },
                plugged,
                libraries,
                ..
            } = &lease.ready;
            let start = protocol::Start {
                kind: kind.to_string(),
                which: plugged.as_ref().map(Plugged::address).or(which.clone()),
                device: Some(device),
                cache_dir: path_to_bytes(cache.folder()),
                libraries: libraries.iter().map(|path| path_to_bytes(path)).collect(),
                simulation: Some(simulation.clone()),
                clock_offset_ns: nanos(clock.offset()) as u64,
                command: command.clone(),
            };
            let (agent, slot) = (Arc::clone(&self.agent), self.workers.len() as u32);
            let worker = Supervisor::spawn(agent, slot, lease, replies.clone()).map_err(refused)?;
            worker.send(Order::Start(start.into())).await;
            self.workers.push(worker);
        }
        Ok(())
    }
}
