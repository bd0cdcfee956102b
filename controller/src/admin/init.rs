//! `wattrig init`: creates a lab's folder, with a certificate authority, a TLS certificate for the
//! controller and for each host, and a first lab file.

use std::collections::BTreeMap;
use std::io::Write;
use std::net::{IpAddr, Ipv6Addr};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use wattrig_proto::tls::{Authority, Credentials, Role};
use wattrig_proto::{DEVICE_AGENT_PORT, POWER_AGENT_PORT};
use wattrig_types::Fault;

pub use crate::lab::AgentKind;
use crate::lab::{Lab, strip_port};

pub const LAB_FILE: &str = "lab.toml";
const CONTROLLER_FILE: &str = "tls/controller.pem";
const AUTHORITY_KEY_FILE: &str = "tls/ca.key";
const AUTHORITY_CERTIFICATE_FILE: &str = "tls/ca.crt";
const AUTHORITY_HELP: &str = "put both ca.key and ca.crt back; or move the folder tls away to \
                              start a new authority, and then give every host its new .pem file";
/// A certificate that expires within this time is renewed, and `wattrig doctor` warns about it.
pub(crate) const RENEWAL_MARGIN: Duration = Duration::from_secs(30 * 24 * 3600);

#[derive(Clone, Debug, PartialEq)]
pub struct LabHost {
    pub name: String,
    pub address: String, // The agent's `host:port`.
    pub agent: AgentKind,
    /// Whether the address is one DNS name for many hosts, which share the certificate.
    pub is_fleet: bool,
}

/// What [`init`] did, and what it leaves to the user.
pub struct InitOutcome {
    /// The files that were written, relative to the lab's folder.
    pub files: Vec<PathBuf>,
    pub certified: Vec<LabHost>, // The hosts that got a new certificate.
    /// Each line that the user must add to an existing lab file, and where. `init` never edits it.
    pub missing_lines: Vec<String>,
}

/// The path (relative to the lab's folder) and the text of each file that is to be written.
type NewFiles = Vec<(PathBuf, String)>;

impl LabHost {
    /// Parses `[NAME=]HOST[:PORT]`, as the command line gives it.
    pub fn parse(text: &str, agent: AgentKind) -> Self {
        let (name, host) = text.split_once('=').unwrap_or(("", text));
        let port = match agent {
            AgentKind::Device => DEVICE_AGENT_PORT,
            AgentKind::Power => POWER_AGENT_PORT,
        };
        let address = match host.parse::<Ipv6Addr>() {
            Ok(ipv6) => format!("[{ipv6}]:{port}"),
            Err(_) if strip_port(host).is_some() => host.into(),
            Err(_) => format!("{host}:{port}"),
        };
        let mut lab_host = Self { name: name.into(), address, agent, is_fleet: false };
        if name.is_empty() {
            lab_host.name = default_name(lab_host.name_or_ip());
        }
        lab_host
    }

    pub fn name_or_ip(&self) -> &str {
        strip_port(&self.address).expect("the address has a port")
    }

    pub fn port(&self) -> &str {
        &self.address[self.name_or_ip().len() + 1..]
    }

    /// Returns the path of the host's certificate, relative to the lab's folder.
    pub fn certificate_path(&self) -> PathBuf {
        format!("tls/hosts/{}.pem", self.name).into()
    }

    fn toml_line(&self) -> String {
        format!("{} = {:?}", toml_key(&self.name), self.address)
    }
}

/// Returns a DNS name up to its first dot, or a name like `host-10-0-0-2` for an IP address.
fn default_name(host: &str) -> String {
    let host = host.trim_matches(['[', ']']);
    if host.parse::<IpAddr>().is_ok() {
        return format!("host-{}", host.replace(['.', ':'], "-"));
    }
    host.split('.').next().unwrap_or(host).into()
}

fn toml_key(name: &str) -> String {
    let is_bare_key = name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    if is_bare_key { name.into() } else { format!("{name:?}") }
}

