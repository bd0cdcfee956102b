//! Tests the HTML report in headless Chromium. The checks are in `browser.js`.

use std::process::Command;

use super::{install_once, run_checked, run_colours, script};
use crate::support::Bench;

#[test]
#[ignore = "needs chromium"]
fn timed_the_report_zooms_prints_and_fits_a_phone_with_no_error_and_no_request() {
    let bench = Bench::timed();
    run_colours(&bench);
    let npm = "npm install --silent --no-save --no-audit --no-update-notifier --prefix";
    let playwright = install_once("playwright-core@1.64.1", npm);
    let mut node = Command::new("node");
    run_checked(
        node.arg(script("browser.js"))
            .arg(bench.path("out"))
            .env("NODE_PATH", playwright.join("node_modules")),
    );
}
