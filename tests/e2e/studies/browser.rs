//! The report in headless Chromium.

use std::process::Command;

use super::{installed, run_colours, script, succeed};
use crate::support::Bench;

#[test]
#[ignore = "needs chromium"]
fn timed_the_report_zooms_prints_and_fits_a_phone_with_no_error_and_no_request() {
    let bench = Bench::timed();
    run_colours(&bench);
    let npm = "npm install --silent --no-save --no-audit --no-update-notifier --prefix";
    let playwright = installed("playwright-core@1.64.1", npm);
    let mut node = Command::new("node");
    succeed(
        node.arg(script("browser.js"))
            .arg(bench.path("out"))
            .env("NODE_PATH", playwright.join("node_modules")),
    );
}
