//! Images that have been decoded and framed, kept on the controller's disk from one run to the next.
//! It only saves time: whatever goes wrong with it, the image is decoded again.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex};
use std::time::{Duration, SystemTime};

use wattrig_types::{ByteSize, Fault, Sha256};

use super::frame::Frame;

const FOLDER_VARIABLE: &str = "WATTRIG_IMAGE_CACHE_DIR";
const SIZE_VARIABLE: &str = "WATTRIG_IMAGE_CACHE_SIZE";
/// ImageNet's 50,000 take 7 GiB at 224 pixels.
const USUAL_SIZE: ByteSize = ByteSize(10 << 30);
/// The disk is there for the results.
const LEFT_FREE: u64 = 4 << 30;
/// Raise it whenever an image would come out otherwise.
const REVISION: u32 = 1;

pub(super) static CACHE: LazyLock<Result<Cache, Fault>> = LazyLock::new(Cache::of_this_user);

pub(super) struct Cache {
    folder: PathBuf,
    size: u64,
    opened: SystemTime,
    /// Taken stock of when the first image is put in.
    room: Mutex<Option<Room>>,
}

struct Room {
    used: u64,
    /// What was there, the least recently used last.
    earlier: Vec<PathBuf>,
}

#[derive(Debug, PartialEq)]
pub(super) struct Framed {
    /// The upright image's width and height.
    pub original: [u32; 2],
    /// What reading, decoding and framing it took.
    pub took: Duration,
    pub pixels: Vec<u8>,
}

impl Cache {
    fn of_this_user() -> Result<Self, Fault> {
        let size =
            std::env::var(SIZE_VARIABLE).map_or(Ok(USUAL_SIZE), |text| match text.trim() {
                "0" => Ok(ByteSize(0)),
                text => text.parse().map_err(|help| {
                    Fault::new(format!("{SIZE_VARIABLE} cannot be `{text}`"), help)
                }),
            })?;
        let usual = || Some(wattrig_types::user_cache::cache_dir().ok()?.join("images"));
        let folder =
            std::env::var_os(FOLDER_VARIABLE).filter(|path| !path.is_empty()).map(PathBuf::from);
        Ok(folder
            .or_else(usual)
            .map_or(Self::new(PathBuf::new(), 0), |folder| Self::new(folder, size.0)))
    }

    fn new(folder: PathBuf, size: u64) -> Self {
        Self { folder, size, opened: SystemTime::now(), room: Mutex::default() }
    }

    /// `file` is the hash of the image's file.
    pub fn get_or(
        &self,
        file: Sha256,
        frame: &Frame,
        make: impl FnOnce() -> Result<Framed, Fault>,
    ) -> Result<Framed, Fault> {
        if self.size == 0 {
            return make();
        }
        let key = format!("{} {REVISION} {file} {frame:?}", env!("CARGO_PKG_VERSION"));
        let path = self.folder.join(format!("{}.{EXTENSION}", Sha256::of(key.as_bytes())));
        if let Some(framed) = read(&path).filter(|framed| framed.pixels.len() == frame.bytes()) {
            return Ok(framed);
        }
        let framed = make()?;
        let _ = self.put(&path, &framed);
        Ok(framed)
    }

    fn put(&self, path: &Path, Framed { original, took, pixels }: &Framed) -> io::Result<()> {
        let facts =
            [original[0].into(), original[1].into(), took.as_nanos() as u64].map(u64::to_le_bytes);
        let mut content = [pixels, facts.as_flattened()].concat();
        content.extend(Sha256::of(&content).0);
        fs::create_dir_all(&self.folder)?;
        let disk = rustix::fs::statvfs(&self.folder)?;
        if disk.f_bavail * disk.f_frsize > LEFT_FREE && self.make_room(content.len() as u64)? {
            // It is not renamed into place: its hash tells a reader if it is not whole.
            File::create(path)?.write_all(&content)?;
        }
        Ok(())
    }

