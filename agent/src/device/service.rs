//! Implements the gRPC service `DeviceAgent`, whose calls are described in `proto/wattrig/v1`.
//! A [`CallPermit`] counts against the limit on open gRPC calls, until the reply has ended.

use std::sync::Arc;

use tokio_stream::StreamExt;
use tonic::codegen::BoxStream;
use tonic::{Code, Request, Response, Streaming};
use wattrig_proto::v1::device_agent_server::DeviceAgent;
use wattrig_proto::v1::{self, DeviceList};
use wattrig_proto::{hash_from_wire, limits, status};

use super::leases::{ClaimKind, Holder};
use super::state::Agent;
use super::statuses::{invalid_argument, run_blocking};
use super::{health, session, upload};
use crate::listener::{CallPermit, Reply};

pub(super) struct Service(pub Arc<Agent>);

#[tonic::async_trait]
impl DeviceAgent for Service {
    type SessionStream = BoxStream<v1::SessionReply>;
    type HoldStream = BoxStream<v1::Held>;
    type WatchHealthStream = BoxStream<v1::Health>;

    async fn list_devices(&self, request: Request<v1::ListDevicesRequest>) -> Reply<DeviceList> {
        let registry = &self.0.devices;
        let requested = request.into_inner().names;
        limits::check_name_limits(requested.iter())?; // Their number, and their lengths.
        let names = if requested.is_empty() { registry.names() } else { requested };
        let devices = names.iter().map(|name| registry.describe(name)).collect::<Result<_, _>>();
        let devices = devices.map_err(|fault| status(Code::NotFound, fault))?;
        Ok(Response::new(DeviceList { devices, cache_bytes: self.0.cache.max_size.0 }))
    }

    async fn find_missing(&self, request: Request<v1::Hashes>) -> Reply<v1::Hashes> {
        let (_permit, needed_files) = CallPermit::split_from(request);
        let agent = Arc::clone(&self.0);
        let missing = run_blocking(move || {
            let mut not_cached = Vec::new();
            for hash in needed_files.sha256 {
                if !agent.cache.contains(hash_from_wire(&hash).map_err(invalid_argument)?) {
                    not_cached.push(hash);
                }
            }
            Ok(v1::Hashes { sha256: not_cached })
        });
        missing.await?.map(Response::new)
    }

    async fn upload(&self, request: Request<Streaming<v1::Chunk>>) -> Reply<v1::UploadReply> {
        let (_permit, chunks) = CallPermit::split_from(request);
        upload::receive(&self.0, chunks).await.map(|()| Response::new(v1::UploadReply {}))
    }

    async fn session(
        &self,
        request: Request<Streaming<v1::SessionRequest>>,
    ) -> Reply<Self::SessionStream> {
        let (permit, requests) = CallPermit::split_from(request);
        let replies = session::start(Arc::clone(&self.0), permit.client_ip, requests);
        Ok(permit.respond_with(replies))
    }

    async fn hold(&self, request: Request<v1::HoldRequest>) -> Reply<Self::HoldStream> {
        let (permit, v1::HoldRequest { names, holder }) = CallPermit::split_from(request);
        limits::check_name_limits(names.iter())?;
        let holder = Holder::new(holder, permit.client_ip); // The controller that asks.
        let leases = names.iter().map(|name| self.0.devices.claim(name, &holder, ClaimKind::Lease));
        let leases: Vec<_> = leases.collect::<Result<_, _>>()?;
        // The stream gives one reply, and then stays open. The leases last until gRPC drops the
        // stream, which it does when the controller disconnects or stops answering pings.
        let held = tokio_stream::once(()).chain(tokio_stream::pending()).map(move |()| {
            let _owned_by_the_stream = &leases;
            Ok(v1::Held {})
        });
        Ok(permit.respond_with(held))
    }

    async fn watch_health(
        &self,
        request: Request<Streaming<v1::HealthRequest>>,
    ) -> Reply<Self::WatchHealthStream> {
        let (permit, requests) = CallPermit::split_from(request);
        Ok(permit.respond_with(health::answer_requests(Arc::clone(&self.0), requests)))
    }
}
