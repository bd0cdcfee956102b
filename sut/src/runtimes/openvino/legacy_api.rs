//! Safe wrappers around the objects of OpenVINO 2022's C API (`ie_c_api.h`, where `ie` stands for
//! Inference Engine). A failed call gives only a status code, and never a message.
//!
//! The wrappers of the `openvino` crate hide their handles, and offer no settings, device lists,
//! reshaping or asynchronous requests. So this file calls that crate's raw `-sys` functions.

#![allow(unsafe_code, reason = "calling a C library")]

use std::ffi::{CStr, CString};
use std::ptr::{null, null_mut};

pub use openvino_2022::InferenceError as Error;
use openvino_2022_sys::*;
use wattrig_types::ElementType;

/// A function that later versions of OpenVINO lack. A library that has it offers this C API.
pub const UNIQUE_SYMBOL: &str = "ie_core_create";

/// The timeout that means no limit: `WaitMode::RESULT_READY` in the C++ API.
const UNTIL_READY: i64 = -1;
const MAX_DIMENSIONS: usize = 8;

type Result<T> = std::result::Result<T, Error>;

/// Declares a struct that owns a handle of the C API, and frees it when dropped.
macro_rules! owned_handle {
    ($name:ident, $handle:ty, $free:ident) => {
        pub struct $name(*mut $handle);

        // SAFETY: OpenVINO lets a thread use these objects even if another thread made them.
        unsafe impl Send for $name {}

        impl Drop for $name {
            fn drop(&mut self) {
                // SAFETY: the handle is valid or null, and this is its one owner.
                unsafe { $free(&raw mut self.0) }
            }
        }
    };
}

owned_handle!(Core, ie_core_t, ie_core_free);
// A blob is a tensor's memory.
owned_handle!(Blob, ie_blob_t, ie_blob_free);
// A network is a model that has been read. An executable network is a model loaded on a device.
owned_handle!(Network, ie_network_t, ie_network_free);
owned_handle!(ExecutableNetwork, ie_executable_network_t, ie_exec_network_free);
owned_handle!(Request, ie_infer_request_t, ie_infer_request_free);

/// Makes one call of the API, and turns its status into a `Result`.
macro_rules! call {
    ($call:expr) => {
        // SAFETY: each use passes valid handles, and strings and buffers that outlive the call.
        Error::from(unsafe { $call })
    };
}

impl Core {
    /// Load the library first. `c""` selects the list of plugins (`plugins.xml`) in its folder.
    pub fn new() -> Result<Self> {
        let mut core = Self(null_mut());
        call!(ie_core_create(c"".as_ptr(), &raw mut core.0)).map(|()| core)
    }

    pub fn version(&self) -> String {
        // SAFETY: the version's text is copied before it is freed.
        unsafe {
            let mut version = ie_c_api_version();
            let text = copy_c_string(version.api_version);
            ie_version_free(&raw mut version);
            text
        }
    }

    /// Lists the devices of one plugin (OpenVINO's library for one kind of hardware). Listing all
    /// devices would load every plugin.
    pub fn devices_of(&self, plugin: &str) -> Result<Vec<String>> {
        let mut value =
            ie_param_t { __bindgen_anon_1: ie_param__bindgen_ty_1 { params: null_mut() } };
        let plugin = c_string(plugin)?;
        let property = c"AVAILABLE_DEVICES";
        call!(ie_core_get_metric(self.0, plugin.as_ptr(), property.as_ptr(), &raw mut value))?;
        // SAFETY: this property is one C string, which is copied before it is freed.
        let list = unsafe {
            let list = copy_c_string(value.__bindgen_anon_1.params);
            ie_param_free(&raw mut value);
            list
        };
        Ok(list.split(", ").filter(|name| !name.is_empty()).map(Into::into).collect())
    }

    /// Reads a model in ONNX or in OpenVINO's own format. The network keeps a copy of `weights`.
    pub fn read_network(&self, graph: &[u8], weights: &[u8]) -> Result<Network> {
        let mut blob = Blob(null_mut());
        let dims = to_dimensions(&[weights.len().max(1)])?;
        let description = tensor_desc_t { layout: layout_e::ANY, dims, precision: precision_e::U8 };
        call!(ie_blob_make_memory(&raw const description, &raw mut blob.0))?;
        blob.bytes()?[..weights.len()].copy_from_slice(weights);
        let mut network = Network(null_mut());
        let start = graph.as_ptr();
        let length = graph.len();
        call!(ie_core_read_network_from_memory(self.0, start, length, blob.0, &raw mut network.0))?;
        Ok(network)
    }

    pub fn load_network(
        &self,
        network: &Network,
        device: &str,
        settings: &[(&str, &str)],
    ) -> Result<ExecutableNetwork> {
        let texts = settings.iter().map(|(name, value)| Ok((c_string(name)?, c_string(value)?)));
        let texts: Vec<(CString, CString)> = texts.collect::<Result<_>>()?;
        // The API takes the settings as a linked list, which ends at an entry with no name.
        let mut list =
            vec![ie_config_t { name: null(), value: null(), next: null_mut() }; texts.len() + 1];
        let first = list.as_mut_ptr();
        for (index, (name, value)) in texts.iter().enumerate() {
            let next = first.wrapping_add(index + 1);
            let entry = ie_config_t { name: name.as_ptr(), value: value.as_ptr(), next };
            // SAFETY: the list is longer than `texts`.
            unsafe { first.add(index).write(entry) };
        }
        let device = c_string(device)?;
        let mut loaded = ExecutableNetwork(null_mut());
        call!(ie_core_load_network(self.0, network.0, device.as_ptr(), first, &raw mut loaded.0))?;
        Ok(loaded)
    }
}

