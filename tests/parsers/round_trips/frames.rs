//! Writes random orders from an agent to its worker, and random replies from a `command` device's
//! program. Checks that the same tensors are read back, in whatever pieces the bytes arrive.

use std::io::BufReader;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::json;
use wattrig_agent::worker::protocol::{Order, TasksToRun, read_order};
use wattrig_proto::v1;
use wattrig_proto::v1::task::Input;
use wattrig_sut::command::{NoReply, Reply, read_reply};
use wattrig_types::{ElementType, Tensor};

use super::CASES;
use crate::for_all;

fn tensors() -> impl Strategy<Value = Tensor> {
    let element = select(&[ElementType::Float32, ElementType::Uint8, ElementType::Int64]);
    (element, vec(0..4_usize, 0..4)).prop_flat_map(|(element, shape)| {
        let data = vec(any::<u8>(), element.size() * shape.iter().product::<usize>());
        data.prop_map(move |data| Tensor::new(element, shape.clone(), data).unwrap())
    })
}

#[test]
fn a_worker_gets_each_sample_whole_or_not_at_all() {
    let inputs = (vec(vec(tensors(), 0..4), 1..4), 1..99_usize, 0..5_usize);
    for_all(CASES, inputs, |(mut samples, piece_size, lost_bytes)| {
        let frame = |tensors: &Vec<Tensor>| {
            let sample = v1::Sample { tensors: tensors.iter().map(Into::into).collect() };
            let task = v1::Task { input: Some(Input::Inline(sample)), ..Default::default() };
            Order::Run(TasksToRun { tasks: vec![task], arrived_ns: 1 }).into_frame()
        };
        let written = samples.iter().flat_map(frame).collect::<Vec<u8>>();
        let mut socket =
            BufReader::with_capacity(piece_size, &written[..written.len() - lost_bytes]);
        let mut read = Vec::new();
        while let Ok(Order::Run(TasksToRun { mut tasks, .. })) = read_order(&mut socket) {
            let Some(Input::Inline(sample)) = tasks.remove(0).input else { panic!("no sample") };
            read.push(sample.into_tensors().unwrap());
        }
        samples.truncate(samples.len() - usize::from(lost_bytes > 0));
        assert_eq!(read, samples);
    });
}

#[test]
fn replies_are_read_correctly_however_the_pipe_splits_them() {
    for_all(
        CASES,
        (vec((vec(tensors(), 0..4), any::<String>()), 1..4), 1..99_usize),
        |(replies, piece_size)| {
            let mut written = Vec::new();
            for (tensors, message) in &replies {
                let layout =
                    |one: &Tensor| json!({ "element": one.element(), "shape": one.shape() });
                let layouts: Vec<_> = tensors.iter().map(layout).collect();
                written.extend(
                    format!("{}\n", json!({ "type": "outputs", "tensors": layouts })).bytes(),
                );
                tensors.iter().for_each(|tensor| written.extend(tensor.data()));
                written.extend(
                    format!("{}\r\n", json!({ "type": "error", "message": message })).bytes(),
                );
            }
            let mut pipe = BufReader::with_capacity(piece_size, &written[..]);
            for (tensors, want) in replies {
                assert_eq!(read_reply(&mut pipe).unwrap().1, tensors);
                assert!(
                    matches!(read_reply(&mut pipe).unwrap().0, Reply::Error { message } if message == want)
                );
            }
            assert_eq!(read_reply(&mut pipe).err(), Some(NoReply::Ended));
        },
    );
}
