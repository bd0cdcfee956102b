//! The sources of metrics. A source is a record or an assumption that a metric relies on.
//!
//! Each metric declares the sources that it needs, and each finding declares the sources that it
//! affects. So an invalid finding voids every metric that needs one of its sources.

use strum::{Display, EnumMessage, VariantArray};

/// A record or an assumption that metrics rely on. The manual quotes each variant's comment.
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
    /// The number of samples is known, and each sample is one input, not a batch of inputs.
    SampleCount,
    /// The batches were full of samples, or almost full.
    FullBatches,
    /// The number of the model's operations is known.
    OperationCount,
    /// The number of tokens that a language model made is known.
    TokenCount,
    /// The clock of every host is aligned with the controller's clock.
    Clocks,
    /// The sensors gave true readings of the target.
    Power,
    /// The sensors gave true readings of the target while it was idle.
    IdlePower,
    /// The sensors measure no idle device that is outside the target.
    UnsharedSensors,
    /// The measured energy was spent on the inferences, and not on other work.
    OwnEnergy,
    /// The sensors measure the hardware that does all of the model's operations.
    MeasuredWork,
    /// The target's answers in the accuracy pass.
    Answers,
    /// The answers of the `reference` device.
    ReferenceAnswers,
}
