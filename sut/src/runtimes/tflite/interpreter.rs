//! A safe wrapper around the C objects with which TensorFlow Lite runs one model.

#![allow(unsafe_code, reason = "calling a C library")]

use std::ptr::null_mut;

use bytes::Bytes;
use wattrig_types::{ElementType, Tensor};

use super::api::{Api, Delegate, Handle, STATUS_OK};
use crate::backend::ElementTable;

/// A short text that says what failed. In it, "it" is the model. TFLite returns only a status and
/// prints the reason, and the agent adds the printed text to the message.
pub type Failure = &'static str;

const UNREADABLE_OUTPUT: Failure = "an output cannot be read";
const NO_SUCH_INPUT: Failure = "the model has no such input";

/// The numbers of the C enum `TfLiteType`, which differ from those of `TensorType` in a model file.
const ELEMENT_TYPES: ElementTable<i32> = ElementTable([
    (ElementType::Float32, 1),
    (ElementType::Int32, 2),
    (ElementType::Uint8, 3),
    (ElementType::Int64, 4),
    (ElementType::Bool, 6),
    (ElementType::Int16, 7),
    (ElementType::Int8, 9),
    (ElementType::Float16, 10),
]);

/// A loaded model. Both handles are valid from the end of `new` until this value is dropped.
pub struct Interpreter {
    api: Api,
    model: Handle,
    interpreter: Handle,
    // The C objects borrow the next two fields, which therefore must outlive those objects.
    delegate: Delegate,
    file: Bytes, // The contents of the model's file.
}

impl Interpreter {
    pub fn new(api: Api, delegate: Delegate, file: Bytes) -> Result<Self, Failure> {
        let mut this = Self { api, model: null_mut(), interpreter: null_mut(), delegate, file };
        let api = &this.api;
        // SAFETY: `file` outlives the model, and the delegate outlives the interpreter. Each handle
        // is checked before use.
        unsafe {
            let model = (api.model_create)(this.file.as_ptr().cast(), this.file.len());
            this.model = non_null(model, "it is not a valid TFLite file")?;
            let options = (api.options_create)();
            (api.options_set_threads)(options, 1); // This backend supports only one thread.
            (api.options_add_delegate)(options, this.delegate.handle());
            let interpreter = (api.create)(this.model, options);
            (api.options_delete)(options);
            this.interpreter = non_null(interpreter, "no interpreter could be built for it")?;
        }
        this.allocate()?;
        Ok(this)
    }

    pub fn input_count(&self) -> usize {
        // SAFETY: the interpreter is valid.
        unsafe { (self.api.input_count)(self.interpreter) as usize }
    }

    /// Copies `inputs` to the model's input tensors. It first resizes any that has another shape.
    pub fn set_inputs(&mut self, inputs: &[Tensor]) -> Result<(), Failure> {
        let mut has_resized = false;
        for (index, input) in (0..).zip(inputs) {
            let tensor = self.input(index)?;
            if self.element_type_of(tensor) != Some(input.element()) {
                return Err("a tensor has the wrong element type");
            }
            if self.shape_of(tensor) != input.shape() {
                self.resize(index, input.shape())?;
                has_resized = true;
            }
        }
        if has_resized {
            self.allocate()?;
        }
        for (index, input) in (0..).zip(inputs) {
            let tensor = self.input(index)?;
            let data = input.data();
            // SAFETY: the tensor is valid, and TFLite checks the length against the tensor's.
            let status =
                unsafe { (self.api.tensor_write)(tensor, data.as_ptr().cast(), data.len()) };
            check_status(status, "a tensor has the wrong size")?;
        }
        Ok(())
    }

    pub fn invoke(&mut self) -> Result<(), Failure> {
        // SAFETY: the interpreter is valid. It fails cleanly if its tensors are not allocated.
        let status = unsafe { (self.api.invoke)(self.interpreter) };
        check_status(status, "its invoke call gave an error")
    }

