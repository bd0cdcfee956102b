//! Tracks which controller holds which of this agent's devices. If two controllers shared a device,
//! each would measure the other's work too.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::net::IpAddr;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use tonic::Status;
use wattrig_proto::{DEAD_PEER_TIMEOUT, limits, v1};
use wattrig_types::{Fault, TimeSpan};

use super::machine_leases::{ControllerIdentity, MachineLease};
use super::statuses::failed_precondition;

/// At this many entries, `Leases` forgets the unclaimed devices. There could otherwise be any
/// number, because each simulated device (`sim:3ms`, `sim:4ms` …) has an entry.
const MAX_TRACKED_DEVICES: usize = 4096;

/// The usage of each device, by its canonical name: the one name that stands for all its names.
#[derive(Clone, Default)]
pub(super) struct Leases(Arc<Mutex<HashMap<String, DeviceUsage>>>);

#[derive(Clone, Default)]
pub(super) struct DeviceUsage {
    hold: Option<DeviceHold>,
    pub in_session: bool,
    pub session_count: u64, // How many sessions have opened the device so far.
    pub worker_pid: Option<u32>,
}

/// All the claims of one controller on a device. The hold ends with the last of them.
#[derive(Clone)]
struct DeviceHold {
    holder: Holder,
    since: Instant,
    claim_count: usize,
}

#[derive(Clone)]
pub(super) struct Holder {
    pub identity: ControllerIdentity,
    /// Whether the controller sent no id. If so, no two of its claims count as from one controller.
    is_anonymous: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum ClaimKind {
    /// Keeps other controllers off the device, for example between the runs of a study.
    Lease,
    /// Lets the controller open the device. A device has at most one session at a time.
    Session,
}

/// A controller's claim on a device, which lasts until this value is dropped.
pub(super) struct Claim {
    leases: Leases,
    canonical_name: String,
    kind: ClaimKind,
    /// Keeps other controllers off the device's processor or stick, even if they use it as another
    /// device or through another agent. The caller of `claim` sets it, unless there is no hardware.
    pub hardware_lease: Option<Arc<MachineLease>>,
}

impl Holder {
    pub fn new(given: Option<v1::Holder>, peer: IpAddr) -> Self {
        let v1::Holder { id, description } = given.unwrap_or_default();
        // The description ends up in logs, and on other people's terminals.
        let printable: String =
            description.chars().filter(|c| !c.is_control()).take(limits::MAX_NAME_BYTES).collect();
        let name = if printable.is_empty() { "a controller" } else { &printable };
        let is_anonymous = id == 0;
        let id = if is_anonymous { RandomState::new().hash_one(()) } else { id };
        let identity = ControllerIdentity { id, description: format!("{name} at {peer}") };
        Self { identity, is_anonymous }
    }

    fn is_same_controller(&self, other: &Self) -> bool {
        !self.is_anonymous && self.identity.id == other.identity.id
    }
}

pub(super) fn in_use_error(resource: &str, holder: &str) -> Status {
    let message = format!("{resource} is in use by {holder}");
    let help = format!(
        "add --wait to start when it is free; if that controller has died, its lease ends within {DEAD_PEER_TIMEOUT:?}"
    );
    failed_precondition(Fault::new(message, help).with_code(Fault::DEVICE_IN_USE))
}

impl Leases {
    pub fn usage_of(&self, canonical_name: &str) -> DeviceUsage {
        self.lock().get(canonical_name).cloned().unwrap_or_default()
    }

