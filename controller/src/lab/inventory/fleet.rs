//! Finds the members of a fleet. A fleet is one DNS name with an agent at each of its IP addresses.

use std::collections::HashSet;
use std::net::SocketAddr;

use wattrig_proto::v1;
use wattrig_types::Fault;

use crate::lab::concurrency::run_concurrently;
use crate::lab::host::Host;

/// The agent at one address of a fleet.
pub(super) struct FleetMember {
    /// The member's hostname if [`is_usable_name`] accepts it, or else its IP address.
    pub name: String,
    pub address: SocketAddr,
    pub devices: Result<Option<Vec<v1::Device>>, Fault>, // `Ok(None)` for a power agent.
}

struct AgentReply {
    info: v1::HostInfo,
    devices: Option<Vec<v1::Device>>,
}

/// Returns the members, sorted by address. An agent with several addresses gets its lowest one.
pub(super) async fn find_members(fleet: Host) -> Result<Vec<FleetMember>, Fault> {
    let addresses = fleet.look_up_addresses().await.map_err(|error| {
        let message = format!("cannot look up the fleet `{}` at {}", fleet.name, fleet.address);
        let help = "check the name with `getent ahosts`; in Kubernetes, a headless service has no \
                    address until it has a pod";
        Fault::with_cause(message, &error, help)
    })?;
    let requests = addresses.into_iter().map(|address| {
        let host =
            fleet.at_address(address, /* name */ format!("{}@{}", fleet.name, address.ip()));
        async move { (address, ask_agent(&host).await) }
    });
    let mut replies = run_concurrently(requests).await;
    // `instance` is a random number that identifies one agent process.
    let mut seen_agents = HashSet::new();
    replies.retain(|(_, reply)| match reply {
        Ok(reply) => seen_agents.insert(reply.info.instance),
        Err(_) => true,
    });

    let answered = replies.iter().filter_map(|(_, reply)| reply.as_ref().ok());
    let hostnames: Vec<String> = answered.map(|reply| reply.info.hostname.clone()).collect();
    let members = replies.into_iter().map(|(address, reply)| {
        let hostname = reply.as_ref().ok().map(|reply| &reply.info.hostname);
        let usable = hostname.filter(|hostname| is_usable_name(hostname, &hostnames));
        let name = usable.map_or_else(|| address.ip().to_string(), String::clone);
        FleetMember { name, address, devices: reply.map(|reply| reply.devices) }
    });
    Ok(members.collect())
}

async fn ask_agent(host: &Host) -> Result<AgentReply, Fault> {
    Ok(AgentReply { info: host.describe().await?, devices: host.list_devices().await? })
}

/// Returns whether `hostname` starts with a letter, has only letters, digits and `-_.`, and is
/// unique in the fleet. Every Raspberry Pi is called `raspberrypi` until someone renames it.
fn is_usable_name(hostname: &str, all_hostnames: &[String]) -> bool {
    hostname.starts_with(|c: char| c.is_ascii_alphabetic())
        && hostname.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        && all_hostnames.iter().filter(|other| *other == hostname).count() == 1
}
