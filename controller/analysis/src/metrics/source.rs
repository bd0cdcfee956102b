//! Each metric declares the sources that it needs, and each finding declares the sources that it
//! affects. An invalid finding voids every metric that needs one of the finding's sources.

use strum::{Display, EnumMessage, VariantArray};

/// Measured data or an assumption that metrics rely on. docs/findings.md quotes these comments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumMessage, VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum Source {
    /// The performance pass ran as planned, on devices and hosts that worked properly.
    PerformancePass,
    /// The run is valid by LoadGen's rules.
    Verdict,
    /// The queries were sent when the scenario required, with no delay from wattrig or the network.
    Pace,
    /// The device worked at the same speed for the whole run.
    SteadyDevice,
    /// Every device of a pool always had work to do.
    BusyPool,
    /// The number of samples is known, and a sample is one item, such as an image, not a batch.
    SampleCount,
    /// Samples filled at least 95% of the places in the batches. Any other places held padding.
    FullBatches,
    /// The number of the model's operations is known.
    OperationCount,
    /// The number of tokens that a language model generated is known.
    TokenCount,
    /// The clock of every host is aligned with the controller's clock.
    Clocks,
    /// The sensors gave true readings of the target.
    Power,
    /// The sensors gave true readings of the target while it was idle.
    IdlePower,
    /// The target does not share a sensor with an idle device outside the target.
    UnsharedSensors,
    /// The measured energy was spent on the inferences, and not on other work.
    OwnEnergy,
    /// The sensors measure the hardware that does all of the model's operations.
    MeasuredWork,
    /// The target gave usable answers in the accuracy pass.
    Answers,
    /// The `reference` device gave usable answers.
    ReferenceAnswers,
}
