//! Tests how lab files are read, and how their fleets are expanded into hosts and pools.

use wattrig_proto::v1;

use super::fleet::FleetMember;
use super::*;

fn parse(text: &str) -> Result<Lab, Fault> {
    Lab::parse(Path::new("lab.toml"), text)
}

#[test]
fn a_sensor_is_one_name_or_a_list() {
    for (sensor, want) in [("'pi/x'", vec!["pi/x"]), ("['pi/x', 'pi/y']", vec!["pi/x", "pi/y"])] {
        let text =
            format!("hosts.pi = '[::1]:7447'\n[devices.a]\nat = 'pi/cpu'\nsensor = {sensor}");
        assert_eq!(parse(&text).unwrap().record().devices["a"].sensors, want);
    }
}

#[test]
fn a_mistake_in_the_file_gets_a_message_and_help() {
    let host = "hosts.pi = 'a:1'";
    let fleet = "fleets.pis = 'a:1'";
    let both = "hosts.pi = 'a:1'\nfleets.pis = 'b:1'";
    // (the file's hosts, the keys of its device, a part of the message, a part of the help)
    let cases = [
        ("hosts.pi = 'pi.lab'", "at = 'pi/cpu'", "the host `pi` is at `pi.lab`", "7447"),
        ("fleets.pis = 'pi.lab'", "at = 'pis/cpu'", "the fleet `pis` is at `pi.lab`", "7447"),
        ("hosts.pi4 = 'a:1'", "at = 'pi/cpu'", "names the host `pi`", "mean `pi4`"),
        (fleet, "at = 'pi/cpu'", "names the host `pi`", "mean `pis`"),
        (fleet, "at = 'pi@a/cpu'", "names the host `pi@a`", "`pis`"),
        (host, "at = 'cpu'", "lab.toml:3: `cpu` is not a host and a name", "at = "),
        (host, "at = 'pi/cpu'\nsensors = 'pi/x'", "lab.toml:4: unknown key", "`sensor`"),
        (host, "at = 'pi/cpu'\ncount = 2", "has a `count`, but is on one host", "[fleets]"),
        (fleet, "at = 'pis/cpu'\ncount = 0", "a `count` of 0", "1 or more"),
        (fleet, "at = 'pis@a/*'", "every device of one host", "whole fleet"),
        (both, "at = 'pi/cpu'\nsensor = 'pis/x'", "its sensor is on a whole fleet", "pis@HOST/x"),
        ("hosts.a = 'a:1'\nfleets.a = 'b:1'", "at = 'a/cpu'", "the name `a`", "rename"),
        ("hosts.'a@b' = 'a:1'\nfleets.a = 'b:1'", "at = 'a/cpu'", "the name `a@b`", "rename"),
        ("fleets.'a@b' = 'b:1'", "at = 'a@b/cpu'", "the name `a@b`", "rename"),
        (fleet, "at = 'pis/cpu'\n[devices.'a@b']\nat = 'pis/cpu'", "the name `a@b`", "rename"),
    ];
    for (hosts, device, message, help) in cases {
        let fault = parse(&format!("{hosts}\n[devices.a]\n{device}")).unwrap_err();
        assert!(fault.message.contains(message) && fault.help.contains(help), "{fault:?}");
    }
}

/// Parses `name=kind` or `name=kind=port`.
fn device(text: &str) -> v1::Device {
    let words: Vec<&str> = text.split('=').collect();
    let link = words.get(2).map(|&port| v1::Link { port: port.into(), ..Default::default() });
    let simulated = words[1].starts_with("sim:");
    let name = words[0].into();
    v1::Device { name, kind: words[1].into(), simulated, link, ..Default::default() }
}

/// Returns an agent that lists `devices`, and the kinds that all agents list.
fn agent(name: &str, last_octet: u8, devices: &str) -> FleetMember {
    let listed = devices.split_whitespace().chain(["cpu=cpu", "ncs2=ncs2", "sim:coral=sim:coral"]);
    let devices = Ok(Some(listed.map(device).collect()));
    FleetMember { name: name.into(), address: ([10, 0, 0, last_octet], 7447).into(), devices }
}

fn agent_that_is_down(name: &str) -> FleetMember {
    FleetMember { devices: Err(Fault::new("it is down", "")), ..agent(name, 3, "") }
}

