//! Summarises the health of a device's host during a timed phase: its temperature, throttling,
//! supply voltage, load from other programs and USB resets.

use std::collections::BTreeSet;

use itertools::Itertools;
use serde::Serialize;
use wattrig_records::HealthRow;
use wattrig_types::escape::for_csv;

use crate::findings::{Finding, FindingCode};
use crate::notation::count_of;
use crate::trace::Span;

/// A host is reported as hot from this temperature, at which a Raspberry Pi starts to throttle.
const HOT_CELSIUS: f64 = 80.0;
/// Other programs are reported if they use at least this many cores and this share of all cores.
const MIN_LOAD_CORES: f64 = 0.5;
const MIN_LOAD_SHARE: f64 = 0.1;

pub const HEALTH_HEADINGS: [&str; 6] =
    ["host", "temperature", "throttled", "under-voltage", "other load", "USB resets"];

/// `None` means unknown. A flag is `false`, or `usb_resets` 0, only if rows cover the whole phase.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct HostHealth {
    pub host: String,
    pub temperature_c: Option<f64>, // The highest value.
    pub throttled: Option<bool>,
    pub under_voltage: Option<bool>,
    /// The mean number of cores that other programs kept busy.
    pub other_load_cores: Option<f64>,
    pub usb_resets: Option<usize>,
    #[serde(skip)]
    cores: u32, // How many processor cores the host has, or 0 if that is not known.
    /// The ports at which a USB device was reset.
    #[serde(skip)]
    usb_ports: BTreeSet<String>,
}

impl HostHealth {
    pub fn unknown(host: &str) -> Self {
        Self { host: host.into(), ..Self::default() }
    }

    /// Summarises the rows of `host` that overlap the time `span`. The rows must be sorted by time.
    pub fn during(host: &str, rows: &[HealthRow], span: &Span) -> Self {
        let host_in_csv = for_csv(host); // A row from a CSV file has the name in escaped form.
        let rows = rows
            .iter()
            .filter(|row| row.host == host || row.host == host_in_csv)
            .filter(|row| row.start_ns < span.end && row.end_ns > span.start)
            .collect_vec();
        let throttlings = count_events(&rows, span, |row| row.throttled.map(Into::into));
        let voltage_drops = count_events(&rows, span, |row| row.under_voltage.map(Into::into));
        let usb_ports = rows.iter().flat_map(|row| row.usb_ports.split_whitespace());
        Self {
            host: host.into(),
            temperature_c: rows.iter().filter_map(|row| row.temperature_c).reduce(f64::max),
            throttled: throttlings.map(|count| count > 0),
            under_voltage: voltage_drops.map(|count| count > 0),
            other_load_cores: mean_other_load(&rows, span),
            usb_resets: count_events(&rows, span, |row| row.usb_resets),
            cores: rows.iter().filter_map(|row| row.cores).max().unwrap_or(0),
            usb_ports: usb_ports.map(Into::into).collect(),
        }
    }

    pub fn findings(&self) -> Vec<Finding> {
        let Self { host, cores, .. } = self;
        let mut findings = Vec::new();
        if self.under_voltage == Some(true) {
            let message = format!(
                "the supply of `{host}` had too low a voltage, which slows its processor and \
                 can disturb the devices that it powers"
            );
            let help = "use the maker's power supply and a short cable, and give each USB device \
                        of that host a supply of its own, such as a powered hub";
            findings.push(Finding::new(FindingCode::UnderVoltage, message, help));
        }
        let cooling = "give the host a heat sink or a fan, or pause between runs with `cooldown`";
        if self.throttled == Some(true) && self.under_voltage != Some(true) {
            let heat = self.temperature_c.map(|celsius| format!(", and reached {celsius:.0} °C"));
            let message = format!("`{host}` slowed its processor down{}", heat.unwrap_or_default());
            findings.push(Finding::new(FindingCode::HostThrottled, message, cooling));
        } else if let Some(celsius @ HOT_CELSIUS..) = self.temperature_c {
            let message = format!("the processor of `{host}` reached {celsius:.0} °C");
            findings.push(Finding::new(FindingCode::HostHot, message, cooling));
        }
        let min_load = MIN_LOAD_CORES.max(MIN_LOAD_SHARE * f64::from(*cores));
        if let Some(load) = self.other_load_cores.filter(|&load| load >= min_load) {
            let message =
                format!("other programs kept {load:.1} of the {cores} cores of `{host}` busy");
            let help = "find them with `top`, and stop them while you measure";
            findings.push(Finding::new(FindingCode::OtherLoad, message, help));
        }
        if let Some(count @ 1..) = self.usb_resets {
            let resets = count_of(count, "reset");
            let ports = self.usb_ports.iter().join(" and ");
            let message = format!("the kernel of `{host}` logged {resets} at the port {ports}");
            let help = "try another cable first, and then a powered hub";
            findings.push(Finding::new(FindingCode::UsbReset, message, help));
        }
        findings
    }

    /// Returns the host's row in a table whose header is [`HEALTH_HEADINGS`].
    pub fn row(&self) -> [String; 6] {
        [
            Some(self.host.clone()),
            self.temperature_c.map(|celsius| format!("{celsius:.0} °C")),
            self.throttled.map(yes_or_no),
            self.under_voltage.map(yes_or_no),
            self.other_load_cores.map(|load| format!("{load:.1} of {} cores", self.cores)),
            self.usb_resets.map(|count| count.to_string()),
        ]
        .map(|text| text.unwrap_or("unknown".into()))
    }
}

