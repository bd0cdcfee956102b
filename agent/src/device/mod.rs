//! The device agent: a gRPC server that offers its host's devices to controllers. It starts a
//! worker process for each device that a controller opens, and passes messages between the two.

mod cache;
mod device_settings;
mod health;
mod injected_fault;
mod leases;
mod libraries;
mod machine_leases; // Stops two agents on one host from leasing the same hardware.
mod queue; // Holds messages until they are sent to a worker or a controller.
mod registry;
mod service;
mod session;
mod settings;
mod state;
mod statuses; // gRPC errors.
mod sticks;
mod supervisor; // Starts a worker, forwards messages to and from it, and reports a lost device.
mod upload;
mod worker_process; // Used by `supervisor` to start and end a worker, and read what it prints.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use cache::Cache;
pub use libraries::{RuntimesFolder, own_executable};
use registry::DeviceRegistry;
use service::Service;
use settings::Settings;
use state::Agent;
use sticks::StickFinder;
use wattrig_proto::v1::device_agent_server::{DeviceAgentServer, SERVICE_NAME};
use wattrig_proto::{Clock, limits, v1};
use wattrig_types::{DeviceKind, Fault, Stick};

use crate::{Flags, Listener};

/// Reads the configuration, and binds the port. `cache` is the default folder for uploaded files,
/// and `runtimes` the default place of installed runtime libraries. The caller must run the
/// listener on the main thread: the kernel kills a worker when the thread that started it ends.
pub fn bind(flags: &Flags, cache: PathBuf, runtimes: RuntimesFolder) -> Result<Listener, Fault> {
    let settings = Settings::load(flags)?;
    let clock = Clock::ahead_by(settings.simulated_clock_offset.0); // Tests imitate other hosts.
    let tls = settings.tls.as_deref(); // Required off loopback, unless the key `insecure` is set.
    // `system_root` is the folder that holds `sys`, `proc` and `dev`. It is normally `/`.
    let system_root = Some(settings.system_root.clone());
    let listener = Listener::bind(settings.listen, tls, settings.insecure, clock, system_root)?;
    let agent = Agent {
        devices: DeviceRegistry::new(&settings, runtimes)?,
        cache: Cache::open(settings.cache_dir.unwrap_or(cache), settings.cache_size)?,
        uploading_bytes: AtomicU64::default(), // The total of the uploads in progress.
        clock,
        system_root: settings.system_root,
        stick_boot_lock: Default::default(), // Lets only one stick boot at a time.
    };
    for name in agent.devices.names() {
        if let Ok(device) = agent.devices.describe(&name) {
            log_readiness(device);
        }
    }
    for (name, device) in settings.devices {
        if device.command.is_some() && device.allowed_sha256.is_none() {
            let risk = "its program gets any model that a controller sends";
            tracing::warn!("{name}: with no `allowed_sha256`, {risk}");
        }
    }
    let service = DeviceAgentServer::new(Service(Arc::new(agent)))
        .max_decoding_message_size(limits::MAX_MESSAGE_BYTES);
    Ok(listener.with_service(SERVICE_NAME, |routes| routes.add_service(service)))
}

/// Whether an agent with no configuration file would find a stick of this kind.
pub fn is_plugged_in(stick: Stick) -> bool {
    let Ok(settings) = Settings::load(&Flags::default()) else { return false };
    !StickFinder { system_root: settings.system_root }.list(stick).is_empty()
}

/// Returns the names of the real devices that an agent with no configuration file would offer: the
/// runtimes that are available, and every plugged-in stick, even if that stick does not work.
pub fn local_device_names(runtimes: RuntimesFolder) -> Result<Vec<String>, Fault> {
    let registry = DeviceRegistry::new(&Settings::load(&Flags::default())?, runtimes)?;
    let mut names = registry.names();
    names.retain(|name| match name.parse() {
        Ok(DeviceKind::Sim(_)) => false,
        Ok(_) => registry.describe(name).is_ok_and(|device| device.unavailable.is_none()),
        // Any other name has a USB port, like `coral:2-1`, so it names a stick that is plugged in.
        Err(_) => true,
    });
    Ok(names)
}

fn log_readiness(v1::Device { name, link, unavailable, .. }: v1::Device) {
    match (unavailable, link.and_then(|link| link.speed_mbps)) {
        (Some(fault), _) => tracing::info!("{name}: {}", fault.message),
        (None, Some(speed)) => tracing::info!("{name}: ready, at {speed} Mb/s"),
        (None, None) => tracing::info!("{name}: ready"),
    }
}
