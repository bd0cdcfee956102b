//! Tests `wattrig inspect`, and the counts of multiply-adds from which `tops` is computed.

use serde_json::{Value, json};

use crate::support::tflite::{self, Layer};
use crate::support::{Bench, metric, onnx, stable_codes};

fn inspect(bench: &Bench, model: &str) -> Value {
    serde_json::from_str(&bench.run(&format!("inspect {model} --json")).expect(0).stdout).unwrap()
}

#[test]
#[ignore = "needs ../shared/data"]
fn published_models_have_their_known_counts() {
    let bench = Bench::untimed().with_data();
    // The first three counts are those of the published MobileNet v1 and Inception v1 graphs, as in
    // `docs/models.md`. The others were summed in Python, over the shapes that the `tflite` package
    // reads.
    let cases = [
        ("mobilenet_v1_1.0_224_quant.tflite", 568_741_376, "uint8"),
        ("mobilenet_v1_1.0_224_fp16.xml", 568_741_376, "float16"),
        ("inception_v1_no_weights.onnx", 1_431_556_352, "float32"),
        ("mobilenet_v1_0.5_160_float.onnx", 76_525_312, "float32"),
        ("mobilenet_v2_1.0_224_quant.tflite", 300_775_552, "uint8"),
        ("ssd_mobilenet_v1_quant.tflite", 728_036_496, "uint8"),
    ];
    for (model, multiply_adds, weights) in cases {
        let found = inspect(&bench, &format!("data/models/{model}"));
        assert_eq!(
            (&found["multiply_adds"], &found["weight_type"]),
            (&json!(multiply_adds), &json!(weights)),
            "{model}"
        );
    }
    bench.run("inspect data/models/mobilenet_v1_0.25_128_quant_edgetpu.tflite").expect(0).says(&[
        "input `input` (uint8 [1, 128, 128, 3]), scale 0.0078125, zero point 128",
        "operators 1 edgetpu-custom-op",
        "100% of the operators",
        "13,570,304 for each sample",
    ]);
    let operators =
        inspect(&bench, "data/models/mobilenet_v1_1.0_224_quant.tflite")["operators"].take();
    assert_eq!(
        operators,
        json!({"CONV_2D": 15, "DEPTHWISE_CONV_2D": 13, "AVERAGE_POOL_2D": 1, "RESHAPE": 1, "SOFTMAX": 1})
    );
}

#[test]
fn an_onnx_graph_is_counted_whole_or_not_at_all() {
    let bench = Bench::untimed();
    let count = |inputs: &[(&str, &[u64])], nodes: &[(&str, &[&str], &str)]| {
        bench.write("m.onnx", onnx::model(inputs, nodes, &[("y", &[0, 0])]));
        let found = inspect(&bench, "m.onnx");
        found["multiply_adds"].as_u64().ok_or(found["uncounted"].to_string())
    };
    let (image, filters): (&[u64], &[u64]) = (&[0, 3, 8, 8], &[5, 3, 3, 3]);
    assert_eq!(
        count(&[("x", image), ("w", filters)], &[("Conv", &["x", "w"], "y")]),
        Ok(6 * 6 * 5 * 27)
    );
    assert_eq!(
        count(&[("x", image), ("w", &[3, 2, 4, 4])], &[("ConvTranspose", &["x", "w"], "y")]),
        Ok(8 * 8 * 3 * 32)
    );
    assert_eq!(
        count(&[("a", &[0, 4, 7, 3]), ("b", &[3, 5])], &[("MatMul", &["a", "b"], "y")]),
        Ok(4 * 7 * 3 * 5)
    );
    // A product of constants does not count, because it is computed once, when the model loads.
    let nodes: [(_, &[_], _); 3] =
        [("Constant", &[], "c"), ("MatMul", &["c", "c"], "d"), ("MatMul", &["a", "b"], "y")];
    assert_eq!(count(&[("a", &[0, 3]), ("b", &[3, 5])], &nodes), Ok(3 * 5));
    // Exporters often write a Reshape whose shape is computed by another node.
    let nodes: [(_, &[_], _); 3] = [
        ("Shape", &["like"], "shape"),
        ("Reshape", &["x", "shape"], "rows"),
        ("Gemm", &["rows", "w"], "y"),
    ];
    assert_eq!(
        count(&[("x", image), ("like", &[2, 96]), ("w", &[96, 10])], &nodes),
        Ok(2 * 96 * 10)
    );

    let unknown = count(
        &[("x", image), ("w", filters)],
        &[("NonZero", &["x"], "n"), ("Conv", &["n", "w"], "y")],
    );
    assert!(unknown.unwrap_err().contains("sizes of a Conv"));
    assert!(count(&[("x", &[1, 3, 0, 0]), ("w", filters)], &[("Conv", &["x", "w"], "y")]).is_err());
    assert!(count(&[("x", image)], &[("LSTM", &["x"], "y")]).unwrap_err().contains("inside LSTM"));
}

