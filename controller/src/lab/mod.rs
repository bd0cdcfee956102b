//! The lab: its hosts, devices, sensors, wiring and leases. This code uses no code of studies.

mod clock_probes;
mod concurrency;
mod health;
mod host;
mod inventory; // Reads and checks the lab file.
mod leases;
mod links;
mod sensor_watch; // Receives a sensor's readings outside a run.
mod target;

pub(crate) use clock_probes::{MAX_STREAM_SILENCE, Prober}; // `Prober` sends clock probes.
pub(crate) use concurrency::{on_other_thread, run_concurrently};
pub(crate) use health::HealthReader;
pub use host::AgentKind;
pub(crate) use host::{Host, device_client, host_record, strip_port};
pub use inventory::{Address, DeviceEntry, Lab}; // `DeviceEntry`: a device's entry in the lab file.
pub(crate) use leases::{LEASE_HOLDER, Leases}; // `LEASE_HOLDER` identifies this process to agents.
pub(crate) use links::Links; // Measures the round-trip times of the network links to hosts.
pub(crate) use sensor_watch::{ReadingStream, no_readings_fault};
pub(crate) use target::{Device, Sensor, Target};
