//! Commands for developing wattrig, run as `cargo xtask COMMAND`.

mod cargo;
mod fuzz;
mod headers; // Downloads TFLite's C headers.
mod proto;
mod test;
mod tflitec;

use std::process::ExitCode;

use itertools::Itertools;

const USAGE: &str = "usage:
  cargo xtask test                 install what the tests need, run them, and say which were skipped
  cargo xtask test --require-data  the same, but fail without chromium or ../shared/data (test data)
  cargo xtask test --root          run the tests that need root
  cargo xtask campaign [N [SEED]]  inject N faults (default 200) into a simulated lab (needs root)
  cargo xtask frameworks           run the tests that need PyTorch or TensorFlow (needs micromamba)
  cargo xtask fuzz [PARSER]        fuzz each parser in fuzz/README.md, or that one, for 5 minutes
  cargo xtask manual               generate the tables of metrics, findings and study keys in docs/
  cargo xtask proto                write proto/src/generated from the .proto files
  cargo xtask tflitec COMMAND…     run `cargo COMMAND…` with TFLite linked in (feature tflitec)";

fn main() -> ExitCode {
    let arguments = std::env::args().skip(1).collect_vec();
    let outcome = match arguments.iter().map(String::as_str).collect_vec()[..] {
        ["test"] => test::run(),
        ["test", "--require-data"] => test::run_requiring_data(),
        ["test", "--root"] => test::run_only(test::Need::Root),
        ["campaign"] => test::run_campaign("200", None),
        ["campaign", fault_count] => test::run_campaign(fault_count, None),
        ["campaign", fault_count, seed] => test::run_campaign(fault_count, Some(seed)),
        ["frameworks"] => test::run_only(test::Need::Frameworks),
        ["fuzz"] => fuzz::run(None, &[]),
        ["fuzz", parser, ref libfuzzer_args @ ..] => fuzz::run(Some(parser), libfuzzer_args),
        ["manual"] => test::write_manual(),
        ["proto"] => proto::generate(&proto::generated_dir()),
        ["tflitec", ref arguments @ ..] => tflitec::run_cargo(arguments),
        _ => Err(USAGE.into()),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}
