//! Checks wattrig's TFLite binding, which loads the library at run time, against the crate
//! `tflitec`, which links to it at build time.

use wattrig_model::Model;
use wattrig_types::{ElementType, ModelFormat, Tensor};

use crate::support::client::{Session, connect};
use crate::support::{Bench, metric};

#[tokio::test]
#[ignore = "needs ../shared/data"]
async fn timed_both_bindings_give_the_same_bytes() {
    let bench = Bench::timed().with_data();
    // Cargo adds the folder of the worker's TFLite library to this variable. A user's shell does
    // not.
    bench.set_env("LD_LIBRARY_PATH", "");
    bench.install("tflite");
    let (_agent, mut client) = connect(&bench).await;
    for (name, outputs) in [
        ("mobilenet_v1_1.0_224_quant", 1),
        ("mobilenet_v1_0.25_224_float", 1),
        ("ssd_mobilenet_v1_quant", 4),
    ] {
        let model = Model::read(&bench.path(&format!("data/models/{name}.tflite"))).unwrap();
        let devices =
            ["tflite", "tflitec"].map(|device| (device, ModelFormat::Tflite, &model.bytes[..]));
        let mut session = Session::open(&mut client, &devices).await.unwrap();
        let spec = &model.interface.inputs[0];
        let mut last = Vec::new();
        let shape = spec.sample_shape().unwrap();
        for file in bench
            .column::<String>("data/expected/mobilenet_v1_1.0_224_quant.csv", "file")
            .iter()
            .take(20)
        {
            let photograph =
                image::open(bench.path(&format!("data/classification/{file}"))).unwrap();
            let pixels =
                photograph.thumbnail_exact(shape[2] as u32, shape[1] as u32).into_rgb8().into_raw();
            let data = match spec.element {
                ElementType::Float32 => pixels
                    .iter()
                    .flat_map(|&pixel| (f32::from(pixel) / 127.5 - 1.0).to_le_bytes())
                    .collect(),
                _ => pixels,
            };
            let input = [Tensor::new(spec.element, shape.clone(), data).unwrap()];
            let ours = session.run_tensors(0, &input).await.unwrap();
            assert!(ours == session.run_tensors(1, &input).await.unwrap(), "{name} on {file}");
            assert!(ours.len() == outputs && ours != last, "each photograph has its own answer");
            last = ours;
        }
        drop(session.requests);
        assert!(session.replies.message().await.unwrap().is_none());
    }

    bench.run("bench builtin:mobilenet-v1 -d tflitec -t 1s -o out").expect(0);
    assert!(metric(&bench.cell("out"), "device_p50_ns") > 0.0);
    assert_eq!(bench.json("out/runs/0-0/run.json")["devices"][0]["runtime"]["binding"], "tflitec");
}
