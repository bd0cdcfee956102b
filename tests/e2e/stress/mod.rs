//! Tests that wattrig gives no misleading result and hides no failure in bad conditions, such as
//! damaged files, a full disk or a busy host.

mod cache;
mod damage;
mod hosts;
mod output;
mod progress;
mod ranking;
mod stopping;
mod text;

/// The options for the shortest possible run.
const BRIEF: &str = "-t 0s --set warmup=0s";
/// A study of two cells with three short runs each, which are not shuffled.
const BRIEF_STUDY: &str = "model = 'builtin:null'
    device = ['sim:0ms', 'sim:100us']
    duration = '0s'
    warmup = '0s'
    repeats = 3
    shuffle = false";

fn make_pipe(bench: &crate::support::Bench, name: &str) {
    rustix::fs::mkfifoat(rustix::fs::CWD, bench.path(name), 0o600.into()).unwrap();
}
