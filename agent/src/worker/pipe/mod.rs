//! The two pipes between an agent and a worker. Bytes travel in shared memory, so a busy worker is
//! fed and heard with no system call. Each pipe has a socket as its bell, which wakes a side that
//! sleeps, and closes when the other side's process ends.

mod agent_end;
mod ring;
#[cfg(test)]
mod tests;
mod worker_end;

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;

pub(crate) use agent_end::AgentEnd;
use ring::{Ring, Side};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, send, sendmsg,
};
pub(super) use worker_end::WorkerEnd;

/// It carries the descriptors. A worker of a build that has no pipes takes it for the length of a
/// frame, and ends at once.
const GREETING: [u8; 4] = [0xff; 4];
const HANDED_BYTES: usize = rustix::cmsg_space!(ScmRights(3));

/// Either side's ends.
pub(crate) struct Pipes<End> {
    pub orders: End,
    pub replies: End,
}

/// Returns the agent's ends, and the socket from which a worker can [`accept`] its own.
pub(crate) fn offer() -> io::Result<(Pipes<AgentEnd>, OwnedFd)> {
    let (orders, replies) = (Ring::allocate()?, Ring::allocate()?);
    let ((order_bell, entrance), (reply_bell, their_bell)) =
        (UnixStream::pair()?, UnixStream::pair()?);
    let handed = [orders.as_fd(), replies.as_fd(), their_bell.as_fd()];
    let mut space = [MaybeUninit::uninit(); HANDED_BYTES];
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&handed));
    sendmsg(&order_bell, &[IoSlice::new(&GREETING)], &mut control, SendFlags::empty())?;
    let pipes = Pipes {
        orders: AgentEnd::new(Ring::map(&orders, Side::Writer)?, order_bell)?,
        replies: AgentEnd::new(Ring::map(&replies, Side::Reader)?, reply_bell)?,
    };
    Ok((pipes, entrance.into()))
}

pub(super) fn accept(entrance: OwnedFd) -> io::Result<Pipes<WorkerEnd>> {
    let (mut greeting, mut space) = (GREETING, [MaybeUninit::uninit(); HANDED_BYTES]);
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let into = &mut [IoSliceMut::new(&mut greeting)];
    recvmsg(&entrance, into, &mut control, RecvFlags::CMSG_CLOEXEC)?;
    let Some(RecvAncillaryMessage::ScmRights(handed)) = control.drain().next() else {
        return Err(io::ErrorKind::InvalidData.into());
    };
    let [orders, replies, reply_bell] =
        Vec::from_iter(handed).try_into().map_err(|_| io::ErrorKind::InvalidData)?;
    Ok(Pipes {
        orders: WorkerEnd::new(Ring::map(&orders, Side::Reader)?, entrance.into()),
        replies: WorkerEnd::new(Ring::map(&replies, Side::Writer)?, reply_bell.into()),
    })
}

/// Call it after reading or writing.
fn wake_other(ring: &Ring, bell: impl AsFd) {
    if ring.must_wake() {
        // If the socket is full, it is ringing already. If it is closed, the next wait finds that.
        let _ = send(bell, &[0], SendFlags::DONTWAIT | SendFlags::NOSIGNAL);
    }
}
