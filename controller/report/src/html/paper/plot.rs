//! Draws one panel (one chart of a figure): a metric of one model's cells, as lines over the values
//! of a study key. A series is one line. If the study varies no numeric key, the panel has bars.

use itertools::Itertools;
use maud::{Markup, html};
use wattrig_analysis::breakdown::mean_if_overhead_known;
use wattrig_analysis::metrics::{Metric, MetricName, MetricSpec, Unit};
use wattrig_analysis::notation::{format_metric, time};
use wattrig_analysis::results::{Cell, Run};
use wattrig_analysis::statistics::mean;

use super::series::{Layout, Series, key_value};
use crate::html::axis::Axis;
use crate::html::drawing::{Drawing, LEFT, TOP, horizontal_axis, vertical_axis};
use crate::html::panels::{RIGHT, moved_by, panel};

/// The least distance between two labels on the horizontal axis. All distances are in pixels.
const MIN_TICK_DISTANCE: f64 = 30.0;
/// The distance from each end of the horizontal axis to the nearest point.
const INSET: f64 = 22.0;
/// The series are moved apart sideways, within this width, so that they do not hide each other.
const MAX_SERIES_SPREAD: f64 = 24.0;
const MAX_SERIES_GAP: f64 = 6.0; // The sideways distance between two neighbouring series.
/// A 95% interval can be huge, so the vertical axis shows at most this times the highest value.
const MAX_AXIS_STRETCH: f64 = 1.3;
const BAR_AXIS_STRETCH: f64 = 1.08; // With bars, this factor raises the top of the vertical axis.
const MIN_WIDTH_FOR_BAR_LABEL: f64 = 64.0;
/// The horizontal axis is logarithmic if its largest value is at least this multiple of its least.
const MIN_RATIO_FOR_LOG_AXIS: f64 = 8.0;

#[derive(Clone, Copy)]
pub(super) enum Measure {
    Metric(MetricName),
    /// The mean of this function over the cell's runs. It gives a time per sample, in ns: the
    /// total, the device time or the overhead. There is no value if the overhead is not known.
    MeanOverRuns(fn(&Run) -> Option<f64>),
}

impl Measure {
    pub fn of(self, cell: &Cell) -> Option<Metric> {
        match self {
            Self::Metric(name) => cell.metric(name),
            Self::MeanOverRuns(time_of) => mean_if_overhead_known(cell, time_of),
        }
    }
}

pub(super) struct Plot {
    pub title: &'static str,
    pub unit: Unit,
    pub measure: Measure,
    /// A second measure, which is drawn as a dashed line.
    pub dashed: Option<Measure>,
    /// Metrics (all durations) that are drawn as horizontal lines, each at its mean over the cells.
    pub horizontal_lines: &'static [MetricName],
    /// A metric that is not drawn, but that the vertical axis must have room for.
    pub axis_reaches: Option<MetricName>,
}

/// The horizontal axis, which shows the values of a study key.
struct KeyAxis<'a> {
    key: &'a str,
    values: Vec<f64>,
    /// Some cell has no value for the key. Such cells are drawn apart, at the left.
    has_unset_cell: bool,
    series_count: usize,
}

impl Plot {
    pub fn for_metric(name: MetricName) -> Self {
        let MetricSpec { label: title, unit, .. } = name.spec();
        let measure = Measure::Metric(name);
        Self { title, unit, measure, dashed: None, horizontal_lines: &[], axis_reaches: None }
    }

