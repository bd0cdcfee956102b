//! Writes `predictions.csv`, which lists each answer of an accuracy pass beside the correct answer.

use std::path::Path;

use wattrig_analysis::accuracy::Predictions;
use wattrig_records::layout::PREDICTIONS;
use wattrig_records::{FolderError, files};
use wattrig_types::escape::for_csv; // Escapes control characters and formulas. It adds no quotes.

pub(crate) fn write(predictions: &Predictions, pass_folder: &Path) -> Result<(), FolderError> {
    let table = to_csv(predictions).expect("a write to memory cannot fail");
    files::write(&pass_folder.join(PREDICTIONS), &table)
}

fn to_csv(predictions: &Predictions) -> csv::Result<Vec<u8>> {
    let mut table = csv::Writer::from_writer(Vec::new());
    // The study key `subsets` splits the data at random. A last column then has the subset's index.
    let subset_title = (predictions.subset_count > 0).then(|| "subset".to_owned());
    let titles = predictions.scorer.csv_header().into_iter().chain(subset_title);
    table.write_record(titles.map(|title| String::from(for_csv(&title))))?;
    for prediction in &predictions.all {
        let subset = prediction.subset.map(|subset| subset.to_string());
        let fields = predictions.scorer.csv_row(prediction).into_iter().chain(subset);
        table.write_record(fields.map(|field| String::from(for_csv(&field))))?;
    }
    Ok(table.into_inner().map_err(csv::IntoInnerError::into_error)?)
}
