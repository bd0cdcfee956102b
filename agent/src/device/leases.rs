//! Who has which device. Two users would each measure the other.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::net::IpAddr;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use tonic::{Code, Status};
use wattrig_proto::{SILENCE, limits, status, v1};
use wattrig_types::{Fault, TimeSpan};

use super::machine::{MachineLease, Tenant};

/// `sim:` takes any time, so there is no end to the devices whose uses could be counted.
const MAX_REMEMBERED: usize = 4096;

/// By each device's identity, since one stick may have several names.
#[derive(Clone, Default)]
pub(super) struct Leases(Arc<Mutex<HashMap<String, Use>>>);

#[derive(Clone, Default)]
pub(super) struct Use {
    /// With the time of its first claim, and the number of its claims.
    holder: Option<(Holder, Instant, usize)>,
    pub in_session: bool,
    pub sessions: u64,
    /// The process of its worker.
    pub worker: Option<u32>,
}

#[derive(Clone)]
pub(super) struct Holder {
    /// 0 if it did not say. Then each of its claims is a stranger to the rest.
    id: u64,
    /// If it did not say, its id here is drawn at random.
    pub tenant: Tenant,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    /// To keep others off it.
    Lease,
    Session,
}

/// It lasts until it is dropped.
pub(super) struct Claim {
    leases: Leases,
    identity: String,
    purpose: Purpose,
    /// On the hardware behind the device, which other devices and other agents may use too.
    pub hardware: Option<Arc<MachineLease>>,
}

impl Holder {
    pub fn new(given: Option<v1::Holder>, peer: IpAddr) -> Self {
        let v1::Holder { id, description } = given.unwrap_or_default();
        // It ends up in logs, and on other people's terminals.
        let shown = description.chars().filter(|c| !c.is_control()).take(limits::NAME_BYTES);
        let shown = Some(String::from_iter(shown)).filter(|shown| !shown.is_empty());
        let description = format!("{} at {peer}", shown.as_deref().unwrap_or("a controller"));
        let tenant_id = if id == 0 { RandomState::new().hash_one(()) } else { id };
        Self { id, tenant: Tenant { id: tenant_id, description } }
    }
}

/// The refusal of something that another controller has.
pub(super) fn in_use(what: &str, holder: &str) -> Status {
    let message = format!("{what} is in use by {holder}");
    let help = format!(
        "add --wait to start when it is free; if that controller has died, it will be within {SILENCE:?}"
    );
    status(Code::FailedPrecondition, Fault::new(message, help).coded(Fault::DEVICE_HELD))
}

impl Leases {
    pub fn of(&self, identity: &str) -> Use {
        self.uses().get(identity).cloned().unwrap_or_default()
    }

    pub fn claim(
        &self,
        (name, identity): (&str, String),
        holder: &Holder,
        purpose: Purpose,
    ) -> Result<Claim, Status> {
        let (mut uses, for_session) = (self.uses(), purpose == Purpose::Session);
        if for_session && uses.values().filter(|used| used.in_session).count() >= limits::WORKERS {
            let help = "spread the devices over more agents";
            return Err(limits::refusal("open devices", limits::WORKERS, help));
        }
        if uses.len() >= MAX_REMEMBERED && for_session {
            uses.retain(|_, used| used.holder.is_some());
        }
        let used = uses.entry(identity.clone()).or_default();
        let is_own = |(known, ..): &(Holder, _, _)| known.id == holder.id && holder.id != 0;
        if !used.holder.as_ref().is_none_or(is_own) || (for_session && used.in_session) {
            return Err(in_use(
                &format!("the device `{name}`"),
                &used.held_by().unwrap_or_default(),
            ));
        }
        used.holder.get_or_insert_with(|| (holder.clone(), Instant::now(), 0)).2 += 1;
        used.in_session |= for_session;
        used.sessions += u64::from(for_session);
        Ok(Claim { leases: self.clone(), identity, purpose, hardware: None })
    }

    fn uses(&self) -> MutexGuard<'_, HashMap<String, Use>> {
        self.0.lock().expect("no holder panics")
    }
}

impl Use {
    pub fn held_by(&self) -> Option<String> {
        let (holder, since, _) = self.holder.as_ref()?;
        let time = TimeSpan(Duration::from_secs(since.elapsed().as_secs()));
        Some(format!("{}, for {time} so far", holder.tenant.description))
    }
}

impl Claim {
    pub fn note_worker(&self, process: Option<u32>) {
        self.leases.uses().get_mut(&self.identity).expect("it is claimed").worker = process;
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let mut uses = self.leases.uses();
        let used = uses.get_mut(&self.identity).expect("it is claimed");
        if self.purpose == Purpose::Session {
            (used.in_session, used.worker) = (false, None);
        }
        used.holder.take_if(|(.., claims)| {
            *claims -= 1;
            *claims == 0
        });
        if used.holder.is_none() && used.sessions == 0 {
            uses.remove(&self.identity);
        }
    }
}

#[cfg(test)]
mod tests {
    use Purpose::{Lease, Session};

    use super::*;

    fn claim(leases: &Leases, id: u64, purpose: Purpose) -> Result<Claim, Status> {
        let holder = v1::Holder { id, description: format!("number\u{1b} {id}") };
        leases.claim(
            ("a", "stick".into()),
            &Holder::new(Some(holder), [10, 0, 0, 7].into()),
            purpose,
        )
    }

    #[test]
    fn a_device_has_one_holder_and_one_session() {
        // (the first claim, the second, whether that is granted)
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
        for ((id, purpose), (other, its_purpose), is_granted) in cases {
            let leases = Leases::default();
            let first = claim(&leases, id, purpose).unwrap();
            let second = claim(&leases, other, its_purpose);
            assert_eq!(second.is_ok(), is_granted);
            let told = format!("`a` is in use by number {id} at 10.0.0.7, for ");
            assert!(second.as_ref().err().is_none_or(|refusal| refusal.message().contains(&told)));
            drop(first);
            assert_eq!(claim(&leases, 9, Session).is_ok(), !is_granted);
            drop(second);
            assert!(claim(&leases, 9, Session).is_ok());
        }
    }
}
