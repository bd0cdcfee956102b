//! Warns about the USB links and the clock speeds of the sticks, which are USB accelerators.

use std::collections::BTreeMap;

use wattrig_records::{DeviceRecord, RunRecord};

use crate::findings::{Finding, FindingCode};

pub(crate) fn check(record: &RunRecord) -> Vec<Finding> {
    let of_devices = record.devices.iter().flat_map(|device| {
        let found = [usb2_link(device), unknown_link(device), unconfirmed_clock_speed(device)];
        found.into_iter().flatten().map(|finding| finding.with_subject("device", &device.name))
    });
    of_devices.chain(shared_hubs(record)).collect()
}

fn usb2_link(device: &DeviceRecord) -> Option<Finding> {
    let speed = device.link.as_ref().filter(|link| link.is_below_usb3())?.speed_mbps?;
    let example = match device.kind.ends_with("coral") {
        true => {
            "On USB 2 a Coral needs about 9.5 ms to run MobileNet v1, and on USB 3 about 2.4 ms."
        }
        false => {
            "On USB 2 an NCS2 needs about 119 ms to run SSD MobileNet v2, and on USB 3 about 80 ms."
        }
    };
    let name = &device.name;
    let message = format!("`{name}` is connected at {speed} Mb/s, though the stick can do USB 3");
    let help = format!(
        "use a USB 3 port, cable and hub, unless this link is what you want to measure. {example}"
    );
    Some(Finding::new(FindingCode::Usb2Link, message, help))
}

/// A stick connects again after it boots, maybe at another port. `link_before` is its old link.
fn unknown_link(device: &DeviceRecord) -> Option<Finding> {
    let (Some(before), None) = (&device.link_before, &device.link) else { return None };
    let message = format!(
        "`{}` disconnected from the port {} when it booted, and its new port was not found, so its link's speed is unknown",
        device.name, before.port
    );
    let help = "look at `lsusb -t` during a run: the stick should show 5000M, which is USB 3";
    Some(Finding::new(FindingCode::LinkUnknown, message, help))
}

fn unconfirmed_clock_speed(device: &DeviceRecord) -> Option<Finding> {
    device.clock().filter(|&clock| clock == "unconfirmed")?;
    let message = format!(
        "libedgetpu did not confirm the clock speed of `{}`, and the standard build (Google's -std package) silently changes clock=max (500 MHz) to clock=std (250 MHz)",
        device.name
    );
    let help = "do not publish this run's clock speed; follow the steps that `wattrig install \
                coral` prints, to get a build of libedgetpu that confirms the clock speed";
    Some(Finding::new(FindingCode::ClockUnconfirmed, message, help))
}

fn shared_hubs(record: &RunRecord) -> Vec<Finding> {
    let mut names_by_hub = BTreeMap::<_, Vec<String>>::new();
    for device in &record.devices {
        // `hubs` starts at the host, so sticks that share any hub share the first one.
        if let Some(hub) = device.link.as_ref().and_then(|link| link.hubs.first()) {
            names_by_hub.entry((&device.host, hub)).or_default().push(format!("`{}`", device.name));
        }
    }
    names_by_hub.retain(|_, names| names.len() > 1);
    let findings = names_by_hub.into_iter().map(|((host, hub), names)| {
        let names = names.join(" and ");
        let message =
            format!("{names} share the hub at {hub} on `{host}`, so they share the hub's bandwidth and power supply");
        let help = "a stick draws up to 900 mA: use a powered hub, or plug each stick into the host";
        Finding::new(FindingCode::SharedHub, message, help).with_subject("hub", &format!("{host}/{hub}"))
    });
    findings.collect()
}