    /// Only what this process has not used makes way. A set that is larger than the cache would
    /// otherwise push out each of its images just before it is needed again.
    fn make_room(&self, bytes: u64) -> io::Result<bool> {
        let mut room = self.room.lock().expect("no holder panics");
        let room = match &mut *room {
            Some(room) => room,
            none => none.insert(Room::of(&self.folder)?),
        };
        while room.used + bytes > self.size {
            let Some(path) = room.earlier.pop() else { return Ok(false) };
            let unused = fs::metadata(&path)
                .ok()
                .filter(|file| file.modified().is_ok_and(|at| at < self.opened));
            if let Some(file) = unused.filter(|_| fs::remove_file(&path).is_ok()) {
                room.used = room.used.saturating_sub(file.len());
            }
        }
        room.used += bytes;
        Ok(true)
    }
}

/// The folder may be the user's, with files of their own.
const EXTENSION: &str = "wattrig-image";

impl Room {
    fn of(folder: &Path) -> io::Result<Self> {
        let ours = folder
            .read_dir()?
            .flatten()
            .filter(|entry| entry.path().extension() == Some(EXTENSION.as_ref()));
        let dated = |entry: fs::DirEntry| {
            let file = entry.metadata().ok()?;
            Some((file.modified().ok()?, file.len(), entry.path()))
        };
        let mut files: Vec<_> = ours.filter_map(dated).collect();
        files.sort_by(|a, b| b.cmp(a));
        let used = files.iter().map(|(_, bytes, _)| bytes).sum();
        Ok(Self { used, earlier: files.into_iter().map(|(.., path)| path).collect() })
    }
}

fn read(path: &Path) -> Option<Framed> {
    let mut pixels = fs::read(path).ok()?;
    let (content, hash) =
        pixels.split_last_chunk().filter(|(content, hash)| Sha256::of(content).0 == **hash)?;
    let (_, facts) = content.split_last_chunk::<24>()?;
    let [width, height, nanos] =
        std::array::from_fn(|at| u64::from_le_bytes(facts.as_chunks().0[at]));
    pixels.truncate(pixels.len() - hash.len() - facts.len());
    let _ = File::open(path).and_then(|file| file.set_modified(SystemTime::now()));
    Some(Framed {
        original: [width as u32, height as u32],
        took: Duration::from_nanos(nanos),
        pixels,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::steps::Preset;

    /// Of the images 0, 1, 2 and so on, those that had to be made.
    fn made(cache: &Cache, preset: Preset, images: std::ops::Range<u8>) -> Vec<u8> {
        let frame = Frame { framing: preset.steps().framing(), width: 4, height: 4 };
        let mut made = Vec::new();
        for image in images {
            let framed = || Framed {
                original: [9, 7],
                took: Duration::from_millis(3),
                pixels: vec![image; 48],
            };
            let make = || {
                made.push(image);
                Ok(framed())
            };
            assert_eq!(cache.get_or(Sha256::of(&[image]), &frame, make).unwrap(), framed());
        }
        made
    }

    #[test]
    fn it_keeps_what_fits_and_trusts_nothing_that_is_damaged() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("theirs"), [0; 999]).unwrap();
        // Each takes 104 bytes.
        let cache =
            Cache { opened: SystemTime::UNIX_EPOCH, ..Cache::new(folder.path().into(), 3 * 104) };
        assert_eq!(made(&cache, Preset::Mobilenet, 0..5), [0, 1, 2, 3, 4]);
        assert_eq!(made(&cache, Preset::Mobilenet, 0..5), [3, 4]);

        let later = || Cache::new(folder.path().into(), 3 * 104);
        assert_eq!(made(&later(), Preset::Resnet50, 0..2), [0, 1]);
        assert_eq!(made(&later(), Preset::Resnet50, 0..2), [0_u8; 0]);
        let files = Room::of(folder.path()).unwrap().earlier;
        assert!(files.len() == 3 && folder.path().join("theirs").exists());
        for path in files {
            let mut content = fs::read(&path).unwrap();
            content[5] ^= 1;
            fs::write(path, content).unwrap();
        }
        assert_eq!(made(&later(), Preset::Resnet50, 0..2), [0, 1]);
    }
}
