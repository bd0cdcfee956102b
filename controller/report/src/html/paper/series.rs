//! Arranges a study's cells for the figures: a panel for each model, a line ("series") for each
//! combination of a target and its settings, and one numeric key along the horizontal axis.

use itertools::Itertools;
use maud::{Markup, html};
use wattrig_analysis::metrics::Unit;
use wattrig_analysis::notation::{Scale, tag_simulated};
use wattrig_analysis::results::Cell;

use crate::summary::DescribeCell;

/// More lines than this cannot be distinguished in one panel.
const MAX_SERIES: usize = 16;
const MAX_MODELS: usize = 8;
const MAX_CELLS: usize = 600;
/// The number of colours that `drawing.css` has for series.
const COLOURS: usize = 8;
/// The SVG paths of a circle, a square, a triangle and a diamond.
const MARKERS: [&str; 4] = [
    "M-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0",
    "M-3.5-3.5h7v7h-7z",
    "M0-4.8 4.6 3.4H-4.6z",
    "M0-5 5 0 0 5-5 0z",
];
/// Study keys that do not affect speed. They split a series only to separate cells at the same x.
const KEYS_WITHOUT_EFFECT_ON_TIME: [&str; 9] = [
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

/// Whether the legend names what the sensors measured, such as the host, unless it is the device.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum ScopeLabel {
    Named,
    Omitted,
}

pub(super) struct Layout<'a> {
    /// The key along the horizontal axis. With `None`, the figures have bars.
    pub key: Option<&'a str>,
    pub models: Vec<&'a str>,
    pub series: Vec<Series<'a>>,
    /// The study has more cells, series or models than the figures show.
    pub is_partial: bool,
}

/// The cells that have the same target, and the same values of the keys that are not on the axis.
pub(super) struct Series<'a> {
    pub number: usize,
    label: String,
    /// Sorted by the key on the axis.
    cells: Vec<&'a Cell>,
}

impl<'a> Layout<'a> {
    pub fn new(all: &[&'a Cell], varied_keys: &'a [String]) -> Self {
        let cells = &all[..all.len().min(MAX_CELLS)];
        let key = axis_key(cells, varied_keys);
        let series_keys = series_keys(cells, varied_keys, key);
        let mut series: Vec<Series> = Vec::new();
        for &cell in cells {
            let label = tag_simulated(&cell.target_label(&series_keys), cell.simulated);
            match series.iter_mut().find(|series| series.label == label) {
                Some(series) => series.cells.push(cell),
                None => series.push(Series { number: series.len(), label, cells: vec![cell] }),
            }
        }
        let mut models = cells.iter().map(|cell| cell.model.as_str()).unique().collect_vec();
        let is_partial =
            all.len() > MAX_CELLS || series.len() > MAX_SERIES || models.len() > MAX_MODELS;
        models.truncate(MAX_MODELS);
        series.truncate(MAX_SERIES);
        for series in &mut series {
            series.cells.sort_by(|a, b| {
                let [a, b] =
                    [a, b].map(|cell| key.and_then(|key| key_value(cell, key)).unwrap_or(f64::MIN));
                a.total_cmp(&b)
            });
        }
        Self { key, models, series, is_partial }
    }

    pub fn cells_of(&self, model: &str) -> impl Iterator<Item = &'a Cell> {
        self.series.iter().flat_map(move |series| series.cells_of(model))
    }

    /// Chooses the unit, such as ms, of a model's panel. `highest` gives a model's highest value.
    /// It suits the highest value of all models, unless this model's highest value would then show
    /// as less than 0.1.
    pub fn choose_unit(&self, unit: Unit, model: &str, highest: impl Fn(&str) -> f64) -> Scale {
        let highest_of_all = self.models.iter().map(|model| highest(model)).fold(0.0, f64::max);
        Scale::new(unit, highest_of_all.min(highest(model) * 10.0))
    }

    /// Returns a marker and a label for each series that has a cell that is `shown`.
    pub fn legend(
        &self,
        shown: impl Fn(&Cell) -> bool,
        scope: ScopeLabel,
    ) -> Vec<(Markup, String)> {
        let mut legend = Vec::new();
        let mut invalid_cells: Vec<&Cell> = Vec::new();
        for series in &self.series {
            let Some(first) = series.cells.iter().find(|cell| shown(cell)) else { continue };
            let mut label = series.label.clone();
            let measured = first.power_scope_text();
            // The text is "-" for a cell whose power was not measured.
            if scope == ScopeLabel::Named && !["the device", "-"].contains(&measured.as_str()) {
                label += &format!(" (power of {measured})");
            }
            legend.push((series.marker(true), label)); // `true` fills the marker.
            invalid_cells.extend(series.cells.iter().filter(|cell| shown(cell) && !cell.valid));
        }
        if !invalid_cells.is_empty() {
            // A cell that breaks only MLPerf's rules keeps all its metrics except MLPerf's score.
            let only_mlperf = invalid_cells.iter().all(|cell| cell.is_valid_ignoring_verdict());
            let hollow = html! { path.marker.hollow.plain d=(MARKERS[0]) {} };
            let label = if only_mlperf { "INVALID for MLPerf" } else { "some metrics are void" };
            legend.push((hollow, label.into()));
        }
        legend
    }
}

impl<'a> Series<'a> {
    pub fn cells_of(&self, model: &str) -> impl Iterator<Item = &'a Cell> {
        self.cells.iter().copied().filter(move |cell| cell.model == model)
    }

    pub fn css_class(&self) -> String {
        format!("series-{}", self.number % COLOURS)
    }

    /// The shape identifies the series on black and white paper. An invalid cell is not `filled`.
    pub fn marker(&self, filled: bool) -> Markup {
        let shape = MARKERS[(self.number + self.number / COLOURS) % MARKERS.len()];
        html! { path class={ "marker " (self.css_class()) @if !filled { " hollow" } } d=(shape) {} }
    }
}

/// Chooses a varied numeric key: `samples_per_query`, else `batch`, else the study file's last one.
fn axis_key<'a>(cells: &[&Cell], varied_keys: &'a [String]) -> Option<&'a str> {
    let mut keys = varied_keys.iter().map(String::as_str).collect_vec();
    keys.retain(|key| !KEYS_WITHOUT_EFFECT_ON_TIME.contains(key));
    keys.retain(|key| !cells.iter().filter_map(|cell| key_value(cell, key)).all_equal());
    let preferred = ["samples_per_query", "batch"].into_iter().find(|key| keys.contains(key));
    preferred.or(keys.last().copied())
}

fn series_keys(cells: &[&Cell], varied: &[String], axis_key: Option<&str>) -> Vec<String> {
    let mut keys =
        varied.iter().filter(|key| Some(key.as_str()) != axis_key).cloned().collect_vec();
    for optional in KEYS_WITHOUT_EFFECT_ON_TIME {
        let fewer = keys.iter().filter(|key| *key != optional).cloned().collect_vec();
        let mut points = cells.iter().map(|cell| {
            let position = axis_key.and_then(|key| key_value(cell, key)).map(f64::to_bits);
            (&cell.model, cell.target_label(&fewer), position)
        });
        if points.all_unique() {
            keys = fewer;
        }
    }
    keys
}

pub(super) fn key_value(cell: &Cell, key: &str) -> Option<f64> {
    cell.params.get(key)?.as_f64()
}