/// Sets up the lab in `folder` for the `given` hosts. New certificates are valid for `lifetime`. In
/// an existing lab, it only writes the certificates that are missing, unusable or about to expire.
pub fn init(
    folder: &Path,
    mut given: Vec<LabHost>,
    lifetime: Duration,
) -> Result<InitOutcome, Fault> {
    let lab_path = folder.join(LAB_FILE);
    let lab = if lab_path.exists() { Some(Lab::parse_file(&lab_path)?) } else { None };
    // A new lab needs a device agent, so this machine becomes one if none is given.
    if lab.is_none() && given.iter().all(|host| host.agent == AgentKind::Power) {
        given.insert(0, LabHost::parse("local=127.0.0.1", AgentKind::Device));
    }
    let hosts = merge_and_check_hosts(lab.as_ref(), &given)?;
    let mut files = NewFiles::new();
    let authority = read_or_create_authority(folder, &mut files)?;
    let expires = Timestamp::now() + lifetime;
    if valid_credentials(&folder.join(CONTROLLER_FILE), Role::Controller, &authority).is_none() {
        files.push((CONTROLLER_FILE.into(), authority.for_controller(expires)?));
    }
    let mut certified = Vec::new();
    for host in hosts.into_values() {
        let path = host.certificate_path();
        let existing = valid_credentials(&folder.join(&path), Role::Host, &authority);
        if !existing.is_some_and(|credentials| credentials.is_valid_for(host.name_or_ip())) {
            files.push((path, authority.for_host(host.name_or_ip(), expires)?));
            certified.push(host);
        }
    }
    if lab.is_none() {
        files.push((LAB_FILE.into(), lab_file_text(&given)));
    }
    let missing_lines = lab.map(|lab| missing_lines(&lab, &given)).unwrap_or_default();
    // Nothing is written until every check has passed.
    files.iter().try_for_each(|(file, text)| write(folder, file, text))?;
    let files = files.into_iter().map(|(file, _)| file).collect();
    Ok(InitOutcome { files, certified, missing_lines })
}

/// Returns the credentials at `path`, if `authority` issued them and they do not expire soon.
fn valid_credentials(path: &Path, role: Role, authority: &Authority) -> Option<Credentials> {
    let credentials = Credentials::read(path, role).ok()?;
    let expires_soon = credentials.expires <= Timestamp::now() + RENEWAL_MARGIN;
    (authority.is_listed_in(&credentials) && !expires_soon).then_some(credentials)
}

fn missing_lines(lab: &Lab, given: &[LabHost]) -> Vec<String> {
    let mut lines = Vec::new();
    if lab.tls.is_none() {
        lines.push(format!("as its first line: tls = {CONTROLLER_FILE:?}"));
    }
    let unlisted = given.iter().filter(|host| lab.agents().all(|(name, _)| *name != host.name));
    lines.extend(unlisted.map(|host| format!("under [hosts]: {}", host.toml_line())));
    lines
}

fn merge_and_check_hosts(
    lab: Option<&Lab>,
    given: &[LabHost],
) -> Result<BTreeMap<String, LabHost>, Fault> {
    let mut hosts = BTreeMap::new();
    for host in lab.into_iter().flat_map(listed_hosts).chain(given.iter().cloned()) {
        let LabHost { name, address, .. } = &host;
        if name.is_empty() || name.contains(|c: char| c == '/' || c.is_control()) {
            let help = "write a host as [NAME=]HOST[:PORT], such as pi4.lab or pi4=192.168.1.20";
            return Err(Fault::new(format!("`{name}` at {address} is not a valid host"), help));
        }
        if let Some(other) = hosts.insert(name.clone(), host.clone())
            && other.address != *address
        {
            let message = format!("both {} and {address} are called `{name}`", other.address);
            let help = format!(
                "give one of them another name, as in other={address}; to change a host's address, \
                 edit {LAB_FILE} and run `wattrig init`"
            );
            return Err(Fault::new(message, help));
        }
    }
    Ok(hosts)
}

/// Returns the lab's hosts. A host with a sensor, or on `POWER_AGENT_PORT`, runs a power agent.
fn listed_hosts(lab: &Lab) -> impl Iterator<Item = LabHost> {
    lab.agents().map(|(name, address)| {
        let mut sensors = lab.devices.values().flat_map(|device| &device.sensors);
        let is_power = sensors
            .any(|sensor| lab.fleet_of(&sensor.host).unwrap_or(&sensor.host) == name)
            || address.ends_with(&format!(":{POWER_AGENT_PORT}"));
        let agent = if is_power { AgentKind::Power } else { AgentKind::Device };
        let is_fleet = lab.fleets.contains_key(name);
        LabHost { name: name.clone(), address: address.clone(), agent, is_fleet }
    })
}

