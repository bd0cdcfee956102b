//! Tests a run with more queries than the analysis sorts at once or keeps in memory. The run is an
//! edited copy of `format-1-pool/`.

use std::fmt::Write;

use crate::copy::{FolderCopy, assert_near};
use crate::{EVENTS, QUERIES, RUN};

const COUNT: i64 = 200_000;

/// Returns the completion time of query `i`, and its row of `queries.csv`.
///
/// Query i is due at i x 10 µs. Every fourth query goes to the device `b`, whose calls take 30 µs.
/// A slow link makes its latency 1 s + i ns. The other queries go to `a`, whose calls take 5 µs.
/// Their latency is 100 µs + i ns.
fn answer(i: i64) -> (i64, String) {
    let (device, call, base_latency) =
        if i % 4 == 3 { ("b", 30_000, 1_000_000_000) } else { ("a", 5_000, 100_000) };
    let due = i * 10_000;
    let start = 10_000_000_000 + i * 10_000;
    let completed = due + base_latency + i;
    let end = start + call;
    (
        completed,
        format!("{i},{i},0,{device},ok,{due},{due},{completed},{start},{start},{end},{end},true"),
    )
}

#[test]
fn a_long_run_with_answers_far_out_of_order_gives_the_calculated_metrics() {
    let mut answers = Vec::from_iter((0..COUNT).map(answer));
    answers.sort();
    let length = answers[answers.len() - 1].0;
    let replace_rows = |old: &str| {
        let mut table = format!("{}\n", old.lines().next().unwrap());
        answers.iter().for_each(|(_, row)| writeln!(table, "{row}").unwrap());
        table
    };
    let server = wattrig_loadgen::Scenario::server(1e5, std::time::Duration::from_millis(15));
    let folder = FolderCopy::of("format-1-pool")
        .edit(QUERIES, replace_rows)
        .edit_json(RUN, |run| {
            run["performance"]["scenario"] = serde_json::to_value(server).unwrap()
        })
        .replace(EVENTS, "10320000000", &(10_000_000_000 + length).to_string());
    let cell = folder.derive().unwrap();
    let expected = [
        // The p50 is the 100,001st latency of `a`. The p90 and the p99 are the 30,001st and the
        // 48,001st latency of `b`.
        ("latency_p50_ns", 100_000 + 133_333),
        ("latency_p90_ns", 1_000_000_000 + 120_003),
        ("latency_p99_ns", 1_000_000_000 + 192_003),
        ("latency_mean_ns", 250_000_000 + 75_000 + 99_999),
        ("device_mean_ns", 11_250),
    ];
    for (name, want) in expected {
        assert_eq!(cell["metrics"][name]["value"].as_f64(), Some(f64::from(want)), "{name}");
    }
    for (device, busy_ns) in [(0, 150_000.0 * 5e3), (1, 50_000.0 * 3e4)] {
        assert_near(
            &cell["per_device"][device]["device_busy_percent"],
            100.0 * busy_ns / length as f64,
            "busy",
        );
    }
    assert!(
        cell["findings"].to_string().contains("the p99 latency was 1.00s"),
        "{}",
        cell["findings"]
    );

    let damage = folder.drop_lines(QUERIES, 150_000..150_001).damage_message();
    assert!(damage.contains("each sample exactly once"), "{damage}");
}
