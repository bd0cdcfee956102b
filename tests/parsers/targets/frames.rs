//! Fuzzes the parsers of two streams: an agent's orders to its worker, and the replies of a
//! `command` device's program.

use wattrig_agent::worker::protocol::{Order, Start, TasksToRun, read_order};
use wattrig_proto::v1;
use wattrig_proto::v1::task::Input;
use wattrig_sut::command::{NoReply, Reply, read_reply};

use super::{Parser, Target, accepted};

pub const TARGET: Target = Target {
    name: "frames",
    parsers: &[
        Parser { check: check_replies, seeds: reply_seeds },
        Parser { check: check_orders, seeds: order_seeds },
    ],
};

/// Asserts that each order consumes exactly one frame, and that each tensor's data fits its shape.
/// Returns whether all orders were accepted.
fn check_orders(mut socket: &[u8]) -> bool {
    while !socket.is_empty() {
        let before = socket;
        let Ok(order) = read_order(&mut socket) else { return false };
        let length = u32::from_be_bytes(*before.first_chunk().unwrap()) as usize;
        assert_eq!(before.len() - socket.len(), 4 + length, "it must take one frame exactly");
        let Order::Run(run) = order else { continue };
        for task in run.tasks {
            let Some(Input::Inline(sample)) = task.input else { continue };
            for tensor in accepted(sample.into_tensors()).unwrap_or_default() {
                let sizes = tensor.shape().iter().map(|&size| size as u128);
                let bytes = sizes.fold(tensor.element().size() as u128, u128::saturating_mul);
                assert_eq!(bytes, tensor.data().len() as u128);
            }
        }
    }
    true
}

fn order_seeds() -> Vec<Vec<u8>> {
    let start = Start { kind: "cpu".into(), device: Some(Default::default()), ..Start::default() };
    let stored = v1::StoredSample { index: 3, sha256: vec![7; 32].into() };
    let element = v1::ElementType::Float32.into();
    let tensors = vec![v1::Tensor { element, shape: vec![1, 2, 3], data: vec![1; 24].into() }];
    let task = |input| v1::Task { id: 9, input: Some(input), return_outputs: true };
    let tasks = vec![task(Input::Loaded(3)), task(Input::Inline(v1::Sample { tensors }))];
    let orders = [
        Order::Start(start.into()),
        Order::Load(v1::Load { samples: vec![stored], more: true }),
        Order::Polling(true),
        Order::Run(TasksToRun { tasks, arrived_ns: 5 }),
    ];
    vec![orders.map(Order::into_frame).concat()]
}

/// Asserts that the tensors of each reply match the layouts in its JSON line. Returns whether all
/// replies were accepted.
fn check_replies(mut pipe: &[u8]) -> bool {
    while !pipe.is_empty() {
        let before = pipe;
        let (reply, tensors) = match read_reply(&mut pipe) {
            Ok(answer) => answer,
            Err(no_reply) => {
                assert_ne!(no_reply, NoReply::ProtocolError(String::new()));
                return false;
            }
        };
        let layouts = if let Reply::Outputs { tensors } = reply { tensors } else { Vec::new() };
        let given = tensors.iter().map(|tensor| (tensor.element(), tensor.shape()));
        assert!(given.eq(layouts.iter().map(|layout| (layout.element, &layout.shape[..]))));

        // The parser must consume the line and its tensors, and nothing of the next reply.
        let mut consumed = before.split_inclusive(|&byte| byte == b'\n').next().unwrap().to_vec();
        tensors.iter().for_each(|tensor| consumed.extend(tensor.data()));
        assert_eq!(consumed, before[..before.len() - pipe.len()]);
    }
    true
}

fn reply_seeds() -> Vec<Vec<u8>> {
    let text = r#"{"type": "opened", "protocol": 1, "runtime": {"torch": "2.4"}, "settings": ["batch"]}
{"type": "done", "later": [null]}
{"type": "outputs", "tensors": [{"element": "int16", "shape": [1, 2]}, {"element": "bool", "shape": []}]}
1234
{"type": "error", "message": "no \u00e9"}
"#;
    vec![text.into()]
}
