//! Warnings about how the sticks were plugged in and clocked.

use std::collections::BTreeMap;

use wattrig_records::{DeviceRecord, RunRecord};

use crate::findings::{Finding, FindingCode};

pub(crate) fn find(record: &RunRecord) -> Vec<Finding> {
    let each = record.devices.iter().flat_map(|device| {
        let found = [slow_link(device), lost_link(device), unsure_clock(device)];
        found.into_iter().flatten().map(|finding| finding.about("device", &device.name))
    });
    each.chain(shared_hubs(record)).collect()
}

fn slow_link(device: &DeviceRecord) -> Option<Finding> {
    let link = device.link.as_ref().filter(|link| link.is_below_usb3())?;
    let scale = if device.kind.ends_with("coral") {
        "On USB 2 a Coral takes about 9.5 ms over MobileNet v1, not 2.4."
    } else {
        "On USB 2 an NCS2 takes about 119 ms over SSD MobileNet v2, not 80."
    };
    Some(Finding::new(
        FindingCode::Usb2Link,
        format!(
            "`{}` is linked at {} Mb/s, though the stick can do USB 3",
            device.name, link.speed_mbps?
        ),
        format!(
            "use a USB 3 port, cable and hub, unless this link is what you mean to measure. {scale}"
        ),
    ))
}

fn lost_link(device: &DeviceRecord) -> Option<Finding> {
    let before = device.link_before.as_ref().filter(|_| device.link.is_none())?;
    Some(Finding::new(
        FindingCode::LinkUnknown,
        format!(
            "`{}` left the port {} as it booted, and could not be followed to see its link's speed",
            device.name, before.port
        ),
        "look at `lsusb -t` during a run: the stick should be at 5000M",
    ))
}

fn unsure_clock(device: &DeviceRecord) -> Option<Finding> {
    (device.clock()? == "unconfirmed").then(|| {
        Finding::new(FindingCode::ClockUnconfirmed, format!("libedgetpu did not confirm the clock of `{}`, and its standard build turns max into std", device.name), "do not publish a clock from this run; the build that `wattrig install coral` describes confirms it")
    })
}

fn shared_hubs(record: &RunRecord) -> Vec<Finding> {
    let mut behind = BTreeMap::<(&str, &str), Vec<String>>::new();
    for device in &record.devices {
        if let Some(hub) = device.link.as_ref().and_then(|link| link.hubs.first()) {
            behind.entry((&device.host, hub)).or_default().push(format!("`{}`", device.name));
        }
    }
    let finding = |((host, hub), names): ((&str, &str), Vec<String>)| {
        Finding::new(
            FindingCode::SharedHub,
            format!(
                "{} share the hub at {hub} on `{host}`, and so its link and its supply",
                names.join(" and ")
            ),
            "a stick draws up to 900 mA: use a powered hub, or give each a port of the host",
        )
        .about("hub", &format!("{host}/{hub}"))
    };
    behind.into_iter().filter(|(_, names)| names.len() > 1).map(finding).collect()
}
