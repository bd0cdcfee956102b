//! Top-1 and top-5.

use std::collections::BTreeMap;
use std::path::Path;

use wattrig_loadgen::Settings;

use super::pass::Pass;
use crate::FolderError;
use crate::files::{read_rows, write};
use crate::metrics::{Metric, Metrics, Name};
use crate::records::{OutputRow, RunRecord, SampleRow};
use crate::results::{Finding, Run, Subset};
use crate::statistics::{Shuffler, mean};

const PREDICTIONS: &str = "predictions.csv";
pub(super) const BORROWED: &str = "answers-borrowed";

/// An accuracy pass's answers, in the order of the images.
pub(crate) struct Predictions<'a> {
    pub all: Vec<Prediction<'a>>,
    postprocess_mean_ns: Option<f64>,
    subsets: usize,
}

pub(crate) struct Prediction<'a> {
    pub sample: &'a SampleRow,
    /// In the labels' own numbering.
    best: [Option<i64>; 5],
    subset: Option<usize>,
}

impl<'a> Predictions<'a> {
    /// `None` if the answers cannot be scored.
    pub fn read(
        record: &RunRecord,
        pass: &'a Pass,
        folder: &Path,
    ) -> Result<Option<Self>, FolderError> {
        let Some(scoring) = record.data.scoring else { return Ok(None) };
        let outputs: Vec<OutputRow> = read_rows(folder)?;
        // MultiStream pads its last query with repeats. As in MLPerf's script, the first answer counts.
        let first: BTreeMap<u32, &OutputRow> =
            outputs.iter().rev().map(|o| (o.sample_index, o)).collect();
        let samples: BTreeMap<u32, &SampleRow> =
            pass.samples.iter().map(|s| (s.sample_index, s)).collect();
        let predict = |(index, sample)| {
            let classes = first.get(&index).map(|output| output.classes()).unwrap_or_default();
            let best = classes.map(|class| Some(i64::from(class?) - scoring.label_offset));
            Prediction { sample, best, subset: None }
        };
        let mut all: Vec<Prediction> = samples.into_iter().map(predict).collect();

        let key = |key| record.params.get(key);
        let subsets = key("subsets").and_then(|count| count.as_u64()).unwrap_or(0) as usize;
        let subsets = subsets.min(all.len());
        let seed = key("seed").and_then(|seed| seed.as_str()?.parse().ok()).unwrap_or(0);
        let mut dealt: Vec<&mut Prediction> = all.iter_mut().collect();
        Shuffler::new(seed).shuffle(&mut dealt);
        dealt.into_iter().zip((0..subsets).cycle()).for_each(|(one, to)| one.subset = Some(to));

        let postprocess_mean_ns = mean(outputs.iter().map(|output| output.postprocess_ns as f64));
        Ok(Some(Self { all, postprocess_mean_ns, subsets }))
    }

    pub(super) fn write(&self, folder: &Path) -> Result<(), FolderError> {
        write(&folder.join(PREDICTIONS), &self.to_csv().expect("memory takes every write"))
    }

    fn to_csv(&self) -> csv::Result<Vec<u8>> {
        let mut text = Vec::new();
        let mut table = csv::Writer::from_writer(&mut text);
        let subset = (self.subsets > 0).then_some("subset");
        table.write_record(["file", "label", "top1"].into_iter().chain(subset))?;
        for Prediction { sample, best, subset } in &self.all {
            table.serialize((&sample.file, sample.label, best[0], subset.as_slice()))?;
        }
        table.flush()?;
        drop(table);
        Ok(text)
    }
}

impl Prediction<'_> {
    /// For top-1 and top-5.
    pub fn hits(&self) -> [(Name, bool); 2] {
        [(Name::Top1, 1), (Name::Top5, 5)]
            .map(|(name, depth)| (name, self.best[..depth].contains(&self.sample.label)))
    }
}

pub(super) fn score(
    run: &mut Run,
    record: &RunRecord,
    settings: &Settings,
    predictions: Option<&Predictions>,
) {
    run.void(&Name::ACCURACY);
    let Some((scoring, predictions)) = record.data.scoring.zip(predictions) else {
        return run.findings.push(unscored(record, "there is no accuracy"));
    };
    run.set(Name::PostprocessMeanNs, predictions.postprocess_mean_ns.map(f64::round));
    run.findings.extend(borrowed(record));

    let n = record.data.samples.min(settings.accuracy_sample_count.unwrap_or(usize::MAX));
    let answered = predictions.all.iter().filter(|prediction| prediction.best[0].is_some()).count();
    if answered != n {
        let sound =
            if settings.issue_same_index.is_some() { "" } else { " whose scores were all numbers" };
        let help = match settings.issue_same_index {
            Some(_) => {
                "turn off `loadgen.performance_issue_same`, which issues only one of each set"
            }
            None => {
                "check the model for overflow or a division by zero; predictions.csv lists the images"
            }
        };
        run.findings.push(Finding::invalid(
            "answers-missing",
            &Name::ACCURACY,
            format!("only {answered} of {n} images got an answer{sound}"),
            help,
        ));
        return;
    }
    run.metrics.extend(accuracy(predictions.all.iter()));
    let of_subset = |subset| Subset {
        subset,
        metrics: accuracy(predictions.all.iter().filter(|one| one.subset == Some(subset))),
    };
    run.per_subset = (0..predictions.subsets).map(of_subset).collect();

    // Wrong preprocessing or numbering leaves a few right answers, but seldom one in twenty.
    if run.metrics[&Name::Top1].low <= Some((1.0 / scoring.classes as f64).max(0.05)) {
        let hits = predictions.all.iter().filter(|one| one.hits()[0].1).count();
        run.findings.push(near_chance(record, scoring.label_offset, hits, n));
    }
}

fn accuracy<'a>(predictions: impl Iterator<Item = &'a Prediction<'a>>) -> Metrics {
    let mut counts = BTreeMap::<Name, (usize, usize)>::new();
    for (name, is_hit) in predictions.flat_map(Prediction::hits) {
        let (hits, n) = counts.entry(name).or_default();
        (*hits, *n) = (*hits + usize::from(is_hit), *n + 1);
    }
    counts.into_iter().map(|(name, (hits, n))| (name, Metric::proportion(hits, n))).collect()
}

fn borrowed(record: &RunRecord) -> Option<Finding> {
    let answerer = record.answerer.as_ref()?;
    Some(Finding::warning(
        BORROWED,
        &Name::ACCURACY,
        format!(
            "a simulated stick gives no answers: these are of `{}`, running {}",
            answerer.device.name, answerer.model.name
        ),
        "a real stick's arithmetic differs, and so may its accuracy",
    ))
}

fn near_chance(record: &RunRecord, label_offset: i64, hits: usize, n: usize) -> Finding {
    Finding::warning(
        "accuracy-near-chance",
        &Name::ACCURACY,
        format!("{hits} right of {n} cannot be told from guessing"),
        format!(
            "use more images, or check `label_offset` (now {label_offset}) and that the model \
             expects this input: {}",
            record.data.preprocessing
        ),
    )
}

pub(super) fn unscored(record: &RunRecord, what: &str) -> Finding {
    let (why, help) = if record.devices.iter().any(|device| device.simulated) {
        (
            "a simulated stick gives no answers",
            "choose a real device with -d, or have one answer for it with `answers_from`",
        )
    } else if !record.model.trained {
        ("a built-in model has random weights", "give the file of a trained model")
    } else {
        ("random inputs have no labels", "give labelled images with --data")
    };
    Finding::warning("no-accuracy", &Name::ACCURACY, format!("{what}: {why}"), help)
}
