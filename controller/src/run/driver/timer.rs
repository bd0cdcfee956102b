//! The precise timer that wakes the driver when a query is due.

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

/// A timer that fires to the microsecond. tokio's own rounds up to a millisecond, and since latency
/// counts from a query's scheduled time, all of that would be charged to the device.
pub(super) struct PreciseTimer {
    timer: AsyncFd<OwnedFd>,
    /// Setting a timer takes microseconds, and the same time is asked for after every answer.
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

    /// The time in `wait` counts from `start`.
    pub async fn keep(&mut self, wait: Wait, start: Stamp<ControllerClock>) -> io::Result<()> {
        if wait == Wait::Sleep(None) {
            return std::future::pending().await;
        }
        // The connections get their turn first.
        tokio::task::yield_now().await;
        match wait {
            Wait::Sleep(Some(time)) => self.sleep_until(start + time).await?,
            Wait::Poll => std::thread::yield_now(),
            _ => {}
        }
        Ok(())
    }

    /// It may end a little early, since NTP slews the timer's clock.
    async fn sleep_until(&mut self, time: Stamp<ControllerClock>) -> io::Result<()> {
        let span = time.since(Clock::system().now());
        if span.is_zero() {
            return Ok(());
        }
        if self.set_for.replace(time) != Some(time) {
            let it_value = span.try_into().map_err(io::Error::other)?;
            let once = Itimerspec { it_interval: Timespec::default(), it_value };
            timerfd_settime(&self.timer, TimerfdTimerFlags::empty(), &once)?;
        }
        let expired = |timer: &OwnedFd| Ok(rustix::io::read(timer, &mut [0; 8])?);
        self.timer.async_io(Interest::READABLE, expired).await?;
        self.set_for = None;
        Ok(())
    }
}