    /// `bottom` is the y of the horizontal axis. `None` if no cell of the model has the measure.
    pub fn panel(&self, layout: &Layout, model: &str, bottom: f64) -> Option<Drawing> {
        let cells: Vec<&Cell> =
            layout.cells_of(model).filter(|cell| self.measure.of(cell).is_some()).collect();
        cells.first()?;
        let levels = self.levels(layout, model);
        let highest = self.highest(layout, model);
        let intervals = self.metrics_to_fit(layout, model).filter_map(Metric::interval);
        let highest_end = intervals.map(|(_, high)| high).fold(0.0, f64::max);
        let headroom = if layout.key.is_none() { BAR_AXIS_STRETCH } else { 1.0 };
        let top = highest_end.clamp(highest, highest * MAX_AXIS_STRETCH) * headroom;
        // The unit that the axis shows, such as ms. Its `size` is in stored units, such as ns.
        let scale = layout.choose_unit(self.unit, model, |model| self.highest(layout, model));
        let y =
            Axis::from_zero([top / scale.size].into_iter(), bottom..TOP, /* max_ticks */ 5.0)
                .in_units_of(scale.size);

        let plot = html! {
            (vertical_axis(&y, RIGHT, &scale.title(self.title)))
            @match layout.key {
                Some(key) => (self.lines(layout, model, &KeyAxis::new(key, &cells, layout.series.len()), &y, bottom)),
                None => (self.bars(layout, model, &y, bottom)),
            }
            @for (number, (name, value)) in levels.iter().enumerate() {
                @let at = y.pixel(*value);
                line.level x1=(LEFT) x2=(RIGHT) y1=(at) y2=(at) {}
                @let label = format!("{name} {}", time(*value));
                // In the lowest 30 px, a label would cover the data, so it goes at the top.
                @if bottom - at > 30.0 {
                    text.outlined x=(RIGHT) y=(at - 4.0) text-anchor="end" { (label) }
                } @else {
                    text.outlined x=(LEFT + 4.0) y=(TOP + 13.0 * (levels.len() - number) as f64) { (label) " (its line is near the horizontal axis)" }
                }
            }
        };
        Some(panel(model, self.title, bottom, cells.iter().any(|cell| cell.simulated), plot))
    }

    fn metrics_to_fit(&self, layout: &Layout, model: &str) -> impl Iterator<Item = Metric> {
        let drawn = layout.cells_of(model).filter(|cell| self.measure.of(cell).is_some());
        let extra = drawn.filter_map(|cell| cell.metric(self.axis_reaches?));
        layout.cells_of(model).filter_map(|cell| self.measure.of(cell)).chain(extra)
    }

    fn levels(&self, layout: &Layout, model: &str) -> Vec<(&str, f64)> {
        let levels = self.horizontal_lines.iter().filter_map(|&name| {
            let values = layout.cells_of(model).filter_map(|cell| cell.value(name));
            Some((name.spec().label, mean(values)?))
        });
        levels.collect()
    }

    fn highest(&self, layout: &Layout, model: &str) -> f64 {
        let levels = self.levels(layout, model).into_iter().map(|(_, value)| value);
        let values = self.metrics_to_fit(layout, model).filter_map(|one| one.value);
        values.chain(levels).fold(0.0, f64::max)
    }

    fn points<'a>(&self, series: &Series<'a>, model: &str) -> Vec<(&'a Cell, Metric)> {
        series.cells_of(model).filter_map(|cell| Some((cell, self.measure.of(cell)?))).collect()
    }

    fn lines(&self, layout: &Layout, model: &str, x: &KeyAxis, y: &Axis, bottom: f64) -> Markup {
        html! {
            @for series in &layout.series {
                g class=(series.css_class()) { @for (cell, metric) in self.points(series, model) { (error_bar(x.cell_pixel(series, cell), metric, y)) } }
            }
            @for series in &layout.series {
                g class=(series.css_class()) {
                    @if let Some(dashed) = self.dashed { path.line.dashed d=(line_path(series, model, dashed, x, y)) {} }
                    path.line d=(line_path(series, model, self.measure, x, y)) {}
                    @for (cell, metric) in self.points(series, model) {
                        @let marker = html! { (tooltip(cell, metric, self.unit)) (series.marker(cell.valid)) };
                        (moved_by(x.cell_pixel(series, cell), y.pixel(metric.value.unwrap_or_default()), &marker))
                    }
                }
            }
            (horizontal_axis(x.ticks(), RIGHT, bottom, &x.key.replace('_', " ")))
        }
    }

    fn bars(&self, layout: &Layout, model: &str, y: &Axis, bottom: f64) -> Markup {
        let mut bars = Vec::new();
        for series in &layout.series {
            bars.extend(self.points(series, model).into_iter().map(|point| (series, point)));
        }
        let width_per_bar = (RIGHT - LEFT) / bars.len() as f64;
        let half_width = (width_per_bar * 0.35).min(28.0).round();
        html! {
            @for (number, &(series, (cell, metric))) in bars.iter().enumerate() {
                @let at = (LEFT + width_per_bar * (number as f64 + 0.5)).round();
                @let value = metric.value.unwrap_or_default();
                g class=(series.css_class()) {
                    (tooltip(cell, metric, self.unit))
                    rect.bar x=(at - half_width) width=(2.0 * half_width) y=(y.pixel(value)) height=(y.length(&(value..0.0))) {}
                    @if let Some(dashed_value) = self.dashed.and_then(|dashed| dashed.of(cell)?.value) {
                        path.line.dashed d=(format!("M{} {}h{}", at - half_width, y.pixel(dashed_value), 2.0 * half_width)) {}
                    }
                    (error_bar(at, metric, y))
                    (moved_by(at, bottom + 13.0, &series.marker(cell.valid)))
                }
                @if width_per_bar > MIN_WIDTH_FOR_BAR_LABEL {
                    text x=(at) y=(bottom + 34.0) text-anchor="middle" { (format_metric(value, metric, self.unit).value) }
                }
            }
            (horizontal_axis([], RIGHT, bottom, ""))
        }
    }
}

