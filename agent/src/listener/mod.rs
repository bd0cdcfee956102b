//! The gRPC server that the device agent and the power agent both use. It checks the clients' TLS
//! certificates, limits their connections and calls, and offers the services that both agents have.

mod admission;
mod connection;
mod host;

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use admission::Admission;
pub(crate) use connection::{CallPermit, Reply};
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

/// Detects a client that vanishes before HTTP/2 has started. Later, HTTP/2's own pings detect it.
const TCP_KEEPALIVE: Duration = Duration::from_secs(60);

/// An agent that has bound its port, and is ready to serve.
pub struct Listener {
    address: SocketAddr,
    incoming: TcpIncoming,
    tls: Option<Credentials>,
    routes: Routes,
    service_names: Vec<&'static str>,
    /// A random number, new each time the agent starts, so that a controller notices a restart.
    pub(crate) instance: u64,
}

impl Listener {
    /// `tls` is the file with the host's key and certificate. Without it, `address` must be a
    /// loopback address, unless `insecure` is set. The processor's frequency settings are read from
    /// `sys` in `system_root`, usually `/`. A power agent reports none, so it passes `None`.
    pub(crate) fn bind(
        address: SocketAddr,
        tls: Option<&Path>,
        insecure: bool,
        clock: Clock<AgentClock>,
        system_root: Option<PathBuf>,
    ) -> Result<Self, Fault> {
        let tls = tls.map(|path| Credentials::read(path, Role::Host)).transpose()?;
        if !address.ip().is_loopback() && tls.is_none() && !insecure {
            let risk = "without TLS an agent admits anyone who can reach it";
            let help = "give --tls the file that `wattrig init` makes for this host; or, on a \
                        network that you trust, add --insecure";
            let message = format!("{address} is not a loopback address, and {risk}");
            return Err(Fault::new(message, help));
        }
        let incoming = TcpIncoming::bind(address).map_err(|error| bind_fault(address, &error))?;
        let incoming = incoming.with_nodelay(Some(true)).with_keepalive(Some(TCP_KEEPALIVE));
        let info = v1::HostInfo {
            certificate_expires_unix_s: tls.as_ref().map(|tls| tls.expires.as_second()),
            ..v1::HostInfo::of_this_host()
        };
        Ok(Self {
            address: incoming.local_addr().map_err(|error| bind_fault(address, &error))?,
            incoming,
            tls,
            instance: info.instance,
            routes: Routes::new(HostServer::new(HostService { clock, info, system_root })),
            service_names: vec![host_server::SERVICE_NAME],
        })
    }

    pub(crate) fn with_service(
        mut self,
        name: &'static str,
        add: impl FnOnce(Routes) -> Routes,
    ) -> Self {
        self.service_names.push(name);
        Self { routes: add(self.routes), ..self }
    }

    /// Returns the bound address. If port 0 was asked for, it has the port that the system chose.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub async fn serve(self) -> Result<(), Fault> {
        let routes = with_standard_services(self.routes, &self.service_names).await;
        let (sender, admitted) = mpsc::unbounded_channel();
        let server = wattrig_proto::server()
            .layer(InterceptorLayer::new(CallPermit::interceptor())) // Admits or refuses gRPC calls.
            .add_routes(routes)
            .serve_with_incoming(UnboundedReceiverStream::new(admitted));
        tokio::select! {
            never = Admission::new(self.tls, sender).accept_forever(self.incoming) => match never {},
            served = server => served.map_err(|error| {
                Fault::with_cause("the agent stopped serving", &error, "start the agent again")
            }),
        }
    }
}

fn bind_fault(address: SocketAddr, error: &std::io::Error) -> Fault {
    let help = "stop the program that uses that port, or choose another address with --listen";
    Fault::with_cause(format!("cannot listen on {address}"), error, help)
}

/// Adds gRPC's health check, and its reflection service in both the versions that tools use.
async fn with_standard_services(routes: Routes, service_names: &[&str]) -> Routes {
    let (reporter, health) = tonic_health::server::health_reporter();
    for name in service_names {
        reporter.set_service_status(name, ServingStatus::Serving).await;
    }
    let v1 = reflection(service_names).build_v1().expect("the descriptors are valid");
    let v1alpha = reflection(service_names).build_v1alpha().expect("the descriptors are valid");
    routes.add_service(health).add_service(v1).add_service(v1alpha)
}

fn reflection(service_names: &[&str]) -> tonic_reflection::server::Builder<'static> {
    let mut builder = tonic_reflection::server::Builder::configure()
        .register_encoded_file_descriptor_set(v1::DESCRIPTORS)
        .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET);
    // Otherwise a device agent would also list the power agent's service, and the reverse.
    for name in service_names {
        builder = builder.with_service_name(*name);
    }
    builder.with_service_name(tonic_health::pb::health_server::SERVICE_NAME)
}