impl Network {
    pub fn set_input_type(&mut self, name: &CStr, element: ElementType) -> Result<()> {
        call!(ie_network_set_input_precision(self.0, name.as_ptr(), precision(element)?))
    }

    pub fn set_output_type(&mut self, name: &CStr, element: ElementType) -> Result<()> {
        call!(ie_network_set_output_precision(self.0, name.as_ptr(), precision(element)?))
    }

    pub fn output_shape(&self, name: &CStr) -> Result<Vec<usize>> {
        let mut dims = to_dimensions(&[])?;
        call!(ie_network_get_output_dims(self.0, name.as_ptr(), &raw mut dims))?;
        Ok(to_shape(dims))
    }

    pub fn reshape(&mut self, input_names: &[&CStr], shapes: &[Vec<usize>]) -> Result<()> {
        let mut entries = Vec::new();
        for (name, shape) in input_names.iter().zip(shapes) {
            let name = name.as_ptr().cast_mut();
            entries.push(input_shape_t { name, shape: to_dimensions(shape)? });
        }
        let shapes = input_shapes_t { shapes: entries.as_mut_ptr(), shape_num: entries.len() };
        call!(ie_network_reshape(self.0, shapes))
    }
}

impl ExecutableNetwork {
    pub fn new_request(&mut self) -> Result<Request> {
        let mut request = Request(null_mut());
        call!(ie_exec_network_create_infer_request(self.0, &raw mut request.0)).map(|()| request)
    }
}

impl Request {
    pub fn blob(&mut self, name: &CStr) -> Result<Blob> {
        let mut blob = Blob(null_mut());
        call!(ie_infer_request_get_blob(self.0, name.as_ptr(), &raw mut blob.0)).map(|()| blob)
    }

    pub fn run(&mut self) -> Result<()> {
        call!(ie_infer_request_infer(self.0))
    }

    /// Use this if requests overlap. On an NCS2, `run` could then get another request's result.
    pub fn run_async_and_wait(&mut self) -> Result<()> {
        call!(ie_infer_request_infer_async(self.0))?;
        call!(ie_infer_request_wait(self.0, UNTIL_READY))
    }
}

impl Blob {
    pub fn shape(&self) -> Result<Vec<usize>> {
        let mut dims = to_dimensions(&[])?;
        call!(ie_blob_get_dims(self.0, &raw mut dims)).map(|()| to_shape(dims))
    }

    pub fn bytes(&mut self) -> Result<&mut [u8]> {
        let no_buffer = ie_blob_buffer__bindgen_ty_1 { buffer: null_mut() };
        let mut memory = ie_blob_buffer_t { __bindgen_anon_1: no_buffer };
        let mut size = 0;
        call!(ie_blob_get_buffer(self.0, &raw mut memory))?;
        call!(ie_blob_byte_size(self.0, &raw mut size))?;
        let size @ 1.. = usize::try_from(size).map_err(|_| Error::OutOfBounds)? else {
            return Ok(&mut []);
        };
        // SAFETY: the blob has `size` bytes while it lives. OpenVINO uses them only during an
        // inference, and callers hold no blob across an inference.
        Ok(unsafe { std::slice::from_raw_parts_mut(memory.__bindgen_anon_1.buffer.cast(), size) })
    }
}

pub fn c_string(text: &str) -> Result<CString> {
    CString::new(text).map_err(|_| Error::ParameterMismatch)
}

/// # Safety
/// `text` must be null or a C string.
unsafe fn copy_c_string(text: *const std::ffi::c_char) -> String {
    if text.is_null() {
        return String::new();
    }
    // SAFETY: the caller promises that `text` is a C string.
    unsafe { CStr::from_ptr(text) }.to_string_lossy().into()
}

fn precision(element: ElementType) -> Result<precision_e> {
    Ok(match element {
        ElementType::Float32 => precision_e::FP32,
        ElementType::Float16 => precision_e::FP16,
        ElementType::Uint8 => precision_e::U8,
        ElementType::Int8 => precision_e::I8,
        ElementType::Int16 => precision_e::I16,
        ElementType::Int32 => precision_e::I32,
        ElementType::Int64 => precision_e::I64,
        ElementType::Bool => return Err(Error::NotImplemented),
    })
}

fn to_dimensions(shape: &[usize]) -> Result<dimensions_t> {
    let mut dims = [0; MAX_DIMENSIONS];
    dims.get_mut(..shape.len()).ok_or(Error::OutOfBounds)?.copy_from_slice(shape);
    Ok(dimensions_t { ranks: shape.len(), dims })
}

fn to_shape(dims: dimensions_t) -> Vec<usize> {
    dims.dims.into_iter().take(dims.ranks).collect()
}
