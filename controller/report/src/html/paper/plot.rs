//! A panel of one model's figures against the swept key, or as bars where no number is swept.

use std::ops::Range;

use itertools::Itertools;
use maud::{Markup, html};
use wattrig_analysis::metrics::{Metric, Unit};
use wattrig_analysis::notation::format_metric;
use wattrig_analysis::results::Cell;
use wattrig_analysis::statistics::mean;

use super::series::{Layout, Series, place};
use crate::html::axis::Axis;
use crate::html::drawing::{Drawing, LEFT, TOP, horizontal, vertical};
use crate::html::sheet::{RIGHT, moved, panel};

pub(super) type Measure = fn(&Cell) -> Option<Metric>;

/// The least distance between two labels on the horizontal axis.
const TICK_ROOM: f64 = 30.0;
const INSET: f64 = 22.0;
/// The most width that the lines take up at one place.
const DODGE: f64 = 24.0;

pub(super) struct Plot<'a> {
    pub title: &'a str,
    pub unit: Unit,
    pub measure: Measure,
    /// Drawn dashed.
    pub beside: Option<Measure>,
    /// Drawn across the panel, each at the mean of the cells that have it.
    pub levels: &'a [(&'a str, Measure)],
    /// The vertical axis reaches at least as far as this does.
    pub reach: Option<Measure>,
}

/// Where the swept key's values lie: evenly, or by their logarithms if they span a factor of 8.
struct Places<'a> {
    key: &'a str,
    values: Vec<f64>,
    /// Some cell has no value, and stands apart at the left.
    has_none: bool,
}

impl Plot<'_> {
    pub const fn of(title: &'static str, unit: Unit, measure: Measure) -> Self {
        Self { title, unit, measure, beside: None, levels: &[], reach: None }
    }

    /// `None` if no cell of the model has the figure.
    pub fn panel(&self, layout: &Layout, model: &str, bottom: f64) -> Option<Drawing> {
        let cells: Vec<&Cell> =
            layout.cells_of(model).filter(|cell| (self.measure)(cell).is_some()).collect();
        cells.first()?;
        let (levels, highest) = (self.levels(layout, model), self.highest(layout, model));
        let ends = self.metrics(layout, model).filter_map(Metric::interval);
        let farthest = ends.map(|(_, high)| high).fold(0.0, f64::max);
        // Two repeats can give an interval that would flatten all else, so it may leave the panel.
        let top =
            farthest.clamp(highest, highest * 1.3) * if layout.key.is_none() { 1.08 } else { 1.0 };
        let scale = layout.scale(self.unit, model, |model| self.highest(layout, model));
        let y = Axis::from_zero([top / scale.size].into_iter(), bottom..TOP, 5.0)
            .in_units_of(scale.size);

        let plot = html! {
            (vertical(&y, RIGHT, &scale.title(self.title)))
            @match layout.key {
                Some(key) => (self.lines(layout, model, &Places::new(key, &cells), &y, bottom)),
                None => (self.bars(layout, model, &y, bottom)),
            }
            @for (number, (name, value)) in levels.iter().enumerate() {
                @let at = y.pixel(*value);
                line.level x1=(LEFT) x2=(RIGHT) y1=(at) y2=(at) {}
                @let label = format!("{name} {}", wattrig_analysis::notation::time(*value));
                // Near the axis its label would lie over the data.
                @if bottom - at > 30.0 {
                    text.outlined x=(RIGHT) y=(at - 4.0) text-anchor="end" { (label) }
                } @else {
                    text.outlined x=(LEFT + 4.0) y=(TOP + 13.0 * (levels.len() - number) as f64) { (label) ", by the axis" }
                }
            }
        };
        Some(panel(model, self.title, bottom, cells.iter().any(|cell| cell.simulated), plot))
    }

    /// Those that the vertical axis must hold.
    fn metrics(&self, layout: &Layout, model: &str) -> impl Iterator<Item = Metric> {
        let drawn = layout.cells_of(model).filter(|cell| (self.measure)(cell).is_some());
        drawn.flat_map(|cell| [Some(self.measure), self.reach].map(|of| of?(cell))).flatten()
    }

    fn levels(&self, layout: &Layout, model: &str) -> Vec<(&str, f64)> {
        let values = |of: Measure| layout.cells_of(model).filter_map(move |cell| of(cell)?.value);
        self.levels.iter().filter_map(|&(name, of)| Some((name, mean(values(of))?))).collect()
    }

    fn highest(&self, layout: &Layout, model: &str) -> f64 {
        let levels = self.levels(layout, model).into_iter().map(|(_, value)| value);
        self.metrics(layout, model).filter_map(|one| one.value).chain(levels).fold(0.0, f64::max)
    }

    fn lines<'a>(
        &self,
        layout: &Layout<'a>,
        model: &str,
        x: &Places,
        y: &Axis,
        bottom: f64,
    ) -> Markup {
        // Side by side, so that one line's markers and whiskers do not hide another's.
        let count = layout.series.len() as f64;
        let at = |series: &Series, cell: &Cell| {
            let aside = (series.number as f64 - (count - 1.0) / 2.0) * (DODGE / count).min(6.0);
            (place(cell, x.key).map_or(LEFT + INSET, |value| x.pixel(value)) + aside).round()
        };
        // A line breaks at a cell that lacks the figure.
        let path = |series: &Series, measure: Measure| {
            let point = |cell| {
                place(cell, x.key).and(Some(format!(
                    "{} {}",
                    at(series, cell),
                    y.pixel(measure(cell)?.value?)
                )))
            };
            let points: Vec<_> = series.cells_of(model).map(point).collect();
            let stretch = |points: &[Option<String>]| {
                format!("M{}", points.iter().flatten().cloned().collect::<Vec<_>>().join("L"))
            };
            points
                .split(Option::is_none)
                .filter(|part| !part.is_empty())
                .map(stretch)
                .collect::<String>()
        };
        let points = |series: &Series<'a>| -> Vec<(&Cell, Metric)> {
            series.cells_of(model).filter_map(|cell| Some((cell, (self.measure)(cell)?))).collect()
        };
        html! {
            @for series in &layout.series {
                g class=(series.class()) { @for (cell, metric) in points(series) { (whiskers(at(series, cell), metric, y)) } }
            }
            @for series in &layout.series {
                g class=(series.class()) {
                    @if let Some(beside) = self.beside { path.line.dashed d=(path(series, beside)) {} }
                    path.line d=(path(series, self.measure)) {}
                    @for (cell, metric) in points(series) {
                        @let marker = html! { (tip(cell, metric, self.unit)) (series.marker(cell.valid)) };
                        (moved(at(series, cell), y.pixel(metric.value.unwrap_or_default()), &marker))
                    }
                }
            }
            (horizontal(x.ticks(), RIGHT, bottom, &x.key.replace('_', " ")))
        }
    }

    fn bars(&self, layout: &Layout, model: &str, y: &Axis, bottom: f64) -> Markup {
        let bars = layout.series.iter().flat_map(|series| {
            series
                .cells_of(model)
                .filter_map(move |cell| Some((series, cell, (self.measure)(cell)?)))
        });
        let bars: Vec<_> = bars.collect();
        let slot = (RIGHT - LEFT) / bars.len() as f64;
        let half = (slot * 0.35).min(28.0).round();
        html! {
            @for (number, &(series, cell, metric)) in bars.iter().enumerate() {
                @let (at, value) = ((LEFT + slot * (number as f64 + 0.5)).round(), metric.value.unwrap_or_default());
                g class=(series.class()) {
                    (tip(cell, metric, self.unit))
                    rect.bar x=(at - half) width=(2.0 * half) y=(y.pixel(value)) height=(y.length(&(value..0.0))) {}
                    @if let Some(beside) = self.beside.and_then(|beside| beside(cell)?.value) {
                        path.line.dashed d=(format!("M{} {}h{}", at - half, y.pixel(beside), 2.0 * half)) {}
                    }
                    (whiskers(at, metric, y))
                    (moved(at, bottom + 13.0, &series.marker(cell.valid)))
                }
                @if slot > 64.0 {
                    text x=(at) y=(bottom + 34.0) text-anchor="middle" { (format_metric(value, metric, self.unit).value) }
                }
            }
            (horizontal([], RIGHT, bottom, ""))
        }
    }
}

