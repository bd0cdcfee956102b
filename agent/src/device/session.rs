//! Serves a session: the gRPC stream on which a controller opens some devices and sends them
//! samples. Each device gets a worker process, which receives the requests as `Order` messages.

use std::net::IpAddr;
use std::sync::Arc;

use tokio_stream::Stream;
use tonic::{Status, Streaming};
use wattrig_proto::v1::session_request::Request;
use wattrig_proto::{WireError, limits, v1};
use wattrig_types::nanos;

use super::leases::Holder;
use super::queue::queue;
use super::registry::StartableDevice;
use super::state::Agent;
use super::statuses::{failed_precondition, invalid_argument};
use super::sticks::PluggedStick;
use super::supervisor::{ReplyQueue, Supervisor};
use crate::worker::protocol::{self, Order, Simulation, path_to_bytes};

pub(super) fn start(
    agent: Arc<Agent>,
    peer: IpAddr,
    requests: Streaming<v1::SessionRequest>,
) -> impl Stream<Item = Result<v1::SessionReply, Status>> {
    let (replies, reply_stream) = queue();
    tokio::spawn(async move {
        let mut session = Session { agent, peer, workers: Vec::new() };
        let outcome = tokio::select! {
            outcome = session.serve(requests, &replies) => outcome,
            () = replies.wait_until_closed() => Ok(()),
        };
        // The stream ends only after all workers have exited, so that their devices are free.
        let stopping = Vec::from_iter(session.workers.into_iter().map(Supervisor::stop));
        for task in stopping {
            let _ = task.await;
        }
        if let Err(status) = outcome {
            tracing::warn!("a session ended: {}", status.message());
            replies.send(Err(status), 0).await; // An error is small, so its size is given as 0.
        }
    });
    reply_stream
}

struct Session {
    agent: Arc<Agent>,
    peer: IpAddr, // The controller's address.
    /// The supervisor of each open device's worker. An index in this list is a slot.
    workers: Vec<Supervisor>,
}

impl Session {
    async fn serve(
        &mut self,
        mut requests: Streaming<v1::SessionRequest>,
        replies: &ReplyQueue,
    ) -> Result<(), Status> {
        while let Some(message) = requests.message().await? {
            let arrived_ns = self.agent.clock.now().nanos();
            match message.request {
                Some(Request::Open(open)) => self.open(open, replies).await?,
                Some(Request::Load(samples_to_load)) => {
                    let frame = Order::Load(samples_to_load).into_frame();
                    for worker in &self.workers {
                        worker.send(frame.clone()).await;
                    }
                }
                Some(Request::Run(v1::Run { slot, tasks })) => {
                    let worker = self.workers.get(slot as usize).ok_or(WireError::Missing("slot"));
                    let worker = worker.map_err(invalid_argument)?;
                    worker.try_add_in_flight(tasks.len())?; // Fails if too many are unanswered.
                    let frame = Order::Run(protocol::TasksToRun { tasks, arrived_ns }).into_frame();
                    worker.send(frame).await;
                }
                Some(Request::Polling(is_on)) => {
                    for worker in &self.workers {
                        worker.set_polling(is_on).await;
                    }
                }
                None => return Err(invalid_argument(WireError::Missing("request"))),
            }
        }
        Ok(())
    }

    /// Starts a worker for each requested device. It starts none unless it can claim them all.
    async fn open(&mut self, open: v1::Open, replies: &ReplyQueue) -> Result<(), Status> {
        limits::check_name_limits(open.devices.iter().map(|device| &device.name))?;
        // The holder identifies the controller. A claim keeps other controllers off a device.
        let holder = Holder::new(open.holder, self.peer);
        let mut claims = Vec::new();
        for asked in &open.devices {
            let setup = asked.setup().map_err(invalid_argument)?;
            let claimed = self.agent.devices.claim_for_session(&asked.name, &holder)?;
            claimed.ready.device.check_model_allowlist(asked.model.as_ref())?;
            claims.push((claimed, setup));
        }
        for (asked, (claimed, setup)) in open.devices.into_iter().zip(claims) {
            tracing::info!("opening {}", asked.name);
            let start = self.start_order(asked, &claimed.ready).into_frame();
            let agent = Arc::clone(&self.agent);
            let slot = self.workers.len() as u32;
            let worker = Supervisor::spawn(agent, slot, claimed, setup, replies.clone())
                .map_err(failed_precondition)?;
            worker.send(start).await;
            self.workers.push(worker);
        }
        Ok(())
    }

    fn start_order(&self, asked: v1::OpenDevice, ready: &StartableDevice) -> Order {
        let Agent { cache, clock, .. } = &*self.agent;
        let device = &ready.device;
        // The fault is `None` if the stick has ever answered a task, unless it is a slowdown.
        let fault = device.fault_schedule.as_ref().and_then(|schedule| schedule.for_new_worker());
        let injected_fault = fault.map(|fault| fault as u32);
        Order::Start(Box::new(protocol::Start {
            kind: device.kind.to_string(),
            selector: ready.stick.as_ref().map(PluggedStick::address).or(device.selector.clone()),
            device: Some(asked),
            cache_dir: path_to_bytes(&cache.folder), // The agent's cache of models and samples.
            cache_bytes: cache.max_size.0,
            library_paths: ready.library_paths.iter().map(|path| path_to_bytes(path)).collect(),
            simulation: Some(Simulation { injected_fault, ..device.simulation.clone() }),
            clock_offset_ns: nanos(clock.offset()) as u64, // Agent's minus system's clock.
            program: device.program.clone(),
        }))
    }
}
