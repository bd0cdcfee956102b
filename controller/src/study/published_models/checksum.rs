//! Checks a file against its published checksum. Each publisher of models uses a different kind.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use sha2::Digest;

#[derive(Clone, Copy)]
pub(crate) enum Checksum {
    /// What `git hash-object` prints.
    GitBlob(&'static str),
    Md5(&'static str),
    Sha384(&'static str),
    Unpublished,
}

impl Checksum {
    /// How the file differs from it, if it does.
    pub fn mismatch(self, path: &Path) -> io::Result<Option<String>> {
        let file = File::open(path)?;
        let (kind, due, found) = match self {
            Self::GitBlob(due) => {
                let header = format!("blob {}\0", file.metadata()?.len());
                ("git blob id", due, digest(sha1::Sha1::new_with_prefix(header), file)?)
            }
            Self::Md5(due) => ("MD5", due, digest(md5::Md5::new(), file)?),
            Self::Sha384(due) => ("SHA-384", due, digest(sha2::Sha384::new(), file)?),
            Self::Unpublished => return Ok(None),
        };
        Ok((found != due).then(|| format!("its {kind} is {found}, and {due} is published")))
    }
}

fn digest(mut hasher: impl Digest, file: File) -> io::Result<String> {
    let mut file = BufReader::with_capacity(1 << 20, file);
    while !file.fill_buf()?.is_empty() {
        hasher.update(file.buffer());
        file.consume(file.buffer().len());
    }
    Ok(hex::encode(hasher.finalize()))
}
