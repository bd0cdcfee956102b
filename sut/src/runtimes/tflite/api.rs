//! The functions of TensorFlow Lite's C API (`c_api.h`), which are looked up at run time. Only
//! opaque pointers are passed, because the layouts of TFLite's structs change between versions.

#![allow(unsafe_code, reason = "calling a C library")]

use std::ffi::{CStr, c_char, c_int, c_void};

use crate::library::c_functions;

pub type Handle = *mut c_void;

/// The C constant `kTfLiteOk`.
pub const STATUS_OK: c_int = 0;

// `create`, `delete`, `allocate` and `invoke` act on an interpreter, the object that runs a model.
c_functions!(Api {
    version = TfLiteVersion() -> *const c_char;
    model_create = TfLiteModelCreate(*const c_void, usize) -> Handle;
    model_delete = TfLiteModelDelete(Handle);
    options_create = TfLiteInterpreterOptionsCreate() -> Handle;
    options_delete = TfLiteInterpreterOptionsDelete(Handle);
    options_set_threads = TfLiteInterpreterOptionsSetNumThreads(Handle, i32);
    options_add_delegate = TfLiteInterpreterOptionsAddDelegate(Handle, Handle);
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
});

// XNNPACK is the delegate that runs operators on a CPU. A TFLite built for a Coral may lack it.
c_functions!(Xnnpack {
    create = TfLiteXNNPackDelegateCreate(*const c_void) -> Handle;
    delete = TfLiteXNNPackDelegateDelete(Handle);
});

/// Owns a `TfLiteDelegate`: a plug-in to which TFLite hands a model's operators.
pub struct Delegate {
    handle: Handle,
    delete: unsafe extern "C" fn(Handle),
}

impl Api {
    pub fn version(&self) -> String {
        // SAFETY: the call takes nothing, and returns a static C string.
        unsafe { CStr::from_ptr((self.version)()) }.to_string_lossy().into()
    }
}

impl Xnnpack {
    pub fn create_delegate(&self) -> Option<Delegate> {
        // SAFETY: null options mean the defaults, such as one thread. `delete` matches `create`.
        unsafe { Delegate::from_raw((self.create)(std::ptr::null()), self.delete) }
    }
}

impl Delegate {
    /// Takes ownership of `handle`. Returns `None` if the handle is null.
    ///
    /// # Safety
    /// A handle that is not null must be a new delegate, and `delete` the function that frees it.
    pub unsafe fn from_raw(handle: Handle, delete: unsafe extern "C" fn(Handle)) -> Option<Self> {
        if handle.is_null() { None } else { Some(Self { handle, delete }) }
    }

    pub fn handle(&self) -> Handle {
        self.handle
    }
}

impl Drop for Delegate {
    fn drop(&mut self) {
        // SAFETY: `from_raw`'s caller promised that `delete` frees the handle. It is freed once.
        unsafe { (self.delete)(self.handle) }
    }
}
