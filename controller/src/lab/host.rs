//! A connection to one agent, with a deadline on every call and errors that name the host.

use std::collections::{BTreeSet, HashSet};
use std::net::SocketAddr;
use std::time::Duration;

use tonic::transport::Channel;
use tonic::{Code, Response, Status};
use wattrig_proto::limits::MESSAGE_BYTES;
use wattrig_proto::tls::Credentials;
use wattrig_proto::v1::device_agent_client::DeviceAgentClient;
use wattrig_proto::v1::host_client::HostClient;
use wattrig_proto::v1::power_agent_client::PowerAgentClient;
use wattrig_proto::{ConnectError, REVISION, WireError, fault_from_status, v1};
use wattrig_records::{CpuPolicy, HostRecord};
use wattrig_types::{ByteSize, Fault, VERSION};

use crate::lab::concurrency::join_in_order;

/// The oldest revision of the protocol that an agent may have.
const MIN_AGENT_REVISION: u32 = 2;
/// For a call that does no real work.
const CALL_TIMEOUT: Duration = Duration::from_secs(10);
const EMBEDDED_AGENT_HELP: &str = "wattrig starts this agent itself, and again if it dies: check \
                                   that this machine has memory to spare";
/// Many a host has an address that leads nowhere, which no command should wait long for.
const SPARE_ADDRESS_TIMEOUT: Duration = Duration::from_secs(2);

/// A host of the lab.
#[derive(Clone, Debug)]
pub(crate) struct Host {
    pub name: String,
    pub address: String,
    pub tls: Option<Credentials>,
    /// Its agent is a child of this process.
    pub is_embedded: bool,
}

impl Host {
    /// Every call makes a new connection.
    pub async fn connect(&self) -> Result<Channel, Fault> {
        let connected = self.in_time(wattrig_proto::connect(&self.address, self.tls.as_ref()));
        connected.await?.map_err(|error| self.unconnected(error))
    }

    pub async fn describe(&self) -> Result<v1::HostInfo, Fault> {
        let mut client = HostClient::new(self.connect().await?);
        let info = self.call(client.describe(v1::DescribeRequest {})).await?;
        if info.revision < MIN_AGENT_REVISION {
            let message = format!(
                "the host `{}` has wattrig {}, which is too old for this controller's {VERSION}",
                self.name, info.version
            );
            return Err(Fault::new(message, "upgrade the agent on that host"));
        }
        if info.least_revision > REVISION {
            let message = format!(
                "the host `{}` has wattrig {}, which does not work with this controller's {VERSION}",
                self.name, info.version
            );
            return Err(Fault::new(message, "upgrade the controller"));
        }
        Ok(info)
    }

    pub async fn addresses(&self) -> std::io::Result<BTreeSet<SocketAddr>> {
        let lookup = tokio::time::timeout(CALL_TIMEOUT, tokio::net::lookup_host(&self.address));
        Ok(lookup.await??.collect())
    }

    /// At one of its addresses. The certificate must still be for its name.
    pub fn at(&self, address: SocketAddr, name: String) -> Self {
        let own = without_port(&self.address).unwrap_or_default();
        let tls = self.tls.clone().map(|tls| tls.expecting(own));
        Self { name, address: address.to_string(), tls, is_embedded: self.is_embedded }
    }

    /// Otherwise the queries could go to one machine, and the clock probes to another.
    pub async fn check_is_one_agent(self) -> Result<(), Fault> {
        let Some(addresses) = self.addresses().await.ok().filter(|all| all.len() > 1) else {
            return Ok(());
        };
        let answers = join_in_order(addresses.into_iter().map(|address| {
            let host = self.at(address, self.name.clone());
            async move { host.within(SPARE_ADDRESS_TIMEOUT, host.describe()).await? }
        }));
        let answers = answers.await.into_iter().flatten();
        match HashSet::<u64>::from_iter(answers.map(|info| info.instance)).len() {
            0 | 1 => Ok(()),
            agents => Err(Fault::new(
                format!("the host `{}` is {agents} agents, all at {}", self.name, self.address),
                "move its line from [hosts] to [fleets] to use them all, or give one agent's address",
            )),
        }
    }

