//! Tests the alignment of an agent's clock to the controller's clock, on simulated networks.

use std::time::Duration;

use wattrig_analysis::{Alignment, AlignmentError};
use wattrig_types::Stamp;

use crate::SEEDS;
use crate::path::{Random, Remote, span};

#[test]
fn the_error_of_an_aligned_time_never_exceeds_its_bound() {
    for seed in 0..SEEDS {
        let mut random = Random::new(seed);
        let remote = Remote::any(&mut random);
        let alignment = Alignment::fit(&remote.probes(10, &mut random)).unwrap();
        let (offset, worst) = alignment.offset_and_bound_in(&span(0.0, 10e9));
        let true_offset = remote.clock(5e9).nanos() - 5_000_000_000;
        assert!(u128::from(offset.abs_diff(true_offset)) <= worst.as_nanos(), "seed {seed}");
        for _ in 0..200 {
            // The range includes times before the first clock probe and after the last one.
            let time = random.between(-2e9, 12e9).round();
            let (estimate, bound) = alignment.to_controller(remote.clock(time));
            let error = Duration::from_nanos(estimate.nanos().abs_diff(time as i64));
            assert!(error <= bound, "seed {seed}: {error:?} is outside {bound:?}");
            assert!(bound <= worst || !(0.0..10e9).contains(&time), "seed {seed}");
        }
    }
}

#[test]
fn on_a_quiet_network_the_bound_is_small_and_a_clock_jump_is_detected() {
    for seed in 0..SEEDS {
        let mut random = Random::new(seed);
        let remote = Remote::quiet(&mut random);
        let mut probes = remote.probes(60, &mut random);
        let alignment = Alignment::fit(&probes).unwrap();
        let mut squares = 0.0;
        let mut bounds = Vec::new();
        for time in (0..600).map(|_| random.between(0.0, 60e9).round()) {
            let (estimate, bound) = alignment.to_controller(remote.clock(time));
            squares += (estimate.nanos() as f64 - time).powi(2);
            bounds.push(bound);
        }
        bounds.sort();
        let rms = (squares / 600.0).sqrt();
        let median = bounds[300];
        assert!(rms < 30e3, "seed {seed}: RMS error {rms} ns");
        assert!(median < Duration::from_micros(150), "seed {seed}: median bound {median:?}");

        // The agent's clock jumps by 1 ms, at a random time after the first burst of 16 probes.
        let jump = if seed % 2 == 0 { 1_000_000 } else { -1_000_000 };
        for probe in &mut probes[random.between(16.0, 1900.0) as usize..] {
            probe.received_ns = Stamp::from_nanos(probe.received_ns.nanos() + jump);
            probe.answered_ns = probe.received_ns;
        }
        assert!(
            matches!(Alignment::fit(&probes), Err(AlignmentError::ClockJumped(_))),
            "seed {seed}"
        );
    }
    assert!(matches!(Alignment::fit(&[]), Err(AlignmentError::NoProbes)));
}
