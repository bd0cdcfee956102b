//! The two kinds of agent that a host of the lab can run.

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum AgentKind {
    /// `wattrig agent`, which runs models on devices.
    Device,
    /// `wattrig power-agent`, which reads power sensors.
    Power,
}
