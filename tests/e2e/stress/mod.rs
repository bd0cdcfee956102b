//! wattrig under stress: it neither misleads nor fails in silence.

mod cache;
mod damage;
mod hosts;
mod output;
mod progress;
mod ranking;
mod stopping;
mod text;

/// A run that is over as soon as it can be.
const BRIEF: &str = "-t 0s --set warmup=0s";
/// Three such runs of each of two cells, in order.
const BRIEF_STUDY: &str = "model = 'builtin:null'
    device = ['sim:0ms', 'sim:100us']
    duration = '0s'
    warmup = '0s'
    repeats = 3
    shuffle = false";

fn make_pipe(bench: &crate::support::Bench, name: &str) {
    rustix::fs::mkfifoat(rustix::fs::CWD, bench.path(name), 0o600.into()).unwrap();
}
