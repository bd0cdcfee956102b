//! The trait through which wattrig runs a model on any device, and helpers for implementing it.

use std::collections::BTreeMap;

use wattrig_types::{ElementType, Setting, Tensor};

use crate::BackendError;

/// The runtime's name, version and settings. `describe` returns them, for the results.
pub type Facts = BTreeMap<String, String>;

/// A model that is loaded on a device. An inference has three steps, so that `invoke` can be timed
/// without the copying before and after it.
pub trait Backend {
    fn describe(&self) -> Facts;
    /// Copies one batch in: a tensor for each of the model's inputs.
    fn set_inputs(&mut self, inputs: &[Tensor]) -> Result<(), BackendError>;
    /// Runs the model on the latest inputs, and returns when the device has finished.
    fn invoke(&mut self) -> Result<(), BackendError>;
    /// Copies out the result of the latest `invoke`.
    fn outputs(&mut self) -> Result<Vec<Tensor>, BackendError>;

    /// Returns a second backend for the same loaded model, so that another thread can have an
    /// inference in progress at the same time. It is called only if `in_flight` is above 1.
    fn another_request(&mut self) -> Result<Box<dyn Backend + Send>, BackendError> {
        Err(BackendError::Unsupported(Setting::InFlight))
    }

    /// Whether the inputs are texts. The caller then pads a batch to one length with zero bytes.
    fn takes_text(&self) -> bool {
        false
    }

    /// Whether the device will fail every later inference too. It is asked only after a failure.
    fn is_lost(&self) -> bool {
        false
    }
}

pub fn facts<const N: usize>(pairs: [(&str, &str); N]) -> Facts {
    pairs.map(|(key, value)| (key.into(), value.into())).into()
}

/// Requires one tensor per input. The error is shown after "the sample does not fit the model: ".
pub fn check_input_count(given: usize, expected: usize) -> Result<(), BackendError> {
    if given == expected {
        return Ok(());
    }
    Err(BackendError::Input(format!("it has {given} tensors, and the model takes {expected}")))
}

/// Pairs each of wattrig's element types with the value of `T` that a runtime has for it.
pub(crate) struct ElementTable<T>(pub [(ElementType, T); 8]);

impl<T: Copy + PartialEq> ElementTable<T> {
    pub fn runtime_type(&self, element: ElementType) -> T {
        let row = self.0.iter().find(|(listed, _)| *listed == element);
        row.expect("the table has every type").1
    }

    pub fn wattrig_type(&self, runtime_type: T) -> Option<ElementType> {
        self.0.iter().find(|(_, listed)| *listed == runtime_type).map(|(element, _)| *element)
    }
}