    /// Gives the inputs new shapes, and returns the shapes that the outputs then have.
    pub fn reshape(&mut self, input_shapes: &[Vec<usize>]) -> Result<Vec<Vec<usize>>, Failure> {
        for (index, shape) in (0..).zip(input_shapes) {
            self.resize(index, shape)?;
        }
        self.allocate()?;
        self.output_handles().map(|tensor| Ok(self.shape_of(tensor?))).collect()
    }

    pub fn outputs(&self) -> Result<Vec<Tensor>, Failure> {
        self.output_handles().map(|tensor| self.copy_output(tensor?)).collect()
    }

    fn output_handles(&self) -> impl Iterator<Item = Result<Handle, Failure>> {
        // SAFETY: the interpreter is valid.
        let count = unsafe { (self.api.output_count)(self.interpreter) };
        (0..count).map(|index| {
            // SAFETY: the interpreter is valid and the index is in range.
            non_null(unsafe { (self.api.output)(self.interpreter, index) }, UNREADABLE_OUTPUT)
        })
    }

    fn copy_output(&self, tensor: Handle) -> Result<Tensor, Failure> {
        // SAFETY: the tensor is valid, and the buffer has the size that TFLite gave.
        let data = unsafe {
            let mut data = vec![0_u8; (self.api.tensor_bytes)(tensor)];
            let status = (self.api.tensor_read)(tensor, data.as_mut_ptr().cast(), data.len());
            check_status(status, UNREADABLE_OUTPUT)?;
            data
        };
        let element = self.element_type_of(tensor).ok_or(UNREADABLE_OUTPUT)?;
        Tensor::new(element, self.shape_of(tensor), data).map_err(|_| UNREADABLE_OUTPUT)
    }

    fn resize(&mut self, index: i32, shape: &[usize]) -> Result<(), Failure> {
        self.input(index)?;
        let dims: Result<Vec<i32>, _> = shape.iter().map(|&dim| dim.try_into()).collect();
        let dims = dims.map_err(|_| "a tensor is too large")?;
        // SAFETY: `self.input` has checked the index, and TFLite copies the dimensions.
        let status = unsafe {
            (self.api.resize_input)(self.interpreter, index, dims.as_ptr(), dims.len() as i32)
        };
        check_status(status, "a tensor has a shape that the model cannot take")
    }

    fn allocate(&mut self) -> Result<(), Failure> {
        // SAFETY: the interpreter is valid, and no tensor's handle is kept across this call.
        let status = unsafe { (self.api.allocate)(self.interpreter) };
        check_status(status, "its operators could not be prepared")
    }

    fn input(&self, index: i32) -> Result<Handle, Failure> {
        if index as usize >= self.input_count() {
            return Err(NO_SUCH_INPUT);
        }
        // SAFETY: the interpreter is valid and the index is in range.
        non_null(unsafe { (self.api.input)(self.interpreter, index) }, NO_SUCH_INPUT)
    }

    fn element_type_of(&self, tensor: Handle) -> Option<ElementType> {
        // SAFETY: callers pass a tensor that the interpreter has just returned.
        ELEMENT_TYPES.wattrig_type(unsafe { (self.api.tensor_type)(tensor) })
    }

    fn shape_of(&self, tensor: Handle) -> Vec<usize> {
        // SAFETY: callers pass a tensor that the interpreter has just returned.
        unsafe {
            let axes = 0..(self.api.tensor_rank)(tensor);
            axes.map(|axis| (self.api.tensor_dim)(tensor, axis) as usize).collect()
        }
    }
}

impl Drop for Interpreter {
    fn drop(&mut self) {
        // SAFETY: each object is deleted once, and the interpreter before its model.
        unsafe {
            if !self.interpreter.is_null() {
                (self.api.delete)(self.interpreter);
            }
            if !self.model.is_null() {
                (self.api.model_delete)(self.model);
            }
        }
    }
}

fn non_null(handle: Handle, failure: Failure) -> Result<Handle, Failure> {
    if handle.is_null() { Err(failure) } else { Ok(handle) }
}

fn check_status(status: i32, failure: Failure) -> Result<(), Failure> {
    if status == STATUS_OK { Ok(()) } else { Err(failure) }
}
