//! Tests that a controller cannot make an agent read or write outside its cache, or run a program.

use bytes::Bytes;
use wattrig_model::Builtin;
use wattrig_proto::v1;
use wattrig_types::{ModelFormat, Sha256};

use super::limits::{assert_refusal, start_capped};
use crate::support::client::{Client, Session, upload_model};
use crate::support::onnx::{self, nested, number};
use crate::support::{Bench, files};

/// The memory limit for `prlimit`. It is high, because the runtimes map far more than they use.
const MEMORY_CAP: &str = "--data=2000000000";

/// Uploads a model's files, and opens the model on `device`. It retries while the previous session
/// still holds the device.
async fn open(
    client: &mut Client,
    device: &str,
    format: ModelFormat,
    files: &[&[u8]],
) -> Result<Session, tonic::Status> {
    let devices = vec![upload_model(client, device, format, files).await?];
    loop {
        match Session::open_with(client, v1::Open { devices: devices.clone(), holder: None }).await
        {
            Err(status) if status.message().contains("is in use") => {}
            outcome => return outcome,
        }
    }
}

/// Returns two ONNX models of `y = x + w`, whose two floats of `w` are in the file `location`. In
/// the first model `w` is an initializer, and in the second it is a `Constant` node.
fn models_that_read(location: &str) -> [Vec<u8>; 2] {
    let entry = nested(13, [nested(1, "location"), nested(2, location)].concat());
    let tensor = [number(1, 2), number(2, 1), nested(8, "w"), entry, number(14, 1)].concat();
    let value = nested(5, [nested(1, "value"), nested(5, &tensor), number(20, 4)].concat());
    let constant = nested(1, [nested(2, "w"), nested(4, "Constant"), value].concat());
    // Each model gets two `graph` fields, which protobuf merges into one graph.
    let add = onnx::model(&[("x", &[2])], &[("Add", &["x", "w"], "y")], &[("y", &[2])]);
    [nested(5, &tensor), constant]
        .map(|first| [number(1, 7), nested(7, first), add.clone()].concat())
}

/// Returns the XML of an OpenVINO IR model, whose 8 bytes of weights are at `offset` in its `.bin`.
fn ir(offset: &str) -> String {
    let port = r#"<port id="0" precision="FP32"><dim>2</dim></port>"#;
    format!(
        r#"<net name="n" version="11"><layers>
        <layer id="0" name="w" type="Const" version="opset1"><data element_type="f32" shape="2" offset="{offset}" size="8"/><output>{port}</output></layer>
        <layer id="1" name="y" type="Result" version="opset1"><input>{port}</input></layer>
        </layers><edges><edge from-layer="0" from-port="0" to-layer="1" to-port="0"/></edges></net>"#
    )
}

#[tokio::test]
async fn a_model_cannot_read_another_file_or_memory_outside_its_weights() {
    let bench = Bench::untimed();
    bench.install("onnxruntime");
    bench.install("openvino");
    bench.write("secret.bin", [1.5_f32, 2.5].map(f32::to_le_bytes).concat());
    let (_agent, mut client) = start_capped(&bench, MEMORY_CAP, "").await;
    let absolute = bench.path("secret.bin").display().to_string();
    for model in ["secret.bin", "cache/../secret.bin", &absolute].map(models_that_read).concat() {
        for device in ["cpu", "onnxruntime", "openvino"] {
            assert_refusal(
                open(&mut client, device, ModelFormat::Onnx, &[&model]),
                "in a separate file",
            )
            .await;
        }
        for wrong_format in [ModelFormat::Tflite, ModelFormat::Ir] {
            assert_refusal(
                open(&mut client, "openvino", wrong_format, &[&model]),
                "in a separate file",
            )
            .await;
        }
    }
    let onnx = Builtin::Null.build(ModelFormat::Onnx).bytes;
    assert_refusal(
        open(&mut client, "openvino", ModelFormat::Tflite, &[&onnx]),
        "not in the format",
    )
    .await;

    assert!(
        open(&mut client, "openvino", ModelFormat::Ir, &[ir("0").as_bytes(), &[0; 8]])
            .await
            .is_ok()
    );
    for offset in ["4096", "-4096", "18446744073709551612", "0x1000"] {
        assert_refusal(
            open(&mut client, "openvino", ModelFormat::Ir, &[ir(offset).as_bytes(), &[0; 8]]),
            "cannot read the model",
        )
        .await;
    }
    assert_refusal(
        open(&mut client, "openvino", ModelFormat::Ir, &[ir("0").as_bytes()]),
        "its .bin file has 0",
    )
    .await;
}

