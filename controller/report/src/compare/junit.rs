//! A comparison as JUnit XML, which CI servers show as tests.

use maud::{Markup, html};
use wattrig_types::Fault;

use super::{Comparison, Outcome};
use crate::xml::as_xml;

impl Comparison {
    /// A regression is a failure. What is missing or invalid is an error.
    pub fn to_junit(&self) -> String {
        let cases = || {
            self.cells.iter().flat_map(|pair| pair.checks.iter().map(move |check| (pair, check)))
        };
        let count = |wanted: &[Outcome]| {
            cases().filter(|(_, check)| wanted.contains(&check.outcome)).count()
        };
        let counts = [
            cases().count(),
            count(&[Outcome::Regression]),
            count(&[Outcome::Missing, Outcome::Invalid]),
        ];
        suite(
            counts,
            html! {
                @for (pair, check) in cases() {
                    @let text = check.to_string();
                    testcase classname=(pair.title()) name=(check.name()) {
                        @match check.outcome {
                            Outcome::Pass => {}
                            Outcome::Regression => failure message=(text) type="regression" {}
                            other => error message=(text) type=(other) {}
                        }
                        system-out { (text) @for note in pair.notes() { "\n" (note) } }
                    }
                }
            },
        )
    }
}

/// For a comparison that could not be made, so that an earlier file cannot pass in its place.
pub fn refusal_to_junit(fault: &Fault) -> String {
    suite(
        [1, 0, 1],
        html! {
            testcase classname="wattrig" name="compare" { error message=(fault.message) type="refused" { (fault.help) } }
        },
    )
}

fn suite([tests, failures, errors]: [usize; 3], cases: Markup) -> String {
    as_xml(html! {
        testsuites tests=(tests) failures=(failures) errors=(errors) {
            testsuite name="wattrig compare" tests=(tests) failures=(failures) errors=(errors) skipped="0" { (cases) }
        }
    })
}
