//! TFLite's metadata: a FlatBuffer of its own, in one of the model's buffers.

use super::schema::{buffer, metadata, model};
use super::table::Table;
use crate::allowance::Allowance;
use crate::{ContentError, Metadata, Normalisation};

const ENTRY_NAME: &str = "TFLITE_METADATA";

// The numbers of the fields in `metadata_schema.fbs`.
const MODEL_SUBGRAPHS: u16 = 3;
const SUBGRAPH_INPUTS: u16 = 2;
const SUBGRAPH_OUTPUTS: u16 = 3;
const TENSOR_PROCESS_UNITS: u16 = 4;
const TENSOR_FILES: u16 = 6;
const UNIT_KIND: u16 = 0;
const UNIT_OPTIONS: u16 = 1;
const NORMALISATION_MEAN: u16 = 0;
const NORMALISATION_STD: u16 = 1;
const FILE_NAME: u16 = 0;
const FILE_KIND: u16 = 2;

/// `ProcessUnitOptions.NormalizationOptions`
const NORMALISATION: u8 = 1;
/// `AssociatedFileType.TENSOR_AXIS_LABELS`
const AXIS_LABELS: u8 = 2;

pub(crate) fn metadata(bytes: &[u8]) -> Option<Metadata> {
    read(bytes).ok()
}

fn read(bytes: &[u8]) -> Result<Metadata, ContentError> {
    let allowance = Allowance::for_file(bytes);
    let Some(content) = content(Table::root(bytes, &allowance)?)? else {
        return Ok(Metadata::default());
    };
    let subgraphs = Table::root(content, &allowance)?.tables(MODEL_SUBGRAPHS)?;
    let main = subgraphs.first().ok_or(ContentError::Damaged)?;
    let first_input = main.tables(SUBGRAPH_INPUTS)?.first().copied();
    Ok(Metadata {
        normalisation: first_input.map(normalisation).transpose()?.flatten(),
        label_file: label_file(&main.tables(SUBGRAPH_OUTPUTS)?)?,
        ..Metadata::default()
    })
}

fn content<'a>(file: Table<'a>) -> Result<Option<&'a [u8]>, ContentError> {
    for entry in file.tables(model::METADATA)? {
        if entry.string(metadata::NAME)? == ENTRY_NAME {
            let buffers = file.tables(model::BUFFERS)?;
            let held = buffers.get(entry.integer(metadata::BUFFER)? as usize);
            let data = held.ok_or(ContentError::Damaged)?.vector::<1>(buffer::DATA)?;
            return Ok(Some(data.as_flattened()));
        }
    }
    Ok(None)
}

fn normalisation(input: Table) -> Result<Option<Normalisation>, ContentError> {
    for unit in input.tables(TENSOR_PROCESS_UNITS)? {
        if unit.byte(UNIT_KIND)? == NORMALISATION {
            let options = unit.table(UNIT_OPTIONS)?.ok_or(ContentError::Damaged)?;
            let mean = floats(options, NORMALISATION_MEAN)?;
            let std = floats(options, NORMALISATION_STD)?;
            return Ok(Some(Normalisation { mean, std }));
        }
    }
    Ok(None)
}

/// The first is in the model's own language.
fn label_file(outputs: &[Table]) -> Result<Option<String>, ContentError> {
    for output in outputs {
        for file in output.tables(TENSOR_FILES)? {
            if file.byte(FILE_KIND)? == AXIS_LABELS {
                return file.string(FILE_NAME).map(Some);
            }
        }
    }
    Ok(None)
}

fn floats(table: Table, field: u16) -> Result<Vec<f32>, ContentError> {
    Ok(table.vector(field)?.iter().copied().map(f32::from_le_bytes).collect())
}
