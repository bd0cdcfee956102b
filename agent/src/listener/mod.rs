//! What both agents do: listen, admit controllers, and offer the services that they share.

mod connection;
mod door;
mod host;

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub(crate) use connection::Call;
use door::Door;
use host::HostService;
use tokio::sync::mpsc;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::service::{InterceptorLayer, Routes};
use tonic::transport::server::TcpIncoming;
use tonic_health::ServingStatus;
use wattrig_proto::tls::{Credentials, Role};
use wattrig_proto::v1::host_server::{self, HostServer};
use wattrig_proto::{Clock, v1};
use wattrig_types::{AgentClock, Fault};

/// HTTP/2's pings start only after its greeting. A peer that vanishes before that is left to TCP.
const TCP_KEEPALIVE: Duration = Duration::from_secs(60);

/// An agent that has its port, and is ready to serve.
pub struct Listener {
    address: SocketAddr,
    incoming: TcpIncoming,
    tls: Option<Credentials>,
    routes: Routes,
    services: Vec<&'static str>,
    /// As in its `HostInfo`.
    pub(crate) instance: u64,
}

impl Listener {
    pub(crate) fn bind(
        address: SocketAddr,
        tls: Option<&Path>,
        insecure: bool,
        clock: Clock<AgentClock>,
        system_root: Option<PathBuf>,
    ) -> Result<Self, Fault> {
        let tls = tls.map(|path| Credentials::read(path, Role::Host)).transpose()?;
        if !address.ip().is_loopback() && tls.is_none() && !insecure {
            return Err(Fault::new(
                format!(
                    "{address} is beyond loopback, and without TLS an agent admits anyone who can reach it"
                ),
                "give --tls the file that `wattrig init` makes for this host; or, on a network that \
                 you trust, add --insecure",
            ));
        }
        let refused = |error: std::io::Error| {
            let help = "stop whatever holds that port, or choose another address with --listen";
            Fault::caused(format!("cannot listen on {address}"), &error, help)
        };
        let incoming = TcpIncoming::bind(address).map_err(refused)?;
        let incoming = incoming.with_nodelay(Some(true)).with_keepalive(Some(TCP_KEEPALIVE));
        let info = v1::HostInfo {
            certificate_expires_unix_s: tls.as_ref().map(|tls| tls.expires.as_second()),
            ..v1::HostInfo::of_this_host()
        };
        Ok(Self {
            address: incoming.local_addr().map_err(refused)?,
            incoming,
            tls,
            instance: info.instance,
            routes: Routes::new(HostServer::new(HostService { clock, info, system_root })),
            services: vec![host_server::SERVICE_NAME],
        })
    }

    pub(crate) fn offering(
        mut self,
        name: &'static str,
        add: impl FnOnce(Routes) -> Routes,
    ) -> Self {
        self.services.push(name);
        Self { routes: add(self.routes), ..self }
    }

    /// With the port that the system chose, if port 0 was asked for.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub async fn serve(self) -> Result<(), Fault> {
        let routes = with_standard_services(self.routes, &self.services).await;
        let (admitted, connections) = mpsc::unbounded_channel();
        let server = wattrig_proto::server()
            .layer(InterceptorLayer::new(Call::admitter()))
            .add_routes(routes)
            .serve_with_incoming(UnboundedReceiverStream::new(connections));
        tokio::select! {
            never = Door::new(self.tls.as_ref(), admitted).keep(self.incoming) => match never {},
            served = server => served.map_err(|error| {
                Fault::caused("the agent stopped serving", &error, "start the agent again")
            }),
        }
    }
}

/// gRPC's health check, and its reflection in both the versions that tools speak.
async fn with_standard_services(routes: Routes, own: &[&str]) -> Routes {
    let (reporter, health) = tonic_health::server::health_reporter();
    for name in own {
        reporter.set_service_status(name, ServingStatus::Serving).await;
    }
    let reflection = || {
        let builder = tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(v1::DESCRIPTORS)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET);
        // Left to itself it would list the other kind of agent's service too.
        let names = own.iter().chain([&tonic_health::pb::health_server::SERVICE_NAME]);
        names.fold(builder, |builder, name| builder.with_service_name(*name))
    };
    routes
        .add_service(health)
        .add_service(reflection().build_v1().expect("the descriptors are whole"))
        .add_service(reflection().build_v1alpha().expect("the descriptors are whole"))
}