/// Reads the folder's certificate authority. If there is none, creates one, and adds it to `files`.
/// If the controller has a certificate, an authority has existed, so missing files are an error.
fn read_or_create_authority(folder: &Path, files: &mut NewFiles) -> Result<Authority, Fault> {
    let key_path = folder.join(AUTHORITY_KEY_FILE);
    let certificate_path = folder.join(AUTHORITY_CERTIFICATE_FILE);
    if !key_path.exists() && !certificate_path.exists() && !folder.join(CONTROLLER_FILE).exists() {
        let authority = Authority::new()?;
        files.push((AUTHORITY_KEY_FILE.into(), authority.key()));
        files.push((AUTHORITY_CERTIFICATE_FILE.into(), authority.certificate.clone()));
        files.push(("tls/.gitignore".into(), "*\n".into()));
        return Ok(authority);
    }
    let key = read_authority_file(&key_path)?;
    Authority::parse(&key, read_authority_file(&certificate_path)?).ok_or_else(|| {
        let message = format!("{} is damaged, or not the key of ca.crt", key_path.display());
        Fault::new(message, AUTHORITY_HELP)
    })
}

fn read_authority_file(path: &Path) -> Result<String, Fault> {
    wattrig_types::files::open(path).and_then(std::io::read_to_string).map_err(|error| {
        Fault::with_cause(format!("cannot read {}", path.display()), &error, AUTHORITY_HELP)
    })
}

fn lab_file_text(hosts: &[LabHost]) -> String {
    let mut text = format!("tls = {CONTROLLER_FILE:?}\n\n[hosts]\n");
    text.extend(hosts.iter().map(|host| host.toml_line() + "\n"));
    let power_host = hosts.iter().find(|host| host.agent == AgentKind::Power);
    let sensor = format!("{}/rail-a", power_host.map_or("HOST", |host| &host.name));
    for LabHost { name, .. } in hosts.iter().filter(|host| host.agent == AgentKind::Device) {
        let key = toml_key(&format!("{name}-cpu"));
        let cpu = format!("{name}/cpu");
        let stick = format!("{name}/coral:2-1");
        text += &format!(
            "\n[devices.{key}]\n\
             at = {cpu:?}    # or a stick, such as {stick:?}; `wattrig doctor` lists them\n\
             # sensor = {sensor:?}\n"
        );
    }
    text
}

fn write(folder: &Path, file: &Path, text: &str) -> Result<(), Fault> {
    let path = folder.join(file);
    let written = std::fs::create_dir_all(folder).and_then(|()| {
        if file == LAB_FILE { std::fs::write(&path, text) } else { write_secret(&path, text) }
    });
    let help = "use -o to choose a folder that you can write to";
    written.map_err(|error| {
        Fault::with_cause(format!("cannot write {}", path.display()), &error, help)
    })
}

/// Writes a file that only its owner can read. The file appears complete, or not at all.
fn write_secret(path: &Path, text: &str) -> std::io::Result<()> {
    let parent = path.parent().expect("the file is in the folder tls");
    std::fs::DirBuilder::new().recursive(true).mode(0o700).create(parent)?;
    let mut temporary = tempfile::NamedTempFile::new_in(parent)?;
    temporary.write_all(text.as_bytes())?;
    temporary.persist(path)?;
    Ok(())
}

#[test]
fn a_host_gets_a_default_name_and_the_port_of_its_kind_of_agent() {
    use AgentKind::{Device, Power};
    let cases = [
        ("pi4.lab", Device, "pi4", "pi4.lab:7447"),
        ("pi4.lab", Power, "pi4", "pi4.lab:7448"),
        ("a=pi4.lab:99", Power, "a", "pi4.lab:99"),
        ("10.0.0.2", Device, "host-10-0-0-2", "10.0.0.2:7447"),
        ("fd00::2", Device, "host-fd00--2", "[fd00::2]:7447"),
        ("b=[fd00::2]:99", Device, "b", "[fd00::2]:99"),
    ];
    for (text, agent, name, address) in cases {
        let want = LabHost { name: name.into(), address: address.into(), agent, is_fleet: false };
        assert_eq!(LabHost::parse(text, agent), want);
    }
}
