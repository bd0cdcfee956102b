//! Tests that the findings, their advice and the choice of the best cell do not mislead the user.

use serde_json::{Value, json};

use crate::copy::FolderCopy;
use crate::repeats::{add_to_column, study};
use crate::report::section;
use crate::{QUERIES, RUN};

fn findings(folder: &FolderCopy, code: &str) -> Vec<Value> {
    let cell = folder.derive().unwrap();
    let all = cell["findings"].as_array().unwrap();
    all.iter().filter(|finding| finding["code"] == code).cloned().collect()
}

/// Returns a folder with one target, and a cell for each current in `amps`. That current replaces
/// the 0.4 A that the busy stick draws in the stored run.
fn with_currents(amps: &[&str]) -> FolderCopy {
    let cells = Vec::from_iter((1..).zip(amps).map(|(batch, _)| ("net", "stick", batch, &[0][..])));
    amps.iter().enumerate().fold(study(&cells), |folder, (cell, amps)| {
        folder.replace(&format!("runs/{cell}-0/power.csv"), ",0.4,", &format!(",{amps},"))
    })
}

#[test]
fn the_winner_on_energy_must_be_valid_comparable_and_clearly_ahead() {
    // Raises the minimum duration of cell 0, so that its run is invalid.
    let too_short = |folder: FolderCopy| folder.replace(RUN, "500000000", "990000001");
    // 0.3 A at 5 V for 10 ms is 15 mJ per sample. The one reading of 3 W raises that to 15.2 mJ.
    let cases = [
        (with_currents(&["0.5", "0.3"]), "least energy stick batch = 2 15.2"),
        (
            with_currents(&["0.3", "0.305"]),
            "least energy: no clear winner stick batch = 1 or stick batch = 2",
        ),
        (too_short(with_currents(&["0.25", "0.5", "0.3"])), "least energy stick batch = 3 15.2"),
        (too_short(with_currents(&["0.25", "0.3"])), "left out as invalid or overloaded: cell 0"),
        (
            too_short(with_currents(&["0.25"])),
            "least energy no winner, since every cell with that metric is invalid",
        ),
        (
            with_currents(&["0.25", "0.3"]).with_key(0, "scenario", "Offline".into()),
            "for the device, with scenario = SingleStream",
        ),
        // A gap in its idle phase makes cell 0 invalid, but does not void its lower energy.
        (
            with_currents(&["0.3", "0.5"]).drop_lines(crate::POWER, 5..15),
            "least energy: no clear winner stick batch = 2 or stick partly invalid",
        ),
    ];
    for (folder, want) in cases {
        let text = section(&folder, "answer");
        assert!(text.contains(want), "{want}: {text}");
    }
}

#[test]
fn a_finding_that_128_devices_have_is_reported_once_with_their_count() {
    let folder = FolderCopy::new().edit_json(RUN, |run| {
        let stick = run["devices"][0].take();
        let device = |number: usize| {
            let mut device = stick.clone();
            device["link"] =
                json!({"port": format!("{}-1", number + 1), "bus": format!("usb{number}"), "speed_mbps": 480, "hubs": []});
            if number > 0 {
                device["name"] = format!("stick-{number}").into();
            }
            device
        };
        run["devices"] = (0..128).map(device).collect();
    });
    let reported = findings(&folder, "usb2-link");
    assert_eq!(reported.len(), 1);
    assert!(reported[0]["message"].as_str().unwrap().ends_with("and 124 more: 128 devices in all"));
    let of_run = folder.derive().unwrap()["per_run"][0]["findings"].to_string();
    assert_eq!(of_run.matches("usb2-link").count(), 128);
}

