//! The child that loads NVML. On the socket that is its standard input, it says what the card
//! offers, its UUID and its name. Then it answers each line, [`ENERGY`] or [`POWER`], with a
//! number. A fault is its message, a tab and its help.

use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::Path;

use nvml_wrapper::error::NvmlError;
use nvml_wrapper::{Device, Nvml};
use rustix::process::{Signal, set_parent_process_death_signal};
use wattrig_types::Fault;

/// The hidden command that runs it.
pub const COMMAND: &str = "nvml-reader";
/// Millijoules since the driver was loaded. A card from before 2017 offers only milliwatts.
pub(super) const ENERGY: &str = "energy";
pub(super) const POWER: &str = "power";
pub(super) const CHECK_THE_DRIVER: &str = "check that `nvidia-smi` shows the card and its power";

pub fn run(library: &Path, card: Option<&str>) -> Result<(), Fault> {
    // Stuck in the driver, it would never notice its agent go. If this fails, it still may.
    let _ = set_parent_process_death_signal(Some(Signal::KILL));
    let link = io::stdin().as_fd().try_clone_to_owned().map(UnixStream::from);
    let link = link.map_err(|error| Fault::caused("no link", &error, "start a power agent"))?;
    if let Err(fault) = serve(&link, library, card) {
        // Only an agent that has gone would miss it.
        let _ = (&link).write_all(line_of(&fault).as_bytes());
    }
    Ok(())
}

fn serve(mut link: &UnixStream, library: &Path, card: Option<&str>) -> Result<(), Fault> {
    let nvml = Nvml::builder().lib_path(library.as_os_str()).init().map_err(|error| {
        let help =
            "install NVIDIA's driver, or give the path of its libnvidia-ml.so.1 as `library`";
        Fault::caused("cannot start NVML", &error, help)
    })?;
    let (given, card) = (card.unwrap_or("0"), find(&nvml, card)?);
    let id = card.uuid().unwrap_or_else(|_| given.into());
    let counts = !matches!(
        card.total_energy_consumption(),
        Err(NvmlError::NotSupported | NvmlError::FailedToLoadSymbol(_))
    );
    let offers = if counts { ENERGY } else { POWER };
    let mut answer = format!("{offers} {id} {}\n", card.name().map_err(failed)?);
    let mut questions = BufReader::new(link).lines().map_while(Result::ok);
    while link.write_all(answer.as_bytes()).is_ok()
        && let Some(question) = questions.next()
    {
        let milli = match question.as_str() {
            ENERGY => card.total_energy_consumption(),
            _ => card.power_usage().map(u64::from),
        };
        answer = match milli {
            Ok(milli) => format!("{milli}\n"),
            Err(error) => line_of(&failed(error)),
        };
    }
    Ok(())
}

fn line_of(fault: &Fault) -> String {
    format!("{}\t{}\n", fault.message.replace(['\n', '\t'], " "), fault.help)
}

fn find<'a>(nvml: &'a Nvml, card: Option<&str>) -> Result<Device<'a>, Fault> {
    let count = nvml.device_count().map_err(failed)?;
    let help = "set `card` to an index, a UUID or a PCI address that `nvidia-smi` shows";
    let Some(card) = card.or((count == 1).then_some("0")) else {
        return Err(Fault::new(format!("this host has {count} NVIDIA cards"), help));
    };
    let found = match card.parse() {
        Ok(index) => nvml.device_by_index(index),
        Err(_) if card.contains(':') => nvml.device_by_pci_bus_id(card),
        Err(_) => nvml.device_by_uuid(card),
    };
    found.map_err(|error| Fault::caused(format!("NVML has no card `{card}`"), &error, help))
}

fn failed(error: NvmlError) -> Fault {
    Fault::caused("NVML cannot read the card", &error, CHECK_THE_DRIVER)
}
