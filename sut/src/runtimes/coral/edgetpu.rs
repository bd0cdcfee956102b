//! A safe wrapper around the C API (`edgetpu_c.h`) of libedgetpu, the library that drives a Coral.

#![allow(unsafe_code, reason = "calling a C library")]

use std::ffi::{CStr, CString, c_char, c_int};

use crate::library::c_functions;
use crate::runtimes::tflite::api::{Delegate, Handle};

/// The C struct `edgetpu_device`.
#[repr(C)]
pub struct RawDevice {
    bus_type: c_int,
    path: *const c_char,
}

/// The C struct `edgetpu_option`.
#[repr(C)]
pub struct RawOption {
    name: *const c_char,
    value: *const c_char,
}

// A struct of function pointers, looked up at run time. Each line is `field = C signature`.
c_functions!(EdgeTpu {
    version = edgetpu_version() -> *const c_char;
    list_devices = edgetpu_list_devices(*mut usize) -> *mut RawDevice;
    free_devices = edgetpu_free_devices(*mut RawDevice);
    create = edgetpu_create_delegate(c_int, *const c_char, *const RawOption, usize) -> Handle;
    delete = edgetpu_free_delegate(Handle);
});

// This function is looked up on its own, because a Coral also works with a library that lacks it.
c_functions!(Logging {
    verbosity = edgetpu_verbosity(c_int);
});

pub struct Device {
    bus_type: c_int, // A value of the C enum `edgetpu_device_type`: PCIe or USB.
    /// A path such as `/sys/bus/usb/devices/2-1` or `/dev/apex_0`.
    pub path: CString,
}

impl EdgeTpu {
    pub fn version(&self) -> String {
        // SAFETY: the call takes nothing, and returns a static C string.
        unsafe { CStr::from_ptr((self.version)()) }.to_string_lossy().into()
    }

    pub fn devices(&self) -> Vec<Device> {
        let mut count = 0;
        // SAFETY: the array has `count` entries, or is null. It is copied before it is freed.
        unsafe {
            let array = (self.list_devices)(&raw mut count);
            if array.is_null() {
                return Vec::new();
            }
            let mut devices = Vec::new();
            for &RawDevice { bus_type, path } in std::slice::from_raw_parts(array, count) {
                devices.push(Device { bus_type, path: CStr::from_ptr(path).into() });
            }
            (self.free_devices)(array);
            devices
        }
    }

    /// Opens the device, and loads the firmware into a stick that lacks it. Returns the delegate
    /// (TFLite's plug-in for the device), or `None` on failure. Each option is a name and a value.
    pub fn open(&self, device: &Device, options: &[(&CStr, &CStr)]) -> Option<Delegate> {
        let mut raw_options = Vec::new();
        for (name, value) in options {
            raw_options.push(RawOption { name: name.as_ptr(), value: value.as_ptr() });
        }
        let path = device.path.as_ptr();
        // SAFETY: the strings and the array outlive the call, which is all that the API requires.
        unsafe {
            let handle = (self.create)(device.bus_type, path, raw_options.as_ptr(), options.len());
            Delegate::from_raw(handle, self.delete)
        }
    }
}

impl Logging {
    /// Sets the verbosity, from 0 (the least) to 10. The library logs to standard error.
    pub fn set_verbosity(&self, level: c_int) {
        // SAFETY: the call takes any number.
        unsafe { (self.verbosity)(level) }
    }
}
