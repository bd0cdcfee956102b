//! Writes a comparison as JUnit XML, which CI servers show as tests.

use maud::{Markup, html};
use wattrig_types::Fault;

use super::{Comparison, Outcome};
use crate::xml::as_xml;

impl Comparison {
    /// Makes a test case of each metric that was checked, for each pair of baseline and candidate.
    /// A regression becomes a JUnit failure. A missing or invalid result becomes a JUnit error.
    pub fn to_junit(&self) -> String {
        let checks = self.cells.iter().flat_map(|pair| &pair.checks);
        let cases = html! {
            @for pair in &self.cells {
                @for check in &pair.checks {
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
            }
        };
        test_suite_xml(&Vec::from_iter(checks.map(|check| check.outcome)), cases)
    }
}

/// Returns the XML for a comparison that could not be made. The caller writes it over the file of
/// an earlier comparison, which a CI server would otherwise show as a pass.
pub fn fault_to_junit(fault: &Fault) -> String {
    let error = html! { error message=(fault.message) type="refused" { (fault.help) } };
    let case = html! { testcase classname="wattrig" name="compare" { (error) } };
    test_suite_xml(&[Outcome::Invalid], case)
}

fn test_suite_xml(outcomes: &[Outcome], cases: Markup) -> String {
    let tests = outcomes.len();
    let failures = outcomes.iter().filter(|&&outcome| outcome == Outcome::Regression).count();
    let passes = outcomes.iter().filter(|&&outcome| outcome == Outcome::Pass).count();
    let errors = tests - passes - failures;
    as_xml(html! {
        testsuites tests=(tests) failures=(failures) errors=(errors) {
            testsuite name="wattrig compare" tests=(tests) failures=(failures) errors=(errors) skipped="0" { (cases) }
        }
    })
}
