//! Plots top-1 against speed and energy efficiency, like figure 6 of Libutti et al. (see `mod.rs`).
//! Each cell has a point. The key `subsets` splits its images at random, for a small point each.

use itertools::Itertools;
use maud::html;
use wattrig_analysis::metrics::{Metric, MetricName, MetricSpec};
use wattrig_analysis::results::Cell;

use super::plot::{error_bar, tooltip};
use super::series::{Layout, ScopeLabel};
use crate::html::axis::{Axis, HEADROOM_FACTOR};
use crate::html::drawing::{Drawing, LEFT, TOP, horizontal_axis, vertical_axis};
use crate::html::panels::{PanelFigure, RIGHT, moved_by, panel};

/// The metric on the horizontal axis of each row of panels.
const X_METRICS: [MetricName; 2] = [MetricName::Tops, MetricName::TopsPerW];
const BOTTOM: f64 = 220.0; // The y of the horizontal axis, in pixels.
/// The width in pixels over which a cell's subsets are spread, so that none hides another.
const SUBSETS_WIDTH: f64 = 36.0;

pub(super) fn figure(layout: &Layout) -> PanelFigure {
    let mut legend = layout.legend(is_shown, ScopeLabel::Named); // Says what the sensors measured.
    let cells = layout.models.iter().flat_map(|model| layout.cells_of(model));
    let cells = cells.filter(|cell| is_shown(cell)).collect_vec();
    let image_counts = cells.iter().flat_map(|cell| subset_scores(cell)).map(|score| score.n);
    if let Some((min, max)) = image_counts.minmax().into_option() {
        let upper = if min < max { format!(" to {max}") } else { String::new() };
        let label = format!("a subset of {min}{upper} images, drawn beside its cell's point");
        legend.push((html! { circle.subset.plain r="2" {} }, label));
    }
    // The legend names a simulated stick's answerer, since users copy figures out of the report.
    let devices = cells.iter().map(|cell| cell.text_param("answers_from"));
    for device in devices.filter(|name| !name.is_empty()).unique() {
        legend.push((html! {}, format!("simulated sticks give the answers of {device}")));
    }
    let rows = X_METRICS.map(|name| {
        layout.models.iter().filter_map(|model| model_panel(layout, model, name)).collect()
    });
    PanelFigure::from_rows(rows.into(), legend)
}

fn is_shown(cell: &Cell) -> bool {
    cell.value(MetricName::Top1).is_some() && cell.value(MetricName::Tops).is_some()
}

fn subset_scores(cell: &Cell) -> Vec<Metric> {
    cell.per_subset.iter().map(|subset| subset.metrics[&MetricName::Top1]).collect()
}

/// Returns `None` if no cell of the model has both a top-1 and the metric `name`.
fn model_panel(layout: &Layout, model: &str, name: MetricName) -> Option<Drawing> {
    let MetricSpec { label, unit, .. } = name.spec();
    let cells = layout.cells_of(model).filter(|cell| point(cell, name).is_some()).collect_vec();
    let points = cells.iter().filter_map(|cell| point(cell, name)).collect_vec();
    let image_count = points.first()?.1.n;
    let scale = layout.choose_unit(unit, model, |any_model| {
        let points = layout.cells_of(any_model).filter_map(|cell| point(cell, name));
        points.map(|(value, _)| value).fold(0.0, f64::max) // The highest x of `any_model`.
    });
    let x_values = points.iter().map(|(value, _)| value * HEADROOM_FACTOR / scale.size);
    // To show TOPS as GOPS, `scale.size` is 0.001. 6 here, and 5 below, limit an axis's ticks.
    let x = Axis::from_zero(x_values, LEFT..RIGHT, 6.0).in_units_of(scale.size);

    let scores = cells.iter().flat_map(|cell| subset_scores(cell));
    let scores = scores.chain(points.iter().map(|(_, top1)| *top1));
    let ends = scores.flat_map(|score| [score.low, score.high]).flatten();
    let percents = ends.map(|share| share * 100.0);
    let percents = percents.clone().fold(100.0, f64::min)..percents.fold(0.0, f64::max);
    let y = Axis::covering(percents, BOTTOM..TOP, 5.0).in_units_of(0.01);

    // A series is the cells with one target and the same settings, except for one study key.
    let plot = html! {
        (vertical_axis(&y, RIGHT, "top-1 accuracy (%)"))
        @for series in &layout.series {
            @for (cell, (value, top1)) in series.cells_of(model).filter_map(|cell| Some((cell, point(cell, name)?))) {
                g class=(series.css_class()) {
                    @for (index, score) in subset_scores(cell).into_iter().enumerate() {
                        @let at = (x.pixel(value) + subset_offset(index, cell.per_subset.len())).round();
                        g.subset { (error_bar(at, score, &y)) circle cx=(at) cy=(y.pixel(score.value.unwrap_or_default())) r="2" {} }
                    }
                    (error_bar(x.pixel(value), top1, &y))
                    @let marker = html! { (tooltip(cell, top1, MetricName::Top1.spec().unit)) (series.marker(cell.valid)) };
                    (moved_by(x.pixel(value), y.pixel(top1.value.unwrap_or_default()), &marker))
                }
            }
        }
        (horizontal_axis(x.ticks(), RIGHT, BOTTOM, &scale.title(label)))
    };
    let is_same_count = points.iter().all(|(_, top1)| top1.n == image_count);
    let title = if is_same_count { format!("{model}, n = {image_count}") } else { model.into() };
    let simulated = cells.iter().any(|cell| cell.simulated);
    Some(panel(&title, &format!("accuracy against {label}"), BOTTOM, simulated, plot))
}

/// Returns the cell's value of the metric `name`, and its top-1, whose `n` counts the images.
fn point(cell: &Cell, name: MetricName) -> Option<(f64, Metric)> {
    cell.value(name).zip(cell.metric(MetricName::Top1))
}

/// Returns a subset's distance in pixels from its cell's point. Half of them go on each side.
fn subset_offset(index: usize, count: usize) -> f64 {
    let half = count.div_ceil(2) as f64;
    let position = index as f64 - half;
    (if position < 0.0 { position } else { position + 1.0 }) * SUBSETS_WIDTH / 2.0 / half
}
