//! Reads a TFLite model's metadata: how its input is scaled, and which file names its classes. The
//! metadata is a separate FlatBuffer, stored in one of the model's buffers.

use super::schema::{buffer, metadata, model};
use super::table::Table;
use crate::error::{ContentError, ContentResult};
use crate::metadata::{Metadata, Normalisation};
use crate::read_budget::ReadBudget;

const ENTRY_NAME: &str = "TFLITE_METADATA";

// Field numbers in TFLite's `metadata_schema.fbs`. Each name is a table, then one of its fields.
// A process unit is a step that prepares an input. A file is one that comes with the model.
const MODEL_SUBGRAPHS: u16 = 3;
const SUBGRAPH_INPUTS: u16 = 2;
const SUBGRAPH_OUTPUTS: u16 = 3;
const TENSOR_PROCESS_UNITS: u16 = 4;
const TENSOR_FILES: u16 = 6;
const PROCESS_UNIT_TYPE: u16 = 0;
const PROCESS_UNIT_OPTIONS: u16 = 1;
const NORMALISATION_MEAN: u16 = 0;
const NORMALISATION_STD: u16 = 1;
const FILE_NAME: u16 = 0;
const FILE_TYPE: u16 = 2;

const NORMALISATION: u8 = 1; // The value `NormalizationOptions` of the field PROCESS_UNIT_TYPE.
const AXIS_LABELS: u8 = 2; // The value `TENSOR_AXIS_LABELS` of FILE_TYPE: a list of class names.

pub(crate) fn metadata(bytes: &[u8]) -> ContentResult<Metadata> {
    let budget = ReadBudget::for_file(bytes); // Limits how many bytes the parser may copy.
    let Some(content) = metadata_buffer(Table::root(bytes, &budget)?)? else {
        return Ok(Metadata::default());
    };
    let subgraphs = Table::root(content, &budget)?.tables(MODEL_SUBGRAPHS)?;
    let main_graph = subgraphs.first().ok_or(ContentError::Damaged)?;
    let first_input = main_graph.tables(SUBGRAPH_INPUTS)?.first().copied();
    let normalisation = first_input.map_or(Ok(None), normalisation)?;
    let label_file = label_file(&main_graph.tables(SUBGRAPH_OUTPUTS)?)?;
    Ok(Metadata { normalisation, label_file, ..Metadata::default() })
}

fn metadata_buffer<'a>(file: Table<'a>) -> ContentResult<Option<&'a [u8]>> {
    for entry in file.tables(model::METADATA)? {
        if entry.string(metadata::NAME)? == ENTRY_NAME {
            let buffers = file.tables(model::BUFFERS)?;
            let buffer = buffers.get(entry.integer(metadata::BUFFER)? as usize);
            let one_byte_items = buffer.ok_or(ContentError::Damaged)?.vector::<1>(buffer::DATA)?;
            return Ok(Some(one_byte_items.as_flattened()));
        }
    }
    Ok(None)
}

fn normalisation(input: Table) -> ContentResult<Option<Normalisation>> {
    for unit in input.tables(TENSOR_PROCESS_UNITS)? {
        if unit.byte(PROCESS_UNIT_TYPE)? == NORMALISATION {
            let options = unit.table(PROCESS_UNIT_OPTIONS)?.ok_or(ContentError::Damaged)?;
            let mean = floats(options, NORMALISATION_MEAN)?;
            let std = floats(options, NORMALISATION_STD)?;
            return Ok(Some(Normalisation { mean, std }));
        }
    }
    Ok(None)
}

/// Names the first file of class names, which is the default. A model may have one per language.
fn label_file(outputs: &[Table]) -> ContentResult<Option<String>> {
    for output in outputs {
        for file in output.tables(TENSOR_FILES)? {
            if file.byte(FILE_TYPE)? == AXIS_LABELS {
                return file.string(FILE_NAME).map(Some);
            }
        }
    }
    Ok(None)
}

fn floats(table: Table, field: u16) -> ContentResult<Vec<f32>> {
    Ok(table.vector(field)?.iter().copied().map(f32::from_le_bytes).collect())
}