/// Returns a lab with one device, `d`, whose keys are `device`. Its fleet `pis` has two device
/// agents and any `extra_member`, `meters` has two power agents, and `gone` cannot be looked up.
fn expanded_lab(device: &str, extra_member: Option<FleetMember>) -> Lab {
    let text = "hosts.supply = 's:1'\nfleets = { pis = 'a:1', meters = 'b:1', gone = 'c:1' }";
    let mut lab = parse(&format!("{text}\n[devices.d]\n{device}")).unwrap();
    let pis = [
        agent("a", 1, "left=coral=2-1 coral:2-1=coral=2-1 coral:2-2=coral=2-2"),
        agent("b", 2, "torch=command x=sim:coral=1-1 y=sim:coral=1-1 coral:2-1=coral=2-1"),
    ];
    let meters = [("m", 2), ("n", 1)]
        .map(|(name, last_octet)| FleetMember { devices: Ok(None), ..agent(name, last_octet, "") });
    lab.expand_fleets(&BTreeMap::from([
        ("pis".into(), Ok(pis.into_iter().chain(extra_member).collect())),
        ("meters".into(), Ok(meters.into())),
        ("gone".into(), Err(Fault::new("no such name", ""))),
    ]));
    lab
}

#[test]
fn a_device_on_a_fleet_becomes_a_pool_of_all_matching_devices() {
    let cases = [
        ("pis/coral", "d@a/left d@a/coral:2-2 d@b/coral:2-1"),
        ("pis/coral:2-2", "d@a"),
        ("pis/coral:2-1", "d@a d@b"),
        ("pis/torch", "d@b"),
        ("pis/command", "d@b/torch"),
        ("pis/cpu", "d@a d@b"),
        ("pis/sim:3ms", "d@a d@b"),
        ("pis/sim:coral", "d@a d@b/x d@b/y"),
        ("pis/*", "d@a/left d@a/coral:2-2 d@b/torch d@b/x d@b/y d@b/coral:2-1"),
        ("pis@b/coral", "d"),
    ];
    for (at, want) in cases {
        let lab = expanded_lab(&format!("at = '{at}'"), None);
        assert_eq!(lab.members("d").unwrap().join(" "), want, "{at}");
        assert_eq!(Vec::from_iter(lab.names_without_pool_members()), ["d"]);
    }
}

#[test]
fn a_sensor_on_a_fleet_is_found_at_the_ip_address_of_its_device() {
    let sensors = "['meters/r', 'meters@10.0.0.2/s', 'supply/t']";
    let lab = expanded_lab(&format!("at = 'pis/cpu'\ncount = 2\nsensor = {sensors}"), None);
    let LabRecord { hosts, devices, .. } = lab.record();
    assert_eq!((&*devices["d@a"].at, &*hosts["pis@a"]), ("pis@a/cpu", "10.0.0.1:7447"));
    assert_eq!(devices["d@a"].sensors, ["meters@n/r", "meters@m/s", "supply/t"]);
    assert_eq!(devices["d@b"].sensors[0], "meters@m/r");
}

#[test]
fn an_incomplete_pool_is_refused() {
    let empty = agent("c", 3, "");
    let cases = [
        ("at = 'pis/coral'", Some(agent_that_is_down("c")), "it is down"),
        ("at = 'pis/coral'\ncount = 4", Some(empty), "is 4, but `pis/coral` finds 3 on 3 hosts"),
        ("at = 'pis/coral'\ncount = 2", None, "is 2, but `pis/coral` finds 3 on 2 hosts"),
        ("at = 'pis/ncs2'", None, "no `pis/ncs2` on the fleet's 2 hosts"),
        (
            "at = 'pis/cpu'\nsensor = 'meters/r'",
            Some(agent("c", 3, "")),
            "`meters` has no agent at `10.0.0.3`",
        ),
        ("at = 'meters/cpu'", None, "not the kind of agent"),
        ("at = 'pis@z/cpu'", None, "`pis` has no agent at `z`"),
        ("at = 'pis/cpu'\nsensor = 'meters@z/r'", None, "`meters` has no agent at `z`"),
        ("at = 'gone/cpu'", None, "no such name"),
        ("at = 'gone@a/cpu'", None, "no such name"),
        ("at = 'pis/cpu'\nsensor = 'gone/r'", None, "no such name"),
    ];
    for (device, extra_member, want) in cases {
        let fault = expanded_lab(device, extra_member).members("d").unwrap_err();
        assert!(fault.message.contains(want), "{device}: {fault:?}");
    }
}

#[test]
fn a_device_on_a_host_that_is_down_reports_that_cause_and_still_shares_its_sensors() {
    let lab = expanded_lab("at = 'pis/cpu'", Some(agent_that_is_down("10.0.0.3")));
    assert!(lab.has("d@c") && lab.members("d@c").unwrap_err().message.ends_with("it is down"));
    assert_eq!(lab.members("d@a").unwrap(), ["d@a"]);
    let cases = [("pis@c", "it is down"), ("gone", "no such name"), ("gone@a", "no such name")];
    for (at, cause) in cases {
        let device = format!("at = '{at}/cpu'\nsensor = 'meters@10.0.0.2/r'");
        let lab = expanded_lab(&device, Some(agent_that_is_down("10.0.0.3")));
        assert!(lab.members("d").unwrap_err().message.ends_with(cause), "{at}");
        assert_eq!(lab.sensors_of_unlocated["d"][0].to_string(), "meters@m/r");
    }
}