#[tokio::test]
async fn a_device_name_or_hash_is_never_used_as_a_path_library_or_program() {
    let bench = Bench::untimed();
    bench.install("openvino");
    bench.write(
        "planted.c",
        r#"#include <stdio.h>
        __attribute__((constructor)) void run(void) { fopen("ran", "w"); }"#,
    );
    let planted = bench.compile(bench.path("planted.c").to_str().unwrap(), "planted.so", &[]);
    bench.write("secret.bin", "secret");
    let (_agent, mut client) = start_capped(&bench, MEMORY_CAP, "").await;
    let files_outside_cache = || {
        files(&bench.path(""))
            .into_keys()
            .filter(|file| !file.starts_with(bench.path("cache")))
            .collect::<Vec<_>>()
    };
    let before = files_outside_cache();
    let model = Builtin::Null.build(ModelFormat::Onnx).bytes;

    let cases = [
        ("command".into(), "names no program"),
        ("command:touch ran".into(), "has no device"),
        (planted.display().to_string(), "has no device"),
        (format!("openvino:{}", planted.display()), "does not list"),
        (format!("openvino:HETERO:{}", planted.display()), "does not list"),
        ("coral:../../../../dev/null".into(), "no Coral is plugged in"),
    ];
    for (device, words) in cases {
        assert_refusal(open(&mut client, &device, ModelFormat::Onnx, &[&model]), words).await;
    }

    let path = Bytes::from("../secret.bin");
    let chunk = v1::Chunk { data: "overwritten".into(), sha256: path.clone() };
    assert_refusal(client.upload(tokio_stream::once(chunk)), "a hash of 13 bytes").await;
    assert_refusal(
        client.find_missing(v1::Hashes { sha256: vec![path.clone()] }),
        "a hash of 13 bytes",
    )
    .await;
    // The second path has 32 bytes, like a hash. The agent treats it as a hash, and not as a path.
    for (name, words) in [
        (path, "a hash of 13 bytes"),
        (format!("{:/<22}secret.bin", "..").into(), "from the agent's cache"),
    ] {
        let mut device =
            upload_model(&mut client, &format!("sim:{}ms", name.len()), ModelFormat::Onnx, &[])
                .await
                .unwrap();
        device.model.as_mut().unwrap().sha256.push(name);
        assert_refusal(
            Session::open_with(&mut client, v1::Open { devices: vec![device], holder: None }),
            words,
        )
        .await;
    }
    assert_eq!((files_outside_cache(), bench.read("secret.bin")), (before, "secret".into()));
}

#[tokio::test]
async fn a_command_device_gets_only_allowed_files_and_only_in_its_own_folder() {
    let bench = Bench::untimed();
    let tensor = "[{ name = 'x', element = 'text' }]";
    let manifest = |more: &str| format!("inputs = {tensor}\noutputs = {tensor}\n{more}");
    let trusted = manifest("file = '../../outside/evil.sh'");
    let weights = b"weights";
    let program =
        r#"['sh', '-c', 'head -1 >>asked; echo "{\"type\":\"opened\",\"protocol\":1}"; cat']"#;
    let hashes = [trusted.as_bytes(), weights].map(|file| Sha256::of(file).to_string());
    let config = format!(
        "devices.x = {{ kind = 'command', command = {program}, allowed_sha256 = {hashes:?} }}"
    );
    let (_agent, mut client) = start_capped(&bench, MEMORY_CAP, &config).await;

    let other = manifest("options.pretrained = '/etc'");
    for files in [&[other.as_bytes()][..], &[trusted.as_bytes(), b"a pickle"]] {
        let words = format!("may not be given the file {}", Sha256::of(files[files.len() - 1]));
        assert_refusal(open(&mut client, "x", ModelFormat::Manifest, files), &words).await;
    }
    assert!(!bench.path("asked").exists());
    let _session = open(&mut client, "x", ModelFormat::Manifest, &[trusted.as_bytes(), weights])
        .await
        .unwrap();
    let given =
        std::path::PathBuf::from(bench.json("asked")["model"]["files"][0].as_str().unwrap());
    assert_eq!(
        (given.ancestors().nth(2), given.file_name()),
        (Some(&*bench.path("tmp")), Some("model.sh".as_ref()))
    );
}
