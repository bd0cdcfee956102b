//! What a `command` device's program writes.

use wattrig_sut::command::{NoReply, Reply, read_reply};

use super::{Parser, Target};

pub const TARGET: Target =
    Target { name: "frames", parsers: &[Parser { check: replies, seeds: conversations }] };

fn replies(mut pipe: &[u8]) -> bool {
    while !pipe.is_empty() {
        let before = pipe;
        let (reply, tensors) = match read_reply(&mut pipe) {
            Ok(answer) => answer,
            Err(no_reply) => {
                assert_ne!(no_reply, NoReply::Breach(String::new()));
                return false;
            }
        };
        let layouts = if let Reply::Outputs { tensors } = reply { tensors } else { Vec::new() };
        let given = tensors.iter().map(|tensor| (tensor.element(), tensor.shape()));
        assert!(given.eq(layouts.iter().map(|layout| (layout.element, &layout.shape[..]))));

        // It has taken its line and its tensors, and nothing of the next reply.
        let mut taken = before.split_inclusive(|&byte| byte == b'\n').next().unwrap().to_vec();
        tensors.iter().for_each(|tensor| taken.extend(tensor.data()));
        assert_eq!(taken, before[..before.len() - pipe.len()]);
    }
    true
}

fn conversations() -> Vec<Vec<u8>> {
    let text = r#"{"type": "opened", "protocol": 1, "runtime": {"torch": "2.4"}, "settings": ["batch"]}
{"type": "done", "later": [null]}
{"type": "outputs", "tensors": [{"element": "int16", "shape": [1, 2]}, {"element": "bool", "shape": []}]}
1234
{"type": "error", "message": "no \u00e9"}
"#;
    vec![text.into()]
}
