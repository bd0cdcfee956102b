//! `wattrig init`.

use std::path::Path;
use std::time::Duration;

use wattrig_controller::init::{AgentKind, LAB_FILE, Made, NewHost, init};
use wattrig_types::Fault;

use crate::Exit;
use crate::arguments::Init;
use crate::terminal::{BOLD, print, print_styled};

const DAY: Duration = Duration::from_secs(24 * 3600);

pub fn run(Init { hosts, power, days, output }: Init) -> Result<Exit, Fault> {
    let given = [(hosts, AgentKind::Device), (power, AgentKind::Power)]
        .into_iter()
        .flat_map(|(hosts, agent)| hosts.into_iter().map(move |host| NewHost::parse(&host, agent)));
    let folder = output.unwrap_or_default();
    let Made { files, certified, lacking } = init(&folder, given.collect(), DAY * days)?;

    files.iter().for_each(|file| print(&format!("wrote {}\n", folder.join(file).display())));
    if files.is_empty() {
        print("Every certificate is in order, so nothing was written.\n");
    }
    for host in &certified {
        print_styled(&format!("\nFor `{}`:\n", host.name), BOLD);
        print(&steps(host, &folder));
    }
    if !certified.is_empty() {
        print(
            "\nOr run them as services: deploy/README.md covers systemd, Ansible and Kubernetes.\n",
        );
    }
    let lab = folder.join(LAB_FILE);
    if !lacking.is_empty() {
        print_styled(&format!("\nAdd to {}:\n", lab.display()), BOLD);
        lacking.iter().for_each(|line| print(&format!("  {line}\n")));
    }
    print_styled("\nThen, here:\n", BOLD);
    print(&format!("  wattrig doctor --lab {}\n", lab.display()));
    if !files.is_empty() {
        print(
            "\nWhoever has tls/controller.pem or tls/ca.key can use the lab. Neither belongs on a host.\n",
        );
    }
    Ok(Exit::Success)
}

fn steps(host: &NewHost, folder: &Path) -> String {
    let (file, port) = (folder.join(host.file()), host.port());
    let (command, config) = if host.agent == AgentKind::Power {
        ("power-agent", " --config power-agent.toml")
    } else {
        ("agent", "")
    };
    let start = |address: &str, file: &Path| {
        format!("wattrig {command} --listen {address}:{port} --tls {}{config}", file.display())
    };
    let name = file.file_name().unwrap_or_default();
    match host.host() {
        fleet if host.is_fleet => format!(
            "  {}    # on every host of {fleet}, with {}\n",
            start("0.0.0.0", name.as_ref()),
            file.display()
        ),
        "localhost" => format!("  {}\n", start("127.0.0.1", &file)),
        own @ ("127.0.0.1" | "[::1]") => format!("  {}\n", start(own, &file)),
        other => {
            let any = if other.starts_with('[') { "[::]" } else { "0.0.0.0" };
            format!(
                "  scp {} {other}:\n  {}    # on {other}\n",
                file.display(),
                start(any, name.as_ref())
            )
        }
    }
}
