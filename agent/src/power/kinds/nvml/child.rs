//! The child process that loads the NVIDIA Management Library (NVML) for the power agent.
//!
//! Its standard input is a socket to the agent. It first writes the line `QUANTITY UUID NAME` for
//! the GPU card. QUANTITY is `energy` if the card has an energy counter, or else `power`. It
//! then replies to each request with a number. Any line may instead be a fault: message, tab, help.

use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::Path;

use nvml_wrapper::error::NvmlError;
use nvml_wrapper::{Device, Nvml};
use rustix::process::{Signal, set_parent_process_death_signal};
use wattrig_types::Fault;

/// The hidden subcommand of `wattrig` that starts this process.
pub const COMMAND: &str = "nvml-reader";
/// Asks for the millijoules since NVIDIA's driver was loaded. Cards from before 2017 lack this.
pub(super) const ENERGY_REQUEST: &str = "energy";
/// Asks for the latest power in milliwatts.
pub(super) const POWER_REQUEST: &str = "power";
pub(super) const DRIVER_HELP: &str = "check that `nvidia-smi` shows the card and its power";

/// Serves the agent until it closes the socket. `card` is an index, a UUID or a PCI address.
pub fn run(library: &Path, card: Option<&str>) -> Result<(), Fault> {
    // A process that is stuck in the driver cannot notice that the agent has ended, so the kernel
    // must kill it. If this system call fails, the closed socket usually still ends the process.
    let _ = set_parent_process_death_signal(Some(Signal::KILL));
    let socket = io::stdin().as_fd().try_clone_to_owned().map(UnixStream::from);
    let socket = socket.map_err(|error| {
        let help = "run `wattrig power-agent`, which starts this process itself";
        Fault::with_cause("cannot use standard input", &error, help)
    })?;
    if let Err(fault) = serve(&socket, library, card) {
        // Writing fails only if the agent has ended.
        let _ = (&socket).write_all(fault_line(&fault).as_bytes());
    }
    Ok(())
}

fn serve(mut socket: &UnixStream, library: &Path, card: Option<&str>) -> Result<(), Fault> {
    let nvml = Nvml::builder().lib_path(library.as_os_str()).init().map_err(|error| {
        let help =
            "install NVIDIA's driver, or give the path of its libnvidia-ml.so.1 as `library`";
        Fault::with_cause("cannot start NVML", &error, help)
    })?;
    let device = find_card(&nvml, card)?;
    let id = device.uuid().unwrap_or_else(|_| card.unwrap_or("0").into());
    let quantity = match device.total_energy_consumption() {
        Err(NvmlError::NotSupported | NvmlError::FailedToLoadSymbol(_)) => POWER_REQUEST,
        _ => ENERGY_REQUEST,
    };
    let mut line = format!("{quantity} {id} {}\n", device.name().map_err(card_fault)?);
    let mut requests = BufReader::new(socket).lines().map_while(Result::ok);
    while socket.write_all(line.as_bytes()).is_ok()
        && let Some(request) = requests.next()
    {
        let value = match request.as_str() {
            ENERGY_REQUEST => device.total_energy_consumption(),
            _ => device.power_usage().map(u64::from),
        };
        line = match value {
            Ok(value) => format!("{value}\n"),
            Err(error) => fault_line(&card_fault(error)),
        };
    }
    Ok(())
}

fn fault_line(fault: &Fault) -> String {
    format!("{}\t{}\n", fault.message.replace(['\n', '\t'], " "), fault.help)
}

fn find_card<'a>(nvml: &'a Nvml, card: Option<&str>) -> Result<Device<'a>, Fault> {
    let count = nvml.device_count().map_err(card_fault)?;
    let help = "set `card` to an index, a UUID or a PCI address that `nvidia-smi` shows";
    if card.is_none() && count != 1 {
        return Err(Fault::new(format!("this host has {count} NVIDIA cards"), help));
    }
    let card = card.unwrap_or("0");
    let found = match card.parse() {
        Ok(index) => nvml.device_by_index(index),
        Err(_) if card.contains(':') => nvml.device_by_pci_bus_id(card),
        Err(_) => nvml.device_by_uuid(card),
    };
    found.map_err(|error| Fault::with_cause(format!("NVML has no card `{card}`"), &error, help))
}

fn card_fault(error: NvmlError) -> Fault {
    Fault::with_cause("NVML cannot read the card", &error, DRIVER_HELP)
}
