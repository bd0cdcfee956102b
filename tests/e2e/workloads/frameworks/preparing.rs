//! Tests the commands of `docs/preparing-models.md` with the real model converters. The commands
//! for the NCS2 need `micromamba`.

use std::os::unix::fs::symlink;
use std::process::Command;

use super::TENSORFLOW;
use crate::support::python::{PIP_INSTALL, in_repository, install_once, run_checked};
use crate::support::sticks::{CORAL, Tflite};
use crate::support::{Bench, metric};

/// A Python script that saves a trained MobileNet as `net.keras`. It takes the weights from
/// Google's quantized MobileNet.
const SAVE_KERAS_MODEL: &str = "import tensorflow as tf
source = tf.lite.Interpreter('data/models/mobilenet_v1_0.5_160_quant.tflite')
layers, tensors = tf.keras.layers, source.get_tensor_details()
def values(index):
    scale, zero = tensors[index]['quantization']
    return (source.get_tensor(index).astype('float32') - zero) * scale
x = image = tf.keras.Input((160, 160, 3))
*body, last = (op for op in source._get_ops_details() if 'CONV' in op['op_name'])
for op in body:
    kernel, bias = map(values, op['inputs'][1:])
    stride = x.shape[1] // int(tensors[op['outputs'][0]]['shape'][1])
    how = dict(kernel_size=kernel.shape[1], strides=stride, padding='same', activation='relu6')
    layer = layers.Conv2D(len(bias), **how) if op['op_name'] == 'CONV_2D' else layers.DepthwiseConv2D(**how)
    x = layer(x)
    layer.set_weights([kernel.transpose(1, 2, 3, 0), bias])
kernel, bias = map(values, last['inputs'][1:])
dense = layers.Dense(len(bias), 'softmax')
network = tf.keras.Model(image, dense(layers.GlobalAveragePooling2D()(x)))
dense.set_weights([kernel[:, 0, 0].T, bias])
network.save('net.keras')";

/// Returns the lines of the `sh` blocks in the page's section that starts with `heading`.
fn commands<const N: usize>(heading: &str) -> [String; N] {
    let page = std::fs::read_to_string(in_repository("docs/preparing-models.md")).unwrap();
    let section = page.split("\n## ").find(|section| section.starts_with(heading)).unwrap();
    let blocks = section.split("```sh\n").skip(1).map(|rest| rest.split_once("```").unwrap().0);
    blocks.flat_map(str::lines).map(String::from).collect::<Vec<_>>().try_into().unwrap()
}

fn arguments(command: &str) -> &str {
    command.strip_prefix("wattrig ").unwrap()
}

fn shell(bench: &Bench, command: &str) -> Command {
    let mut shell = Command::new("sh");
    shell.args(["-c", command]).current_dir(bench.path(""));
    shell
}

/// Runs `command`, which compares a converted model with the float model on a reference device.
/// The float model's top-1 accuracy is 66.4%, as `docs/verification.md` states.
fn check_answers(bench: &Bench, command: &str, min_agreement: f64) {
    bench.run(&format!("{} -o answers", arguments(command))).expect(0);
    let cell = bench.cell("answers");
    let [top1, reference, agreement] =
        ["top1", "reference_accuracy", "agreement"].map(|name| metric(&cell, name));
    println!("{command}\ntop-1 {top1}; the reference's {reference}; agreement {agreement}");
    assert!((reference - 0.664).abs() < 0.015 && (top1 - reference).abs() < 0.03);
    assert!(agreement > min_agreement);
}

#[test]
#[ignore = "heavy"]
fn timed_a_keras_model_is_quantized_for_a_coral() {
    let [quantize, install, compare, compile, inspect, on_stick] = commands("Coral");
    let bench = Bench::timed().with_data();
    symlink("data/classification", bench.path("val")).unwrap();
    symlink("data/detection", bench.path("calibration")).unwrap();
    symlink(in_repository("python"), bench.path("python")).unwrap();
    bench.write("save.py", SAVE_KERAS_MODEL);
    let tensorflow = install_once(TENSORFLOW, &PIP_INSTALL.replace(" --no-compile", ""));
    for command in ["python3 save.py", quantize.as_str()] {
        run_checked(shell(&bench, command).env("PYTHONPATH", &tensorflow));
    }
    let tensors = ["(uint8 [1, 160, 160, 3])", "(uint8 [1, 1001])", "weights int8"];
    bench.run("inspect net.tflite").expect(0).says(&tensors);
    bench.run(arguments(&install)).expect(0);
    check_answers(&bench, &compare, 0.85);

    // `edgetpu_compiler` is not available, so a model that Google compiled replaces its output.
    assert!(compile.starts_with("edgetpu_compiler "));
    let compiled = "data/models/mobilenet_v1_0.5_160_quant_edgetpu";
    let [inspect, on_stick] = [inspect, on_stick].map(|line| line.replace("net_edgetpu", compiled));
    bench.run(arguments(&inspect)).expect(0).says(&["100% of the multiply-adds"]);
    bench.install_coral(Tflite::Old, "DIRECT");
    bench.plug("2-1", CORAL, 5000);
    bench.run(&format!("{} -t 1s -o stick", arguments(&on_stick))).expect(0);
    assert!(metric(&bench.cell("stick"), "reference_accuracy") > 0.6);

    // A Coral's TFLite runtime may be old. It must run the quantized model correctly too.
    bench.set_env("WATTRIG_TFLITE_LIBRARY", bench.variable("WATTRIG_EDGETPU_TFLITE_LIBRARY"));
    bench.run("bench net.tflite -d tflite --data val --mode accuracy -o old").expect(0);
    assert!(metric(&bench.cell("old"), "top1") > 0.6);
}

#[test]
#[ignore = "heavy"]
fn timed_an_onnx_model_is_converted_for_an_ncs2() {
    let [python, pip, convert, inspect, install, compare, on_stick] = commands("NCS2");
    let bench = Bench::timed().with_data();
    symlink("data/classification", bench.path("val")).unwrap();
    let onnx = bench.path("data/models/mobilenet_v1_0.5_160_float.onnx");
    std::fs::copy(onnx, bench.path("net.onnx")).unwrap();
    for command in [python, pip, convert] {
        run_checked(&mut shell(&bench, &command));
    }
    let tensors = ["(float32 [1, 3, 160, 160])", "weights float16"];
    bench.run(arguments(&inspect)).expect(0).says(&tensors);
    bench.run(arguments(&install)).expect(0);
    check_answers(&bench, &compare, 0.98);

    // The real plugin compiles the model. The sticks are mocks, so the model cannot start.
    bench.install_myriad_with_sticks();
    let ended = bench.run(&arguments(&on_stick).replace("-d ncs2", "-d ncs2:1-2")).expect(2);
    ended.says(&["compiles the model, but cannot start it"]);
}
