//! How the devices' hosts fared in a timed phase.

use std::collections::BTreeSet;

use serde::Serialize;
use wattrig_records::HealthRow;
use wattrig_types::escape::in_table;

use crate::findings::{Finding, FindingCode};
use crate::notation::counted;
use crate::trace::Span;

/// A Raspberry Pi begins to throttle here.
const HOT_C: f64 = 80.0;
/// Other load is reported from so many cores, and this share of all of them.
const LOAD_CORES: f64 = 0.5;
const LOAD_SHARE: f64 = 0.1;

pub const HEALTH_COLUMNS: [&str; 6] =
    ["host", "temperature", "throttled", "under-voltage", "other load", "USB resets"];

/// `None` is not known. That nothing happened is known only if the host was watched throughout.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct HostHealth {
    pub host: String,
    /// The highest.
    pub temperature_c: Option<f64>,
    pub throttled: Option<bool>,
    pub under_voltage: Option<bool>,
    /// The mean.
    pub other_load_cores: Option<f64>,
    pub usb_resets: Option<usize>,
    #[serde(skip)]
    cores: u32,
    #[serde(skip)]
    usb_ports: BTreeSet<String>,
}

impl HostHealth {
    pub fn unknown(host: &str) -> Self {
        Self { host: host.into(), ..Self::default() }
    }

    /// The rows are in the order of their times.
    pub fn over(host: &str, rows: &[HealthRow], span: &Span) -> Self {
        let as_stored = in_table(host);
        let is_within = |row: &&HealthRow| {
            (row.host == host || row.host == as_stored)
                && row.start_ns < span.end
                && row.end_ns > span.start
        };
        let rows: Vec<&HealthRow> = rows.iter().filter(is_within).collect();
        let is_unbroken = rows.first().is_some_and(|first| first.start_ns <= span.start)
            && rows.last().is_some_and(|last| last.end_ns >= span.end)
            && rows.is_sorted_by(|one, next| next.start_ns <= one.end_ns);
        let total = |count: fn(&HealthRow) -> Option<usize>| {
            let seen: usize = rows.iter().filter_map(|row| count(row)).sum();
            let is_whole = is_unbroken && rows.iter().all(|row| count(row).is_some());
            (seen > 0 || is_whole).then_some(seen)
        };
        let loads = rows.iter().filter_map(|row| {
            let seconds =
                row.end_ns.min(span.end).since(row.start_ns.max(span.start)).as_secs_f64();
            Some((row.other_load_cores? * seconds, seconds))
        });
        let load =
            loads.reduce(|a, b| (a.0 + b.0, a.1 + b.1)).map(|(work, seconds)| work / seconds);
        Self {
            host: host.into(),
            temperature_c: rows.iter().filter_map(|row| row.temperature_c).reduce(f64::max),
            throttled: total(|row| row.throttled.map(Into::into)).map(|times| times > 0),
            under_voltage: total(|row| row.under_voltage.map(Into::into)).map(|times| times > 0),
            other_load_cores: load.filter(|load| load.is_finite()),
            usb_resets: total(|row| row.usb_resets),
            cores: rows.iter().filter_map(|row| row.cores).max().unwrap_or(0),
            usb_ports: rows
                .iter()
                .flat_map(|row| row.usb_ports.split_whitespace().map(Into::into))
                .collect(),
        }
    }

    pub fn findings(&self) -> Vec<Finding> {
        let host = &self.host;
        let mut findings = Vec::new();
        if self.under_voltage == Some(true) {
            findings.push(Finding::new(FindingCode::UnderVoltage, format!("the supply of `{host}` fell too low, which slows its processor and upsets what it feeds"), "use the maker's power supply and a short cable, and give each USB device of that host a supply of its own, such as a powered hub"));
        }
        let mut warn =
            |code, message: String, help| findings.push(Finding::new(code, message, help));
        let cool = "give the host a heat sink or a fan, or pause between runs with `cooldown`";
        match (self.throttled, self.temperature_c) {
            (Some(true), heat) if self.under_voltage != Some(true) => {
                let heat = heat.map(|celsius| format!(", and reached {celsius:.0} °C"));
                warn(
                    FindingCode::HostThrottled,
                    format!("`{host}` slowed its processor down{}", heat.unwrap_or_default()),
                    cool,
                );
            }
            (_, Some(celsius @ HOT_C..)) => {
                warn(
                    FindingCode::HostHot,
                    format!("the processor of `{host}` reached {celsius:.0} °C"),
                    cool,
                );
            }
            _ => {}
        }
        let least = LOAD_CORES.max(LOAD_SHARE * f64::from(self.cores));
        if let Some(load) = self.other_load_cores.filter(|&load| load >= least) {
            warn(
                FindingCode::OtherLoad,
                format!(
                    "other programs kept {load:.1} of the {} cores of `{host}` busy",
                    self.cores
                ),
                "find them with `top`, and stop them while you measure",
            );
        }
        if let Some(count @ 1..) = self.usb_resets {
            let ports = Vec::from_iter(self.usb_ports.iter().cloned()).join(" and ");
            warn(
                FindingCode::UsbReset,
                format!(
                    "the kernel of `{host}` logged {} at the port {ports}",
                    counted(count, "reset")
                ),
                "try another cable first, and then a powered hub",
            );
        }
        findings
    }

