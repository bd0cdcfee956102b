//! Fuzzes the parsers of the model formats that are text: OpenVINO's IR, and manifests.

use std::path::Path;

use wattrig_model::{ContentError, Manifest, Model};
use wattrig_types::ModelFormat;

use super::{Parser, Target, accepted, model};
use crate::writers::ir::Net;

pub const TARGET: Target = Target {
    name: "ir",
    parsers: &[
        Parser { check: check_ir, seeds: ir_seeds },
        Parser { check: check_manifest, seeds: manifest_seeds },
    ],
};

const WEIGHTS: [u8; 1024] = [0; 1024];

fn check_ir(bytes: &[u8]) -> bool {
    let Some(model) = model::check(bytes, Some(&WEIGHTS)) else { return false };
    if model.format == ModelFormat::Ir {
        assert!(!model.interface.outputs.is_empty());
        // Without its weights file, the same IR may fail only because the weights are missing.
        match Model::parse(model.bytes) {
            Ok(_) | Err(ContentError::ShortWeights { needed: 1..=1024, found: 0 }) => {}
            Err(other) => panic!("without its weights: {other}"),
        }
    }
    true
}

fn check_manifest(bytes: &[u8]) -> bool {
    let Some(manifest) = accepted(Manifest::parse(Path::new("m.toml"), bytes)) else {
        return false;
    };
    let interface = manifest.interface();
    for specs in [interface.inputs, interface.outputs] {
        assert!(!specs.is_empty() && specs.iter().all(|spec| !spec.shape.contains(&Some(0))));
    }
    // The options are sent to the device's program as JSON, so they must be serializable.
    serde_json::to_string(&manifest.options).unwrap();
    true
}

fn ir_seeds() -> Vec<Vec<u8>> {
    let net_with_layer = |kind| {
        let mut net = Net::default();
        net.info = r#"<scale_values value="255"/><labels value="a b"/>"#.into();
        let x = net.input("x", &[-1, 3, 8, -1]);
        let filters = net.weights(&[4, 3, 3, 3]);
        let convolved = net.convolution("c", &[x, filters], 1, &[-1, 4, 6, -1]);
        let y = net.layer(kind, "y", &[convolved, filters], &[-1, 4, 6, -1]);
        net.output(y);
        net.finish()
    };
    ["Convolution", "GroupConvolutionBackpropData", "MatMul", "Reshape", "Add", "Loop"]
        .map(net_with_layer)
        .into()
}

fn manifest_seeds() -> Vec<Vec<u8>> {
    vec![
        "file = 'm.pt'\ninputs = [{ name = 'x', element = 'float32', shape = [-1, 3] }]\n\
         outputs = [{ name = \"y\", element = 'text' }]\n"
            .into(),
        "[[inputs]]\nname = 'x'\nelement = 'text'\n[[outputs]]\nname = 'y'\nelement = 'int8'\n\
         shape = [0x10]\n[options]\nbeams.most = 4.5\nsince = 1979-05-27\n[defaults]\nbatch = 2 # !"
            .into(),
    ]
}
