//! Tests the model parsers on damaged or extreme ONNX, TFLite and OpenVINO IR files.

use wattrig_model::{ContentError, Model};

use crate::targets::within_memory;
use crate::writers::onnx::{Graph, field, int, ints};
use crate::writers::{ir, tflite};

const HUGE: i64 = i32::MAX as i64;

/// Parses a model, and asserts that the parser stays within its memory limit.
fn parse(bytes: &[u8]) -> Result<Model, ContentError> {
    within_memory(bytes, |bytes| Model::parse(bytes.to_vec().into()))
}

/// Returns the multiply-adds of the ONNX graph `(y + x) · w`, or `None` if they cannot be counted.
///
/// `build` adds the nodes that compute `y`. `x` is 2 × 3 and `w` is 3 × 1, so the count is 6 if
/// `y + x` has as many elements as `x`.
fn multiply_adds(build: impl FnOnce(&mut Graph)) -> Option<u64> {
    let mut graph = Graph::default();
    graph.input("x", &[2, 3]);
    graph.weights("w", &[3, 1]);
    graph.weights("long", &[HUGE]);
    graph.weights("short", &[1]);
    graph.weights("vast", &[65_537, 65_537, 3]);
    for (name, values) in [("none", &[][..]), ("0", &[0]), ("huge", &[HUGE]), ("rows", &[-1, 3])] {
        graph.list(name, values);
    }
    build(&mut graph);
    graph.node("Add", &["y", "x"], "fed", &[]);
    graph.node("MatMul", &["fed", "w"], "z", &[]);
    parse(&graph.finish()).unwrap().graph.work().map(|work| work.multiply_adds)
}

#[test]
fn an_invalid_or_oversized_operator_leaves_the_work_uncounted() {
    let fill = [field(1, "value"), field(5, Graph::integers("", &[1]))].concat();
    type Case<'a, Rest> = (&'a str, &'a [&'a str], &'a [Vec<u8>], Rest);
    // Each row has an operator, its inputs, its attributes and the expected count. Only the first
    // two rows can be counted.
    let cases: [Case<_>; 14] = [
        ("Reshape", &["x", "rows"], &[], Some(6)),
        ("Unsqueeze", &["x"], &[ints("axes", &[0, -3])], Some(6)),
        ("Expand", &["x", "short"], &[], None),
        ("Expand", &["x", "long"], &[], None),
        ("Reshape", &["x", "long"], &[], None),
        ("Reshape", &["vast", "rows"], &[], None),
        ("Flatten", &["vast"], &[int("axis", 2)], None),
        ("Flatten", &["x"], &[int("axis", 1 << 32 | 1)], None),
        ("ConstantOfShape", &["long"], &[], None),
        ("ConstantOfShape", &["huge"], &[fill], None),
        ("Range", &["none", "none", "none"], &[], None),
        ("Slice", &["x", "0", "huge", "0", "0"], &[], None),
        ("Unsqueeze", &["x"], &[ints("axes", &[3, -1])], None),
        ("Pad", &["x"], &[ints("pads", &[HUGE, 0, HUGE, 0])], None),
    ];
    for (operator, inputs, attributes, want) in cases {
        let got = multiply_adds(|graph| graph.node(operator, inputs, "y", attributes));
        assert_eq!(got, want, "{operator} of {inputs:?}");
    }
}

#[test]
fn a_size_that_overflows_does_not_wrap_to_a_small_size() {
    for (operator, left, right, want) in [
        ("Mul", 1, 2, Some(6)),
        ("Mul", HUGE, HUGE, None),
        ("Add", -HUGE, -HUGE, None),
        ("Sub", -HUGE, HUGE, None),
    ] {
        let got = multiply_adds(|graph| {
            graph.list("left", &[left]);
            graph.list("right", &[right]);
            graph.node(operator, &["left", "right"], "shape", &[]);
            graph.list("one", &[1]);
            graph.node("Concat", &["shape", "one"], "sides", &[]);
            graph.node("ConstantOfShape", &["sides"], "y", &[]);
        });
        assert_eq!(got, want, "{operator} of {left} and {right}");
    }
}

#[test]
fn a_shape_that_grows_too_large_leaves_the_work_uncounted() {
    for (operator, start) in [("Concat", "rows"), ("Gather", "x")] {
        let doubled = |graph: &mut Graph| {
            graph.node("Identity", &[start], "v0", &[]);
            for n in 0..40 {
                let last = format!("v{n}");
                graph.node(operator, &[&last, &last], &format!("v{}", n + 1), &[]);
            }
            graph.node("Identity", &["v40"], "y", &[]);
        };
        assert_eq!(multiply_adds(doubled), None, "{operator}");
    }
    assert_eq!(multiply_adds(|graph| graph.node("Concat", &["x"; 200_000], "y", &[])), None);
}

#[test]
fn a_3d_convolution_is_counted_only_if_its_output_shape_is_stated() {
    // The output has 2 channels of 6³ = 216 values, and each value needs 3³ = 27 multiply-adds.
    for (output_shape, want) in [([-1; 5], None), ([1, 2, 6, 6, 6], Some(2 * 216 * 27))] {
        let mut graph = Graph::default();
        graph.input("x", &[1, 1, 8, 8, 8]);
        graph.weights("w", &[2, 1, 3, 3, 3]);
        graph.node("Conv", &["x", "w"], "y", &[]);
        graph.output("y", &output_shape);
        let work = parse(&graph.finish()).unwrap().graph.work();
        assert_eq!(work.map(|work| work.multiply_adds), want);
    }
}

#[test]
fn a_tflite_file_that_refers_to_the_same_data_too_often_is_refused() {
    const MANY: usize = 10_000;
    let long_name = "x".repeat(MANY);
    // Each row has a tensor's name and rank, and three counts: how often the graph lists it as an
    // input, how often the operator lists it as an input, and how often the operator is repeated.
    for (name, rank, inputs, operator_inputs, operators) in [
        (long_name.as_str(), 1, MANY, 1, 1),
        ("x", MANY, MANY, 1, 1),
        ("x", MANY, 1, 1, MANY),
        ("x", 1, 1, MANY, MANY),
    ] {
        let mut graph = tflite::Graph::default();
        let x = graph.tensor(name, &vec![1; rank], None);
        graph.operator(tflite::FULLY_CONNECTED, &vec![x; operator_inputs], x);
        graph.operators = graph.operators.repeat(operators);
        assert_eq!(parse(&graph.finish(&vec![x; inputs], &[x])).err(), Some(ContentError::Damaged));
    }
}

#[test]
fn a_scale_that_is_not_finite_or_a_huge_zero_point_is_refused() {
    for quantization in [(f32::INFINITY, 0), (f32::NAN, 0), (0.5, 1 << 32)] {
        let mut graph = tflite::Graph::default();
        let x = graph.tensor("x", &[1], Some(quantization));
        assert_eq!(parse(&graph.finish(&[x], &[x])).err(), Some(ContentError::Damaged));
    }
}

#[test]
fn an_ir_that_refers_to_the_same_layer_too_often_is_refused() {
    let mut net = ir::Net::default();
    let x = net.input(&"x".repeat(1 << 20), &[1]);
    (0..900).for_each(|_| net.output(x));
    assert_eq!(parse(&net.finish()).err(), Some(ContentError::Damaged));
}

#[test]
fn an_ir_version_that_overflows_32_bits_is_refused() {
    let text = format!("<net version='{}'/>", (1_u64 << 32) + 7);
    assert_eq!(parse(text.as_bytes()).err(), Some(ContentError::Damaged));
}