/// What a reader sees on pointing at it.
pub(super) fn tip(cell: &Cell, metric: Metric, unit: Unit) -> Markup {
    html! { title { "cell " (cell.index) ": " (format_metric(metric.value.unwrap_or_default(), metric, unit)) } }
}

/// The 95% interval as a line, with no cap where it leaves the panel.
pub(super) fn whiskers(x: f64, metric: Metric, y: &Axis) -> Markup {
    let cap = |value: f64| if y.holds(value) { "m-3 0h6m-3 0" } else { "" };
    html! {
        @if let Some((low, high)) = metric.interval() {
            path.interval d={ "M" (x) " " (y.clamped(low)) (cap(low)) "V" (y.clamped(high)) (cap(high)) } {}
        }
    }
}

impl<'a> Places<'a> {
    fn new(key: &'a str, cells: &[&Cell]) -> Self {
        let bits = cells
            .iter()
            .filter_map(|cell| place(cell, key))
            .map(f64::to_bits)
            .unique()
            .collect_vec();
        let mut values: Vec<f64> = bits.into_iter().map(f64::from_bits).collect();
        values.sort_by(f64::total_cmp);
        Self { key, values, has_none: cells.iter().any(|cell| place(cell, key).is_none()) }
    }

    fn pixel(&self, value: f64) -> f64 {
        let pixels: Range<f64> =
            LEFT + INSET * if self.has_none { 3.5 } else { 1.0 }..RIGHT - INSET;
        let &[least, .., most] = self.values.as_slice() else {
            return pixels.start.midpoint(pixels.end);
        };
        let spread = if least > 0.0 && most >= 8.0 * least { f64::ln } else { f64::from };
        Axis::new(spread(least)..spread(most), pixels, 1.0).pixel(spread(value))
    }

    fn ticks(&self) -> Vec<(f64, String)> {
        let mut ticks = Vec::from_iter(self.has_none.then(|| (LEFT + INSET, "none".to_owned())));
        for &value in &self.values {
            if ticks.last().is_none_or(|(last, _)| self.pixel(value) - last >= TICK_ROOM) {
                ticks.push((self.pixel(value), value.to_string()));
            }
        }
        ticks
    }
}
