//! Implements the gRPC service `Host`, which both agents offer. It describes the agent's host, and
//! answers clock probes: timed round trips by which a controller aligns the two clocks.

use std::path::PathBuf;

use tokio_stream::StreamExt;
use tonic::codegen::BoxStream;
use tonic::{Request, Response, Streaming};
use wattrig_proto::Clock;
use wattrig_proto::v1::host_server::Host;
use wattrig_proto::v1::{self, ProbeRequest};
use wattrig_types::AgentClock;

use super::connection::{CallPermit, Reply};

pub(super) struct HostService {
    pub info: v1::HostInfo,
    pub clock: Clock<AgentClock>,
    /// Normally `/`. The processor's frequency settings are read from its folder `sys`. It is
    /// `None` for a power agent, because the speed of its host affects no result.
    pub system_root: Option<PathBuf>,
}

#[tonic::async_trait]
impl Host for HostService {
    type ProbeStream = BoxStream<v1::ProbeReply>;

    async fn describe(&self, _: Request<v1::DescribeRequest>) -> Reply<v1::HostInfo> {
        let cpu_policies = self.system_root.as_deref().map(v1::CpuPolicy::read_all);
        Ok(Response::new(v1::HostInfo {
            memory_available_bytes: v1::HostInfo::memory_available_here(),
            processor: v1::ProcessorTime::of_this_host(), // Busy time since Linux started.
            cpu_policies: cpu_policies.unwrap_or_default(), // Linux's cpufreq settings.
            ..self.info.clone()
        }))
    }

    async fn probe(&self, request: Request<Streaming<ProbeRequest>>) -> Reply<Self::ProbeStream> {
        let (permit, probes) = CallPermit::split_from(request); // Permits limit the open calls.
        let clock = self.clock;
        Ok(permit.respond_with(probes.map(move |probe| {
            let received_ns = clock.now().nanos();
            probe.map(|_| v1::ProbeReply { received_ns, answered_ns: clock.now().nanos() })
        })))
    }
}