/// Returns an IR in which rows of 6 numbers go through `operator` and then a dense layer. `rows` is
/// the shape of the operator's output, without the last dimension. The dense layer's weights are a
/// product of constants.
fn ir_with(operator: &str, rows: &str) -> String {
    let port = |id, dims: &str| {
        format!(
            "<port id='{id}' precision='FP32'><dim>{}</dim></port>",
            dims.replace(' ', "</dim><dim>")
        )
    };
    let layer = |id, kind, data, inputs: &[&str], output: &str| {
        let inputs: String = inputs.iter().enumerate().map(|(id, dims)| port(id, dims)).collect();
        let ports = format!("<input>{inputs}</input><output>{}</output>", port(9, output));
        format!(
            "<layer id='{id}' name='{kind}' type='{kind}' version='opset1'><data {data}/>{ports}</layer>"
        )
    };
    let layers = [
        layer(0, "Parameter", "element_type='f32'", &[], "-1 4 6"),
        layer(1, operator, "", &["-1 4 6"], &format!("{rows} 6")),
        layer(2, "Const", "element_type='f16' offset='0' size='60'", &[], "5 6"),
        layer(3, "MatMul", "", &["5 6", "6 6"], "5 6"),
        layer(
            4,
            "MatMul",
            "transpose_b='true'",
            &[&format!("{rows} 6"), "5 6"],
            &format!("{rows} 5"),
        ),
        layer(5, "Result", "", &[], "1"),
    ];
    let edges = [(0, 1), (2, 3), (1, 4), (3, 4), (4, 5)]
        .map(|(from, to)| format!("<edge from-layer='{from}' from-port='9' to-layer='{to}'/>"));
    format!(
        "<?xml version='1.0'?>\n<net version='11'><layers>{}</layers><edges>{}</edges></net>",
        layers.concat(),
        edges.concat()
    )
}

fn ir() -> String {
    ir_with("Relu", "-1 4")
}

#[test]
fn an_open_dimension_of_an_ir_counts_as_one_only_if_it_is_the_batch() {
    let bench = Bench::untimed();
    bench.write("m.bin", [0; 60]);
    let cases = [
        ("Relu", "-1 4", Some(4 * 6 * 5)),
        ("Reshape", "-1 2 2", Some(4 * 6 * 5)),
        ("Concat", "-1 8", Some(8 * 6 * 5)),
        ("Reshape", "-1", None),
        ("Concat", "-1 4", None),
    ];
    for (operator, rows, want) in cases {
        bench.write("m.xml", ir_with(operator, rows));
        assert_eq!(inspect(&bench, "m.xml")["multiply_adds"].as_u64(), want, "{operator} {rows}");
    }
    assert_eq!(inspect(&bench, "m.xml")["outputs"][0]["shape"], json!([null, 4, 5]));
}

#[test]
fn an_incomplete_or_outdated_ir_is_refused() {
    let bench = Bench::untimed();
    bench.write("m.xml", ir());
    bench.run("inspect m.xml").expect(2).says(&["m.bin", "beside its .xml"]);
    bench.write("m.bin", [0; 59]);
    bench
        .run("bench m.xml")
        .expect(2)
        .says(&["needs 60 bytes of weights, and its .bin file has 59"]);
    bench.run("inspect m.bin").expect(2).says(&["an IR's .xml"]);
    bench.write("m.xml", &ir()[..300]);
    bench.run("inspect m.xml").expect(2).says(&["damaged or cut short"]);
    bench.write("m.xml", ir().replace("'11'", "'7'"));
    bench.run("inspect m.xml").expect(2).says(&["IR of version 7"]);
}

#[test]
fn timed_a_compiled_model_takes_its_count_from_its_twin_or_from_the_user() {
    let bench = Bench::timed();
    bench.write("m_edgetpu.tflite", tflite::model(8, &[Layer::EdgeTpu(4)]));
    let mut runs = 0..;
    let mut run = |keys: &str| {
        let out = runs.next().unwrap().to_string();
        bench
            .run(&format!(
                "bench m_edgetpu.tflite -d sim:1ms -t 0s --set warmup=0s {keys} -o {out}"
            ))
            .expect(0);
        let cell = bench.cell(&out);
        // Recover the multiply-adds from `tops`, which is 2 × multiply-adds / nanoseconds / 1000.
        let count = cell["metrics"]["tops"]["value"]
            .as_f64()
            .map(|tops| (tops * metric(&cell, "time_per_sample_ns") * 500.0).round());
        (count, stable_codes(&cell)[..stable_codes(&cell).len() - 1].join(" "))
    };
    assert_eq!(run(""), (None, "no-operation-count".into()));
    assert_eq!(run("--set multiply_adds=1,000"), (Some(1000.0), "".into()));
    bench.write("m.tflite", tflite::model(9, &[Layer::Dense(4)]));
    assert_eq!(run(""), (None, "no-operation-count".into()));
    bench.write("m.tflite", tflite::model(8, &[Layer::Dense(4)]));
    assert_eq!(run(""), (Some(32.0), "".into()));
    assert_eq!(run("--set multiply_adds=64"), (Some(64.0), "operation-count-differs".into()));
}
