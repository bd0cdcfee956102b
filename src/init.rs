//! `wattrig init`: makes a lab's certificates and lab file, and prints what the user must do next.

use std::path::Path;
use std::time::Duration;

use wattrig_controller::init::{AgentKind, InitOutcome, LAB_FILE, LabHost, init};
use wattrig_types::Fault;

use crate::arguments::Init;
use crate::exit::Exit;
use crate::terminal::{BOLD, print, print_styled};

const DAY: Duration = Duration::from_secs(24 * 3600);
const SERVICES_ADVICE: &str =
    "\nOr run the agents as services: deploy/README.md covers systemd, Ansible and Kubernetes.\n";
const PRIVATE_KEYS_ADVICE: &str = "\nAnyone who has tls/controller.pem or tls/ca.key can use the lab. Do not copy these files to an agent's host.\n";

/// `hosts` get a device agent, `power` hosts get a power agent, and certificates last for `days`.
pub fn run(Init { hosts, power, days, output }: Init) -> Result<Exit, Fault> {
    let requested_hosts = [(hosts, AgentKind::Device), (power, AgentKind::Power)]
        .into_iter()
        .flat_map(|(hosts, agent)| hosts.into_iter().map(move |host| LabHost::parse(&host, agent)));
    let folder = output.unwrap_or_default();
    let InitOutcome { files, certified: hosts_with_new_certificate, missing_lines } =
        init(&folder, requested_hosts.collect(), DAY * days)?;

    files.iter().for_each(|file| print(&format!("wrote {}\n", folder.join(file).display())));
    if files.is_empty() {
        print("Every certificate exists and is valid, so nothing was written.\n");
    }
    for host in &hosts_with_new_certificate {
        print_styled(&format!("\nFor `{}`:\n", host.name), BOLD);
        print(&start_commands(host, &folder));
    }
    if !hosts_with_new_certificate.is_empty() {
        print(SERVICES_ADVICE);
    }
    let lab = folder.join(LAB_FILE);
    if !missing_lines.is_empty() {
        print_styled(&format!("\nAdd to {}:\n", lab.display()), BOLD);
        missing_lines.iter().for_each(|line| print(&format!("  {line}\n")));
    }
    print_styled("\nThen run on this machine:\n", BOLD);
    print(&format!("  wattrig doctor --lab {}\n", lab.display()));
    if !files.is_empty() {
        print(PRIVATE_KEYS_ADVICE);
    }
    Ok(Exit::Success)
}

fn start_commands(host: &LabHost, folder: &Path) -> String {
    let file = folder.join(host.certificate_path());
    let name = Path::new(file.file_name().unwrap_or_default());
    match host.name_or_ip() {
        fleet if host.is_fleet => {
            let command = agent_command(host, "0.0.0.0", name);
            format!(
                "  {command}    # on every host of {fleet}, after copying {} there\n",
                file.display()
            )
        }
        "localhost" => format!("  {}\n", agent_command(host, "127.0.0.1", &file)),
        local @ ("127.0.0.1" | "[::1]") => format!("  {}\n", agent_command(host, local, &file)),
        remote => {
            let any_address = if remote.starts_with('[') { "[::]" } else { "0.0.0.0" };
            let command = agent_command(host, any_address, name);
            format!("  scp {} {remote}:\n  {command}    # on {remote}\n", file.display())
        }
    }
}

/// `init` does not write `power-agent.toml`. The user must write it, to describe the sensors.
fn agent_command(host: &LabHost, address: &str, certificate: &Path) -> String {
    let flags = format!("--listen {address}:{} --tls {}", host.port(), certificate.display());
    match host.agent {
        AgentKind::Device => format!("wattrig agent {flags}"),
        AgentKind::Power => format!("wattrig power-agent {flags} --config power-agent.toml"),
    }
}
