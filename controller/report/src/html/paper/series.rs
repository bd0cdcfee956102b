//! How a study's cells fall into panels, lines and places along an axis.

use itertools::Itertools;
use maud::{Markup, html};
use wattrig_analysis::metrics::Unit;
use wattrig_analysis::notation::{Scale, tag_simulated};
use wattrig_analysis::results::Cell;

use crate::summary::DescribeCell;

/// More than these cannot be told apart on a page.
const MAX_SERIES: usize = 16;
const MAX_MODELS: usize = 8;
const MAX_CELLS: usize = 600;
/// The style sheet has this many colours.
const COLOURS: usize = 8;
const MARKERS: [&str; 4] = [
    "M-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0",
    "M-3.5-3.5h7v7h-7z",
    "M0-4.8 4.6 3.4H-4.6z",
    "M0-5 5 0 0 5-5 0z",
];
/// These keys leave the timing alone, so they start a new line only if two points would collide.
const BOOKKEEPING: [&str; 9] = [
    "mode",
    "subsets",
    "answers_from",
    "reference",
    "label_offset",
    "repeats",
    "timeout",
    "retries",
    "recovery",
];

pub(super) struct Layout<'a> {
    /// The key along the horizontal axis. With none, the figures have bars.
    pub key: Option<&'a str>,
    pub models: Vec<&'a str>,
    pub series: Vec<Series<'a>>,
    pub is_partial: bool,
}

/// One target under one set of the other keys.
pub(super) struct Series<'a> {
    pub number: usize,
    label: String,
    /// In order along the axis.
    cells: Vec<&'a Cell>,
}

impl<'a> Layout<'a> {
    pub fn new(all: &[&'a Cell], varied: &'a [String]) -> Self {
        let cells = &all[..all.len().min(MAX_CELLS)];
        let numeric = || {
            let keys = varied.iter().map(String::as_str).filter(|key| !BOOKKEEPING.contains(key));
            keys.filter(|key| {
                cells
                    .iter()
                    .filter_map(|c| place(c, key))
                    .map(f64::to_bits)
                    .unique()
                    .collect_vec()
                    .len()
                    > 1
            })
        };
        let batch = ["samples_per_query", "batch"]
            .into_iter()
            .find(|batch| numeric().any(|key| key == *batch));
        let key = batch.or_else(|| numeric().next_back());

        let mut others: Vec<String> =
            varied.iter().filter(|other| Some(other.as_str()) != key).cloned().collect();
        for spare in BOOKKEEPING {
            let fewer: Vec<String> =
                others.iter().filter(|other| *other != spare).cloned().collect();
            let point = |cell: &&'a Cell| {
                (
                    &cell.model,
                    cell.contender(&fewer),
                    key.and_then(|key| place(cell, key)).map(f64::to_bits),
                )
            };
            if cells.iter().map(point).unique().collect_vec().len() == cells.len() {
                others = fewer;
            }
        }
        let label = |cell: &Cell| tag_simulated(&cell.contender(&others), cell.simulated);
        let labels = cells.iter().map(|cell| label(cell)).unique().collect_vec();
        let mut models = cells.iter().map(|cell| cell.model.as_str()).unique().collect_vec();
        let is_partial =
            all.len() > MAX_CELLS || labels.len() > MAX_SERIES || models.len() > MAX_MODELS;
        models.truncate(MAX_MODELS);
        let series = |(number, own): (usize, String)| {
            let mut cells: Vec<&Cell> =
                cells.iter().copied().filter(|cell| label(cell) == own).collect();
            let along = |cell: &Cell| key.and_then(|key| place(cell, key)).unwrap_or(f64::MIN);
            cells.sort_by(|a, b| along(a).total_cmp(&along(b)));
            Series { number, label: own, cells }
        };
        let series = labels.into_iter().take(MAX_SERIES).enumerate().map(series).collect();
        Self { key, models, series, is_partial }
    }

    pub fn cells_of(&self, model: &str) -> impl Iterator<Item = &'a Cell> {
        self.series.iter().flat_map(move |series| series.cells_of(model))
    }

    /// For a model's panel. The panels of a row share a unit, unless one would show only its hundredths.
    pub fn scale(&self, unit: Unit, model: &str, highest: impl Fn(&str) -> f64) -> Scale {
        let of_row = self.models.iter().map(|model| highest(model)).fold(0.0, f64::max);
        Scale::new(unit, of_row.min(highest(model) * 10.0))
    }

    /// Of the series that have a cell for which `shown` holds.
    pub fn legend(&self, shown: impl Fn(&Cell) -> bool, of_power: bool) -> Vec<(Markup, String)> {
        let mut legend = Vec::new();
        let mut drawn: Vec<&Cell> = Vec::new();
        for series in &self.series {
            let Some(first) = series.cells.iter().find(|cell| shown(cell)) else { continue };
            let scope = Some(first.enclosure())
                .filter(|scope| of_power && !["the device", "-"].contains(&&**scope));
            let scope = scope.map(|scope| format!(" (power of {scope})")).unwrap_or_default();
            legend.push((series.marker(true), format!("{}{scope}", series.label)));
            drawn.extend(series.cells.iter().filter(|cell| shown(cell) && !cell.valid));
        }
        if !drawn.is_empty() {
            let only_mlperf = drawn.iter().all(|cell| cell.is_only_mlperf_invalid());
            let hollow = html! { path.marker.hollow.plain d=(MARKERS[0]) {} };
            legend.push((
                hollow,
                if only_mlperf { "INVALID for MLPerf" } else { "invalid in part" }.into(),
            ));
        }
        legend
    }
}

impl<'a> Series<'a> {
    pub fn cells_of(&self, model: &str) -> impl Iterator<Item = &'a Cell> {
        self.cells.iter().copied().filter(move |cell| cell.model == model)
    }

    pub fn class(&self) -> String {
        format!("series-{}", self.number % COLOURS)
    }

    /// Its shape tells it apart in a print without colour.
    pub fn marker(&self, filled: bool) -> Markup {
        let shape = MARKERS[(self.number + self.number / COLOURS) % MARKERS.len()];
        html! { path class={ "marker " (self.class()) @if !filled { " hollow" } } d=(shape) {} }
    }
}

pub(super) fn place(cell: &Cell, key: &str) -> Option<f64> {
    cell.params.get(key)?.as_f64()
}
