//! Makes a lab's folder: its certificate authority, the certificates, and a first lab file.

use std::collections::BTreeMap;
use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use wattrig_proto::tls::{Authority, Credentials, Role};
use wattrig_proto::{DEVICE_AGENT_PORT, POWER_AGENT_PORT};
use wattrig_types::Fault;

use crate::lab::{Lab, without_port};

pub const LAB_FILE: &str = "lab.toml";
const CONTROLLER_FILE: &str = "tls/controller.pem";
const AUTHORITY_FILES: [&str; 2] = ["tls/ca.key", "tls/ca.crt"];
/// A certificate with less than this left is renewed, and `doctor` warns of it.
pub(crate) const NEAR_EXPIRY: Duration = Duration::from_secs(30 * 24 * 3600);

/// A host as the command line gives it: `[NAME=]HOST[:PORT]`.
#[derive(Clone, Debug, PartialEq)]
pub struct NewHost {
    pub name: String,
    pub address: String,
    pub is_power: bool,
    /// Many hosts, which share the certificate.
    pub is_fleet: bool,
}

pub struct Made {
    /// From the lab's folder.
    pub files: Vec<PathBuf>,
    /// Those whose certificates are new.
    pub certified: Vec<NewHost>,
    /// What the lab file, which is never changed, still needs.
    pub lacking: Vec<String>,
}

impl NewHost {
    pub fn parse(text: &str, is_power: bool) -> Self {
        let (name, host) =
            text.split_once('=').map_or((None, text), |(name, host)| (Some(name), host));
        let port = if is_power { POWER_AGENT_PORT } else { DEVICE_AGENT_PORT };
        let address = match host.parse::<std::net::Ipv6Addr>() {
            Ok(bare) => format!("[{bare}]:{port}"),
            Err(_) if without_port(host).is_some() => host.into(),
            Err(_) => format!("{host}:{port}"),
        };
        let mut this =
            Self { name: name.unwrap_or_default().into(), address, is_power, is_fleet: false };
        if this.name.is_empty() {
            this.name = match this.host().trim_matches(['[', ']']) {
                host if host.parse::<std::net::IpAddr>().is_ok() => {
                    format!("host-{}", host.replace(['.', ':'], "-"))
                }
                host => host.split('.').next().unwrap_or(host).into(),
            };
        }
        this
    }

    pub fn host(&self) -> &str {
        without_port(&self.address).expect("it has a port")
    }

    pub fn port(&self) -> &str {
        &self.address[self.host().len() + 1..]
    }

    /// From the lab's folder.
    pub fn file(&self) -> PathBuf {
        format!("tls/hosts/{}.pem", self.name).into()
    }

    fn key(&self) -> String {
        let is_bare = self.name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
        if is_bare { self.name.clone() } else { format!("{:?}", self.name) }
    }

    fn line(&self) -> String {
        format!("{} = {:?}", self.key(), self.address)
    }
}

/// It keeps what is there and sound, so that running it again adds a host, or renews what is due.
pub fn init(folder: &Path, mut given: Vec<NewHost>, lifetime: Duration) -> Result<Made, Fault> {
    let path = folder.join(LAB_FILE);
    let lab = path.exists().then(|| Lab::read_file_only(&path)).transpose()?;
    if lab.is_none() && given.iter().all(|host| host.is_power) {
        given.insert(0, NewHost::parse("local=127.0.0.1", false));
    }
    let hosts = all_hosts(lab.as_ref(), &given)?;
    let mut files = Vec::new();
    let authority = authority(folder, &mut files)?;
    let (now, mut certified) = (Timestamp::now(), Vec::new());
    let sound = |file: &Path, role| {
        let credentials = Credentials::read(&folder.join(file), role).ok();
        credentials.filter(|own| authority.has_issued(own) && own.expires > now + NEAR_EXPIRY)
    };
    if sound(CONTROLLER_FILE.as_ref(), Role::Controller).is_none() {
        files.push((CONTROLLER_FILE.into(), authority.for_controller(now + lifetime)?));
    }
    for host in hosts.into_values() {
        if !sound(&host.file(), Role::Host).is_some_and(|own| own.is_for(host.host())) {
            files.push((host.file(), authority.for_host(host.host(), now + lifetime)?));
            certified.push(host);
        }
    }

    let mut lacking = Vec::new();
    match lab {
        None => files.push((LAB_FILE.into(), lab_file(&given))),
        Some(lab) => {
            lacking.extend(
                (!lab.uses_tls()).then(|| format!("as its first line: tls = {CONTROLLER_FILE:?}")),
            );
            let unlisted =
                given.iter().filter(|host| lab.agents().all(|(name, _)| *name != host.name));
            lacking.extend(unlisted.map(|host| format!("under [hosts]: {}", host.line())));
        }
    }
    // Nothing is written until all is known to be right.
    files.iter().try_for_each(|(file, text)| write(folder, file, text))?;
    Ok(Made { files: files.into_iter().map(|(file, _)| file).collect(), certified, lacking })
}

