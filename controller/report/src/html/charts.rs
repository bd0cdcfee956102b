//! The data for the figures of a cell's first run: its latencies, and power and queries over time.

use std::collections::BTreeMap;

use wattrig_analysis::breakdown::Latencies;
use wattrig_analysis::metrics::MetricName;
use wattrig_analysis::study::{AnalysedCell, PerformancePass};

use super::timeline::Timeline;

/// Only this many cells, from the start of the study, get figures (charts) of their own.
pub(super) const MAX_CELLS_WITH_FIGURES: usize = 500;
/// The cells' timelines share this many marks for queries equally, and as many for readings.
const MARKS_FOR_STUDY: usize = 40_000;
const MIN_MARKS: usize = 300; // This limit and the next apply to one timeline.
const MAX_MARKS: usize = 15_000;

pub(crate) struct CellCharts {
    /// If a timeline has more queries or readings than this, neighbouring ones are merged.
    max_marks: usize,
    by_cell_index: BTreeMap<usize, Charts>,
}

#[derive(Default)]
pub(super) struct Charts {
    pub timeline: Option<Timeline>,
    pub latencies: Option<Latencies>,
}

impl CellCharts {
    pub fn new(cell_count: usize) -> Self {
        let max_marks = (MARKS_FOR_STUDY / cell_count.max(1)).clamp(MIN_MARKS, MAX_MARKS);
        Self { max_marks, by_cell_index: BTreeMap::new() }
    }

    /// Makes a cell's charts from its first run. Without a p50 latency, there is no latency chart.
    pub fn add_run(&mut self, analysed: &PerformancePass) {
        let PerformancePass { record, pass, run, .. } = *analysed;
        if record.cell >= MAX_CELLS_WITH_FIGURES {
            return;
        }
        self.by_cell_index.entry(record.cell).or_insert_with(|| Charts {
            timeline: Some(Timeline::new(analysed, self.max_marks)),
            latencies: run.value(MetricName::LatencyP50Ns).map(|_| Latencies::new(pass)),
        });
    }

    /// Removes and returns a cell's charts. A cell imported from another tool has only a timeline.
    pub(super) fn take(&mut self, analysed: &AnalysedCell) -> Charts {
        let Some((tool, power)) = analysed.cell.imported.zip(analysed.imported_power.as_ref())
        else {
            return self.by_cell_index.remove(&analysed.cell.index).unwrap_or_default();
        };
        let timeline = Timeline::of_imported_run(&tool.to_string(), power);
        Charts { timeline, latencies: None }
    }
}
