//! TFLite's C API (`c_api.h`), found in a library at run time. Only opaque pointers cross it: the
//! layouts of its structs change from one version to the next.

#![allow(unsafe_code, reason = "loading a C library")]

use std::ffi::{CStr, c_char, c_int, c_void};
use std::path::Path;

use libloading::Library;

pub type Handle = *mut c_void;

/// `kTfLiteOk`
pub const OK: c_int = 0;

macro_rules! api {
    ($($field:ident = $symbol:ident($($argument:ty),*) $(-> $result:ty)?;)*) => {
        pub struct Api {
            $(pub $field: unsafe extern "C" fn($($argument),*) $(-> $result)?,)*
        }

        impl Api {
            pub fn load(path: &Path) -> Result<Self, libloading::Error> {
                // SAFETY: loading runs the library's initialisers. The agent's owner named it as
                // TFLite, and this is a worker, whose crash costs one run.
                let library = unsafe { Library::new(path) }?;
                // Runtimes do not survive being unloaded, and our pointers must stay valid.
                let library = Box::leak(Box::new(library));
                // SAFETY: each type below is that of the function's declaration in TFLite's headers.
                unsafe { Ok(Self { $($field: *library.get(stringify!($symbol))?,)* }) }
            }
        }
    };
}

api! {
    version = TfLiteVersion() -> *const c_char;
    model_create = TfLiteModelCreate(*const c_void, usize) -> Handle;
    model_delete = TfLiteModelDelete(Handle);
    options_create = TfLiteInterpreterOptionsCreate() -> Handle;
    options_delete = TfLiteInterpreterOptionsDelete(Handle);
    options_set_threads = TfLiteInterpreterOptionsSetNumThreads(Handle, i32);
    options_add_delegate = TfLiteInterpreterOptionsAddDelegate(Handle, Handle);
    xnnpack_create = TfLiteXNNPackDelegateCreate(*const c_void) -> Handle;
    xnnpack_delete = TfLiteXNNPackDelegateDelete(Handle);
    create = TfLiteInterpreterCreate(Handle, Handle) -> Handle;
    delete = TfLiteInterpreterDelete(Handle);
    resize_input = TfLiteInterpreterResizeInputTensor(Handle, i32, *const c_int, i32) -> c_int;
    allocate = TfLiteInterpreterAllocateTensors(Handle) -> c_int;
    invoke = TfLiteInterpreterInvoke(Handle) -> c_int;
    input_count = TfLiteInterpreterGetInputTensorCount(Handle) -> i32;
    input = TfLiteInterpreterGetInputTensor(Handle, i32) -> Handle;
    output_count = TfLiteInterpreterGetOutputTensorCount(Handle) -> i32;
    output = TfLiteInterpreterGetOutputTensor(Handle, i32) -> Handle;
    tensor_type = TfLiteTensorType(Handle) -> c_int;
    tensor_rank = TfLiteTensorNumDims(Handle) -> i32;
    tensor_dim = TfLiteTensorDim(Handle, i32) -> i32;
    tensor_bytes = TfLiteTensorByteSize(Handle) -> usize;
    tensor_write = TfLiteTensorCopyFromBuffer(Handle, *const c_void, usize) -> c_int;
    tensor_read = TfLiteTensorCopyToBuffer(Handle, *mut c_void, usize) -> c_int;
}

impl Api {
    pub fn version(&self) -> String {
        // SAFETY: the call takes nothing, and returns a static C string.
        unsafe { CStr::from_ptr((self.version)()) }.to_string_lossy().into()
    }
}