/// Adds up `count` over the rows. A sum of 0 is returned only if they cover all of `span`.
fn count_events(
    rows: &[&HealthRow],
    span: &Span,
    count: fn(&HealthRow) -> Option<usize>,
) -> Option<usize> {
    let total: usize = rows.iter().copied().filter_map(count).sum();
    let covers_span = rows.first().is_some_and(|first| first.start_ns <= span.start)
        && rows.last().is_some_and(|last| last.end_ns >= span.end)
        && rows.is_sorted_by(|one, next| next.start_ns <= one.end_ns) // There is no gap.
        && rows.iter().all(|row| count(row).is_some());
    (total > 0 || covers_span).then_some(total)
}

/// Returns the mean of `other_load_cores`. A row's weight is the time that it overlaps `span`.
fn mean_other_load(rows: &[&HealthRow], span: &Span) -> Option<f64> {
    let mut core_seconds = 0.0;
    let mut total_seconds = 0.0;
    for row in rows {
        let Some(cores) = row.other_load_cores else { continue };
        let seconds = row.end_ns.min(span.end).since(row.start_ns.max(span.start)).as_secs_f64();
        core_seconds += cores * seconds;
        total_seconds += seconds;
    }
    Some(core_seconds / total_seconds).filter(|mean| mean.is_finite())
}

fn yes_or_no(flag: bool) -> String {
    if flag { "yes" } else { "no" }.into()
}

#[cfg(test)]
mod tests {
    use wattrig_types::Stamp;

    use super::*;

    fn span(start_second: i64, end_second: i64) -> Span {
        Stamp::from_nanos(start_second * 1_000_000_000)
            ..Stamp::from_nanos(end_second * 1_000_000_000)
    }

    /// Returns the health from second 10 to 14, given one healthy row for each span of `seconds`.
    /// `change` edits each row, and also gets the row's start time in seconds.
    fn health(seconds: &[(i64, i64)], change: impl Fn(&mut HealthRow, i64)) -> HostHealth {
        let rows = seconds.iter().map(|&(start, end)| {
            let mut row = HealthRow {
                host: "pi".into(),
                start_ns: span(start, end).start,
                end_ns: span(start, end).end,
                temperature_c: Some(55.0),
                throttled: Some(false),
                under_voltage: Some(false),
                other_load_cores: Some(0.0),
                cores: Some(4),
                usb_resets: Some(0),
                usb_ports: String::new(),
                simulated: false,
            };
            change(&mut row, start);
            row
        });
        HostHealth::during("pi", &rows.collect_vec(), &span(10, 14))
    }

    const NO_GAPS: [(i64, i64); 5] = [(7, 9), (9, 11), (11, 13), (13, 15), (15, 17)];

    #[test]
    fn only_problems_within_the_timed_phase_give_findings() {
        type EditRow = fn(&mut HealthRow);
        const YES: Option<bool> = Some(true);
        let cases: [(EditRow, &[&str]); 8] = [
            (|row| row.temperature_c = Some(79.9), &[]),
            (|row| row.temperature_c = Some(80.0), &["host-hot"]),
            (|row| (row.throttled, row.temperature_c) = (YES, Some(85.0)), &["host-throttled"]),
            (|row| (row.throttled, row.under_voltage) = (YES, YES), &["under-voltage"]),
            // The changed row covers half of the phase, so the mean load is half of its value.
            (|row| row.other_load_cores = Some(0.98), &[]),
            (|row| row.other_load_cores = Some(1.0), &["other-load"]),
            (|row| (row.other_load_cores, row.cores) = (Some(6.0), Some(64)), &[]),
            (|row| row.usb_resets = Some(2), &["usb-reset"]),
        ];
        for (change, want) in cases {
            for (changed_at, want) in [(11, want), (7, &[]), (15, &[])] {
                let health = health(&NO_GAPS, |row, start| {
                    if start == changed_at {
                        change(row)
                    }
                });
                let codes = health.findings().iter().map(|one| one.code.to_string()).collect_vec();
                assert_eq!(codes, want, "{health:?}");
            }
        }
    }

    #[test]
    fn a_host_that_was_not_watched_throughout_is_never_reported_as_healthy() {
        let healthy = health(&NO_GAPS, |_, _| {});
        assert_eq!(healthy.row(), ["pi", "55 °C", "no", "no", "0.0 of 4 cores", "0"]);
        assert_eq!(health(&[], |_, _| {}).row()[1..], ["unknown"; 5]);
        for with_gap in [&NO_GAPS[2..], &NO_GAPS[..3], &[(9, 11), (12, 15)]] {
            let partial = health(with_gap, |row, _| row.throttled = Some(true));
            assert_eq!(partial.throttled, Some(true));
            assert_eq!((partial.under_voltage, partial.usb_resets), (None, None));
        }
        let one_value_missing =
            health(&NO_GAPS, |row, start| row.under_voltage = (start != 11).then_some(false));
        assert_eq!(one_value_missing.under_voltage, None);
    }
}
