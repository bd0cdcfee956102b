//! Peers of other releases.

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

/// Passes every call on to a real agent, but claims to have, and to need, another revision.
#[derive(Clone)]
struct Other {
    agent: Channel,
    least_revision: u32,
}

fn passed<T: 'static>(reply: Reply<Streaming<T>>) -> Reply<BoxStream<T>> {
    Ok(Response::new(Box::pin(reply?.into_inner())))
}

#[tonic::async_trait]
impl Host for Other {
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
        passed(
            HostClient::new(self.agent.clone())
                .probe(request.into_inner().map_while(Result::ok))
                .await,
        )
    }
}

#[tonic::async_trait]
impl DeviceAgent for Other {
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
        passed(
            Client::new(self.agent.clone())
                .session(request.into_inner().map_while(Result::ok))
                .await,
        )
    }

    async fn hold(&self, request: Request<v1::HoldRequest>) -> Reply<Self::HoldStream> {
        passed(Client::new(self.agent.clone()).hold(request.into_inner()).await)
    }

    async fn watch_health(
        &self,
        request: Request<Streaming<v1::HealthRequest>>,
    ) -> Reply<Self::WatchHealthStream> {
        let requests = request.into_inner().map_while(Result::ok);
        passed(Client::new(self.agent.clone()).watch_health(requests).await)
    }
}

/// Writes `lab.toml`.
fn stand_in(bench: &Bench, least_revision: u32) -> Agent {
    let agent = Agent::start(bench, "agent", "cache_dir = 'cache'", Clocks::Injected, 0);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let channel = runtime.block_on(wattrig_proto::connect(&agent.address, None)).unwrap();
    let incoming =
        runtime.block_on(async { TcpIncoming::bind(([127, 0, 0, 1], 0).into()) }).unwrap();
    bench.write(
        "lab.toml",
        format!("hosts.pi = '{}'\ndevices.a.at = 'pi/sim:1ms'", incoming.local_addr().unwrap()),
    );
    let other = Other { agent: channel, least_revision };
    let server = Server::builder()
        .add_service(HostServer::new(other.clone()))
        .add_service(DeviceAgentServer::new(other));
    std::thread::spawn(move || {
        runtime.block_on(server.serve_with_incoming(incoming.with_nodelay(Some(true))))
    });
    agent
}

const BRIEF: &str = "bench builtin:null --lab lab.toml -t 0s --set warmup=0s";

#[test]
fn an_agent_that_is_too_old_is_refused_and_named_for_an_upgrade() {
    let bench = Bench::untimed();
    let _agent = stand_in(&bench, 1);
    let refusal = "`pi` has wattrig 9.9, which is too old";
    bench.run(BRIEF).expect(2).says(&[refusal, "help: upgrade the agent on that host"]);
    bench.run("doctor --lab lab.toml").expect(4).says(&[refusal]);
}

#[test]
fn an_agent_that_is_too_new_has_the_controller_upgraded() {
    let bench = Bench::untimed();
    let _agent = stand_in(&bench, REVISION + 1);
    bench.run(BRIEF).expect(2).says(&["`pi` has wattrig 9.9", "help: upgrade the controller"]);
    let _agent = stand_in(&bench, REVISION);
    bench.run(BRIEF).expect(0);
}

#[tokio::test]
async fn an_agent_that_does_not_know_a_request_names_itself_for_an_upgrade() {
    let bench = Bench::untimed();
    let (_agent, mut client) = connect(&bench).await;
    let mut session =
        Session::open(&mut client, &[("sim:0ms", ModelFormat::Onnx, b"model")]).await.unwrap();
    // A kind of request that was added later decodes as none.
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
