//! Tests that the samples from random arrays and ranges of rows match those from nested loops.

use std::ops::Range;

use itertools::Itertools;
use rand_mt::Mt;
use wattrig_model::Interface;
use wattrig_records::Truth;
use wattrig_types::ElementType;

use super::*;
use crate::keys::DataKeys;

fn save_npy(path: &Path, shape: &[usize], values: impl IntoIterator<Item = i32>) {
    let sizes: String = shape.iter().map(|size| format!("{size},")).collect();
    let header = format!("{{'descr': '<i4', 'fortran_order': False, 'shape': ({sizes})}}\n");
    let mut bytes = b"\x93NUMPY\x01\x00".to_vec();
    bytes.extend((header.len() as u16).to_le_bytes());
    bytes.extend(header.as_bytes());
    bytes.extend(values.into_iter().flat_map(i32::to_le_bytes));
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, bytes).unwrap();
}

/// Returns the indices that nested loops over `ranges` visit. The first range is the outer loop.
fn nested_loops(ranges: impl IntoIterator<Item = Range<usize>>) -> Vec<Vec<usize>> {
    ranges.into_iter().multi_cartesian_product().collect()
}

/// Returns the output of a fake model: the number whose decimal digits are `inputs`.
fn model_output(inputs: &[usize]) -> i32 {
    inputs.iter().fold(0, |number, &digit| 10 * number + digit as i32)
}

fn spec(name: String) -> TensorSpec {
    TensorSpec { name, element: ElementType::Int32, shape: vec![None], quantization: None }
}

/// Returns a random number below `limit`.
fn below(limit: usize, random: &mut Mt) -> usize {
    random.next_u32() as usize % limit
}

/// Sets none, one or both of the keys that select an input's rows, and returns those rows.
fn random_rows(input: usize, rows: usize, keys: &mut DataKeys, random: &mut Mt) -> Range<usize> {
    let name = if below(2, random) == 0 { format!("x{input}") } else { input.to_string() };
    let mut used_rows = 0..rows;
    if below(2, random) == 0 {
        used_rows.start = below(rows, random);
        keys.row_keys.insert(format!("value_index.{name}"), used_rows.start);
    }
    if below(2, random) == 0 {
        used_rows.end = used_rows.start + 1 + below(used_rows.len(), random);
        keys.row_keys.insert(format!("batch_size.{name}"), used_rows.len());
    }
    used_rows
}

#[test]
fn any_arrays_and_ranges_of_rows_give_the_samples_of_nested_loops() {
    for seed in 0..300 {
        let random = &mut Mt::new(seed);
        let folder = tempfile::tempdir().unwrap();
        let counts: Vec<usize> = (0..=below(4, random)).map(|_| 1 + below(5, random)).collect();
        let mut keys = DataKeys::default();
        let mut ranges = Vec::new();
        for (input, &rows) in counts.iter().enumerate() {
            save_npy(&folder.path().join(format!("inputs/x{input}.npy")), &[rows], 0..rows as i32);
            ranges.push(random_rows(input, rows, &mut keys, random));
        }
        let all = nested_loops(counts.iter().map(|&rows| 0..rows));
        let shape = if below(2, random) == 0 { vec![all.len()] } else { counts.clone() };
        let outputs = all.iter().map(|inputs| model_output(inputs));
        save_npy(&folder.path().join("expected/y.npy"), &shape, outputs);

        let inputs = (0..counts.len()).map(|input| spec(format!("x{input}"))).collect();
        let model = &Interface { inputs, outputs: vec![spec("y".into())] };
        let request =
            DataRequest { keys: &keys, model, metadata: &Default::default(), will_be_scored: true };
        let samples = open(folder.path(), request).unwrap().samples;
        let wanted_samples = nested_loops(ranges);
        assert_eq!(samples.len(), wanted_samples.len(), "seed {seed}");
        for (index, want) in wanted_samples.into_iter().enumerate() {
            let tensors = samples.sample(index).unwrap().tensors;
            let inputs: Vec<usize> = tensors.iter().map(|one| one.numbers()[0] as usize).collect();
            assert_eq!(inputs, want, "seed {seed}");
            let Some(Truth::Tensors { values, expected }) = samples.truth(index).unwrap() else {
                panic!("seed {seed}")
            };
            assert_eq!(values, want, "seed {seed}");
            assert_eq!(expected[0].numbers, [f64::from(model_output(&want))], "seed {seed}");
        }
    }
}
