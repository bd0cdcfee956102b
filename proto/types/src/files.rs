//! Opens the files that users name.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::FileTypeExt;
use std::path::Path;

/// Refuses a pipe, which could keep wattrig waiting for ever, and a device, which may never end.
pub fn open(path: impl AsRef<Path>) -> io::Result<File> {
    let path = path.as_ref();
    let kind = fs::metadata(path)?.file_type();
    if kind.is_fifo() {
        return Err(io::Error::other("it is a pipe, and wattrig reads only files"));
    }
    if (kind.is_char_device() || kind.is_block_device()) && path != Path::new("/dev/null") {
        return Err(io::Error::other("it is a device, and wattrig reads only files"));
    }
    File::open(path)
}

/// All of a file that [`open`] accepts.
pub fn read(path: impl AsRef<Path>) -> io::Result<Vec<u8>> {
    let mut content = Vec::new();
    open(path)?.read_to_end(&mut content)?;
    Ok(content)
}

/// Ends the writing of a file after `error`. It removes the file, which could pass for a whole one.
/// A link or a device, such as `/dev/stdout`, stays, and a pipe whose reader has gone is no error.
pub fn give_up_writing(path: &Path, error: io::Error) -> io::Result<()> {
    if error.kind() == io::ErrorKind::BrokenPipe {
        return Ok(());
    }
    if path.symlink_metadata().is_ok_and(|file| file.is_file()) {
        let _ = fs::remove_file(path);
    }
    Err(error)
}