    /// Under [`HEALTH_COLUMNS`].
    pub fn row(&self) -> [String; 6] {
        let said = |flag: bool| if flag { "yes" } else { "no" }.to_owned();
        [
            Some(self.host.clone()),
            self.temperature_c.map(|celsius| format!("{celsius:.0} °C")),
            self.throttled.map(said),
            self.under_voltage.map(said),
            self.other_load_cores.map(|load| format!("{load:.1} of {} cores", self.cores)),
            self.usb_resets.map(|count| count.to_string()),
        ]
        .map(|text| text.unwrap_or("unknown".into()))
    }
}

#[cfg(test)]
mod tests {
    use wattrig_types::Stamp;

    use super::*;

    /// Over the seconds from 10 to 14, of a Pi whose rows are fine but for `change`.
    fn health(seconds: &[(i64, i64)], change: impl Fn(&mut HealthRow, i64)) -> HostHealth {
        let at = |second: i64| Stamp::from_nanos(second * 1_000_000_000);
        let row = |&(start, end): &(i64, i64)| {
            let mut row = HealthRow {
                host: "pi".into(),
                start_ns: at(start),
                end_ns: at(end),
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
        };
        HostHealth::over("pi", &Vec::from_iter(seconds.iter().map(row)), &(at(10)..at(14)))
    }

    const WHOLE: [(i64, i64); 5] = [(7, 9), (9, 11), (11, 13), (13, 15), (15, 17)];

    #[test]
    fn what_happens_in_the_timed_phase_is_a_finding_and_what_happens_outside_it_is_none() {
        type Change = fn(&mut HealthRow);
        let cases: [(Change, &[&str]); 8] = [
            (|row| row.temperature_c = Some(79.9), &[]),
            (|row| row.temperature_c = Some(80.0), &["host-hot"]),
            (
                |row| (row.throttled, row.temperature_c) = (Some(true), Some(85.0)),
                &["host-throttled"],
            ),
            (
                |row| (row.throttled, row.under_voltage) = (Some(true), Some(true)),
                &["under-voltage"],
            ),
            // It lasts for half of the phase.
            (|row| row.other_load_cores = Some(0.98), &[]),
            (|row| row.other_load_cores = Some(1.0), &["other-load"]),
            (|row| (row.other_load_cores, row.cores) = (Some(6.0), Some(64)), &[]),
            (|row| row.usb_resets = Some(2), &["usb-reset"]),
        ];
        for (change, want) in cases {
            for (second, want) in [(11, want), (7, &[]), (15, &[])] {
                let health = health(&WHOLE, |row, start| {
                    if start == second {
                        change(row)
                    }
                });
                assert_eq!(
                    Vec::from_iter(health.findings().iter().map(|one| one.code.to_string())),
                    want,
                    "{health:?}"
                );
            }
        }
    }

    #[test]
    fn that_nothing_happened_is_known_only_of_a_host_that_was_watched_throughout() {
        assert_eq!(
            health(&WHOLE, |_, _| {}).row(),
            ["pi", "55 °C", "no", "no", "0.0 of 4 cores", "0"]
        );
        assert_eq!(health(&[], |_, _| {}).row()[1..], ["unknown"; 5]);
        for broken in [&WHOLE[2..], &WHOLE[..3], &[(9, 11), (12, 15)]] {
            let seen = health(broken, |row, _| row.throttled = Some(true));
            assert_eq!(
                (seen.throttled, seen.under_voltage, seen.usb_resets),
                (Some(true), None, None)
            );
        }
        let unread =
            health(&WHOLE, |row, start| row.under_voltage = (start != 11).then_some(false));
        assert_eq!(unread.under_voltage, None);
    }
}
