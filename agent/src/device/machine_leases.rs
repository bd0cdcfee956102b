//! Leases on the hardware that all the agents of one machine share, such as its processor and its
//! sticks. A lease keeps other controllers off that hardware, even if they use another agent.
//!
//! A lease is a listening socket in Linux's abstract namespace, so it leaves no file. Only one
//! process on the machine can bind a name there. The kernel frees the name when that process dies.
//! A process that connects to the socket is told which controller holds the lease.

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

const REPLY_TIMEOUT: Duration = Duration::from_secs(1);
/// Binding is retried, because a lease that is being released keeps its socket for a moment.
const MAX_TRIES: usize = 50;
const RETRY_DELAY: Duration = Duration::from_millis(2);
/// A reply is a controller's id, name and address. The name is cut to `MAX_NAME_BYTES`
/// characters (not bytes) of up to 4 bytes each. The same space again is allowed for the rest.
const MAX_REPLY_BYTES: u64 = 8 * limits::MAX_NAME_BYTES as u64;

pub(super) struct MachineLeases {
    /// The parent of `sys` and `dev`: `/`, except in tests and containers. Leases are per root.
    root: String,
    by_resource: Mutex<HashMap<String, Weak<MachineLease>>>,
}

/// A controller, as every agent of the machine knows it.
#[derive(Clone)]
pub(super) struct ControllerIdentity {
    pub id: u64,
    pub description: String,
}

/// A controller's lease on one piece of hardware, which lasts until this value is dropped.
pub(super) struct MachineLease {
    controller: ControllerIdentity,
    listener: Arc<UnixListener>,
    thread: Option<JoinHandle<()>>, // Answers each connection with the controller's identity.
}

impl MachineLeases {
    pub fn new(system_root: &Path) -> Self {
        Self { root: system_root.display().to_string(), by_resource: Mutex::default() }
    }

    /// Leases the hardware named `resource`, or fails with a description of its holder. `Ok(None)`
    /// means that the hardware may be used without a new lease: `controller` has one through
    /// another agent, or this agent cannot make a socket.
    pub fn lease(
        &self,
        resource: &str,
        controller: &ControllerIdentity,
    ) -> Result<Option<Arc<MachineLease>>, String> {
        let mut leases = self.by_resource.lock().expect("no thread panics while it holds the lock");
        leases.retain(|_, lease| lease.strong_count() > 0);
        if let Some(lease) = leases.get(resource).and_then(Weak::upgrade) {
            return lease.controller.fail_unless_same_as(controller).map(|()| Some(lease));
        }
        let key = format!("{}\0{resource}", self.root);
        let name = format!("wattrig-lease-{}", Sha256::of(key.as_bytes()));
        for _ in 0..MAX_TRIES {
            match MachineLease::acquire(&name, controller) {
                Ok(lease) => {
                    let lease = Arc::new(lease);
                    leases.insert(resource.into(), Arc::downgrade(&lease));
                    return Ok(Some(lease));
                }
                Err(error) if error.kind() == io::ErrorKind::AddrInUse => {}
                Err(error) => {
                    tracing::warn!("cannot stop other agents from using {resource}: {error}");
                    return Ok(None);
                }
            }
            match ask_holder(&name) {
                Ok(holder) => return holder.fail_unless_same_as(controller).map(|()| None),
                // The holder is alive but does not answer: its process may be suspended.
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => break,
                Err(_) => std::thread::sleep(RETRY_DELAY),
            }
        }
        Err("another wattrig on this machine, which does not answer".into())
    }
}

impl ControllerIdentity {
    fn fail_unless_same_as(&self, other: &Self) -> Result<(), String> {
        if self.id == other.id { Ok(()) } else { Err(self.description.clone()) }
    }
}

impl MachineLease {
    fn acquire(name: &str, controller: &ControllerIdentity) -> io::Result<Self> {
        let listener = Arc::new(UnixListener::bind_addr(&SocketAddr::from_abstract_name(name)?)?);
        let reply = format!("{} {}", controller.id, controller.description);
        let accepting = Arc::clone(&listener);
        let thread = std::thread::Builder::new().name("lease".into()).spawn(move || {
            while let Ok((mut client, _)) = accepting.accept() {
                let _ = client.write_all(reply.as_bytes()); // Fails if the client has disconnected.
            }
        })?;
        Ok(Self { controller: controller.clone(), listener, thread: Some(thread) })
    }
}

impl Drop for MachineLease {
    fn drop(&mut self) {
        // The shutdown ends the thread, which holds the only other reference to the socket.
        if rustix::net::shutdown(&*self.listener, Shutdown::Both).is_ok() {
            let _ = self.thread.take().map(JoinHandle::join);
        }
    }
}

fn ask_holder(name: &str) -> io::Result<ControllerIdentity> {
    // A blocking connect would wait forever if the holder is suspended and its backlog is full.
    let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
    let socket = rustix::net::socket_with(AddressFamily::UNIX, SocketType::STREAM, flags, None)?;
    rustix::net::connect(&socket, &SocketAddrUnix::new_abstract_name(name.as_bytes())?)?;
    let holder = UnixStream::from(socket);
    holder.set_nonblocking(false)?;
    holder.set_read_timeout(Some(REPLY_TIMEOUT))?;
    let reply = io::read_to_string(holder.take(MAX_REPLY_BYTES))?;
    let (id, description) = reply.split_once(' ').ok_or(io::ErrorKind::InvalidData)?;
    let id = id.parse().map_err(io::Error::other)?;
    Ok(ControllerIdentity { id, description: description.into() })
}

#[test]
fn two_agents_of_one_machine_give_a_resource_to_one_controller_at_a_time() {
    let root = tempfile::tempdir().unwrap();
    let [first, second] = [(); 2].map(|()| MachineLeases::new(root.path()));
    let [holder, rival] =
        [1, 2].map(|id| ControllerIdentity { id, description: format!("number {id}") });
    let lease = first.lease("the processor", &holder).unwrap();
    for agent in [&first, &second] {
        assert_eq!(agent.lease("the processor", &rival).err().unwrap(), "number 1");
        assert!(agent.lease("the processor", &holder).is_ok());
        assert!(agent.lease("coral:2-1", &rival).is_ok());
    }
    drop(lease);
    assert!(second.lease("the processor", &rival).unwrap().is_some());
}
