//! Findings: what the analysis noticed about a run or a cell, such as a clipped sensor.
//!
//! `declarations.rs` declares each kind once. A check makes a finding with [`Finding::new`].

mod declarations;
mod finding;
mod repeated;
mod spec;

pub use declarations::FindingCode;
pub use finding::{Finding, Severity, is_voided};
pub use repeated::faults_once;
pub(crate) use repeated::{findings_once, merge_runs};
pub use spec::{DeclaredSeverity, FindingSpec};
