//! Keeps decoded and resized images on the controller's disk, for later runs. The cache only saves
//! time: if anything goes wrong with it, the image is decoded again.
//!
//! Each image is one file, with the RGB pixels, a footer, and the SHA-256 hash of both.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex};
use std::time::{Duration, SystemTime};

use wattrig_types::user_cache::cache_dir;
use wattrig_types::{ByteSize, Fault, Sha256};

use super::resize::ImageResizer;
use crate::steps::ResizeAndCrop;

const FOLDER_VARIABLE: &str = "WATTRIG_IMAGE_CACHE_DIR";
const SIZE_VARIABLE: &str = "WATTRIG_IMAGE_CACHE_SIZE";
/// ImageNet's 50,000 validation images take 7 GiB at 224 by 224 pixels.
const DEFAULT_SIZE: ByteSize = ByteSize(10 << 30);
/// No image is stored unless the disk has more free space than this, which is kept for results.
const MIN_FREE_DISK_BYTES: u64 = 4 << 30;
/// Raise the revision after any change to decoding or resizing that gives different pixels.
const REVISION: u32 = 1;
/// The folder may hold the user's own files too. Only files with this extension are ever removed.
const EXTENSION: &str = "wattrig-image";
/// Three little-endian `u64`: a [`ResizedImage`]'s original width and height, and its `time` in ns.
const FOOTER_BYTES: usize = 24;

pub(super) static USER_IMAGE_CACHE: LazyLock<Result<ImageCache, Fault>> =
    LazyLock::new(ImageCache::from_environment);

pub(super) struct ImageCache {
    folder: PathBuf,
    max_bytes: u64, // A limit of 0 turns the cache off.
    opened_at: SystemTime,
    usage: Mutex<Option<DiskUsage>>, // `None` until the first image is stored.
}

struct DiskUsage {
    used_bytes: u64,
    /// The files from before this process stored an image. The least recently used is last.
    older_files: Vec<PathBuf>,
}

#[derive(Debug, PartialEq)]
pub(super) struct ResizedImage {
    /// The width and height before resizing, but after any rotation that the image's file asks for.
    pub original_size: [u32; 2],
    /// How long it took to read, decode and resize the image.
    pub time: Duration,
    pub pixels: Vec<u8>,
}

impl ImageCache {
    fn from_environment() -> Result<Self, Fault> {
        let size = match std::env::var(SIZE_VARIABLE).as_deref().map(str::trim) {
            Err(_) => DEFAULT_SIZE,
            Ok("0") => ByteSize(0),
            Ok(text) => text
                .parse()
                .map_err(|help| Fault::new(format!("{SIZE_VARIABLE} cannot be `{text}`"), help))?,
        };
        Ok(match (std::env::var_os(FOLDER_VARIABLE), cache_dir()) {
            (Some(folder), _) if !folder.is_empty() => Self::new(folder.into(), size.0),
            (_, Ok(user_cache)) => Self::new(user_cache.join("images"), size.0),
            (_, Err(_)) => Self::new(PathBuf::new(), 0),
        })
    }

    fn new(folder: PathBuf, max_bytes: u64) -> Self {
        Self { folder, max_bytes, opened_at: SystemTime::now(), usage: Mutex::default() }
    }

    /// Returns the cached image for this file and `resizer`, or else calls `make` and stores that.
    pub fn get_or_make(
        &self,
        file_hash: Sha256,
        resizer: &ImageResizer,
        make: impl FnOnce() -> Result<ResizedImage, Fault>,
    ) -> Result<ResizedImage, Fault> {
        if self.max_bytes == 0 {
            return make();
        }
        let name = Sha256::of(cache_key(file_hash, resizer).as_bytes());
        let path = self.folder.join(format!("{name}.{EXTENSION}"));
        if let Some(image) = load(&path).filter(|hit| hit.pixels.len() == resizer.output_bytes()) {
            return Ok(image);
        }
        let image = make()?;
        let _ = self.store(&path, &image);
        Ok(image)
    }

    fn store(&self, path: &Path, image: &ResizedImage) -> io::Result<()> {
        let [width, height] = image.original_size.map(u64::from);
        let footer = [width, height, image.time.as_nanos() as u64].map(u64::to_le_bytes);
        let mut content = [&image.pixels, footer.as_flattened()].concat();
        content.extend(Sha256::of(&content).0);
        fs::create_dir_all(&self.folder)?;
        let disk = rustix::fs::statvfs(&self.folder)?;
        let free_bytes = disk.f_bavail * disk.f_frsize;
        if free_bytes > MIN_FREE_DISK_BYTES && self.reserve(content.len() as u64)? {
            // No temporary file is needed, because the hash shows whether a file is complete.
            File::create(path)?.write_all(&content)?;
        }
        Ok(())
    }

    /// Removes old files until `bytes` more fit, and returns whether they do. Files that were used
    /// since `opened_at` stay. Otherwise, with more data than the cache holds, each image would be
    /// removed just before its next use.
    fn reserve(&self, bytes: u64) -> io::Result<bool> {
        let mut usage = self.usage.lock().expect("no thread panics while it holds the lock");
        let usage = match &mut *usage {
            Some(usage) => usage,
            unmeasured => unmeasured.insert(DiskUsage::measure(&self.folder)?),
        };
        while usage.used_bytes + bytes > self.max_bytes {
            let Some(path) = usage.older_files.pop() else { return Ok(false) };
            if let Ok(file) = fs::metadata(&path)
                && file.modified().is_ok_and(|last_used| last_used < self.opened_at)
                && fs::remove_file(&path).is_ok()
            {
                usage.used_bytes = usage.used_bytes.saturating_sub(file.len());
            }
        }
        usage.used_bytes += bytes;
        Ok(true)
    }
}

