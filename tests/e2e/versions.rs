//! Tests a controller and an agent that have different revisions of the protocol.

use tokio_stream::StreamExt;
use tonic::codegen::BoxStream;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Channel, Server};
use tonic::{Request, Response, Status, Streaming};
use wattrig_proto::v1::device_agent_server::{DeviceAgent, DeviceAgentServer};
use wattrig_proto::v1::host_client::HostClient;
use wattrig_proto::v1::host_server::{Host, HostServer};
use wattrig_proto::{REVISION, fault_from_status, v1};
use wattrig_types::ModelFormat;

use crate::support::Bench;
use crate::support::agents::{Agent, Clocks};
use crate::support::client::{Client, Session, connect};

type Reply<T> = Result<Response<T>, Status>;

/// Forwards every call to a real agent, but reports `least_revision` both as its own protocol
/// revision and as the lowest revision that a controller may have.
#[derive(Clone)]
struct Proxy {
    agent: Channel,
    least_revision: u32,
}

fn boxed<T: 'static>(reply: Reply<Streaming<T>>) -> Reply<BoxStream<T>> {
    Ok(Response::new(Box::pin(reply?.into_inner())))
}

#[tonic::async_trait]
impl Host for Proxy {
    type ProbeStream = BoxStream<v1::ProbeReply>;

    async fn describe(&self, request: Request<v1::DescribeRequest>) -> Reply<v1::HostInfo> {
        let info =
            HostClient::new(self.agent.clone()).describe(request.into_inner()).await?.into_inner();
        Ok(Response::new(v1::HostInfo {
            revision: self.least_revision,
            least_revision: self.least_revision,
            version: "9.9".into(),
            ..info
        }))
    }

    async fn probe(
        &self,
        request: Request<Streaming<v1::ProbeRequest>>,
    ) -> Reply<Self::ProbeStream> {
        boxed(
            HostClient::new(self.agent.clone())
                .probe(request.into_inner().map_while(Result::ok))
                .await,
        )
    }
}

#[tonic::async_trait]
impl DeviceAgent for Proxy {
    type SessionStream = BoxStream<v1::SessionReply>;
    type HoldStream = BoxStream<v1::Held>;
    type WatchHealthStream = BoxStream<v1::Health>;

    async fn list_devices(
        &self,
        request: Request<v1::ListDevicesRequest>,
    ) -> Reply<v1::DeviceList> {
        Client::new(self.agent.clone()).list_devices(request.into_inner()).await
    }

    async fn find_missing(&self, request: Request<v1::Hashes>) -> Reply<v1::Hashes> {
        Client::new(self.agent.clone()).find_missing(request.into_inner()).await
    }

    async fn upload(&self, request: Request<Streaming<v1::Chunk>>) -> Reply<v1::UploadReply> {
        Client::new(self.agent.clone()).upload(request.into_inner().map_while(Result::ok)).await
    }

    async fn session(
        &self,
        request: Request<Streaming<v1::SessionRequest>>,
    ) -> Reply<Self::SessionStream> {
        boxed(
            Client::new(self.agent.clone())
                .session(request.into_inner().map_while(Result::ok))
                .await,
        )
    }

    async fn hold(&self, request: Request<v1::HoldRequest>) -> Reply<Self::HoldStream> {
        boxed(Client::new(self.agent.clone()).hold(request.into_inner()).await)
    }

    async fn watch_health(
        &self,
        request: Request<Streaming<v1::HealthRequest>>,
    ) -> Reply<Self::WatchHealthStream> {
        let requests = request.into_inner().map_while(Result::ok);
        boxed(Client::new(self.agent.clone()).watch_health(requests).await)
    }
}

/// Starts an agent behind a `Proxy`, and writes a `lab.toml` that points to the proxy.
fn start_proxy(bench: &Bench, least_revision: u32) -> Agent {
    let agent = Agent::start(bench, "agent", "cache_dir = 'cache'", Clocks::Injected, 0);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let channel = runtime.block_on(wattrig_proto::connect(&agent.address, None)).unwrap();
    let incoming =
        runtime.block_on(async { TcpIncoming::bind(([127, 0, 0, 1], 0).into()) }).unwrap();
    bench.write(
        "lab.toml",
        format!("hosts.pi = '{}'\ndevices.a.at = 'pi/sim:1ms'", incoming.local_addr().unwrap()),
    );
    let proxy = Proxy { agent: channel, least_revision };
    let server = Server::builder()
        .add_service(HostServer::new(proxy.clone()))
        .add_service(DeviceAgentServer::new(proxy));
    std::thread::spawn(move || {
        runtime.block_on(server.serve_with_incoming(incoming.with_nodelay(Some(true))))
    });
    agent
}

const BRIEF: &str = "bench builtin:null --lab lab.toml -t 0s --set warmup=0s";

#[test]
fn an_agent_that_is_too_old_is_refused_with_advice_to_upgrade_it() {
    let bench = Bench::untimed();
    let _agent = start_proxy(&bench, 1);
    let refusal = "`pi` has wattrig 9.9, which is too old";
    bench.run(BRIEF).expect(2).says(&[refusal, "help: upgrade the agent on that host"]);
    bench.run("doctor --lab lab.toml").expect(4).says(&[refusal]);
}

#[test]
fn an_agent_that_is_too_new_is_refused_with_advice_to_upgrade_the_controller() {
    let bench = Bench::untimed();
    let _agent = start_proxy(&bench, REVISION + 1);
    bench.run(BRIEF).expect(2).says(&["`pi` has wattrig 9.9", "help: upgrade the controller"]);
    let _agent = start_proxy(&bench, REVISION);
    bench.run(BRIEF).expect(0);
}

#[tokio::test]
async fn an_agent_that_does_not_know_a_request_asks_to_be_upgraded() {
    let bench = Bench::untimed();
    let (_agent, mut client) = connect(&bench).await;
    let mut session =
        Session::open(&mut client, &[("sim:0ms", ModelFormat::Onnx, b"model")]).await.unwrap();
    // A kind of request from a newer revision decodes as `None`.
    session.requests.send(v1::SessionRequest { request: None }).unwrap();
    let fault = fault_from_status(&session.reply().await.unwrap_err()).unwrap();
    let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
    assert!(
        fault
            .help
            .starts_with(&format!("upgrade the wattrig {} on {host}", env!("CARGO_PKG_VERSION"))),
        "{fault:?}"
    );
}
