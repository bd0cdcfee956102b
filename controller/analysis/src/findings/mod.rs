//! Findings: what the analysis noticed about a run or a cell, such as a clipped sensor.
//!
//! `declarations.rs` lists the kinds of finding. A check makes a finding with [`Finding::new`].

mod declarations;
mod finding;
mod repeated; // Merges findings that say the same thing.
mod spec;

pub use declarations::FindingCode;
pub use finding::{Finding, Severity, is_voided};
pub use repeated::merge_similar_faults;
pub(crate) use repeated::{merge_findings_of_runs, merge_similar_findings};
pub use spec::{DeclaredSeverity, FindingSpec};
