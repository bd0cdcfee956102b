//! Figures 3 to 7 of Libutti et al., *Benchmarking Performance and Power of USB Accelerators for
//! Inference with MLPerf*, for any study.

mod accuracy;
mod plot;
mod series;

use maud::{Markup, html};
use plot::Plot;
use series::Layout;
use wattrig_analysis::metrics::{Metric, MetricName, Unit};
use wattrig_analysis::results::{Cell, Run};

use super::drawing::Drawing;
use super::gallery::Gallery;
use super::prose;
use super::sheet::Sheet;

pub(super) const NAMES: [&str; 5] = [
    "figure-3-time",
    "figure-4-efficiency",
    "figure-5-power",
    "figure-6-accuracy",
    "figure-7-overhead",
];

const NO_POWER: &str =
    "It needs a sensor on each device, in the lab file, that gave sound readings";
const NO_ACCURACY: &str = "It needs a trained classifier and labelled images. Install a runtime with `wattrig install \
    tflite`. Give the model a `file`, such as TensorFlow's mobilenet_v1_1.0_224_quant.tflite, and as `data` a folder \
    of images with a val_map.txt, such as ImageNet's validation set. Then set `mode = \"both\"` and `subsets = 10`, \
    and for simulated sticks `answers_from = \"tflite\"`";

const TIME: [Plot; 1] = [Plot::of("time per sample", Unit::Nanoseconds, |cell| {
    cell.metric(MetricName::TimePerSampleNs)
})];
const EFFICIENCY: [Plot; 1] =
    [Plot::of("operations per watt", Unit::TopsPerWatt, |cell| cell.metric(MetricName::TopsPerW))];
const POWER: [Plot; 3] = [
    power("idle power", |cell| cell.metric(MetricName::PowerIdleW)),
    power("average power", |cell| cell.metric(MetricName::PowerAvgW)),
    power("peak power", |cell| cell.metric(MetricName::PowerPeakW)),
];
const OVERHEAD: [Plot; 3] = [
    Plot {
        beside: Some(|cell| with_overhead(cell, device_time)),
        ..Plot::of("time per sample", Unit::Nanoseconds, |cell| with_overhead(cell, harness_time))
    },
    Plot::of("overhead", Unit::Percent, |cell| cell.metric(MetricName::OverheadPercent)),
    Plot {
        levels: &[
            ("preprocessing", |cell| cell.metric(MetricName::PreprocessMeanNs)),
            ("postprocessing", |cell| cell.metric(MetricName::PostprocessMeanNs)),
        ],
        ..Plot::of("overhead per sample", Unit::Nanoseconds, |cell| {
            with_overhead(cell, |run| {
                Some(device_time(run)? * run.value(MetricName::OverheadPercent)? / 100.0)
            })
        })
    },
];

struct Figure {
    title: &'static str,
    sheet: Sheet,
    caption: &'static str,
    /// What it takes, if it has no panel.
    needs: &'static str,
}

