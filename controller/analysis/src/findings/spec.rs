//! What the declaration of a finding holds, and the macro that reads the declarations.

use crate::metrics::Source;

/// All that wattrig knows about a kind of finding, except for the code that detects it.
pub struct FindingSpec {
    /// The heading under which `docs/findings.md` lists the finding.
    pub topic: &'static str,
    pub severity: DeclaredSeverity,
    /// The finding affects the metrics that need any of these. Its detecting code may choose fewer.
    pub affects: &'static [Source],
    /// True if all runs of a cell share the cause. The message then omits "in 2 of 3 runs".
    pub is_in_every_run: bool,
    /// The explanation that `docs/findings.md` gives.
    pub meaning: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum DeclaredSeverity {
    Warning,
    Invalid,
    /// The finding is a warning, unless the code that detects it calls `Finding::invalid`.
    Either,
}

/// Makes the enum `FindingCode` and its method `spec` from a list of declarations, such as
/// `"my-code" => MyCode: Warning, affects [MySource], in every run;`. `in every run` is optional.
macro_rules! declare_findings {
    ($(topic $topic:literal {$(
        $(#[doc = $meaning:literal])+
        $code:literal => $name:ident: $severity:ident, affects [$($source:ident),*]
            $(, in every $run:ident)?;
    )*})*) => {
        /// The kind of a finding. It is displayed and stored as its code in `results.json`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize)]
        #[derive(strum::Display, strum::IntoStaticStr, strum::VariantArray)]
        pub enum FindingCode {
            $($($(#[doc = $meaning])+ #[serde(rename = $code)] #[strum(to_string = $code)] $name,)*)*
        }

        impl FindingCode {
            pub fn spec(self) -> FindingSpec {
                match self {
                    $($(Self::$name => FindingSpec {
                        topic: $topic,
                        severity: DeclaredSeverity::$severity,
                        affects: &[$(Source::$source),*],
                        is_in_every_run: stringify!($($run)?) == "run",
                        meaning: concat!($($meaning),+).trim(),
                    },)*)*
                }
            }
        }
    };
}
pub(super) use declare_findings;