#[test]
fn each_device_that_drifts_is_counted_and_none_hides_another() {
    // Each device makes all 100 stored calls. The number is a delay in nanoseconds, which is added
    // to the start of the first 20 calls.
    let devices = [("settling", -1_000_000), ("stick", 1_000_000), ("also-hot", 1_000_000)];
    let folder = FolderCopy::new()
        .edit_json(RUN, |run| {
            let stick = run["devices"][0].take();
            let copies = devices.map(|(name, _)| {
                let mut device = stick.clone();
                device["name"] = name.into();
                device
            });
            run["devices"] = copies.into();
        })
        .edit(QUERIES, |text| {
            let mut table = text.lines().next().unwrap().to_owned() + "\n";
            for (number, (name, delay)) in (0..).zip(devices) {
                let mut calls = add_to_column(text, 9, |row| if row < 20 { delay } else { 0 });
                for id_column in [0, 1] {
                    calls = add_to_column(&calls, id_column, |_| number * 100);
                }
                table += &calls.split_once('\n').unwrap().1.replace("stick", name);
            }
            table
        });
    let reported = findings(&folder, "drift");
    let messages: Vec<&str> = reported.iter().map(|one| one["message"].as_str().unwrap()).collect();
    assert_eq!(messages.len(), 2, "{messages:?}");
    assert!(messages[0].starts_with("`settling` sped up"), "{messages:?}");
    assert!(messages[1].starts_with("`stick` slowed down"), "{messages:?}");
    assert!(messages[1].contains("`also-hot`") && messages[1].ends_with("2 devices in all"));
}

#[test]
fn advice_fits_the_device_and_the_sensor() {
    let slowing = |kind: &str| {
        let folder = FolderCopy::new().replace(RUN, "sim:3ms", kind);
        folder.edit(QUERIES, |text| {
            add_to_column(text, 9, |row| if row < 20 { 1_000_000 } else { 0 })
        })
    };
    let help = |folder: FolderCopy, code| findings(&folder, code)[0]["help"].to_string();
    assert!(help(slowing("coral"), "drift").contains("heat throttles a stick"));
    for kind in ["onnxruntime", "cpu", "command"] {
        let help = help(slowing(kind), "drift");
        assert!(help.contains("other load") && !help.contains("stick"), "{help}");
    }

    // A Coral cannot run batches, so the report must not advise a larger batch for it.
    let page = |folder: FolderCopy| folder.derive().map(|_| folder.read("report.html")).unwrap();
    let brief_calls = |kind| {
        let folder = FolderCopy::new().replace(RUN, "sim:3ms", kind);
        page(folder.edit(QUERIES, |text| add_to_column(text, 9, |_| 2_500_000)))
    };
    let offers_a_batch =
        |kind| brief_calls(kind).contains("raise <code>batch</code> to make it longer");
    assert_eq!(["ncs2", "coral"].map(offers_a_batch), [true, false]);

    // A graphics card's built-in sensor has no wires to check, and no shunt.
    let card = || {
        FolderCopy::new()
            .edit_json(RUN, |run| run["sensors"][0]["kind"] = "nvml".into())
            .replace(RUN, "sim:3ms", "command")
    };
    let advice = help(card().replace(crate::POWER, ",5.0,0.", ",0.0,0."), "no-power");
    assert!(advice.contains("driver") && !advice.contains("ground"), "{advice}");
    assert!(!page(card()).contains("INA219"));
}

#[test]
fn a_slow_link_is_named_as_the_cause_of_late_queries() {
    // The clock probes of the host `pi` take 150 ms longer, and so does every query.
    let delayed = |text: &str| add_to_column(text, 4, |row| (row % 2) as i64 * 150_000_000);
    let server =
        r#""name": "Server", "target_qps": 100, "latency_bound_ns": 152000000, "percentile": 0.99"#;
    let folder = study(&[("net", "stick", 1, &[150_000])])
        .edit("runs/0-0/clock.csv", delayed)
        .edit_json(RUN, |run| {
            run["performance"]["scenario"] = format!("{{{server}}}").parse().unwrap()
        });
    let link = "the link to `pi` has a round trip of 150 ms";
    assert!(findings(&folder, "mlperf-invalid")[0]["help"].as_str().unwrap().starts_with(link));
    assert!(findings(&folder, "slow-link")[0]["message"].as_str().unwrap().starts_with(link));
    assert_eq!(findings(&folder, "harness-stalled"), [] as [Value; 0]);
}
