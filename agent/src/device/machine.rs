//! Leases on what all the agents of one machine share: its processor, and its sticks.
//!
//! A lease is a listening socket in Linux's abstract namespace. Only one process can have its name,
//! whoever its user is, and the kernel frees it when that process dies. It leaves no file. Whoever
//! connects is told the holder.

use std::collections::HashMap;
use std::io::{self, Read, Write};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::path::Path;
use std::sync::{Arc, Mutex, Weak};
use std::thread::JoinHandle;
use std::time::Duration;

use rustix::net::{AddressFamily, Shutdown, SocketAddrUnix, SocketFlags, SocketType};
use wattrig_proto::limits;
use wattrig_types::Sha256;

const ANSWER_TIMEOUT: Duration = Duration::from_secs(1);
/// A lease that is being given up keeps its name for a moment, and no longer answers.
const TRIES: usize = 50;
const TRY_EVERY: Duration = Duration::from_millis(2);

pub(super) struct Machine {
    /// Tells this machine from a made-up one, under another `system_root`.
    root: String,
    /// This agent's own, by resource.
    leases: Mutex<HashMap<String, Weak<MachineLease>>>,
}

/// A controller, as every agent of the machine knows it.
#[derive(Clone)]
pub(super) struct Tenant {
    pub id: u64,
    pub description: String,
}

/// It lasts until it is dropped.
pub(super) struct MachineLease {
    tenant: Tenant,
    listener: Arc<UnixListener>,
    thread: Option<JoinHandle<()>>,
}

impl Machine {
    pub fn under(system_root: &Path) -> Self {
        Self { root: system_root.display().to_string(), leases: Mutex::default() }
    }

    /// Fails with the description of whoever else has the resource. It gives `None` if the tenant
    /// has it already, through another agent.
    pub fn lease(
        &self,
        resource: &str,
        tenant: &Tenant,
    ) -> Result<Option<Arc<MachineLease>>, String> {
        let mut leases = self.leases.lock().expect("no holder panics");
        leases.retain(|_, lease| lease.strong_count() > 0);
        if let Some(lease) = leases.get(resource).and_then(Weak::upgrade) {
            return lease.tenant.admit(tenant).map(|()| Some(lease));
        }
        let name = format!(
            "wattrig-lease-{}",
            Sha256::of(format!("{}\0{resource}", self.root).as_bytes())
        );
        for _ in 0..TRIES {
            match MachineLease::take(&name, tenant) {
                Ok(lease) => {
                    let lease = Arc::new(lease);
                    leases.insert(resource.into(), Arc::downgrade(&lease));
                    return Ok(Some(lease));
                }
                Err(error) if error.kind() == io::ErrorKind::AddrInUse => {}
                Err(error) => {
                    tracing::warn!("other agents cannot be kept off {resource}: {error}");
                    return Ok(None);
                }
            }
            match ask_holder(&name) {
                Ok(holder) => return holder.admit(tenant).map(|()| None),
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => break,
                Err(_) => std::thread::sleep(TRY_EVERY),
            }
        }
        Err("another wattrig on this machine, which does not answer".into())
    }
}

impl Tenant {
    fn admit(&self, other: &Self) -> Result<(), String> {
        if self.id == other.id { Ok(()) } else { Err(self.description.clone()) }
    }
}

impl MachineLease {
    fn take(name: &str, tenant: &Tenant) -> io::Result<Self> {
        let listener = Arc::new(UnixListener::bind_addr(&SocketAddr::from_abstract_name(name)?)?);
        let answer = format!("{} {}", tenant.id, tenant.description);
        let accepting = Arc::clone(&listener);
        let thread = std::thread::Builder::new().name("lease".into()).spawn(move || {
            while let Ok((mut asker, _)) = accepting.accept() {
                // The asker may have gone.
                let _ = asker.write_all(answer.as_bytes());
            }
        })?;
        Ok(Self { tenant: tenant.clone(), listener, thread: Some(thread) })
    }
}

impl Drop for MachineLease {
    fn drop(&mut self) {
        // That ends the thread's wait, and with the thread goes the other reference to the socket.
        if rustix::net::shutdown(&*self.listener, Shutdown::Both).is_ok() {
            let _ = self.thread.take().map(JoinHandle::join);
        }
    }
}

fn ask_holder(name: &str) -> io::Result<Tenant> {
    // A blocking connect would wait for ever on a holder that is stopped, once its queue is full.
    let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
    let socket = rustix::net::socket_with(AddressFamily::UNIX, SocketType::STREAM, flags, None)?;
    rustix::net::connect(&socket, &SocketAddrUnix::new_abstract_name(name.as_bytes())?)?;
    let holder = UnixStream::from(socket);
    holder.set_nonblocking(false)?;
    holder.set_read_timeout(Some(ANSWER_TIMEOUT))?;
    let answer = io::read_to_string(holder.take(8 * limits::NAME_BYTES as u64))?;
    let (id, description) = answer.split_once(' ').ok_or(io::ErrorKind::InvalidData)?;
    Ok(Tenant { id: id.parse().map_err(io::Error::other)?, description: description.into() })
}

#[test]
fn two_agents_of_one_machine_give_a_resource_to_one_tenant_at_a_time() {
    let root = tempfile::tempdir().unwrap();
    let [first, second] = [(); 2].map(|()| Machine::under(root.path()));
    let [ann, bo] = [1, 2].map(|id| Tenant { id, description: format!("number {id}") });
    let lease = first.lease("the processor", &ann).unwrap();
    for agent in [&first, &second] {
        assert_eq!(agent.lease("the processor", &bo).err().unwrap(), "number 1");
        assert!(agent.lease("the processor", &ann).is_ok());
        assert!(agent.lease("coral:2-1", &bo).is_ok());
    }
    drop(lease);
    assert!(second.lease("the processor", &bo).unwrap().is_some());
}