/// Returns the text whose hash names a file in the cache. It must have everything that affects the
/// pixels. Keep its wording, such as `Frame`: with other words, no stored image would be found.
fn cache_key(file_hash: Sha256, &ImageResizer { steps, width, height }: &ImageResizer) -> String {
    let ResizeAndCrop { resize, crop_share, rounds_ties_to_even, interpolation } = steps;
    format!(
        "{} {REVISION} {file_hash} Frame {{ framing: Framing {{ resize: {resize:?}, \
         crop_share: {crop_share:?}, crops_at_even: {rounds_ties_to_even}, \
         interpolation: {interpolation:?} }}, width: {width}, height: {height} }}",
        wattrig_types::VERSION
    )
}

impl DiskUsage {
    fn measure(folder: &Path) -> io::Result<Self> {
        let mut used_bytes = 0;
        let mut files = Vec::new();
        for entry in folder.read_dir()?.flatten() {
            if entry.path().extension() == Some(EXTENSION.as_ref())
                && let Ok(file) = entry.metadata()
                && let Ok(last_used) = file.modified()
            {
                used_bytes += file.len();
                files.push((last_used, entry.path()));
            }
        }
        files.sort();
        let older_files = files.into_iter().rev().map(|(_, path)| path).collect();
        Ok(Self { used_bytes, older_files })
    }
}

/// Returns `None` if the file is missing or damaged.
fn load(path: &Path) -> Option<ResizedImage> {
    let mut bytes = fs::read(path).ok()?;
    let (content, hash) = bytes.split_last_chunk()?;
    if Sha256::of(content).0 != *hash {
        return None;
    }
    let (pixels, footer) = content.split_last_chunk::<FOOTER_BYTES>()?;
    let [width, height, nanos] =
        std::array::from_fn(|index| u64::from_le_bytes(footer.as_chunks().0[index]));
    bytes.truncate(pixels.len());
    // The modification time records when the file was last used.
    let _ = File::open(path).and_then(|file| file.set_modified(SystemTime::now()));
    let original_size = [width as u32, height as u32];
    Some(ResizedImage { original_size, time: Duration::from_nanos(nanos), pixels: bytes })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::steps::Preset;

    /// A file has 4 by 4 RGB pixels, the footer, and a hash of 32 bytes.
    const THREE_FILES_BYTES: u64 = 3 * 104;

    fn resizer(preset: Preset) -> ImageResizer {
        ImageResizer { steps: preset.steps().resize_and_crop(), width: 4, height: 4 }
    }

    /// Asks for the images with these numbers. Returns the numbers that were not in the cache.
    fn misses(cache: &ImageCache, preset: Preset, numbers: std::ops::Range<u8>) -> Vec<u8> {
        let mut misses = Vec::new();
        for number in numbers {
            let time = Duration::from_millis(3);
            let want = ResizedImage { original_size: [9, 7], time, pixels: vec![number; 48] };
            let got = cache.get_or_make(Sha256::of(&[number]), &resizer(preset), || {
                misses.push(number);
                Ok(ResizedImage { pixels: want.pixels.clone(), ..want })
            });
            assert_eq!(got.unwrap(), want);
        }
        misses
    }

    fn open(folder: &tempfile::TempDir) -> ImageCache {
        ImageCache::new(folder.path().into(), THREE_FILES_BYTES)
    }

    #[test]
    fn the_cache_keeps_what_fits_and_ignores_damaged_files() {
        let folder = tempfile::tempdir().unwrap();
        let users_file = folder.path().join("notes");
        fs::write(&users_file, [0; 999]).unwrap();
        let never_evicts = ImageCache { opened_at: SystemTime::UNIX_EPOCH, ..open(&folder) };
        assert_eq!(misses(&never_evicts, Preset::Mobilenet, 0..5), [0, 1, 2, 3, 4]);
        assert_eq!(misses(&never_evicts, Preset::Mobilenet, 0..5), [3, 4]);

        assert_eq!(misses(&open(&folder), Preset::Resnet50, 0..2), [0, 1]);
        assert_eq!(misses(&open(&folder), Preset::Resnet50, 0..2), [0_u8; 0]);
        let files = DiskUsage::measure(folder.path()).unwrap().older_files;
        assert!(files.len() == 3 && users_file.exists());
        for path in files {
            let mut content = fs::read(&path).unwrap();
            content[5] ^= 1;
            fs::write(path, content).unwrap();
        }
        assert_eq!(misses(&open(&folder), Preset::Resnet50, 0..2), [0, 1]);
    }

    #[test]
    fn the_key_does_not_depend_on_the_names_in_the_code() {
        let hash = Sha256::of(b"image");
        let steps = "Frame { framing: Framing { resize: Stretch, crop_share: 1.0, \
                     crops_at_even: false, interpolation: Linear }, width: 4, height: 4 }";
        let want = format!("{} {REVISION} {hash} {steps}", wattrig_types::VERSION);
        assert_eq!(cache_key(hash, &resizer(Preset::SsdMobilenet)), want);
    }
}
