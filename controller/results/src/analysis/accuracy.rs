//! Top-1 and top-5.

use std::collections::BTreeMap;
use std::path::Path;

use wattrig_loadgen::Settings;

use super::pass::Pass;
use crate::FolderError;
use crate::files::{read_rows, write};
use crate::metrics::{Metric, Name};
use crate::records::{OutputRow, RunRecord, SampleRow};
use crate::results::{Finding, Run};
use crate::statistics::{mean, proportion_interval};

const PREDICTIONS: &str = "predictions.csv";

/// One image's best classes, in the labels' own numbering.
struct Prediction<'a> {
    sample: &'a SampleRow,
    best: [Option<i64>; 5],
}

/// Scores the pass in `folder`, and writes its `predictions.csv`.
pub(super) fn score(
    run: &mut Run,
    record: &RunRecord,
    settings: &Settings,
    pass: &Pass,
    folder: &Path,
) -> Result<(), FolderError> {
    run.void(&Name::ACCURACY);
    let Some(scoring) = record.data.scoring else {
        run.findings.push(unscored(record, "there is no accuracy"));
        return Ok(());
    };
    let outputs: Vec<OutputRow> = read_rows(folder)?;
    let postprocessing = mean(outputs.iter().map(|output| output.postprocess_ns as f64));
    run.set(Name::PostprocessMeanNs, postprocessing.map(f64::round));

    // MultiStream pads its last query with repeats. As in MLPerf's script, the first answer counts.
    let first: BTreeMap<u32, &OutputRow> =
        outputs.iter().rev().map(|o| (o.sample_index, o)).collect();
    let samples: BTreeMap<u32, &SampleRow> =
        pass.samples.iter().map(|s| (s.sample_index, s)).collect();
    let predict = |(index, sample)| {
        let classes = first.get(&index).map(|output| output.classes()).unwrap_or_default();
        Prediction {
            sample,
            best: classes.map(|class| Some(i64::from(class?) - scoring.label_offset)),
        }
    };
    let predictions: Vec<Prediction> = samples.into_iter().map(predict).collect();
    write(&folder.join(PREDICTIONS), &to_csv(&predictions).expect("memory takes every write"))?;

    let n = record.data.samples.min(settings.accuracy_sample_count.unwrap_or(usize::MAX));
    let answered = predictions.iter().filter(|prediction| prediction.best[0].is_some()).count();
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
        return Ok(());
    }
    for (name, depth) in [(Name::Top1, 1), (Name::Top5, 5)] {
        let hits = predictions.iter().filter(|p| p.best[..depth].contains(&p.sample.label)).count();
        let (low, high) = proportion_interval(hits, n);
        let share = Metric::single(hits as f64 / n as f64);
        run.metrics.insert(name, Metric { low: Some(low), high: Some(high), n, ..share });
        // Wrong preprocessing or numbering leaves a few right answers, but seldom one in twenty.
        let chance = 1.0 / scoring.classes as f64;
        if name == Name::Top1 && low <= chance.max(0.05) {
            run.findings.push(near_chance(record, scoring.label_offset, hits, n));
        }
    }
    Ok(())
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
        ("a simulated stick gives no answers", "choose a real device with -d")
    } else if !record.model.trained {
        ("a built-in model has random weights", "give the file of a trained model")
    } else {
        ("random inputs have no labels", "give labelled images with --data")
    };
    Finding::warning("no-accuracy", &Name::ACCURACY, format!("{what}: {why}"), help)
}

fn to_csv(predictions: &[Prediction]) -> csv::Result<Vec<u8>> {
    let mut text = Vec::new();
    let mut table = csv::Writer::from_writer(&mut text);
    table.write_record(["file", "label", "top1"])?;
    for Prediction { sample, best } in predictions {
        table.serialize((&sample.file, sample.label, best[0]))?;
    }
    table.flush()?;
    drop(table);
    Ok(text)
}
