//! The agents behind one DNS name.

use std::collections::HashSet;
use std::net::SocketAddr;

use wattrig_proto::v1;
use wattrig_types::Fault;

use crate::lab::concurrency::join_in_order;
use crate::lab::host::Host;

/// One address of a fleet.
pub(super) struct Member {
    /// What tells it from the others: its host's name, or else its IP address.
    pub name: String,
    pub address: SocketAddr,
    /// `None` from a power agent.
    pub devices: Result<Option<Vec<v1::Device>>, Fault>,
}

/// In the order of their addresses. An agent that has several is taken once, at the first.
pub(super) async fn members(fleet: Host) -> Result<Vec<Member>, Fault> {
    let addresses = fleet.addresses().await.map_err(|error| {
        let message = format!("cannot look up the fleet `{}` at {}", fleet.name, fleet.address);
        let help = "check the name with `getent ahosts`; a headless service has no address until \
                    it has a pod";
        Fault::caused(message, &error, help)
    })?;
    let mut answers = join_in_order(addresses.into_iter().map(|address| {
        let host = fleet.at(address, format!("{}@{}", fleet.name, address.ip()));
        async move {
            let answer = async { Ok((host.describe().await?, host.devices().await?)) }.await;
            (address, answer)
        }
    }))
    .await;
    let mut seen = HashSet::new();
    answers.retain(|(_, answer)| answer.iter().all(|(info, _)| seen.insert(info.instance)));

    let hostnames = Vec::from_iter(
        answers.iter().flat_map(|(_, answer)| answer).map(|(info, _)| info.hostname.clone()),
    );
    let member = |(address, answer): (SocketAddr, Result<(v1::HostInfo, _), Fault>)| {
        let hostname = answer.as_ref().ok().map(|(info, _)| info.hostname.clone());
        let name = hostname.filter(|name| tells_apart(name, &hostnames));
        let name = name.unwrap_or_else(|| address.ip().to_string());
        Member { name, address, devices: answer.map(|(_, devices)| devices) }
    };
    Ok(answers.into_iter().map(member).collect())
}

/// Every Raspberry Pi is `raspberrypi` until someone names it.
fn tells_apart(hostname: &str, all: &[String]) -> bool {
    hostname.starts_with(|c: char| c.is_ascii_alphabetic())
        && hostname.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        && all.iter().filter(|other| *other == hostname).count() == 1
}
