//! How the figures were measured: files, settings, devices, sensors and hosts.

use itertools::Itertools;
use maud::{Markup, PreEscaped, html};
use wattrig_analysis::metrics::MetricName;
use wattrig_analysis::notation::time;
use wattrig_analysis::results::Cell;
use wattrig_analysis::study::Analysis;
use wattrig_records::{CellRecord, DeviceRecord, HostRecord, ModelRecord, RunRecord, SensorRecord};

use super::{prose, simulated_tag};
use crate::summary::DescribeCell;

const MAX_ENTRIES: usize = 500;

/// What all the cells have in common is said once.
pub(super) fn method(analysis: &Analysis) -> Markup {
    let cells = analysis.study.cells.iter().zip(&analysis.cells);
    let entries =
        cells.flat_map(|(planned, one)| one.record.iter().flat_map(|run| entries(planned, run)));
    let mut entries =
        entries.map(|(rank, term, text)| (rank, term, text.into_string())).unique().collect_vec();
    entries.sort_by_key(|(rank, ..)| *rank);
    let results = analysis.results();
    let alignment =
        results.iter().filter_map(|cell| cell.value(MetricName::AlignmentBoundNs)).reduce(f64::max);
    html! {
        dl {
            @for (_, term, text) in entries.iter().take(MAX_ENTRIES) { dt { (term) } dd { (PreEscaped(text)) } }
            @if let Some(seed) = analysis.study.shuffle_seed {
                dt { "order" } dd { "a run of each cell in each round, shuffled with the seed " (seed.0) }
            }
            @if let Some(source) = results.iter().find_map(|cell| cell.imported) {
                dt { "imported" } dd { "by " (source) "'s method: " (source.method()) }
            } @else {
                dt { "intervals" } dd { "95%: Student's t over a cell's runs, and for an accuracy Wilson's over the samples, or the bootstrap's for mAP and BLEU" }
            }
            @if let Some(bound) = alignment {
                dt { "uncertainty" }
                dd { "Every host's clock is aligned with the controller's to within " (time(bound)) ". On power and energy, ± is the 95% expanded uncertainty by the GUM (JCGM 100): from that, from the sensors' errors, from the time that they did not see, and from any repeats." }
            }
        }
    }
}

/// Each with its place in the list, and its term.
fn entries(planned: &CellRecord, run: &RunRecord) -> Vec<(u8, String, Markup)> {
    let answering = run.answering();
    let data = html! {
        (answering.data.samples) " samples"
        @if let Some(folder) = &answering.data.folder { " from " (folder) }
        ": " (prose(&answering.data.preprocessing))
        @if let Some(origins) = &answering.data.origins { "; " (origins) }
        @if let Some(labels) = &answering.data.labels { "; " (labels) }
        @if let Some(scoring) = &answering.data.scoring { "; " (prose(&scoring.to_string())) }
        @if let Some(hash) = planned.inputs.get(CellRecord::DATA) { "; hash of the data used " code { (hash) } }
    };
    let mut entries =
        vec![(1, "data".into(), data), (4, "controller".into(), host(&run.controller))];
    if let Some(reference) = &run.reference {
        let (one, theirs) = (&reference.device, model(&reference.model));
        entries.push((
            2,
            format!("reference {}", one.name),
            html! { (device(one)) "; running " (theirs) },
        ));
    }
    for run in [run, &answering] {
        entries.extend(run.models().into_iter().map(|record| (0, "model".into(), model(record))));
        entries
            .extend(run.devices.iter().map(|one| (2, format!("device {}", one.name), device(one))));
        entries
            .extend(run.sensors.iter().map(|one| (3, format!("sensor {}", one.name), sensor(one))));
        entries.extend(
            run.hosts.iter().map(|(name, record)| (5, format!("host {name}"), host(record))),
        );
    }
    entries
}

pub(super) fn settings(run: &RunRecord, cell: &Cell) -> Markup {
    let params = cell.params.iter().filter(|(_, value)| !value.is_null());
    html! {
        details {
            summary { "Settings" }
            dl {
                @if let Some(extent) = cell.extent() { dt { "samples timed" } dd { (extent) } }
                dt { "keys" }
                dd { @for (key, value) in params { code { (key) " = " (value) } " " } }
                @if let Some(loadgen) = &run.loadgen {
                    dt { "LoadGen" @if loadgen.exact { ", exact mode" } }
                    dd { @for (name, value) in loadgen.config.given() { code { (name) " = " (value) } " " } }
                }
            }
        }
    }
}

fn host(host: &HostRecord) -> Markup {
    html! {
        (host.hostname) ", " (host.system) ", wattrig " (host.version)
        @if let Some((governor, range)) = host.cpu_governor().zip(host.cpu_frequency_range()) {
            "; CPU governor " (governor) ", " (range)
        }
    }
}

fn device(device: &DeviceRecord) -> Markup {
    html! {
        (device.kind) " on " (device.host) (link(device))
        @if let Some(model) = &device.model { ", running " (model.name) " as " (model.format) }
        @if let Some(setup) = device.setup.filter(|setup| setup.in_flight > 1) { ", " (setup.in_flight) " in flight" }
        @for (key, value) in &device.runtime { ", " (key) ": " (value) }
        @if device.simulated { " " (simulated_tag()) }
    }
}

fn sensor(SensorRecord { spec, .. }: &SensorRecord) -> Markup {
    html! {
        (spec.description) "; it encloses the " (spec.scope) "; its gain is within " (format!("{:.2}%", spec.gain_error * 100.0))
        @if let Some(by) = &spec.calibration {
            "; its reference was " (by.meter) ", good to " (by.current_accuracy_percent) "% on current and " (by.voltage_accuracy_percent) "% on voltage"
        }
        @if let Some(assumed) = &spec.assumed { "; assumed: " (assumed) }
        @if spec.simulated { " " (simulated_tag()) }
    }
}

fn model(model: &ModelRecord) -> Markup {
    html! {
        (model.name) ", " (model.format) ", SHA-256 " code { (model.sha256) }
        @if let Some(hash) = model.weights_sha256 { ", of its weights " code { (hash) } }
        @if let Some((work, count)) = model.work.as_ref().and_then(|work| Some((work, work.multiply_adds()?))) {
            "; " (count) " multiply-adds, "
            @if work.given.is_some() { "as given" } @else { "counted in " (work.twin.as_deref().unwrap_or("its graph")) }
        }
    }
}

fn link(device: &DeviceRecord) -> Markup {
    let id_before = device.link_before.as_ref().and_then(|link| link.id.as_ref());
    html! {
        @if let Some(link) = &device.link {
            ", port " (link.port)
            @if let Some(speed) = link.speed_mbps { " at " (speed) " Mb/s" }
            @if let Some(id) = &link.id { ", id " (id) }
            @if let Some(id) = id_before.filter(|id| link.id.as_ref() != Some(id)) { " (" (id) " before it booted)" }
        }
    }
}