    /// Claims a device for `holder`. Errors use `asked_name`, the name that the controller sent.
    pub fn claim(
        &self,
        asked_name: &str,
        canonical_name: String,
        holder: &Holder,
        kind: ClaimKind,
    ) -> Result<Claim, Status> {
        let mut devices = self.lock();
        let is_session = kind == ClaimKind::Session;
        if is_session {
            if devices.values().filter(|usage| usage.in_session).count() >= limits::MAX_WORKERS {
                let help = "spread the devices over more agents";
                return Err(limits::refusal("open devices", limits::MAX_WORKERS, help));
            }
            if devices.len() >= MAX_TRACKED_DEVICES {
                devices.retain(|_, usage| usage.hold.is_some());
            }
        }
        let usage = devices.entry(canonical_name.clone()).or_default();
        let is_held_by_other =
            usage.hold.as_ref().is_some_and(|held| !held.holder.is_same_controller(holder));
        if is_held_by_other || (is_session && usage.in_session) {
            let device = format!("the device `{asked_name}`");
            return Err(in_use_error(&device, &usage.describe_holder().unwrap_or_default()));
        }
        let new_hold = DeviceHold { holder: holder.clone(), since: Instant::now(), claim_count: 0 };
        usage.hold.get_or_insert(new_hold).claim_count += 1;
        if is_session {
            usage.in_session = true;
            usage.session_count += 1;
        }
        Ok(Claim { leases: self.clone(), canonical_name, kind, hardware_lease: None })
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<String, DeviceUsage>> {
        self.0.lock().expect("no thread panics with the lock")
    }
}

impl DeviceUsage {
    pub fn describe_holder(&self) -> Option<String> {
        let DeviceHold { holder, since, .. } = self.hold.as_ref()?;
        let time = TimeSpan(Duration::from_secs(since.elapsed().as_secs()));
        Some(format!("{}, for {time} so far", holder.identity.description))
    }
}

impl Claim {
    pub fn set_worker_pid(&self, pid: Option<u32>) {
        let mut devices = self.leases.lock();
        devices.get_mut(&self.canonical_name).expect("the device is claimed").worker_pid = pid;
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let mut devices = self.leases.lock();
        let usage = devices.get_mut(&self.canonical_name).expect("the device is claimed");
        if self.kind == ClaimKind::Session {
            usage.in_session = false;
            usage.worker_pid = None;
        }
        usage.hold.as_mut().expect("the device is claimed").claim_count -= 1;
        usage.hold.take_if(|hold| hold.claim_count == 0);
        if usage.hold.is_none() && usage.session_count == 0 {
            devices.remove(&self.canonical_name);
        }
    }
}

#[cfg(test)]
mod tests {
    use ClaimKind::{Lease, Session};

    use super::*;

    fn claim(leases: &Leases, id: u64, kind: ClaimKind) -> Result<Claim, Status> {
        let holder = v1::Holder { id, description: format!("number\u{1b} {id}") };
        let holder = Holder::new(Some(holder), [10, 0, 0, 7].into());
        leases.claim("a", "stick".into(), &holder, kind)
    }

    #[test]
    fn a_device_has_one_holder_and_one_session() {
        // (the first claim, the second claim, whether the second is granted). Id 0 is anonymous.
        let cases = [
            ((1, Lease), (1, Session), true),
            ((1, Lease), (1, Lease), true),
            ((1, Session), (1, Lease), true),
            ((1, Session), (1, Session), false),
            ((1, Lease), (2, Lease), false),
            ((1, Lease), (2, Session), false),
            ((1, Session), (2, Lease), false),
            ((1, Lease), (0, Session), false),
            ((0, Lease), (0, Session), false),
        ];
        for ((id, kind), (second_id, second_kind), is_granted) in cases {
            let leases = Leases::default();
            let first = claim(&leases, id, kind).unwrap();
            let second = claim(&leases, second_id, second_kind);
            assert_eq!(second.is_ok(), is_granted);
            let want = format!("`a` is in use by number {id} at 10.0.0.7, for ");
            assert!(second.as_ref().err().is_none_or(|refusal| refusal.message().contains(&want)));
            drop(first);
            assert_eq!(claim(&leases, 9, Session).is_ok(), !is_granted);
            drop(second);
            assert!(claim(&leases, 9, Session).is_ok());
        }
    }
}
