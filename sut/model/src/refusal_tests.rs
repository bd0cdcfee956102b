//! Tests that a model is refused if it would make a runtime read any other file.
//!
//! The ONNX cases are written as raw protobuf. A field's key is `number << 3 | wire type`, and a
//! path is a list of field numbers from `onnx.proto`, starting at the model.

use prost::encoding::encode_varint;
use wattrig_types::ModelFormat;

use crate::ContentError::{self, AmbiguousFormat, CompiledContext, ExternalWeights, InvalidOffset};
use crate::{Builtin, Model};

/// The tensor field `data_location`, set to `EXTERNAL`.
const EXTERNAL_FLAG: &[u8] = &[14 << 3, 1];

/// Encodes `content` inside the fields of `path`, of which the first is the outermost.
fn nested(path: &[u64], content: &[u8]) -> Vec<u8> {
    let mut reversed: Vec<u8> = content.iter().rev().copied().collect();
    for number in path.iter().rev() {
        let mut head = Vec::new();
        encode_varint(number << 3 | 2, &mut head);
        encode_varint(reversed.len() as u64, &mut head);
        reversed.extend(head.iter().rev());
    }
    reversed.into_iter().rev().collect()
}

fn null_model(format: ModelFormat) -> Vec<u8> {
    Builtin::Null.build(format).bytes.into()
}

/// Returns the error for the model whose bytes are `parts`, or `None` if the model is accepted. The
/// model's weights file has 16 bytes.
fn refusal(parts: &[&[u8]]) -> Option<ContentError> {
    Model::from_files(parts.concat().into(), Some(vec![0; 16].into())).err()
}

/// Returns the paths to the main graph, the two training graphs, and the subgraphs of nodes and
/// functions. The last path is nested 10,000 graphs deep.
fn graph_paths() -> Vec<Vec<u64>> {
    let plain: [&[u64]; 7] =
        [&[7], &[20, 1], &[20, 2], &[7, 1, 5, 6], &[7, 1, 5, 11], &[25, 7, 5, 6], &[25, 11, 11]];
    let deep = [vec![7], [1, 5, 6].repeat(10_000)].concat();
    plain.into_iter().map(Vec::from).chain([deep]).collect()
}

#[test]
fn external_data_is_refused_wherever_a_tensor_can_be() {
    let in_attribute: [&[u64]; 6] = [&[5], &[10], &[22, 1], &[22, 2], &[23, 1], &[23, 2]];
    let in_graph: [&[u64]; 3] = [&[5], &[15, 1], &[15, 2]];
    let attributes = graph_paths().into_iter().map(|graph| [graph, vec![1, 5]].concat());
    let attributes = attributes.chain([vec![25, 11], vec![25, 7, 5]]);
    let in_attributes = attributes.flat_map(|start| in_attribute.map(|end| [&start, end].concat()));
    let graphs = graph_paths().into_iter();
    let in_graphs = graphs.flat_map(|start| in_graph.map(|end| [&start, end].concat()));
    let entry = nested(&[13], &[nested(&[1], b"location"), nested(&[2], b"w.bin")].concat());
    let cases: [(&str, &[u8], _); 5] = [
        ("in the file", &[14 << 3, 0], None),
        ("flagged", EXTERNAL_FLAG, Some(ExternalWeights)),
        ("entries alone", &entry, Some(ExternalWeights)),
        ("flagged, and then not", &[14 << 3, 1, 14 << 3, 0], Some(ExternalWeights)),
        ("1 in its low 32 bits", &[14 << 3, 0x81, 0x80, 0x80, 0x80, 0x10], Some(ExternalWeights)),
    ];
    let model = null_model(ModelFormat::Onnx);
    for path in in_attributes.chain(in_graphs) {
        for (case, tensor, want) in &cases {
            let added = nested(&path, tensor);
            let end = &path[path.len().saturating_sub(8)..];
            assert_eq!(refusal(&[&model, &added]), *want, "{case}, at {end:?}");
            assert_eq!(refusal(&[&added, &model]), *want, "{case}, first, at {end:?}");
        }
    }
}

#[test]
fn a_node_that_names_a_compiled_file_is_refused_wherever_a_node_can_be() {
    let nodes = graph_paths().into_iter().map(|graph| [graph, vec![1]].concat());
    let renamed = [nested(&[4], b"EPContext"), nested(&[4], b"Relu")].concat();
    for path in nodes.chain([vec![25, 7]]) {
        let got = refusal(&[&null_model(ModelFormat::Onnx), &nested(&path, &renamed)]);
        assert_eq!(got, Some(CompiledContext));
    }
}

