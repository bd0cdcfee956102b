//! The device agent.

mod cache;
mod catalog;
mod health;
mod leases;
mod libraries;
mod machine;
mod mishap;
mod process;
mod queue;
mod service;
mod session;
mod settings;
mod sticks;
mod supervisor;
mod telemetry;
mod upload;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use cache::Cache;
use catalog::Catalog;
use libraries::Libraries;
pub use libraries::{Installed, own_program};
use machine::Machine;
use service::Service;
use settings::Settings;
use sticks::Sticks;
use tonic::{Code, Status};
use wattrig_proto::v1::device_agent_server::{DeviceAgentServer, SERVICE_NAME};
use wattrig_proto::{Clock, WireError, limits, status, v1};
use wattrig_types::{AgentClock, DeviceKind, Fault, Stick};

use crate::{Flags, Listener};

struct Agent {
    catalog: Catalog,
    cache: Cache,
    /// The bytes of the files that are on their way into the cache.
    uploading: AtomicU64,
    clock: Clock<AgentClock>,
    system_root: PathBuf,
    /// Held while a stick opens.
    boot_turn: tokio::sync::Mutex<()>,
}

/// Reads the configuration, which may override these paths, and takes the port.
///
/// Workers are this same executable, started with [`crate::worker::COMMAND`]. The kernel kills
/// one when the thread that started it ends, so serve from the main thread.
pub fn bind(flags: &Flags, cache_dir: PathBuf, installed: Installed) -> Result<Listener, Fault> {
    let settings = Settings::load(flags)?;
    let clock = Clock::ahead_by(settings.simulated_clock_offset.0);
    let listener = Listener::bind(
        settings.listen,
        settings.tls.as_deref(),
        settings.insecure,
        clock,
        Some(settings.system_root.clone()),
    )?;
    let agent = Agent {
        catalog: catalog(&settings, installed)?,
        cache: Cache::open(settings.cache_dir.unwrap_or(cache_dir), settings.cache_size)?,
        uploading: AtomicU64::default(),
        clock,
        system_root: settings.system_root,
        boot_turn: Default::default(),
    };
    agent.catalog.names().iter().flat_map(|name| agent.catalog.describe(name)).for_each(announce);
    for (name, device) in settings.devices {
        if device.command.is_some() && device.allowed_sha256.is_none() {
            tracing::warn!(
                "{name}: with no `allowed_sha256`, its program gets any model that a controller sends"
            );
        }
    }
    let service = DeviceAgentServer::new(Service(Arc::new(agent)))
        .max_decoding_message_size(limits::MESSAGE_BYTES);
    Ok(listener.offering(SERVICE_NAME, |routes| routes.add_service(service)))
}

/// Whether an agent with no configuration file would find such a stick.
pub fn is_plugged_in(stick: Stick) -> bool {
    let settings = Settings::load(&Flags::default());
    settings.is_ok_and(|settings| !Sticks::under(settings.system_root).of(stick).is_empty())
}

/// The real devices that such an agent would find: its runtimes, and its sticks, working or not.
pub fn at_hand(installed: Installed) -> Result<Vec<String>, Fault> {
    let catalog = catalog(&Settings::load(&Flags::default())?, installed)?;
    let is_there = |name: &String| match name.parse() {
        Ok(DeviceKind::Sim(_)) => false,
        Ok(_) => catalog.describe(name).is_ok_and(|device| device.unavailable.is_none()),
        // It has a port.
        Err(_) => true,
    };
    Ok(catalog.names().into_iter().filter(is_there).collect())
}

fn catalog(settings: &Settings, installed: Installed) -> Result<Catalog, Fault> {
    let sticks = Sticks::under(settings.system_root.clone());
    Catalog::new(
        &settings.devices,
        Libraries::new(settings, installed),
        sticks,
        Machine::under(&settings.system_root),
    )
}

fn announce(v1::Device { name, link, unavailable, .. }: v1::Device) {
    match (unavailable, link.and_then(|link| link.speed_mbps)) {
        (Some(fault), _) => tracing::info!("{name}: {}", fault.message),
        (None, Some(speed)) => tracing::info!("{name}: ready, at {speed} Mb/s"),
        (None, None) => tracing::info!("{name}: ready"),
    }
}

/// Hashing and the disk stay off the thread that carries queries and answers probes.
async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Status> {
    tokio::task::spawn_blocking(work).await.map_err(|error| Status::internal(error.to_string()))
}

fn malformed(error: WireError) -> Status {
    status(Code::InvalidArgument, error)
}

fn refused(fault: impl Into<Fault>) -> Status {
    status(Code::FailedPrecondition, fault)
}
