//! Draws, for any study, figures 3 to 7 of Libutti et al., *Benchmarking Performance and Power of
//! USB Accelerators for Inference with MLPerf*.

mod accuracy;
mod plot;
mod series;

use maud::{Markup, html};
use plot::{Measure, Plot};
use series::{Layout, ScopeLabel};
use wattrig_analysis::breakdown::{device_ns_per_sample, overhead_ns_per_sample};
use wattrig_analysis::metrics::MetricName;
use wattrig_analysis::results::Cell;

use super::figure_files::FigureFiles;
use super::markup::with_code_spans;
use super::panels::PanelFigure;

pub(super) const FILE_NAMES: [&str; 5] = [
    "figure-3-time",
    "figure-4-efficiency",
    "figure-5-power",
    "figure-6-accuracy",
    "figure-7-overhead",
];

const NO_POWER: &str =
    "It needs valid readings from a sensor on each device. Name the sensors in the lab file";
const NO_ACCURACY: &str = "It needs a trained classifier and labelled images. Install a runtime with `wattrig install \
    tflite`. Give the model a `file`, such as TensorFlow's mobilenet_v1_1.0_224_quant.tflite, and as `data` a folder \
    of images with a val_map.txt (their labels), such as ImageNet's validation set. Then set `mode = \"both\"` and `subsets = 10`, \
    and for simulated sticks `answers_from = \"tflite\"`";

const RANDOM_INPUTS_CAPTION: &str = "Random inputs need no pre- or postprocessing. To see the times of those steps, give `data` and add an accuracy pass.";
const IMAGES_CAPTION: &str =
    "Pre- and postprocessing are timed separately, and are not part of any latency.";

struct Figure {
    title: &'static str,
    content: PanelFigure,
    caption: String,
    /// The advice that is shown instead of a figure with no panel.
    needs: &'static str,
}

pub(super) fn draw(cells: &[&Cell], varied: &[String], figure_files: &mut FigureFiles) -> Markup {
    let layout = Layout::new(cells, varied); // `varied` has the keys that differ among the cells.
    let has_images = cells.iter().any(|cell| cell.value(MetricName::PreprocessMeanNs).is_some());
    let figures = [
        Figure {
            title: "Time per sample",
            content: grid(&layout, &[Plot::for_metric(MetricName::TimePerSampleNs)], ScopeLabel::Omitted),
            caption: "The time from when a query is due until its last answer reaches the controller, divided by the number of its samples. Pauses between queries do not count.".into(),
            needs: "It needs a run with a performance pass",
        },
        Figure {
            title: "Operations per watt",
            content: grid(&layout, &[Plot::for_metric(MetricName::TopsPerW)], ScopeLabel::Named),
            caption: "Each multiply-add of the model counts as two operations. The energy of the pauses between queries (the idle power multiplied by their duration) is subtracted.".into(),
            needs: "It needs the model's count of multiply-adds, and valid readings from a sensor on each device",
        },
        Figure {
            title: "Idle, average and peak power",
            content: grid(&layout, &power_plots(), ScopeLabel::Named),
            caption: "The average is over the timed phase, with any pauses between queries. The peak is the sensor's highest reading.".into(),
            needs: NO_POWER,
        },
        Figure {
            title: "Accuracy against speed and energy efficiency",
            content: accuracy::figure(&layout),
            caption: "Whiskers (error bars) are Wilson's 95% intervals, which depend on the number of images. The key `subsets` splits a cell's images into subsets. Each subset is drawn as a small point. These points have their cell's speed, but are moved apart horizontally so that each can be seen.".into(),
            needs: NO_ACCURACY,
        },
        Figure {
            title: "The overhead of wattrig",
            content: grid(&layout, &overhead_plots(), ScopeLabel::Omitted),
            caption: format!(
                "Overhead is the latency outside the runtime's calls. The percentage is the overhead divided by the time inside those calls. {}",
                if has_images { IMAGES_CAPTION } else { RANDOM_INPUTS_CAPTION }
            ),
            needs: "It needs one device with one query at a time, as in SingleStream and both MultiStream scenarios",
        },
    ];
    html! {
        p.note {
            "Numbered as in Libutti et al., " i { "Benchmarking Performance and Power of USB Accelerators for Inference with MLPerf" }
            ". Points are means over the runs, and whiskers (error bars) are their 95% intervals. On power and energy, a whisker shows the total uncertainty, which includes the sensor's errors."
            " A whisker that reaches the edge of its panel may go far beyond it."
            @if layout.is_partial { " " strong { "The study is too large to draw in full. The figures show its first cells." } }
        }
        @for ((number, name), figure) in (3..).zip(FILE_NAMES).zip(figures) {
            h3 { "Figure " (number) ". " (figure.title) }
            @if figure.content.panels.is_empty() {
                p.note { "Not drawn. " (with_code_spans(figure.needs)) "." }
            } @else {
                (figure_files.add_panels(name, figure.title, &figure.content, with_code_spans(&figure.caption)))
            }
        }
    }
}

/// Makes a figure with a row of panels for each plot, and a column for each model. `scope` says
/// whether the legend names what the sensors measured, such as the host.
fn grid(layout: &Layout, plots: &[Plot], scope: ScopeLabel) -> PanelFigure {
    let x_axis_y = if plots.len() == 1 { 240.0 } else { 170.0 }; // SVG pixels from a panel's top.
    let rows = plots.iter().map(|plot| {
        layout.models.iter().filter_map(|model| plot.panel(layout, model, x_axis_y)).collect()
    });
    let mut legend =
        layout.legend(|cell| plots.iter().any(|plot| plot.measure.of(cell).is_some()), scope);
    if plots.iter().any(|plot| plot.dashed.is_some()) {
        let symbol = html! { path.line.dashed.plain d="M-12 0H12" {} };
        legend.push((symbol, "the device time only".into()));
    }
    PanelFigure::from_rows(rows.collect(), legend)
}

/// Each vertical axis extends to the peak power, so the three plots have the same scale.
fn power_plots() -> [Plot; 3] {
    [MetricName::PowerIdleW, MetricName::PowerAvgW, MetricName::PowerPeakW]
        .map(|name| Plot { axis_reaches: Some(MetricName::PowerPeakW), ..Plot::for_metric(name) })
}

fn overhead_plots() -> [Plot; 3] {
    [
        Plot {
            measure: Measure::MeanOverRuns(|run| run.value(MetricName::TimePerSampleNs)),
            dashed: Some(Measure::MeanOverRuns(device_ns_per_sample)),
            ..Plot::for_metric(MetricName::TimePerSampleNs)
        },
        Plot::for_metric(MetricName::OverheadPercent),
        Plot {
            title: "overhead per sample",
            measure: Measure::MeanOverRuns(overhead_ns_per_sample),
            horizontal_lines: &[MetricName::PreprocessMeanNs, MetricName::PostprocessMeanNs],
            ..Plot::for_metric(MetricName::TimePerSampleNs)
        },
    ]
}