    /// All that its agent lists. `None` from a power agent.
    pub async fn devices(&self) -> Result<Option<Vec<v1::Device>>, Fault> {
        let mut client = device_client(self.connect().await?);
        match self.in_time(client.list_devices(v1::ListDevicesRequest::default())).await? {
            Ok(reply) => Ok(Some(reply.into_inner().devices)),
            Err(status) if status.code() == Code::Unimplemented => Ok(None),
            Err(status) => Err(self.fault(&status)),
        }
    }

    /// With the size of the agent's cache.
    pub async fn device(&self, name: &str) -> Result<(v1::Device, u64), Fault> {
        let request = v1::ListDevicesRequest { names: vec![name.into()] };
        let list = self.call(device_client(self.connect().await?).list_devices(request)).await?;
        let described = list.devices.into_iter().next();
        Ok((described.ok_or(WireError::Missing("device"))?, list.cache_bytes))
    }

    pub async fn sensors(&self) -> Result<Vec<v1::Sensor>, Fault> {
        let mut client = PowerAgentClient::new(self.connect().await?);
        Ok(self.call(client.list_sensors(v1::ListSensorsRequest {})).await?.sensors)
    }

    pub async fn call<T>(
        &self,
        call: impl Future<Output = Result<Response<T>, Status>>,
    ) -> Result<T, Fault> {
        self.call_within(CALL_TIMEOUT, call).await
    }

    pub async fn call_within<T>(
        &self,
        limit: Duration,
        call: impl Future<Output = Result<Response<T>, Status>>,
    ) -> Result<T, Fault> {
        let reply = self.within(limit, call).await?;
        reply.map(Response::into_inner).map_err(|status| self.fault(&status))
    }

    /// For a caller that must see the status.
    pub async fn in_time<T>(&self, call: impl Future<Output = T>) -> Result<T, Fault> {
        self.within(CALL_TIMEOUT, call).await
    }

    async fn within<T>(&self, limit: Duration, call: impl Future<Output = T>) -> Result<T, Fault> {
        let reply = tokio::time::timeout(limit, call).await;
        reply.map_err(|_| self.unreachable(format!("it gave no answer in {limit:?}")))
    }

    pub fn fault(&self, status: &Status) -> Fault {
        let name = &self.name;
        match fault_from_status(status) {
            Some(fault) if self.is_embedded && fault.is(Fault::AGENT_LOST) => {
                Fault { help: EMBEDDED_AGENT_HELP.into(), ..fault }.within(format!("host `{name}`"))
            }
            Some(fault) => fault.within(format!("host `{name}`")),
            None if status.code() == Code::Unimplemented => self.wrong_kind(),
            None if status.code() == Code::OutOfRange => Fault::new(
                format!(
                    "a message to or from the host `{name}` is over {}",
                    ByteSize(MESSAGE_BYTES as u64)
                ),
                "lower `batch`, or use smaller samples",
            ),
            None if std::error::Error::source(status).is_some() => {
                self.unconnected(ConnectError::of(status))
            }
            None => self.unreachable(status.message()),
        }
    }

    pub fn unreachable(&self, why: impl std::fmt::Display) -> Fault {
        let Self { name, address, .. } = self;
        let help = if self.is_embedded {
            EMBEDDED_AGENT_HELP
        } else {
            "check that `wattrig agent` or `wattrig power-agent` is running there, and that its \
             --listen matches the lab file"
        };
        Fault::new(format!("cannot reach the host `{name}` at {address}: {why}"), help)
            .coded(Fault::AGENT_LOST)
    }

    pub fn wrong_kind(&self) -> Fault {
        let Self { name, address, .. } = self;
        Fault::new(
            format!(
                "the host `{name}` at {address} is not the kind of agent that the lab takes it for"
            ),
            "`at` must name a `wattrig agent` (port 7447), and `sensor` a `wattrig power-agent` (7448)",
        )
    }

    fn unconnected(&self, error: ConnectError) -> Fault {
        match error {
            ConnectError::Unreachable(why) => self.unreachable(why),
            ConnectError::Refused(fault) => {
                fault.within(format!("host `{}` at {}", self.name, self.address))
            }
        }
    }
}

pub(crate) fn device_client(channel: Channel) -> DeviceAgentClient<Channel> {
    DeviceAgentClient::new(channel).max_decoding_message_size(MESSAGE_BYTES)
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
pub(crate) fn without_port(address: &str) -> Option<&str> {
    let (host, port) = address.rsplit_once(':')?;
    port.parse::<u16>().is_ok().then_some(host)
}