pub(super) fn figures(cells: &[&Cell], varied: &[String], gallery: &mut Gallery) -> Markup {
    let layout = Layout::new(cells, varied);
    let has_images = cells.iter().any(|cell| cell.value(MetricName::PreprocessMeanNs).is_some());
    let figures = [
        Figure {
            title: "Time per sample",
            sheet: sheet(&layout, &TIME, false),
            caption: "From when a query is due to its last answer at the controller, over its samples. Pauses between queries do not count.",
            needs: "It needs a run that was timed",
        },
        Figure {
            title: "Operations per watt",
            sheet: sheet(&layout, &EFFICIENCY, true),
            caption: "Two operations for each multiply-add of the graph. Pauses between queries are taken off at idle power.",
            needs: "It needs the model's count of multiply-adds, and a sensor on each device that gave sound readings",
        },
        Figure {
            title: "Idle, average and peak power",
            sheet: sheet(&layout, &POWER, true),
            caption: "The average is over the timed phase, with any pauses between queries. The peak is the sensor's highest reading.",
            needs: NO_POWER,
        },
        Figure {
            title: "Accuracy against speed and frugality",
            sheet: accuracy::sheet(&layout),
            caption: "Whiskers are Wilson's 95% intervals over the images. A cell's subsets share its operations, and stand side by side to be seen.",
            needs: NO_ACCURACY,
        },
        Figure {
            title: "The harness's overhead",
            sheet: sheet(&layout, &OVERHEAD, false),
            caption: match has_images {
                true => {
                    "Overhead is latency outside the runtime's calls; the percentage is of the time in them. Pre- and postprocessing are timed apart, and are in no latency."
                }
                false => {
                    "Overhead is latency outside the runtime's calls; the percentage is of the time in them. Random inputs have no pre- or postprocessing to show beside it: `data` gives the first, and an accuracy pass the second."
                }
            },
            needs: "It needs one device with one query at a time, as in SingleStream and both MultiStream scenarios",
        },
    ];
    html! {
        p.note {
            "Numbered as in Libutti et al., " i { "Benchmarking Performance and Power of USB Accelerators for Inference with MLPerf" }
            ". Points are means over the runs, and whiskers their 95% intervals. On power and energy, a whisker is the whole uncertainty."
            " A whisker that reaches the edge of its panel may go far beyond it."
            @if layout.is_partial { " " strong { "The study is too large to draw whole: these show its first cells." } }
        }
        @for ((number, name), figure) in (3..).zip(NAMES).zip(figures) {
            h3 { "Figure " (number) ". " (figure.title) }
            @if figure.sheet.panels.is_empty() {
                p.note { "Not drawn. " (prose(figure.needs)) "." }
            } @else {
                (gallery.sheet(name, figure.title, &figure.sheet, prose(figure.caption)))
            }
        }
    }
}

/// A row for each plot, and a column for each model.
fn sheet(layout: &Layout, plots: &[Plot], of_power: bool) -> Sheet {
    let bottom = if plots.len() == 1 { 240.0 } else { 170.0 };
    let row = |plot: &Plot| {
        layout.models.iter().filter_map(|model| plot.panel(layout, model, bottom)).collect()
    };
    let mut legend =
        layout.legend(|cell| plots.iter().any(|plot| (plot.measure)(cell).is_some()), of_power);
    if plots.iter().any(|plot| plot.beside.is_some()) {
        legend.push((
            html! { path.line.dashed.plain d="M-12 0H12" {} },
            "the device's calls alone".into(),
        ));
    }
    arranged(plots.iter().map(row).collect(), legend)
}

/// One model's panels stand side by side.
fn arranged(rows: Vec<Vec<Drawing>>, legend: Vec<(Markup, String)>) -> Sheet {
    let widest = rows.iter().map(Vec::len).max().unwrap_or(0);
    let panels: Vec<Drawing> = rows.into_iter().flatten().collect();
    Sheet { columns: if widest > 1 { widest } else { panels.len() }, panels, legend }
}

/// The three share an axis.
const fn power(title: &'static str, measure: plot::Measure) -> Plot<'static> {
    Plot {
        reach: Some(|cell| cell.metric(MetricName::PowerPeakW)),
        ..Plot::of(title, Unit::Watts, measure)
    }
}

fn harness_time(run: &Run) -> Option<f64> {
    run.value(MetricName::TimePerSampleNs)
}

/// For each sample, in nanoseconds.
fn device_time(run: &Run) -> Option<f64> {
    Some(
        run.value(MetricName::DeviceBusyPercent)? / 100.0 * 1e9
            / run.value(MetricName::ThroughputPerS)?,
    )
}

/// Over the runs of a cell that has an overhead.
fn with_overhead(cell: &Cell, of_run: fn(&Run) -> Option<f64>) -> Option<Metric> {
    cell.value(MetricName::OverheadPercent)?;
    Some(Metric::mean_of_runs(&cell.per_run.iter().filter_map(of_run).collect::<Vec<_>>()))
}
