//! Tests the device agent's gRPC service in `wattrig.v1` directly, without a controller.

use wattrig_model::Builtin;
use wattrig_proto::{hash_to_wire, v1};
use wattrig_types::{ModelFormat, Sha256};

use crate::support::client::{Floats, Session, connect, upload};
use crate::support::sticks::{CORAL, Tflite};
use crate::support::{Bench, onnx};

#[tokio::test]
async fn a_sample_can_have_several_tensors_of_any_size_and_a_bad_sample_does_not_end_the_session() {
    let bench = Bench::untimed();
    bench.run("install onnxruntime openvino").expect(0);
    let (_agent, mut client) = connect(&bench).await;
    let model = onnx::model(
        &[("a", &[0]), ("b", &[0])],
        &[("Add", &["a", "b"], "sum"), ("Mul", &["a", "b"], "product")],
        &[("sum", &[0]), ("product", &[0])],
    );
    let devices = ["sim:0ms", "cpu", "onnxruntime", "openvino"]
        .map(|name| (name, ModelFormat::Onnx, &model[..]));
    let mut session = Session::open(&mut client, &devices).await.unwrap();
    let two: Floats = (&[2], &[1.0, 3.0]);
    let three: Floats = (&[3], &[2.0, 4.0, 5.0]);
    for slot in 1..4 {
        assert_eq!(session.run(slot, &[two, two]).await.unwrap(), [[2.0, 6.0], [1.0, 9.0]]);
        // OpenVINO computes a result even from tensors whose sizes do not match. It does the same
        // when it is called from Python.
        if devices[slot as usize].0 != "openvino" {
            assert!(session.run(slot, &[two, three]).await.unwrap_err().contains("failed to run"));
        }
        assert!(session.run(slot, &[two]).await.unwrap_err().contains("the model takes 2"));
        assert_eq!(
            session.run(slot, &[three, three]).await.unwrap(),
            [[4.0, 8.0, 10.0], [4.0, 16.0, 25.0]]
        );
    }
    assert!(session.run(0, &[two, two]).await.unwrap().is_empty());

    // Only one session can use a device at a time. The device is free again when the session's
    // stream of replies ends.
    let refusal = Session::open(&mut client, &devices[1..]).await.err().unwrap();
    assert!(
        refusal.message().starts_with("the device `cpu` is in use by a controller at 127.0.0.1")
    );
    drop(session.requests);
    assert!(session.replies.message().await.unwrap().is_none());
    assert!(Session::open(&mut client, &devices[1..]).await.is_ok());
}

#[tokio::test]
async fn the_agent_lists_its_devices_and_keeps_files_by_hash() {
    let bench = Bench::untimed();
    bench.plug("2-1", CORAL, 5000);
    bench.plug("2-2", CORAL, 5000);
    let (_agent, mut client) = connect(&bench).await;
    let devices =
        client.list_devices(v1::ListDevicesRequest::default()).await.unwrap().into_inner().devices;
    let listed: Vec<_> =
        devices.iter().map(|device| (device.name.as_str(), device.simulated)).collect();
    let real = "cpu tflite tflitec openvino onnxruntime coral:2-1 coral:2-2 ncs2"
        .split(' ')
        .map(|name| (name, false));
    assert_eq!(listed, Vec::from_iter(real.chain([("sim:coral", true), ("sim:ncs2", true)])));

    let kept = Sha256::of(b"kept");
    let forged = Sha256::of(b"forged");
    upload(&mut client, b"kept", kept).await.unwrap();
    assert!(
        upload(&mut client, b"other", forged).await.unwrap_err().message().contains("its hash")
    );
    let asked = v1::Hashes { sha256: vec![hash_to_wire(kept), hash_to_wire(forged)] };
    assert_eq!(
        client.find_missing(asked).await.unwrap().into_inner().sha256,
        [hash_to_wire(forged)]
    );
    assert_eq!(bench.read(&format!("etc/cache/{kept}")), "kept");
}

#[tokio::test]
async fn the_built_in_mobilenet_is_the_same_network_in_both_runtimes() {
    let bench = Bench::untimed();
    bench.install("tflite");
    let (_agent, mut client) = connect(&bench).await;
    let [onnx, tflite] =
        [ModelFormat::Onnx, ModelFormat::Tflite].map(|f| Builtin::MobileNetV1.build(f).bytes);
    let devices =
        [("cpu", ModelFormat::Onnx, &onnx[..]), ("tflite", ModelFormat::Tflite, &tflite[..])];
    let mut session = Session::open(&mut client, &devices).await.unwrap();

    const PIXELS: usize = 224 * 224;
    let value = |pixel: usize, channel: usize| ((pixel * (channel + 2)) as f32 * 0.003).sin();
    // Both vectors hold the same image. The ONNX model takes it channel by channel, and the TFLite
    // model takes it pixel by pixel.
    let planes: Vec<f32> = (0..3 * PIXELS).map(|at| value(at % PIXELS, at / PIXELS)).collect();
    let pixels: Vec<f32> = (0..3 * PIXELS).map(|at| value(at / 3, at % 3)).collect();
    let rten_output = session.run(0, &[(&[1, 3, 224, 224], &planes)]).await.unwrap().remove(0);
    let tflite_output = session.run(1, &[(&[1, 224, 224, 3], &pixels)]).await.unwrap().remove(0);
    let other_output = session.run(1, &[(&[1, 224, 224, 3], &planes)]).await.unwrap().remove(0);

    let max_error = |a: &[f32], b: &[f32]| {
        a.iter().zip(b).map(|(a, b)| (a / b - 1.0).abs()).fold(0.0, f32::max)
    };
    assert_eq!((rten_output.len(), tflite_output.len()), (1001, 1001));
    assert!((rten_output.iter().sum::<f32>() - 1.0).abs() < 1e-4);
    assert!(
        max_error(&rten_output, &tflite_output) < 1e-4,
        "{}",
        max_error(&rten_output, &tflite_output)
    );
    // A different input gives a different output. Otherwise the agreement would prove nothing.
    assert!(
        max_error(&other_output, &tflite_output) > 1e-3,
        "{}",
        max_error(&other_output, &tflite_output)
    );
}

#[tokio::test]
async fn the_agent_refuses_to_open_a_coral_with_a_model_not_compiled_for_the_edge_tpu() {
    let bench = Bench::untimed();
    bench.plug("2-1", CORAL, 5000);
    bench.install_coral(Tflite::Old, "DIRECT");
    let (_agent, mut client) = connect(&bench).await;
    let plain = Builtin::Null.build(ModelFormat::Tflite).bytes;
    let refusal =
        Session::open(&mut client, &[("coral", ModelFormat::Tflite, &plain)]).await.err().unwrap();
    assert!(refusal.message().contains("not compiled for the Edge TPU"));
}
