//! Tests models with several inputs, which run on every combination of the inputs' rows. Most tests
//! use the model y = a * b + c.

use super::{SCORED, light_lab, oracle};
use crate::bad_input::assert_refused;
use crate::support::{Bench, metric, onnx};

/// Writes the model `abc.onnx`, and the arrays of `three_inputs` in `oracles.py`. The inputs `a`,
/// `b` and `c` have 2, 1 and 3 rows, which give 6 combinations.
fn with_abc(bench: Bench) -> Bench {
    let pair: &[u64] = &[0, 2];
    let nodes: [(_, &[_], _); 2] = [("Mul", &["a", "b"], "ab"), ("Add", &["ab", "c"], "y")];
    bench.write(
        "abc.onnx",
        onnx::model(&[("a", pair), ("b", pair), ("c", pair)], &nodes, &[("y", pair)]),
    );
    oracle(&bench, "three_inputs");
    bench
}

/// Returns the lines of the first run's `predictions.csv`.
fn results(bench: &Bench, folder: &str) -> Vec<String> {
    bench
        .read(&format!("{folder}/runs/0-0/accuracy/predictions.csv"))
        .lines()
        .map(Into::into)
        .collect()
}

#[test]
fn timed_a_pool_that_finishes_out_of_order_gives_the_results_in_the_tables_order() {
    let bench = with_abc(Bench::timed());
    let _agent = light_lab(&bench, &["Staggered1", "Staggered2"]);
    let pool = "--lab lab.toml -d Staggered1,Staggered2 --scenario Offline";
    bench
        .run(&format!("bench abc.onnx --data abc {SCORED} {pool} -o out"))
        .expect(0)
        .says(&["within tolerance 100%"]);
    let finished: Vec<u64> = bench.column("out/runs/0-0/accuracy/queries.csv", "sample");
    assert!(finished.len() == 6 && !finished.is_sorted(), "{finished:?}");
    let table = [
        "result,input:a,input:b,input:c,output:y,within_tolerance,difference",
        "0,0,0,0,3.1 8.2,true,",
        "1,0,0,1,3.3 8.4,true,",
        "2,0,0,2,3.5 8.6,true,",
        "3,1,0,0,30.1 80.2,true,",
        "4,1,0,1,30.3 80.4,true,",
        "5,1,0,2,30.5 80.6,true,",
    ];
    assert_eq!(results(&bench, "out"), table);
}

#[test]
fn results_of_selected_rows_are_numbered_from_zero_and_a_wrong_result_is_reported() {
    let bench = with_abc(Bench::untimed());
    let study =
        "model = 'abc.onnx'\ndata = 'abc'\nmode = 'accuracy'\nwarmup = '0s'\ndevice = 'cpu,cpu'
                 value_index = { a = 1, 2 = 1 }\nbatch_size.c = [2, 1]";
    bench.write("windows.toml", study);
    bench.run("run windows.toml -o part").expect(0);
    assert_eq!(
        results(&bench, "part")[1..],
        ["0,1,0,1,30.3 80.4,true,", "1,1,0,2,30.5 80.6,true,"]
    );
    assert_eq!(bench.cells("part")[1]["metrics"]["within_tolerance"]["n"], 1);

    // This file has the expected results in another order. Only the first and the last still match.
    std::fs::copy(bench.path("first-fastest.npy"), bench.path("abc/expected/y.npy")).unwrap();
    let run = format!("bench abc.onnx --data abc {SCORED}");
    let ended = bench.run(&format!("{run} --set mode=both --repeats 2 -t 0s -o wrong")).expect(3);
    assert_eq!(bench.column::<u8>("wrong/dataset/abc_cpu.csv", "valid"), [0, 0]);
    ended.says(&[
        "[results-wrong] 4 of 6 results are wrong; in result 1, element 0 of `y` is 3.3, and 30.1 is expected",
    ]);
    assert_eq!(metric(&bench.cell("wrong"), "within_tolerance"), 2.0 / 6.0);
    // Results 1 and 4 are wrong by up to 71.8. That is less than 0.9 times the 80.2 that is
    // expected in result 1, but more than 0.9 times the 8.6 that is expected in result 4.
    for (key, right) in [("absolute_tolerance=72", 6.0), ("relative_tolerance=0.9", 5.0)] {
        bench.run(&format!("{run} --set {key} -o {key}"));
        assert_eq!(metric(&bench.cell(key), "within_tolerance"), right / 6.0, "{key}");
    }
}

#[test]
fn a_first_dimension_need_not_be_a_batch() {
    let bench = with_abc(Bench::untimed());
    let inputs: [(_, &[u64]); 2] = [("a", &[0, 4]), ("b", &[2, 1, 4, 5])];
    bench.write(
        "product.onnx",
        onnx::model(&inputs, &[("MatMul", &["a", "b"], "y")], &[("y", &[2, 1, 0, 5])]),
    );
    let ended = bench.run(&format!("bench product.onnx --data matrices {SCORED}"));
    ended.expect(0).says(&["each of shape [3, 4]", "within tolerance 100%"]);
}

#[test]
fn arrays_and_row_selections_that_do_not_fit_are_refused() {
    let bench = with_abc(Bench::untimed());
    let run = "bench abc.onnx --data abc --mode both";
    assert_refused(
        &bench,
        &[
            (&format!("{run} --set value_index.c=3"), ["reaches row 3", "has only 0 to 2"]),
            (
                &format!("{run} --set value_index.c=1 --set batch_size.2=3"),
                ["reaches row 3", "`batch_size.c`"],
            ),
            (
                &format!("{run} --set batch_size.d=1"),
                ["`batch_size.d` does not name an input", "`a`, `b`, `c`"],
            ),
            (&format!("{run} --set batch_size=1"), ["no key `batch_size`", "`batch_size.INPUT`"]),
            (&format!("{run} --set mean=0"), ["`mean` would have no effect", "with images"]),
        ],
    );
    let read = |name: &str| std::fs::read(bench.path(name)).unwrap();
    let c = read("abc/inputs/c.npy");
    for (file, content, phrases) in [
        ("expected/y.npy", c.clone(), ["has the shape [3, 2]", "make 6 combinations"]),
        ("expected/y.npy", read("huge.npy"), ["integers of 2^53 or more", "float64"]),
        ("inputs/c.npy", read("doubles.npy"), ["samples of float64 [2]", ".astype(\"float32\")"]),
        ("inputs/c.npy", read("objects.npy"), ["cannot read the array", "numpy.save"]),
        ("inputs/c.npy", c[..c.len() - 1].into(), ["23 bytes of data do not fit", "c.npy"]),
        ("inputs/0.npy", c.clone(), ["are both for `a`", "remove one"]),
    ] {
        bench.write(&format!("abc/{file}"), content);
        assert_refused(&bench, &[(run, phrases)]);
    }
}
