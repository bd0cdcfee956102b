//! Tests the search for sticks on made-up `/sys` and `/dev` folders, which follow the kernel's
//! `Documentation/ABI` for USB and PCI.

use std::fs;

use tempfile::TempDir;

use super::plugged::USB_IDS;
use super::*;

struct FakeHost(TempDir);

impl FakeHost {
    fn write(&self, path: &str, content: &str) {
        let path = self.0.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, format!("{content}\n")).unwrap();
    }

    /// Adds a USB device. `peer` is the kernel's name for the other port of the same socket.
    fn plug(&self, port: &str, id: &str, speed: &str, peer: Option<&str>) {
        let (vendor, product) = id.split_once(':').unwrap();
        let (bus, _) = port.split_once('-').unwrap();
        let attributes = [
            ("idVendor", vendor),
            ("idProduct", product),
            ("speed", speed),
            ("busnum", bus),
            ("devnum", "12"),
            ("port/connect_type", "hotplug"),
        ];
        for (name, value) in attributes {
            self.write(&format!("{USB_DEVICES}/{port}/{name}"), value);
        }
        self.write(&format!("dev/bus/usb/{bus:0>3}/012"), "");
        if let Some(peer) = peer {
            let link = self.0.path().join(format!("{USB_DEVICES}/{port}/port/peer"));
            std::os::unix::fs::symlink(format!("../../../usb9/9-0:1.0/{peer}"), link).unwrap();
        }
    }

    fn new() -> (Self, StickFinder) {
        let folder = tempfile::tempdir().unwrap();
        let sticks = StickFinder { system_root: folder.path().into() };
        (Self(folder), sticks)
    }
}

#[test]
fn sticks_are_found_by_both_usb_ids_and_other_devices_are_ignored() {
    let (host, sticks) = FakeHost::new();
    let fault = sticks.find(Stick::Coral, None).unwrap_err();
    assert!(fault.message.contains("no Coral is plugged in"));
    // The devices are a hub, a Coral that has booted, a Coral that has not, and another product of
    // Google.
    host.plug("2-1", "05e3:0626", "5000", None);
    host.plug("2-1.4", "18d1:9302", "5000", None);
    host.plug("1-3", "1a6e:089a", "480", None);
    host.plug("1-4", "18d1:4ee7", "480", None);
    host.write(&format!("{USB_DEVICES}/2-1.4:1.0/bInterfaceClass"), "ff");

    let [slow, fast] = sticks.list(Stick::Coral).try_into().unwrap();
    assert_eq!(slow.name(), "coral:1-3");
    assert_eq!((slow.has_booted, slow.link.is_below_usb3()), (false, true));
    assert_eq!((fast.has_booted, fast.link.is_below_usb3()), (true, false));
    assert_eq!(fast.address(), "/sys/bus/usb/devices/2-1.4");
    assert_eq!(fast.link.hubs, ["2-1"]);
    assert_eq!(sticks.check_can_open(&fast), Ok(()));
    assert_eq!(sticks.list(Stick::Ncs2), []);

    for port in [None, Some("0")] {
        let help = sticks.find(Stick::Coral, port).unwrap_err().help;
        assert!(help.contains("`coral:1-3`, `coral:2-1.4`"));
    }
}

#[test]
fn an_ncs2_keeps_its_name_when_it_boots_onto_the_other_bus() {
    // (the USB 2 port, its `peer` link, the USB 3 port, its `peer` link)
    let cases = [
        ("1-2", "usb2-port2", "2-2", "usb1-port2"),
        ("9-1.3", "10-1-port3", "10-1.3", "9-1-port3"),
    ];
    for (slow, fast_peer, fast, slow_peer) in cases {
        let (before, unbooted) = FakeHost::new();
        let (after, booted) = FakeHost::new();
        before.plug(slow, "03e7:2485", "480", Some(fast_peer));
        after.plug(fast, "03e7:f63b", "5000", Some(slow_peer));
        for asked in [slow, fast] {
            let [before, after] =
                [&unbooted, &booted].map(|host| host.find(Stick::Ncs2, Some(asked)).unwrap());
            assert_eq!([before.stable_port(), after.stable_port()], [fast; 2]);
            assert_eq!(before.address(), slow);
            assert_eq!(unbooted.check_can_open(&before), Ok(()));
            assert!(booted.check_can_open(&after).unwrap_err().message.contains("already booted"));
        }
    }
}

#[test]
fn without_peer_links_an_opened_ncs2_is_the_only_stick_that_has_just_booted() {
    let (host, sticks) = FakeHost::new();
    host.plug("2-2", "03e7:f63b", "5000", None);
    host.plug("1-1.1", "03e7:2485", "480", None);
    let earlier = sticks.list(Stick::Ncs2);
    let opened = sticks.find(Stick::Ncs2, Some("1-1.1")).unwrap();
    fs::remove_dir_all(host.0.path().join(USB_DEVICES).join("1-1.1")).unwrap();
    assert_eq!(sticks.find_after_opening(&opened, &earlier), None);
    host.plug("2-1", "03e7:f63b", "5000", None);
    assert_eq!(sticks.find_after_opening(&opened, &earlier).unwrap().link.port, "2-1");
    host.plug("2-3", "03e7:f63b", "5000", None);
    assert_eq!(sticks.find_after_opening(&opened, &earlier), None);
}

fn find_card(sticks: &StickFinder) -> PluggedStick {
    sticks.find(Stick::Coral, Some("0000:03:00.0")).unwrap()
}

#[test]
fn a_card_is_named_by_its_address_and_needs_its_driver_and_its_device_file() {
    let (host, sticks) = FakeHost::new();
    let card = format!("{PCI_DEVICES}/0000:03:00.0");
    host.write(&format!("{card}/vendor"), "0x1ac1");
    host.write(&format!("{card}/device"), "0x089a");
    host.write(&format!("{card}/current_link_speed"), "5.0 GT/s PCIe");
    assert!(sticks.check_can_open(&find_card(&sticks)).unwrap_err().help.contains("modprobe apex"));
    host.write(&format!("{card}/apex/apex_1/dev"), "120:1");
    assert!(sticks.check_can_open(&find_card(&sticks)).unwrap_err().help.contains("container"));
    host.write("dev/apex_1", "");
    assert_eq!(sticks.check_can_open(&find_card(&sticks)), Ok(()));
    assert_eq!(find_card(&sticks).address(), "/dev/apex_1");
    assert_eq!(find_card(&sticks).link.speed_mbps, Some(5000.0));
}

#[test]
fn the_udev_rules_cover_every_id() {
    let rules = include_str!("../../../../deploy/99-wattrig.rules");
    for id in USB_IDS.iter().flat_map(|ids| [ids.before_boot, ids.after_boot]) {
        let (vendor, product) = id.split_once(':').unwrap();
        let rule = format!(r#"ATTRS{{idVendor}}=="{vendor}", ATTRS{{idProduct}}=="{product}""#);
        assert!(rules.contains(&rule), "{id}");
    }
}
