use rand_mt::Mt;

use super::*;

fn save(path: &Path, shape: &[usize], values: impl IntoIterator<Item = i32>) {
    let sides: String = shape.iter().map(|side| format!("{side},")).collect();
    let header = format!("{{'descr': '<i4', 'fortran_order': False, 'shape': ({sides})}}\n");
    let mut bytes =
        [b"\x93NUMPY\x01\x00".as_slice(), &(header.len() as u16).to_le_bytes(), header.as_bytes()]
            .concat();
    bytes.extend(values.into_iter().flat_map(i32::to_le_bytes));
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, bytes).unwrap();
}

/// Loops within loops, the first outermost.
fn nested(ranges: &[Range<usize>]) -> Vec<Vec<usize>> {
    let Some((first, rest)) = ranges.split_first() else { return vec![Vec::new()] };
    first
        .clone()
        .flat_map(|one| nested(rest).into_iter().map(move |others| [vec![one], others].concat()))
        .collect()
}

/// A result is its inputs' values, read as the digits of a number.
fn digits(values: &[usize]) -> i32 {
    values.iter().fold(0, |number, &digit| 10 * number + digit as i32)
}

#[test]
fn any_batches_and_windows_give_the_results_of_nested_loops() {
    let spec = |name: String| TensorSpec {
        name,
        element: ElementType::Int32,
        shape: vec![None],
        quantization: None,
    };
    for seed in 0..300 {
        let (mut random, folder) = (Mt::new(seed), tempfile::tempdir().unwrap());
        let mut below = |limit: usize| random.next_u32() as usize % limit;
        let counts: Vec<usize> = (0..1 + below(4)).map(|_| 1 + below(5)).collect();
        let (mut keys, mut windows) = (DataKeys::default(), Vec::new());
        for (place, &count) in counts.iter().enumerate() {
            save(&folder.path().join(format!("inputs/x{place}.npy")), &[count], 0..count as i32);
            let name = [format!("x{place}"), place.to_string()][below(2)].clone();
            let first = (below(2) == 0).then(|| below(count));
            let size = (below(2) == 0).then(|| 1 + below(count - first.unwrap_or(0)));
            keys.windows.extend(first.map(|first| (format!("value_index.{name}"), first)));
            keys.windows.extend(size.map(|size| (format!("batch_size.{name}"), size)));
            let first = first.unwrap_or(0);
            windows.push(first..size.map_or(count, |size| first + size));
        }
        let all = nested(&Vec::from_iter(counts.iter().map(|&count| 0..count)));
        let shape = [vec![all.len()], counts.clone()][below(2)].clone();
        save(
            &folder.path().join("expected/y.npy"),
            &shape,
            all.iter().map(|values| digits(values)),
        );

        let inputs = (0..counts.len()).map(|place| spec(format!("x{place}"))).collect();
        let model = Interface { inputs, outputs: vec![spec("y".into())] };
        let (source, _) = open(folder.path(), &keys, &model, true).unwrap();
        let want = nested(&windows);
        assert_eq!(source.len(), want.len(), "seed {seed}");
        for (result, want) in want.into_iter().enumerate() {
            let tensors = source.sample(result).unwrap().tensors;
            assert!(
                tensors.iter().map(|one| one.numbers()[0] as usize).eq(want.clone()),
                "seed {seed}"
            );
            let Some(Truth::Tensors { values, expected }) = source.truth(result).unwrap() else {
                panic!()
            };
            assert_eq!(
                (&values, &expected[0].numbers),
                (&want, &vec![digits(&want).into()]),
                "seed {seed}"
            );
        }
    }
}
