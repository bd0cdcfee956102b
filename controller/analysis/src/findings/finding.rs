//! One finding, with its message and the metrics that it affects.

use itertools::Itertools;
use serde::Serialize;

use super::declarations::FindingCode;
use super::spec::DeclaredSeverity;
use crate::metrics::{MetricName, Source};

/// Something that the analysis noticed, and that matters to a result.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Finding {
    pub code: FindingCode,
    pub severity: Severity,
    pub affects: Vec<MetricName>,
    pub message: String,
    pub help: String, // What the user can do about the finding.
    /// If set, the findings of a run that differ only in their subject are merged into one.
    #[serde(skip)]
    pub(crate) subject: Option<Box<Subject>>,
}

/// The device, sensor or host that a finding is about.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Subject {
    /// The noun for the subject in a message, such as `device`.
    pub kind: &'static str,
    pub name: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// The affected metrics keep their values.
    Warning,
    /// The affected metrics are void: their values are null.
    Invalid,
}

impl Finding {
    /// Makes a finding as the spec of its `FindingCode` says. It affects each metric that needs one
    /// of the spec's sources. The severity `Either` gives a warning, until `invalid` is called.
    pub fn new(code: FindingCode, message: impl Into<String>, help: impl Into<String>) -> Self {
        let spec = code.spec();
        let affects = spec.affects.iter().flat_map(|&source| MetricName::needing(source));
        Self {
            code,
            severity: match spec.severity {
                DeclaredSeverity::Invalid => Severity::Invalid,
                DeclaredSeverity::Warning | DeclaredSeverity::Either => Severity::Warning,
            },
            affects: affects.unique().collect(),
            message: message.into(),
            help: help.into(),
            subject: None,
        }
    }

    /// Makes the finding invalid. The spec of `self.code` must have the severity `Either`.
    pub(crate) fn invalid(self) -> Self {
        debug_assert_eq!(self.code.spec().severity, DeclaredSeverity::Either, "{}", self.code);
        Self { severity: Severity::Invalid, ..self }
    }

    pub(crate) fn affecting_only(self, source: Source) -> Self {
        self.affecting(&MetricName::needing(source))
    }

    /// Narrows the finding to `metrics`. Each must need a source in the spec of `self.code`.
    pub(crate) fn affecting(self, metrics: &[MetricName]) -> Self {
        let sources = self.code.spec().affects;
        debug_assert!(
            metrics.iter().all(|metric| sources.iter().any(|&source| metric.needs(source))),
            "`{}` does not declare the sources of {metrics:?}",
            self.code
        );
        Self { affects: metrics.into(), ..self }
    }

    /// Names the finding's subject. `kind` is a noun such as `device`.
    pub(crate) fn with_subject(self, kind: &'static str, name: &str) -> Self {
        Self { subject: Some(Box::new(Subject { kind, name: name.into() })), ..self }
    }

    pub fn is_invalid(&self) -> bool {
        self.severity == Severity::Invalid
    }
}

pub fn is_voided(findings: &[Finding], metric: MetricName) -> bool {
    findings.iter().any(|finding| finding.is_invalid() && finding.affects.contains(&metric))
}
