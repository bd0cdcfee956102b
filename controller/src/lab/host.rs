//! Makes gRPC calls to one host's agent. Every call has a timeout, and every error names the host.

use std::collections::{BTreeSet, HashSet};
use std::net::SocketAddr;
use std::time::Duration;

use tonic::transport::Channel;
use tonic::{Code, Response, Status};
use wattrig_proto::limits::MAX_MESSAGE_BYTES;
use wattrig_proto::tls::Credentials;
use wattrig_proto::v1::device_agent_client::DeviceAgentClient;
use wattrig_proto::v1::host_client::HostClient;
use wattrig_proto::v1::power_agent_client::PowerAgentClient;
use wattrig_proto::{ConnectError, REVISION, WireError, fault_from_status, v1};
use wattrig_records::{CpuPolicy, HostRecord};
use wattrig_types::text::suggest;
use wattrig_types::{ByteSize, Fault, VERSION};

use crate::lab::concurrency::run_concurrently;

/// The oldest protocol revision that an agent may have. It is not the version number of wattrig.
const MIN_AGENT_REVISION: u32 = 2;
const CALL_TIMEOUT: Duration = Duration::from_secs(10);
/// For asking each IP address of a DNS name. It is short, since often one address is unreachable.
const ADDRESS_CHECK_TIMEOUT: Duration = Duration::from_secs(2);
const EMBEDDED_AGENT_HELP: &str = "wattrig starts this agent itself, and restarts it if it dies; \
                                   if that repeats, check that this machine has enough free memory";

type GrpcReply<T> = Result<Response<T>, Status>;

/// One agent of the lab, and how to reach it. A computer with two agents is two `Host`s.
#[derive(Clone, Debug)]
pub(crate) struct Host {
    pub name: String,
    pub address: String,          // The agent's `host:port`.
    pub tls: Option<Credentials>, // `None` means a connection without encryption.
    pub is_embedded: bool,        // Whether the agent is a child of this process.
}

#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum AgentKind {
    Device, // `wattrig agent`, which runs models on devices.
    Power,  // `wattrig power-agent`, which reads power sensors.
}

pub(crate) struct DescribedDevice {
    pub device: v1::Device,
    /// The size of the agent's cache of models and samples, or 0 if the agent does not say.
    pub cache_bytes: u64,
}

impl Host {
    /// Opens a new connection each time. Connections are never reused.
    pub async fn connect(&self) -> Result<Channel, Fault> {
        let connecting = wattrig_proto::connect(&self.address, self.tls.as_ref());
        self.with_timeout(connecting).await?.map_err(|error| self.connect_fault(error))
    }

    /// Asks the agent about its host. Fails if the two programs' protocols do not work together.
    pub async fn describe(&self) -> Result<v1::HostInfo, Fault> {
        let mut client = HostClient::new(self.connect().await?);
        let info = self.call(client.describe(v1::DescribeRequest {})).await?;
        let prefix = format!("the host `{}` has wattrig {}", self.name, info.version);
        if info.revision < MIN_AGENT_REVISION {
            let message = format!("{prefix}, which is too old for this controller's {VERSION}");
            return Err(Fault::new(message, "upgrade the agent on that host"));
        }
        let min_controller_revision = info.least_revision;
        if min_controller_revision > REVISION {
            let message = format!("{prefix}, which does not work with this controller's {VERSION}");
            return Err(Fault::new(message, "upgrade the controller"));
        }
        Ok(info)
    }

    pub async fn look_up_addresses(&self) -> std::io::Result<BTreeSet<SocketAddr>> {
        let lookup = tokio::time::timeout(CALL_TIMEOUT, tokio::net::lookup_host(&self.address));
        Ok(lookup.await??.collect())
    }

    /// Returns a copy that is called `name` and connects only to `address`, one of this host's IP
    /// addresses. The agent's certificate must still be for this host's DNS name.
    pub fn at_address(&self, address: SocketAddr, name: String) -> Self {
        let dns_name = strip_port(&self.address).unwrap_or_default();
        let tls = self.tls.clone().map(|tls| tls.expecting_host(dns_name));
        Self { name, address: address.to_string(), tls, is_embedded: self.is_embedded }
    }

    /// Fails if the host's DNS name leads to more than one agent. The queries could then go to one
    /// machine, and the clock probes to another.
    pub async fn check_name_leads_to_one_agent(self) -> Result<(), Fault> {
        let addresses = self.look_up_addresses().await.unwrap_or_default();
        if addresses.len() <= 1 {
            return Ok(());
        }
        let replies = run_concurrently(addresses.into_iter().map(|address| {
            let host = self.at_address(address, self.name.clone());
            async move { host.await_within(ADDRESS_CHECK_TIMEOUT, host.describe()).await? }
        }));
        let random_agent_ids = replies.await.into_iter().flatten().map(|info| info.instance);
        let agents = HashSet::<u64>::from_iter(random_agent_ids).len();
        if agents <= 1 {
            return Ok(());
        }
        let message =
            format!("the host `{}` has {agents} different agents at {}", self.name, self.address);
        let help = "to use all these agents, move the host from [hosts] to [fleets] in the lab file; or give the IP address of one agent";
        Err(Fault::new(message, help))
    }

    /// Returns every device that the agent lists, or `None` if it is a power agent.
    pub async fn list_devices(&self) -> Result<Option<Vec<v1::Device>>, Fault> {
        let mut client = device_client(self.connect().await?);
        match self.with_timeout(client.list_devices(v1::ListDevicesRequest::default())).await? {
            Ok(reply) => Ok(Some(reply.into_inner().devices)),
            Err(status) if status.code() == Code::Unimplemented => Ok(None),
            Err(status) => Err(self.fault_for_status(&status)),
        }
    }

