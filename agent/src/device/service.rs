//! Implements the gRPC service `DeviceAgent`, whose calls are described in `proto/wattrig/v1`.

use std::sync::Arc;

use tokio_stream::StreamExt;
use tonic::codegen::BoxStream;
use tonic::{Code, Request, Response, Status, Streaming};
use wattrig_proto::v1::device_agent_server::DeviceAgent;
use wattrig_proto::{hash_from_wire, limits, status, v1};

use super::leases::Holder;
use super::state::Agent;
use super::statuses::{invalid_argument, run_blocking};
use super::{health, session, upload};
use crate::listener::Call;

pub(super) struct Service(pub Arc<Agent>);

#[tonic::async_trait]
impl DeviceAgent for Service {
    type SessionStream = BoxStream<v1::SessionReply>;
    type HoldStream = BoxStream<v1::Held>;
    type WatchHealthStream = BoxStream<v1::Health>;

    async fn list_devices(
        &self,
        request: Request<v1::ListDevicesRequest>,
    ) -> Result<Response<v1::DeviceList>, Status> {
        let catalog = &self.0.catalog;
        let asked = request.into_inner().names;
        limits::check_names(asked.iter())?;
        let names = if asked.is_empty() { catalog.names() } else { asked };
        let devices = names.iter().map(|name| catalog.describe(name)).collect::<Result<_, _>>();
        let devices = devices.map_err(|fault| status(Code::NotFound, fault))?;
        Ok(Response::new(v1::DeviceList { devices, cache_bytes: self.0.cache.max_size().0 }))
    }

    async fn find_missing(
        &self,
        request: Request<v1::Hashes>,
    ) -> Result<Response<v1::Hashes>, Status> {
        let (_call, asked) = Call::of(request);
        let agent = Arc::clone(&self.0);
        let missing = run_blocking(move || {
            let mut sha256 = Vec::new();
            for hash in asked.sha256 {
                if !agent.cache.contains(hash_from_wire(&hash).map_err(invalid_argument)?) {
                    sha256.push(hash);
                }
            }
            Ok(v1::Hashes { sha256 })
        });
        missing.await?.map(Response::new)
    }

    async fn upload(
        &self,
        request: Request<Streaming<v1::Chunk>>,
    ) -> Result<Response<v1::UploadReply>, Status> {
        let (_call, chunks) = Call::of(request);
        upload::receive(&self.0, chunks).await.map(|()| Response::new(v1::UploadReply {}))
    }

    async fn session(
        &self,
        request: Request<Streaming<v1::SessionRequest>>,
    ) -> Result<Response<Self::SessionStream>, Status> {
        let (call, requests) = Call::of(request);
        let replies = session::start(Arc::clone(&self.0), call.peer, requests);
        Ok(call.answer(replies))
    }

    async fn hold(
        &self,
        request: Request<v1::HoldRequest>,
    ) -> Result<Response<Self::HoldStream>, Status> {
        let (call, v1::HoldRequest { names, holder }) = Call::of(request);
        limits::check_names(names.iter())?;
        let holder = Holder::new(holder, call.peer);
        let claims = names.iter().map(|name| self.0.catalog.lease(name, &holder));
        let claims: Vec<_> = claims.collect::<Result<_, _>>()?;
        // The stream gives one reply, and then stays open to own the claims. gRPC drops it when the
        // controller hangs up, or stops answering pings, and that frees the devices.
        let held = tokio_stream::once(()).chain(tokio_stream::pending()).map(move |()| {
            let _owned_by_the_stream = &claims;
            Ok(v1::Held {})
        });
        Ok(call.answer(held))
    }

    async fn watch_health(
        &self,
        request: Request<Streaming<v1::HealthRequest>>,
    ) -> Result<Response<Self::WatchHealthStream>, Status> {
        let (call, requests) = Call::of(request);
        Ok(call.answer(health::watch(Arc::clone(&self.0), requests)))
    }
}
