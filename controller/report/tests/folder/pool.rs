//! Tests the metrics and findings of a pool, on the made-up results folder `format-1-pool/`. Never
//! change that folder: it proves that format 1 can still be read.
//!
//! Two sticks on one bus run 100 samples in batches of 2, in 320 ms. The stick `a` makes 30 calls
//! of 10 ms, with one billion multiply-adds per sample. The stick `b` makes 20 calls of 14 ms, with
//! three billion.

use serde_json::json;

use crate::copy::{FolderCopy, assert_near};
use crate::{EVENTS, QUERIES, RUN};

fn pool() -> FolderCopy {
    FolderCopy::of("format-1-pool")
}

#[test]
fn the_pool_and_each_device_have_the_calculated_metrics() {
    let cell = pool().derive().unwrap();
    assert_near(
        &cell["metrics"]["tops"]["value"],
        2.0 * (60.0 * 1e9 + 40.0 * 3e9) / 0.32 / 1e12,
        "tops",
    );
    assert_near(&cell["metrics"]["device_busy_percent"]["value"], 100.0 * 290.0 / 320.0, "busy");
    for (device, samples, call_ms) in [(0, 60.0, 10.0), (1, 40.0, 14.0)] {
        let want = [
            ("share", samples / 100.0),
            ("throughput_per_s", samples / 0.32),
            ("device_busy_percent", 100.0 * samples / 2.0 * call_ms / 320.0),
            ("device_mean_ns", call_ms * 1e6),
        ];
        for (name, want) in want {
            assert_near(&cell["per_device"][device][name], want, name);
        }
    }

    let failed = pool().replace(QUERIES, "0,99,1,b,ok", "0,99,1,b,failed").derive().unwrap();
    assert_eq!(
        [&failed["metrics"]["tops"]["value"], &failed["per_device"][0]["throughput_per_s"]],
        [&json!(null); 2]
    );
}

#[test]
fn a_bottleneck_is_reported_only_if_the_records_show_it() {
    // Sets the time of a call of `a` when it runs alone. In the pool, a call takes 10 ms.
    let a_alone = |copy: FolderCopy, ns: &str| {
        copy.replace(EVENTS, "\"duration_ns\":10000000", &format!("\"duration_ns\":{ns}"))
    };
    // Sets the busy time of the host's cores, out of a total of 1,280 ms.
    let host_busy = |copy: FolderCopy, ms: u32| {
        copy.replace(EVENTS, "\"busy_ns\":128", &format!("\"busy_ns\":{ms}"))
    };
    // Sets the time of each call of `b`. With the stored 14 ms, `b` is busy for 87.5% of the run.
    // Calls of 23 ms overlap each other, so `b` is then busy for 90.3%.
    let b_takes = |copy: FolderCopy, ms: i64| {
        let move_call_start = |line: &str| {
            let mut fields: Vec<String> = line.split(',').map(Into::into).collect();
            if fields[3] == "b" {
                fields[9] = (fields[10].parse::<i64>().unwrap() - ms * 1_000_000).to_string();
            }
            fields.join(",") + "\n"
        };
        copy.edit(QUERIES, |text| text.lines().map(move_call_start).collect())
    };
    let cases = [
        ("nothing", pool(), ""),
        ("19% slower", a_alone(pool(), "8400000"), ""),
        ("20% slower", a_alone(pool(), "8300000"), "bus-limited"),
        (
            "on two buses",
            a_alone(pool(), "8300000").edit(RUN, |run| run.replacen("usb2", "usb4", 2)),
            "",
        ),
        ("89% busy", host_busy(pool(), 1150), ""),
        ("90% busy", host_busy(pool(), 1152), "host-limited"),
        ("the host, not the bus", host_busy(a_alone(pool(), "8300000"), 1280), "host-limited"),
        ("a busy host whose sticks do not suffer", host_busy(b_takes(pool(), 23), 1280), ""),
        (
            "the agent's thread",
            pool().replace(EVENTS, "\"thread_ns\":16", "\"thread_ns\":290"),
            "host-limited",
        ),
        (
            "the controller's thread",
            pool().replace(EVENTS, "\"thread_ns\":32", "\"thread_ns\":290"),
            "host-limited",
        ),
        (
            "threads that poll are always busy",
            host_busy(pool(), 1280).edit_json(RUN, |run| run["params"]["polling"] = true.into()),
            "polling-interferes",
        ),
        ("81% fed", b_takes(pool(), 13), ""),
        ("75% fed", b_takes(pool(), 12), "pool-starved"),
        (
            "half-empty batches",
            pool().replace(RUN, "\"batch\": 2", "\"batch\": 4").with_key(0, "batch", 4.into()),
            "batch-padded",
        ),
    ];
    for (case, folder, want) in cases {
        let cell = folder.derive().unwrap();
        let codes = cell["findings"]
            .as_array()
            .unwrap()
            .iter()
            .map(|finding| finding["code"].as_str().unwrap());
        assert_eq!(codes.collect::<String>().replace("models-differno-sensor", ""), want, "{case}");
    }
}

#[test]
fn a_stick_that_was_not_found_again_has_no_link_and_a_warning() {
    let remove_link = |run: &str| {
        let mut run: serde_json::Value = serde_json::from_str(run).unwrap();
        run["devices"][0]["link"].take();
        run.to_string()
    };
    let cell = pool().edit(RUN, remove_link).derive().unwrap();
    assert_eq!(cell["findings"][2]["code"], "link-unknown");
}
