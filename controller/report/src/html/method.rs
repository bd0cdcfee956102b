//! The report's section on how the study was measured: files, settings, devices, sensors and hosts.

use itertools::Itertools;
use maud::{Markup, PreEscaped, html};
use wattrig_analysis::metrics::MetricName;
use wattrig_analysis::notation::time;
use wattrig_analysis::results::Cell;
use wattrig_analysis::study::Analysis;
use wattrig_records::{CellRecord, DeviceRecord, HostRecord, ModelRecord, RunRecord, SensorRecord};

use super::markup::{tag_if_simulated, with_code_spans};
use crate::summary::DescribeCell;

const MAX_ENTRIES: usize = 500;

/// The groups of the section's entries, in the order in which they are shown.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Topic {
    Model,
    Data,
    Device,
    Sensor,
    Controller,
    Host,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Entry {
    topic: Topic,
    term: String, // The text of the `<dt>` element.
    html: String,
}

fn entry(topic: Topic, term: impl ToString, description: Markup) -> Entry {
    Entry { topic, term: term.to_string(), html: description.into_string() }
}

/// Returns the section as an HTML description list. An entry that cells share is shown once.
pub(super) fn method(analysis: &Analysis) -> Markup {
    let cells = analysis.study.cells.iter().zip(&analysis.cells);
    let entries = cells.filter_map(|(planned, cell)| Some(entries(planned, cell.record.as_ref()?)));
    let entries = entries.flatten().unique().sorted_by_key(|entry| entry.topic);
    let results = analysis.results();
    let clock_bound =
        results.iter().filter_map(|cell| cell.value(MetricName::AlignmentBoundNs)).reduce(f64::max);
    html! {
        dl {
            @for entry in entries.take(MAX_ENTRIES) { dt { (entry.term) } dd { (PreEscaped(entry.html)) } }
            @if let Some(seed) = analysis.study.shuffle_seed {
                dt { "order" } dd { "the runs are made in rounds; each round has one run of each cell, in an order that is shuffled with the seed " (seed.0) }
            }
            @if let Some(tool) = results.iter().find_map(|cell| cell.imported) {
                dt { "imported" } dd { "by " (tool) "'s method: " (tool.method()) }
            } @else {
                dt { "intervals" } dd { "All are 95% confidence intervals. They come from Student's t over a cell's runs. An accuracy has a Wilson interval over its samples, and mAP and BLEU have a bootstrap interval." }
            }
            @if let Some(bound) = clock_bound {
                dt { "uncertainty" }
                dd { "Every host's clock is aligned with the controller's to within " (time(bound)) ". On power and energy, ± is the 95% expanded uncertainty by the Guide to the Expression of Uncertainty in Measurement (GUM, JCGM 100). It covers the clocks' alignment, the sensors' errors, the time that the sensors did not measure, and the spread of any repeats." }
            }
        }
    }
}

fn entries(planned: &CellRecord, run: &RunRecord) -> Vec<Entry> {
    // A simulated stick computes no outputs, so a real device (the answerer) may answer for it.
    let accuracy_run = run.for_accuracy_pass();
    let data = html! {
        (accuracy_run.data.samples) " samples"
        @if let Some(folder) = &accuracy_run.data.folder { " from " (folder) }
        ": " (with_code_spans(&accuracy_run.data.preprocessing))
        @if let Some(who_chose_steps) = &accuracy_run.data.origins { "; " (who_chose_steps) }
        @if let Some(labels) = &accuracy_run.data.labels { "; " (labels) }
        @if let Some(scoring) = &accuracy_run.data.scoring { "; " (with_code_spans(&scoring.to_string())) }
        @if let Some(hash) = planned.inputs.get(CellRecord::DATA) { "; hash of the data used " code { (hash) } }
    };
    let mut entries = vec![
        entry(Topic::Data, "data", data),
        entry(Topic::Controller, "controller", host(&run.controller)),
    ];
    if let Some(reference) = &run.reference {
        let text = html! { (device(&reference.device)) "; running " (model(&reference.model)) };
        entries.push(entry(Topic::Device, format!("reference {}", reference.device.name), text));
    }
    for run in [run, &accuracy_run] {
        for record in run.models() {
            entries.push(entry(Topic::Model, "model", model(record)));
        }
        for record in &run.devices {
            entries.push(entry(Topic::Device, format!("device {}", record.name), device(record)));
        }
        for record in &run.sensors {
            entries.push(entry(Topic::Sensor, format!("sensor {}", record.name), sensor(record)));
        }
        for (name, record) in &run.hosts {
            entries.push(entry(Topic::Host, format!("host {name}"), host(record)));
        }
    }
    entries
}

pub(super) fn settings(run: &RunRecord, cell: &Cell) -> Markup {
    let params = cell.params.iter().filter(|(_, value)| !value.is_null());
    html! {
        details {
            summary { "Settings" }
            dl {
                @if let Some(text) = cell.samples_and_time_text() { dt { "samples timed" } dd { (text) } }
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
        (device.kind) " on " (device.host) (describe_link(device))
        @if let Some(model) = &device.model { ", running " (model.name) " as " (model.format) }
        @if let Some(setup) = device.setup.filter(|setup| setup.in_flight > 1) { ", " (setup.in_flight) " in flight" }
        @for (key, value) in &device.runtime { ", " (key) ": " (value) }
        (tag_if_simulated(device.simulated))
    }
}

fn sensor(SensorRecord { spec, .. }: &SensorRecord) -> Markup {
    html! {
        (spec.description) "; it measures the " (spec.scope) "; its gain error is at most " (format!("{:.2}%", spec.gain_error * 100.0))
        @if let Some(calibration) = &spec.calibration {
            "; it was calibrated against " (calibration.meter) ", which is accurate to " (calibration.current_accuracy_percent) "% on current and " (calibration.voltage_accuracy_percent) "% on voltage"
        }
        @if let Some(assumption) = &spec.assumed { "; its error limits rest on these assumptions: " (assumption) }
        (tag_if_simulated(spec.simulated))
    }
}

fn model(model: &ModelRecord) -> Markup {
    html! {
        (model.name) ", " (model.format) ", SHA-256 " code { (model.sha256) }
        @if let Some(hash) = model.weights_sha256 { ", SHA-256 of its weights " code { (hash) } }
        @if let Some((work, count)) = model.work.as_ref().and_then(|work| Some((work, work.multiply_adds()?))) {
            "; " (count) " multiply-adds, "
            @if work.given.is_some() { "as given by the key multiply_adds" } @else { "counted in " (work.twin.as_deref().unwrap_or("the model's graph")) }
        }
    }
}

fn describe_link(device: &DeviceRecord) -> Markup {
    let id_before = device.link_before.as_ref().and_then(|link| link.id.as_ref());
    html! {
        @if let Some(link) = &device.link {
            ", port " (link.port)
            @if let Some(speed) = link.speed_mbps { " at " (speed) " Mb/s" }
            @if let Some(vendor_and_product) = &link.id { ", id " (vendor_and_product) }
            @if let Some(id) = id_before.filter(|id| link.id.as_ref() != Some(id)) { " (" (id) " before it booted)" }
        }
    }
}