#[test]
fn an_encoding_that_decoders_read_differently_is_refused() {
    // These keys start and end a group, which is an obsolete form of nested message.
    let start: &[u8] = &[15 << 3 | 3];
    let end: &[u8] = &[15 << 3 | 4];
    let broken = nested(&[7], &[0xff]);
    let flagged = nested(&[7, 5], EXTERNAL_FLAG);
    let wide_key = [0x80 | 14 << 3, 0x80, 0x80, 0x80, 0x10, 1];
    let cases = [
        ("inside a group", [start, &flagged, end].concat(), ExternalWeights),
        ("after a group", [start, &broken, end, &flagged].concat(), ExternalWeights),
        ("a key of over 32 bits", nested(&[25, 11, 5], &wide_key), ExternalWeights),
        ("a group", [start, end].concat(), ContentError::Damaged),
        ("longer than what holds it", nested(&[25], &[7 << 3 | 2, 9]), ContentError::Damaged),
    ];
    for (case, added, want) in cases {
        assert_eq!(refusal(&[&null_model(ModelFormat::Onnx), &added]), Some(want), "{case}");
    }
}

#[test]
fn a_file_that_can_be_read_as_two_formats_is_refused() {
    let onnx = null_model(ModelFormat::Onnx);
    let external = [onnx.clone(), nested(&[7, 5], EXTERNAL_FLAG)].concat();
    let tag = [vec![b'x'; 2000], b"<NET version='11'>".into()].concat();
    let cases: [(&[u8], &[u8], _); 6] = [
        (b"\x08\x07\x12\x04TFL3", &external, ExternalWeights),
        (b"\x20\x20\x20<\x12\x04<net", &external, ExternalWeights),
        (b"\x08\x07\x12\x04ORTM", &onnx, AmbiguousFormat("ONNX Runtime's own format")),
        (b"<!--ORTM--><net/>", &[], AmbiguousFormat("ONNX Runtime's own format")),
        (&nested(&[10], &b"EN".repeat(42)), &onnx, AmbiguousFormat("rten's own format")),
        (&nested(&[2], &tag), &onnx, AmbiguousFormat("an OpenVINO IR")),
    ];
    assert!(crate::tflite::is_this_format(cases[0].0) && crate::ir::is_this_format(cases[1].0));
    for (start, rest, want) in cases {
        assert_eq!(refusal(&[start, rest]), Some(want));
    }
    assert_eq!(refusal(&[&null_model(ModelFormat::Tflite)]), None);
}

#[test]
fn tflite_external_buffers_are_refused() {
    // Fields 8 and 9 are `Model.external_buffer_groups` and `Model.external_buffers`.
    for field in [8, 9] {
        let mut file = flatbuffers::FlatBufferBuilder::new();
        let start = file.start_table();
        let entry = file.end_table(start);
        let list = file.create_vector(&[entry]);
        let start = file.start_table();
        file.push_slot_always(4 + 2 * field, list);
        let model = file.end_table(start);
        file.finish(model, Some("TFL3"));
        assert_eq!(refusal(&[file.finished_data()]), Some(ExternalWeights));
    }
}

#[test]
fn an_ir_with_an_offset_outside_its_weights_is_refused() {
    let constant = |data| format!("<layer type='Const'><data {data}/></layer>");
    let negative = constant("offset='-8' size='8'");
    let short = |needed| Some(ContentError::ShortWeights { needed, found: 16 });
    let cases = [
        (constant("offset='8' size='8'"), None),
        (constant("offset='9' size='8'"), short(17)),
        (constant("offset='-8' size='8'"), Some(InvalidOffset)),
        (constant("offset='8' size='-1'"), Some(InvalidOffset)),
        (constant("offset=' 99' size='8'"), Some(InvalidOffset)),
        (constant("offset='0x10' size='8'"), Some(InvalidOffset)),
        (constant("offset='' size='8'"), Some(InvalidOffset)),
        (constant("offset='99'"), Some(InvalidOffset)),
        (constant("offset='18446744073709551616' size='8'"), Some(InvalidOffset)),
        (constant("offset='18446744073709551615' size='8'"), Some(InvalidOffset)),
        (constant("xmlns:x='x' x:offset='0' offset='99' size='8'"), short(107)),
        (format!("<layer type='If'><body>{negative}</body></layer>"), Some(InvalidOffset)),
        (negative.replace("<layer", "<layer xmlns:x='x' x:type='Relu'"), Some(InvalidOffset)),
        ("<channel><mean offset='-8' size='8'/></channel>".into(), Some(InvalidOffset)),
        ("<layer type='PriorBox'><data offset='0.5'/></layer>".into(), None),
        ("<layer type='LRN'><data size='55'/></layer>".into(), None),
    ];
    for (layer, want) in cases {
        let text = format!(
            "<net version='11'><layers>{layer}\
             <layer id='0' type='Relu'><output><port id='0' precision='FP32'/></output></layer>\
             <layer id='1' type='Result'/></layers>\
             <edges><edge from-layer='0' from-port='0' to-layer='1'/></edges></net>"
        );
        assert_eq!(refusal(&[text.as_bytes()]), want, "{layer}");
    }
}
