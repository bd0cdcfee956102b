//! One controller's use of some devices: its requests go to their workers.

use std::net::IpAddr;
use std::sync::Arc;

use tokio_stream::Stream;
use tonic::{Status, Streaming};
use wattrig_proto::v1::session_request::Request;
use wattrig_proto::{WireError, limits, v1};
use wattrig_types::nanos;

use super::catalog::{Device, Ready};
use super::leases::Holder;
use super::queue::{Sender, queue};
use super::sticks::Plugged;
use super::supervisor::Supervisor;
use super::{Agent, malformed, refused};
use crate::worker::protocol::{self, Order, Simulation, path_to_bytes};

/// Those that wait for the network. When it is full, the workers wait too.
pub(super) type Replies = Sender<Result<v1::SessionReply, Status>>;

pub(super) fn start(
    agent: Arc<Agent>,
    peer: IpAddr,
    requests: Streaming<v1::SessionRequest>,
) -> impl Stream<Item = Result<v1::SessionReply, Status>> {
    let (replies, stream) = queue();
    tokio::spawn(async move {
        let mut session = Session { agent, peer, workers: Vec::new() };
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
            replies.send(Err(status), 0).await;
        }
    });
    stream
}

struct Session {
    agent: Arc<Agent>,
    peer: IpAddr,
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
                    let frame = Order::Load(load).into_frame();
                    for worker in &self.workers {
                        worker.send(frame.clone()).await;
                    }
                }
                Some(Request::Run(v1::Run { slot, tasks })) => {
                    let worker = self.workers.get(slot as usize);
                    let worker = worker.ok_or_else(|| malformed(WireError::Missing("slot")))?;
                    worker.owe(tasks.len())?;
                    let frame = Order::Run(protocol::Run { tasks, arrived_ns }).into_frame();
                    worker.send(frame).await;
                }
                Some(Request::Polling(is_on)) => {
                    for worker in &self.workers {
                        worker.set_polling(is_on).await;
                    }
                }
                None => return Err(malformed(WireError::Missing("request"))),
            }
        }
        Ok(())
    }

    async fn open(&mut self, open: v1::Open, replies: &Replies) -> Result<(), Status> {
        limits::check_names(open.devices.iter().map(|device| &device.name))?;
        let holder = Holder::new(open.holder, self.peer);
        // None is started unless all can be.
        let take = |asked: &v1::OpenDevice| {
            let setup = asked.setup().map_err(malformed)?;
            let taken = self.agent.catalog.take(&asked.name, &holder)?;
            taken.ready.device.check_allowed(asked.model.as_ref()).map(|()| (taken, setup))
        };
        let all_taken: Vec<_> = open.devices.iter().map(take).collect::<Result<_, _>>()?;
        for (asked, (taken, setup)) in open.devices.into_iter().zip(all_taken) {
            tracing::info!("opening {}", asked.name);
            let start = self.first_order(asked, &taken.ready).into_frame();
            let (agent, slot) = (Arc::clone(&self.agent), self.workers.len() as u32);
            let worker =
                Supervisor::spawn(agent, slot, taken, setup, replies.clone()).map_err(refused)?;
            worker.send(start).await;
            self.workers.push(worker);
        }
        Ok(())
    }

    fn first_order(&self, asked: v1::OpenDevice, ready: &Ready) -> Order {
        let Agent { cache, clock, .. } = &*self.agent;
        let Device { kind, which, simulation, mishap, command, .. } = &ready.device;
        let mishap = mishap.as_ref().and_then(|planned| Some(planned.due()? as u32));
        Order::Start(Box::new(protocol::Start {
            kind: kind.to_string(),
            which: ready.plugged.as_ref().map(Plugged::address).or(which.clone()),
            device: Some(asked),
            cache_dir: path_to_bytes(cache.folder()),
            cache_bytes: cache.limit().0,
            libraries: ready.libraries.iter().map(|path| path_to_bytes(path)).collect(),
            simulation: Some(Simulation { mishap, ..simulation.clone() }),
            clock_offset_ns: nanos(clock.offset()) as u64,
            command: command.clone(),
        }))
    }
}
