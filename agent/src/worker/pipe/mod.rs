//! The two pipes between an agent and its worker: the agent's orders, and the worker's replies.
//!
//! A pipe's bytes travel in shared memory, so a busy worker needs no system call to read or write.
//! Each pipe also has a wake-up socket. A side that has to wait sleeps on the socket, and the other
//! side sends a byte to wake it. The socket closes when the other side's process ends.

mod agent_end;
mod ring; // A ring buffer in shared memory.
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
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};
pub(super) use worker_end::WorkerEnd;

/// The size of the control message that hands three file descriptors to the worker.
const CONTROL_MESSAGE_BYTES: usize = rustix::cmsg_space!(ScmRights(3));

pub(crate) struct Pipes<End> {
    pub orders: End,
    pub replies: End,
}

/// Returns the agent's ends, and the socket from which a worker can [`accept`] its ends. The worker
/// then keeps that socket as the wake-up socket of the orders.
pub(crate) fn create() -> io::Result<(Pipes<AgentEnd>, OwnedFd)> {
    let order_memory = Ring::allocate()?;
    let reply_memory = Ring::allocate()?;
    let (order_socket, worker_order_socket) = UnixStream::pair()?;
    let (reply_socket, worker_reply_socket) = UnixStream::pair()?;
    let descriptors = [order_memory.as_fd(), reply_memory.as_fd(), worker_reply_socket.as_fd()];
    let mut control_bytes = [MaybeUninit::uninit(); CONTROL_MESSAGE_BYTES];
    let mut control = SendAncillaryBuffer::new(&mut control_bytes);
    control.push(SendAncillaryMessage::ScmRights(&descriptors));
    // Descriptors can be sent only together with at least one byte.
    sendmsg(&order_socket, &[IoSlice::new(&[0])], &mut control, SendFlags::empty())?;
    let pipes = Pipes {
        orders: AgentEnd::new(Ring::map(&order_memory, Side::Writer)?, order_socket)?,
        replies: AgentEnd::new(Ring::map(&reply_memory, Side::Reader)?, reply_socket)?,
    };
    Ok((pipes, worker_order_socket.into()))
}

pub(super) fn accept(order_socket: OwnedFd) -> io::Result<Pipes<WorkerEnd>> {
    let mut control_bytes = [MaybeUninit::uninit(); CONTROL_MESSAGE_BYTES];
    let mut control = RecvAncillaryBuffer::new(&mut control_bytes);
    let flags = RecvFlags::CMSG_CLOEXEC;
    recvmsg(&order_socket, &mut [IoSliceMut::new(&mut [0])], &mut control, flags)?;
    let Some(RecvAncillaryMessage::ScmRights(descriptors)) = control.drain().next() else {
        return Err(io::ErrorKind::InvalidData.into());
    };
    let [order_memory, reply_memory, reply_socket] =
        Vec::from_iter(descriptors).try_into().map_err(|_| io::ErrorKind::InvalidData)?;
    Ok(Pipes {
        orders: WorkerEnd::new(Ring::map(&order_memory, Side::Reader)?, order_socket.into()),
        replies: WorkerEnd::new(Ring::map(&reply_memory, Side::Writer)?, reply_socket.into()),
    })
}