    pub async fn describe_device(&self, name: &str) -> Result<DescribedDevice, Fault> {
        let request = v1::ListDevicesRequest { names: vec![name.into()] };
        let list = self.call(device_client(self.connect().await?).list_devices(request)).await?;
        let device = list.devices.into_iter().next().ok_or(WireError::Missing("device"))?;
        Ok(DescribedDevice { device, cache_bytes: list.cache_bytes })
    }

    pub async fn list_sensors(&self) -> Result<Vec<v1::Sensor>, Fault> {
        let mut client = PowerAgentClient::new(self.connect().await?);
        Ok(self.call(client.list_sensors(v1::ListSensorsRequest {})).await?.sensors)
    }

    pub async fn describe_sensor(&self, name: &str) -> Result<v1::Sensor, Fault> {
        let sensors = self.list_sensors().await?;
        sensors.iter().find(|sensor| sensor.name == name).cloned().ok_or_else(|| {
            self.unknown_sensor_fault(name, sensors.iter().map(|sensor| &*sensor.name).collect())
        })
    }

    /// Awaits a gRPC call for at most [`CALL_TIMEOUT`], and turns an error status into a fault.
    pub async fn call<T>(&self, call: impl Future<Output = GrpcReply<T>>) -> Result<T, Fault> {
        self.call_within(CALL_TIMEOUT, call).await
    }

    pub async fn call_within<T>(
        &self,
        timeout: Duration,
        call: impl Future<Output = GrpcReply<T>>,
    ) -> Result<T, Fault> {
        let reply = self.await_within(timeout, call).await?;
        reply.map(Response::into_inner).map_err(|status| self.fault_for_status(&status))
    }

    /// Awaits `call` for at most [`CALL_TIMEOUT`], and leaves any error status to the caller.
    pub async fn with_timeout<T>(&self, call: impl Future<Output = T>) -> Result<T, Fault> {
        self.await_within(CALL_TIMEOUT, call).await
    }

    async fn await_within<F: Future>(&self, limit: Duration, call: F) -> Result<F::Output, Fault> {
        let reply = tokio::time::timeout(limit, call).await;
        reply.map_err(|_| self.unreachable_fault(format!("it gave no answer in {limit:?}")))
    }

    pub fn fault_for_status(&self, status: &Status) -> Fault {
        let name = &self.name;
        if let Some(mut fault) = fault_from_status(status) {
            if self.is_embedded && fault.has_code(Fault::AGENT_LOST) {
                fault.help = EMBEDDED_AGENT_HELP.into();
            }
            return fault.prefixed(format!("host `{name}`"));
        }
        match status.code() {
            Code::Unimplemented => self.wrong_agent_kind_fault(),
            // tonic gives this code for a message that is too large.
            Code::OutOfRange => {
                let limit = ByteSize(MAX_MESSAGE_BYTES as u64);
                let message = format!("a message to or from the host `{name}` is over {limit}");
                Fault::new(message, "lower `batch`, or use smaller samples")
            }
            // A status with an underlying error comes from the connection, and not from the agent.
            _ if std::error::Error::source(status).is_some() => {
                self.connect_fault(ConnectError::of(status))
            }
            _ => self.unreachable_fault(status.message()),
        }
    }

    pub fn unreachable_fault(&self, cause: impl std::fmt::Display) -> Fault {
        let Self { name, address, .. } = self;
        let help = if self.is_embedded {
            EMBEDDED_AGENT_HELP
        } else {
            "check that `wattrig agent` or `wattrig power-agent` is running there, and that its \
             --listen matches the lab file"
        };
        Fault::new(format!("cannot reach the host `{name}` at {address}: {cause}"), help)
            .with_code(Fault::AGENT_LOST)
    }

    /// Returns the fault for a device agent that is used as a power agent, or the reverse.
    pub fn wrong_agent_kind_fault(&self) -> Fault {
        let Self { name, address, .. } = self;
        let message = format!("the host `{name}` at {address} is not the kind of agent needed");
        let help = "in the lab file, a device's `at` must name a `wattrig agent` (port 7447), and \
                    its `sensor` must name a `wattrig power-agent` (port 7448)";
        Fault::new(message, help)
    }

    pub fn unknown_sensor_fault(&self, name: &str, known_names: Vec<&str>) -> Fault {
        let message = format!("the host `{}` has no sensor `{name}`", self.name);
        Fault::new(message, suggest(name, known_names))
    }

    fn connect_fault(&self, error: ConnectError) -> Fault {
        match error {
            ConnectError::Unreachable(cause) => self.unreachable_fault(cause),
            ConnectError::TlsRefused(fault) => {
                fault.prefixed(format!("host `{}` at {}", self.name, self.address))
            }
        }
    }
}

pub(crate) fn device_client(channel: Channel) -> DeviceAgentClient<Channel> {
    DeviceAgentClient::new(channel).max_decoding_message_size(MAX_MESSAGE_BYTES)
}

pub(crate) fn host_record(info: v1::HostInfo) -> HostRecord {
    let v1::HostInfo { version, hostname, system, cpu_policies, .. } = info;
    let cpu_policies = cpu_policies.into_iter().map(|policy| CpuPolicy {
        cores: policy.cores,
        governor: policy.governor,
        min_khz: policy.min_khz,
        max_khz: policy.max_khz,
    });
    HostRecord { version, hostname, system, cpu_policies: cpu_policies.collect() }
}

/// Returns the host part of `host:port`, or `None` if the address has no port.
pub(crate) fn strip_port(address: &str) -> Option<&str> {
    let (host, port) = address.rsplit_once(':')?;
    port.parse::<u16>().is_ok().then_some(host)
}