/// Returns the SVG path through a series' cells. The line breaks at a cell that has no value.
fn line_path(series: &Series, model: &str, measure: Measure, x: &KeyAxis, y: &Axis) -> String {
    let points = series.cells_of(model).map(|cell| {
        key_value(cell, x.key)?;
        Some(format!("{} {}", x.cell_pixel(series, cell), y.pixel(measure.of(cell)?.value?)))
    });
    let points = points.collect_vec();
    let segments = points.split(Option::is_none).filter(|segment| !segment.is_empty());
    segments.map(|segment| format!("M{}", segment.iter().flatten().join("L"))).collect()
}

pub(super) fn tooltip(cell: &Cell, metric: Metric, unit: Unit) -> Markup {
    html! { title { "cell " (cell.index) ": " (format_metric(metric.value.unwrap_or_default(), metric, unit)) } }
}

/// Draws the 95% interval as a vertical line. An end that leaves the panel has no crossbar.
pub(super) fn error_bar(x: f64, metric: Metric, y: &Axis) -> Markup {
    html! {
        @if let Some((low, high)) = metric.interval() {
            @let [low_bar, high_bar] = [low, high].map(|end| if y.contains(end) { "m-3 0h6m-3 0" } else { "" });
            path.interval d={ "M" (x) " " (y.clamped_pixel(low)) (low_bar) "V" (y.clamped_pixel(high)) (high_bar) } {}
        }
    }
}

impl<'a> KeyAxis<'a> {
    fn new(key: &'a str, cells: &[&Cell], series_count: usize) -> Self {
        let values = cells.iter().filter_map(|cell| key_value(cell, key));
        let values = values.sorted_by(f64::total_cmp).dedup().collect();
        let has_unset_cell = cells.iter().any(|cell| key_value(cell, key).is_none());
        Self { key, values, has_unset_cell, series_count }
    }

    fn cell_pixel(&self, series: &Series, cell: &Cell) -> f64 {
        let count = self.series_count as f64;
        let gap = (MAX_SERIES_SPREAD / count).min(MAX_SERIES_GAP);
        let offset = (series.number as f64 - (count - 1.0) / 2.0) * gap;
        (key_value(cell, self.key).map_or(LEFT + INSET, |value| self.pixel(value)) + offset).round()
    }

    fn pixel(&self, value: f64) -> f64 {
        let left_inset = if self.has_unset_cell { INSET * 3.5 } else { INSET };
        let pixels = LEFT + left_inset..RIGHT - INSET;
        let &[min, .., max] = self.values.as_slice() else {
            return pixels.start.midpoint(pixels.end);
        };
        let scale =
            if min > 0.0 && max >= MIN_RATIO_FOR_LOG_AXIS * min { f64::ln } else { f64::from };
        let axis = Axis::new(scale(min)..scale(max), pixels, /* max_ticks, unused */ 1.0);
        axis.pixel(scale(value))
    }

    fn ticks(&self) -> Vec<(f64, String)> {
        let mut ticks =
            Vec::from_iter(self.has_unset_cell.then(|| (LEFT + INSET, "none".to_owned())));
        for &value in &self.values {
            if ticks.last().is_none_or(|(last, _)| self.pixel(value) - last >= MIN_TICK_DISTANCE) {
                ticks.push((self.pixel(value), value.to_string()));
            }
        }
        ticks
    }
}
