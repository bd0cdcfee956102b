//! Reports the host's health during a run: temperature, throttling, supply voltage, USB resets, and
//! processor use ("load") by other programs. It reads kernel files, and omits what it cannot read.

mod board;
mod load;
mod usb_resets;

use std::path::Path;
use std::sync::{Arc, Mutex};

use board::Board;
use load::LoadCounters;
use tokio_stream::{Stream, StreamExt};
use tonic::{Status, Streaming};
use usb_resets::KernelLog;
use wattrig_proto::{limits, v1};

use super::state::Agent;
use super::statuses::{failed_precondition, run_blocking};

/// Makes the reports for one controller. Each report covers the time since the previous one.
struct HealthMonitor {
    board: Board, // Reads the temperature, the throttling and the supply voltage.
    last_load: Option<LoadCounters>,
    kernel_log: Option<KernelLog>,
}

pub(super) fn answer_requests(
    agent: Arc<Agent>,
    requests: Streaming<v1::HealthRequest>,
) -> impl Stream<Item = Result<v1::Health, Status>> {
    let monitor = Arc::new(Mutex::new(None));
    requests.then(move |request| {
        let agent = Arc::clone(&agent);
        let monitor = Arc::clone(&monitor);
        let report = run_blocking(move || {
            let mut monitor = monitor.lock().expect("no thread panics while it holds the lock");
            let monitor = monitor.get_or_insert_with(|| HealthMonitor::new(&agent.system_root));
            monitor.report(&agent, &request?)
        });
        async { report.await? }
    })
}

impl HealthMonitor {
    /// `root` is the agent's `system_root`: the folder with `sys`, `proc` and `dev`, usually `/`.
    fn new(root: &Path) -> Self {
        Self { board: Board::find(root), last_load: None, kernel_log: KernelLog::open(root) }
    }

    fn report(&mut self, agent: &Agent, request: &v1::HealthRequest) -> Result<v1::Health, Status> {
        limits::check_name_limits(request.names.iter())?; // The names of the measured devices.
        let mut worker_pids = Vec::new();
        let mut ports = Vec::new();
        for device_name in &request.names {
            worker_pids.extend(agent.devices.worker_pid(device_name).map_err(failed_precondition)?);
            ports.extend(agent.devices.usb_ports(device_name).map_err(failed_precondition)?);
        }
        // The total processor time of the workers and the controller is not counted as other load.
        let controller_cpu_ns = if request.is_from_this_host() { request.controller_ns } else { 0 };
        let load = LoadCounters::read(&agent.system_root, &worker_pids, controller_cpu_ns);
        let earlier = std::mem::replace(&mut self.last_load, load);
        let resets = self.kernel_log.as_mut().and_then(|log| log.new_resets(&ports));
        Ok(v1::Health {
            other_load_cores: load.and_then(|now| now.other_load_since(earlier?)),
            cores: load.map_or(0, |load| load.cores),
            usb_resets: resets.map(|ports| v1::UsbResets { ports }),
            ..self.board.read()
        })
    }
}
