//! Checks a file against its published checksum. Each publisher uses a different algorithm.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use sha2::Digest;

const READ_BUFFER_BYTES: usize = 1 << 20;

/// A checksum in hexadecimal. `Display` gives the name of its algorithm, not its value.
#[derive(Clone, Copy, strum::Display)]
pub(crate) enum Checksum {
    /// The hash that git gives a file, which `git hash-object` prints.
    #[strum(to_string = "git blob id")]
    GitBlob(&'static str),
    #[strum(to_string = "MD5")]
    Md5(&'static str),
    #[strum(to_string = "SHA-384")]
    Sha384(&'static str),
    /// The model's maker publishes no checksum, so any file matches.
    Unpublished,
}

impl Checksum {
    /// Returns a description of how the file differs from this checksum, or `None` if it matches.
    pub fn mismatch(self, path: &Path) -> io::Result<Option<String>> {
        let file = File::open(path)?;
        let (published, found) = match self {
            Self::GitBlob(published) => {
                let header = format!("blob {}\0", file.metadata()?.len());
                (published, digest(sha1::Sha1::new_with_prefix(header), file)?)
            }
            Self::Md5(published) => (published, digest(md5::Md5::new(), file)?),
            Self::Sha384(published) => (published, digest(sha2::Sha384::new(), file)?),
            Self::Unpublished => return Ok(None),
        };
        let description =
            format!("its {self} is {found}, but {published} is published as the correct one");
        Ok((found != published).then_some(description))
    }
}

fn digest(mut hasher: impl Digest, file: File) -> io::Result<String> {
    let mut file = BufReader::with_capacity(READ_BUFFER_BYTES, file);
    while !file.fill_buf()?.is_empty() {
        hasher.update(file.buffer());
        file.consume(file.buffer().len());
    }
    Ok(hex::encode(hasher.finalize()))
}
