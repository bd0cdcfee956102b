use wattrig_proto::v1;

use super::fleet::Member;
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
fn mistakes_are_named() {
    let (host, fleet, both) =
        ("hosts.pi = 'a:1'", "fleets.pis = 'a:1'", "hosts.pi = 'a:1'\nfleets.pis = 'b:1'");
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

/// Each as `name=kind`, or `name=kind=port`, and then the kinds that every agent lists.
fn agent(name: &str, last: u8, devices: &str) -> Member {
    let device = |text: &str| {
        let words = Vec::from_iter(text.split('=').map(String::from));
        let link = words.get(2).map(|port| v1::Link { port: port.clone(), ..Default::default() });
        let (name, kind) = (words[0].clone(), words[1].clone());
        v1::Device { name, simulated: kind.starts_with("sim:"), kind, link, ..Default::default() }
    };
    let listed = devices.split_whitespace().chain(["cpu=cpu", "ncs2=ncs2", "sim:coral=sim:coral"]);
    let devices = Ok(Some(listed.map(device).collect()));
    Member { name: name.into(), address: ([10, 0, 0, last], 7447).into(), devices }
}

fn enlisted(device: &str, more: Option<Member>) -> Lab {
    let text = "hosts.supply = 's:1'\nfleets = { pis = 'a:1', meters = 'b:1', gone = 'c:1' }";
    let mut lab = parse(&format!("{text}\n[devices.d]\n{device}")).unwrap();
    let pis = [
        agent("a", 1, "left=coral=2-1 coral:2-1=coral=2-1 coral:2-2=coral=2-2"),
        agent("b", 2, "torch=command x=sim:coral=1-1 y=sim:coral=1-1 coral:2-1=coral=2-1"),
    ];
    let meters = [("m", 2), ("n", 1)]
        .map(|(name, last)| Member { devices: Ok(None), ..agent(name, last, "") });
    lab.enlist(&BTreeMap::from([
        ("pis".into(), Ok(pis.into_iter().chain(more).collect())),
        ("meters".into(), Ok(meters.into())),
        ("gone".into(), Err(Fault::new("no such name", ""))),
    ]));
    lab
}

#[test]
fn a_device_on_a_fleet_is_all_that_it_matches() {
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
        let lab = enlisted(&format!("at = '{at}'"), None);
        assert_eq!(lab.members("d").unwrap().join(" "), want, "{at}");
        assert_eq!(Vec::from_iter(lab.entries()), ["d"]);
    }
}

#[test]
fn a_sensor_on_a_fleet_is_the_one_at_its_devices_address() {
    let lab = enlisted(
        "at = 'pis/cpu'\ncount = 2\nsensor = ['meters/r', 'meters@10.0.0.2/s', 'supply/t']",
        None,
    );
    let LabRecord { hosts, devices, .. } = lab.record();
    assert_eq!((&*devices["d@a"].at, &*hosts["pis@a"]), ("pis@a/cpu", "10.0.0.1:7447"));
    assert_eq!(devices["d@a"].sensors, ["meters@n/r", "meters@m/s", "supply/t"]);
    assert_eq!(devices["d@b"].sensors[0], "meters@m/r");
}

#[test]
fn a_pool_that_is_not_whole_is_refused() {
    let third = || Some(agent("c", 3, ""));
    let down = Member { devices: Err(Fault::new("it is down", "")), ..agent("c", 3, "") };
    let cases = [
        ("at = 'pis/coral'", Some(down), "it is down"),
        ("at = 'pis/coral'\ncount = 4", third(), "is 4, but `pis/coral` finds 3 on 3 hosts"),
        ("at = 'pis/coral'\ncount = 2", None, "is 2, but `pis/coral` finds 3 on 2 hosts"),
        ("at = 'pis/ncs2'", None, "no `pis/ncs2` on the fleet's 2 hosts"),
        ("at = 'pis/cpu'\nsensor = 'meters/r'", third(), "`meters` has no agent at `10.0.0.3`"),
        ("at = 'meters/cpu'", None, "not the kind of agent"),
        ("at = 'pis@z/cpu'", None, "`pis` has no agent at `z`"),
        ("at = 'pis/cpu'\nsensor = 'meters@z/r'", None, "`meters` has no agent at `z`"),
        ("at = 'gone/cpu'", None, "no such name"),
        ("at = 'gone@a/cpu'", None, "no such name"),
        ("at = 'pis/cpu'\nsensor = 'gone/r'", None, "no such name"),
    ];
    for (device, more, want) in cases {
        let fault = enlisted(device, more).members("d").unwrap_err();
        assert!(fault.message.contains(want), "{device}: {fault:?}");
    }
}

#[test]
fn a_host_that_is_down_is_blamed_for_its_name_and_its_devices_still_share_their_sensors() {
    let down =
        || Some(Member { devices: Err(Fault::new("it is down", "")), ..agent("10.0.0.3", 3, "") });
    let lab = enlisted("at = 'pis/cpu'", down());
    assert!(lab.has("d@c") && lab.members("d@c").unwrap_err().message.ends_with("it is down"));
    assert_eq!(lab.members("d@a").unwrap(), ["d@a"]);
    for (at, cause) in
        [("pis@c", "it is down"), ("gone", "no such name"), ("gone@a", "no such name")]
    {
        let lab = enlisted(&format!("at = '{at}/cpu'\nsensor = 'meters@10.0.0.2/r'"), down());
        assert!(lab.members("d").unwrap_err().message.ends_with(cause), "{at}");
        assert_eq!(lab.unplaced["d"][0].to_string(), "meters@m/r");
    }
}
