//! Opens the files that users name, and cleans up after a failed write.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::FileTypeExt;
use std::path::Path;

/// Opens a file, but refuses a pipe or a device file, because reading one might never finish.
pub fn open(path: impl AsRef<Path>) -> io::Result<File> {
    let path = path.as_ref();
    let file_type = fs::metadata(path)?.file_type();
    if file_type.is_fifo() {
        return Err(io::Error::other("it is a pipe, and wattrig reads only files"));
    }
    if (file_type.is_char_device() || file_type.is_block_device()) && path != Path::new("/dev/null")
    {
        return Err(io::Error::other("it is a device, and wattrig reads only files"));
    }
    File::open(path)
}

/// Reads a whole file. Refuses the same paths as [`open`].
pub fn read(path: impl AsRef<Path>) -> io::Result<Vec<u8>> {
    let mut content = Vec::new();
    open(path)?.read_to_end(&mut content)?;
    Ok(content)
}

/// Handles an `error` in writing to `path`. Deletes the partial file, which could be mistaken for a
/// complete one, and returns the error. It keeps a symlink or a device file, like `/dev/stdout`.
/// A pipe that its reader has closed does not count as an error.
pub fn clean_up_failed_write(path: &Path, error: io::Error) -> io::Result<()> {
    if error.kind() == io::ErrorKind::BrokenPipe {
        return Ok(());
    }
    if path.symlink_metadata().is_ok_and(|file| file.is_file()) {
        let _ = fs::remove_file(path);
    }
    Err(error)
}
