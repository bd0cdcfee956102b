//! Vendors' shared libraries. wattrig loads them at run time, so it can start without them.

#![allow(unsafe_code, reason = "loading a C library")]

use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use libloading::Library;
use wattrig_types::Package;

use crate::BackendError;

pub struct VendorLibrary {
    pub title: &'static str, // The library's name in messages.
    /// The key in an agent's configuration that overrides the library's path. A key such as
    /// `tflite_library` can also be set by the environment variable `WATTRIG_TFLITE_LIBRARY`.
    pub config_key: &'static str,
    /// The help for a user whose library is missing or cannot be loaded.
    pub help: &'static str,
    /// How `wattrig install` gets the library.
    pub package: Package,
}

impl VendorLibrary {
    pub fn installed_path(&self, runtimes_folder: &Path) -> PathBuf {
        runtimes_folder.join(self.package.folder).join(self.package.library)
    }

    /// This check does not load the library, so it cannot crash, and an agent may call it too.
    pub fn check_installed(&self, path: &Path) -> Result<(), BackendError> {
        if path.is_file() {
            return Ok(());
        }
        Err(BackendError::NotInstalled { title: self.title, help: self.help, path: path.into() })
    }

    /// Never unloads the library, because runtimes crash if unloaded. Call it only in a worker.
    pub fn load(&self, path: &Path) -> Result<&'static Library, BackendError> {
        self.check_installed(path)?;
        // SAFETY: loading runs the library's initialisers. The agent's owner chose the file, and
        // this process is a worker, whose crash costs only one run.
        let library = unsafe { Library::new(path) };
        let library = library.map_err(|error| self.loader_error(path, &error))?;
        Ok(Box::leak(Box::new(library)))
    }

    /// Loads the library, and looks up the functions of a struct that `c_functions!` declared.
    pub(crate) fn load_functions<T>(
        &self,
        path: &Path,
        look_up: fn(&'static Library) -> Result<T, libloading::Error>,
    ) -> Result<T, BackendError> {
        look_up(self.load(path)?).map_err(|error| self.loader_error(path, &error))
    }

    pub fn unusable_error(&self, path: &Path, reason: impl ToString) -> BackendError {
        let Self { title, help, .. } = *self;
        BackendError::UnusableLibrary { title, help, path: path.into(), reason: reason.to_string() }
    }

    /// Prefers the dynamic loader's own message, which libloading keeps as `error.source()`.
    fn loader_error(&self, path: &Path, error: &dyn std::error::Error) -> BackendError {
        self.unusable_error(path, error.source().unwrap_or(error))
    }
}

pub(crate) fn has_symbol(library: &Library, symbol: &str) -> bool {
    // SAFETY: the symbol is only looked up, and never used.
    unsafe { library.get::<*const ()>(symbol) }.is_ok()
}

pub(crate) fn prepend_library_path(command: &mut Command, folders: &[&Path]) -> io::Result<()> {
    let inherited = std::env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let inherited = std::env::split_paths(&inherited).filter(|path| !path.as_os_str().is_empty());
    let all = folders.iter().map(|folder| folder.to_path_buf()).chain(inherited);
    command.env("LD_LIBRARY_PATH", std::env::join_paths(all).map_err(io::Error::other)?);
    Ok(())
}

/// What a user must do after installing a stick's libraries, so that the user may open the stick.
pub(crate) const USB_PERMISSION_STEPS: &str =
    "Allow access to the stick. Run the first line in wattrig's source folder, or skip that line if
  you installed wattrig's Debian package:
    sudo cp deploy/99-wattrig.rules /etc/udev/rules.d/ && sudo udevadm control --reload
    sudo usermod -aG plugdev $USER    # then log in again, and plug the stick in again";

/// Declares a struct of pointers to a C library's functions, with a `look_up` that fills it.
/// Each line has the form `field = CSymbol(argument types) -> result type;`.
macro_rules! c_functions {
    ($name:ident { $($field:ident = $symbol:ident($($argument:ty),*) $(-> $result:ty)?;)* }) => {
        pub struct $name {
            $(pub $field: unsafe extern "C" fn($($argument),*) $(-> $result)?,)*
        }

        impl $name {
            pub fn look_up(
                library: &'static libloading::Library,
            ) -> Result<Self, libloading::Error> {
                // SAFETY: each type matches the function's declaration in the library's header.
                unsafe { Ok(Self { $($field: *library.get(stringify!($symbol))?,)* }) }
            }
        }
    };
}
pub(crate) use c_functions;