fn all_hosts(lab: Option<&Lab>, given: &[NewHost]) -> Result<BTreeMap<String, NewHost>, Fault> {
    let listed = lab.iter().flat_map(|lab| {
        lab.agents().map(|(name, address)| {
            let mut sensors = lab.devices.values().flat_map(|one| &one.sensors);
            let is_power = sensors
                .any(|sensor| lab.fleet_of(&sensor.host).unwrap_or(&sensor.host) == name)
                || address.ends_with(&format!(":{POWER_AGENT_PORT}"));
            let is_fleet = lab.fleets.contains_key(name);
            NewHost { name: name.clone(), address: address.clone(), is_power, is_fleet }
        })
    });
    let mut hosts = BTreeMap::<String, NewHost>::new();
    for host in listed.chain(given.iter().cloned()) {
        if host.name.is_empty() || host.name.contains(|c: char| c == '/' || c.is_control()) {
            let help = "write a host as [NAME=]HOST[:PORT], such as pi4.lab or pi4=192.168.1.20";
            return Err(Fault::new(
                format!("`{}` at {} is no host", host.name, host.address),
                help,
            ));
        }
        if let Some(twin) = hosts
            .insert(host.name.clone(), host.clone())
            .filter(|twin| twin.address != host.address)
        {
            return Err(Fault::new(
                format!("both {} and {} are called `{}`", twin.address, host.address, host.name),
                format!(
                    "name one, as in other={}; to move a host, change {LAB_FILE} and run `wattrig init`",
                    host.address
                ),
            ));
        }
    }
    Ok(hosts)
}

/// The folder's own; or a new one, whose files are added.
fn authority(folder: &Path, files: &mut Vec<(PathBuf, String)>) -> Result<Authority, Fault> {
    let paths = AUTHORITY_FILES.map(|file| folder.join(file));
    if paths.iter().chain([&folder.join(CONTROLLER_FILE)]).all(|path| !path.exists()) {
        let authority = Authority::new()?;
        let texts = [authority.key(), authority.certificate.clone()];
        files.extend(AUTHORITY_FILES.map(PathBuf::from).into_iter().zip(texts));
        files.push(("tls/.gitignore".into(), "*\n".into()));
        return Ok(authority);
    }
    let help = "put both ca.key and ca.crt back; or move the folder tls away to start a new authority, \
                and then give every host its new file";
    let [key, certificate] = paths.each_ref().map(|path| {
        wattrig_types::files::open(path)
            .and_then(std::io::read_to_string)
            .map_err(|error| Fault::caused(format!("cannot read {}", path.display()), &error, help))
    });
    Authority::parse(&key?, certificate?).ok_or_else(|| {
        Fault::new(format!("{} is damaged, or not the key of ca.crt", paths[0].display()), help)
    })
}

fn lab_file(hosts: &[NewHost]) -> String {
    let mut text = format!("tls = {CONTROLLER_FILE:?}\n\n[hosts]\n");
    text.extend(hosts.iter().map(|host| host.line() + "\n"));
    let meter = hosts.iter().find(|host| host.is_power).map_or("HOST", |host| &host.name);
    for host in hosts.iter().filter(|host| !host.is_power) {
        let name = &host.name;
        text += &format!(
            "\n[devices.{}]\nat = {:?}    # or a stick, such as {:?}; `wattrig doctor` lists them\n# sensor = {:?}\n",
            NewHost { name: format!("{name}-cpu"), ..host.clone() }.key(),
            format!("{name}/cpu"),
            format!("{name}/coral:2-1"),
            format!("{meter}/rail-a"),
        );
    }
    text
}

/// Whole or not at all. Only its owner can read a file in `tls`.
fn write(folder: &Path, file: &Path, text: &str) -> Result<(), Fault> {
    let path = folder.join(file);
    let written = || {
        std::fs::create_dir_all(folder)?;
        if file == LAB_FILE {
            return std::fs::write(&path, text);
        }
        let parent = path.parent().expect("it is in tls");
        std::fs::DirBuilder::new().recursive(true).mode(0o700).create(parent)?;
        let mut partial = tempfile::NamedTempFile::new_in(parent)?;
        partial.write_all(text.as_bytes())?;
        Ok(partial.persist(&path).map(drop)?)
    };
    written().map_err(|error| {
        Fault::caused(
            format!("cannot write {}", path.display()),
            &error,
            "choose a folder that you can write to with -o",
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_gets_a_name_and_its_kinds_port() {
        let cases = [
            ("pi4.lab", false, "pi4", "pi4.lab:7447"),
            ("pi4.lab", true, "pi4", "pi4.lab:7448"),
            ("a=pi4.lab:99", true, "a", "pi4.lab:99"),
            ("10.0.0.2", false, "host-10-0-0-2", "10.0.0.2:7447"),
            ("fd00::2", false, "host-fd00--2", "[fd00::2]:7447"),
            ("b=[fd00::2]:99", false, "b", "[fd00::2]:99"),
        ];
        for (text, is_power, name, address) in cases {
            assert_eq!(
                NewHost::parse(text, is_power),
                NewHost { name: name.into(), address: address.into(), is_power, is_fleet: false }
            );
        }
    }
}
