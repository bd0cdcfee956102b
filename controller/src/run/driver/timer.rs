//! A precise timer (Linux's timerfd) that wakes the thread that sends queries when one is due.

#![allow(unsafe_code, reason = "registering a descriptor with tokio")]

use std::io;
use std::os::fd::OwnedFd;

use rustix::time::{
    Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec, timerfd_create,
    timerfd_settime,
};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use wattrig_proto::Clock;
use wattrig_types::{ControllerClock, Stamp};

use super::wait_strategy::Wait;

/// A timer with microsecond precision. Tokio's own timer rounds up to a millisecond, and so would
/// send queries late. That would add to the latency, which counts from the query's scheduled time.
pub(super) struct PreciseTimer {
    timer: AsyncFd<OwnedFd>,
    /// The time that the timer is set for. Each answer interrupts the wait, and the caller then
    /// waits for the same time again. Setting the timer again would take microseconds.
    set_for: Option<Stamp<ControllerClock>>,
}

impl PreciseTimer {
    pub fn new() -> io::Result<Self> {
        let flags = TimerfdFlags::NONBLOCK | TimerfdFlags::CLOEXEC;
        let timer = timerfd_create(TimerfdClockId::Monotonic, flags)?;
        // SAFETY: the `AsyncFd` owns the descriptor, and nothing here swaps or closes it.
        let timer = unsafe { AsyncFd::register_with_interest(timer, Interest::READABLE) };
        Ok(Self { timer: timer?, set_for: None })
    }

    /// Waits once (to spin, the caller loops). A time in `wait` counts from the phase's `start`.
    pub async fn wait(&mut self, wait: Wait, start: Stamp<ControllerClock>) -> io::Result<()> {
        if wait == Wait::Sleep(None) {
            return std::future::pending().await; // The caller cancels this when an answer arrives.
        }
        // Let tokio's tasks for the network connections send and receive first.
        tokio::task::yield_now().await;
        match wait {
            Wait::Sleep(Some(time)) => self.sleep_until(start + time).await?,
            Wait::Yield => std::thread::yield_now(), // Lets other threads run. `Spin` does not.
            Wait::Sleep(None) | Wait::Spin => {}
        }
        Ok(())
    }

    /// Sleeps until `time`. The sleep may end a little early, because time synchronisation (NTP)
    /// adjusts the speed of the timer's clock, but not that of the controller's clock.
    async fn sleep_until(&mut self, time: Stamp<ControllerClock>) -> io::Result<()> {
        let remaining = time.since(Clock::system().now());
        if remaining.is_zero() {
            return Ok(());
        }
        if self.set_for.replace(time) != Some(time) {
            let it_value = remaining.try_into().map_err(io::Error::other)?;
            let once = Itimerspec { it_interval: Timespec::default(), it_value };
            timerfd_settime(&self.timer, TimerfdTimerFlags::empty(), &once)?;
        }
        // Reading the timer's 8-byte counter succeeds once the timer has fired.
        let timer = &self.timer;
        timer.async_io(Interest::READABLE, |fd| Ok(rustix::io::read(fd, &mut [0; 8])?)).await?;
        self.set_for = None;
        Ok(())
    }
}
