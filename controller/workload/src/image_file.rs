//! Reads a JPEG, PNG, BMP or WebP file, and decodes it to RGB pixels. A damaged file is an error.

use std::borrow::Cow;
use std::error::Error;
use std::io::Cursor;
use std::path::Path;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, RgbImage};
use wattrig_types::{ByteSize, Fault};
use zune_jpeg::JpegDecoder;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

/// An RGB image with this many pixels takes 512 MiB. Python's Pillow has the same limit.
pub(crate) const DEFAULT_PIXEL_LIMIT: u64 = 178_956_970;
/// To limit memory use, images that decode to more than this size are decoded one at a time.
const LARGE_IMAGE_BYTES: u64 = 16 << 20;
static LARGE_IMAGE_LOCK: Mutex<()> = Mutex::new(());
const MAX_FILE_SIZE: ByteSize = ByteSize(1 << 30);

type DecodeResult<T> = Result<T, Box<dyn Error>>;

pub(crate) fn read(path: &Path) -> Result<Vec<u8>, Fault> {
    // Opening a pipe would wait for ever, so the type of the file is checked first.
    let metadata = std::fs::metadata(path).map_err(|error| unreadable(path, error))?;
    if !metadata.is_file() || metadata.len() > MAX_FILE_SIZE.0 {
        return Err(unreadable(path, format!("it is not a file, or is over {MAX_FILE_SIZE}")));
    }
    std::fs::read(path).map_err(|error| unreadable(path, error))
}

/// Decodes `content`, whose first bytes decide the format. `path` is only for errors. Calls
/// `use_image` with the image and the time that decoding took.
pub(crate) fn with_decoded<T>(
    path: &Path,
    content: &[u8],
    pixel_limit: u64,
    use_image: impl FnOnce(&RgbImage, Duration) -> T,
) -> Result<T, Fault> {
    let start = Instant::now();
    let format = image::guess_format(content).ok().filter(ImageFormat::reading_enabled);
    let format =
        format.ok_or_else(|| unreadable(path, "it is not a JPEG, PNG, BMP or WebP image"))?;
    let decoder = ImageReader::with_format(Cursor::new(content), format).into_decoder();
    let decoder = decoder.map_err(|error| unreadable(path, error))?;
    check_size(path, decoder.dimensions().into(), pixel_limit)?;
    let header_time = start.elapsed();
    let _guard = (decoder.total_bytes() > LARGE_IMAGE_BYTES).then(|| LARGE_IMAGE_LOCK.lock());

    // The wait for the lock does not count as decoding time.
    let start = Instant::now();
    let image = decode(decoder, format, content).map_err(|error| unreadable(path, error))?;
    Ok(use_image(&image, header_time + start.elapsed()))
}

/// Decodes an image, and rotates it as its EXIF metadata says. OpenCV does the same.
fn decode(
    mut decoder: impl ImageDecoder,
    format: ImageFormat,
    content: &[u8],
) -> DecodeResult<RgbImage> {
    let orientation = decoder.orientation()?;
    let mut image = match format {
        ImageFormat::Jpeg => decode_jpeg_strictly(content, decoder.dimensions())?.into(),
        _ => DynamicImage::from_decoder(decoder)?,
    };
    image.apply_orientation(orientation);
    Ok(image.into_rgb8())
}

/// Returns the width and height in an image's header, or `None` if the header cannot be read.
pub(crate) fn image_size(path: &Path) -> Option<[u32; 2]> {
    let reader = ImageReader::new(Cursor::new(read(path).ok()?)).with_guessed_format().ok()?;
    reader.into_dimensions().ok().map(Into::into)
}

pub(crate) fn check_size(path: &Path, [width, height]: [u32; 2], limit: u64) -> Result<(), Fault> {
    if u64::from(width) * u64::from(height) <= limit {
        return Ok(());
    }
    let path = path.display();
    Err(Fault::new(
        format!("{path} is {width}x{height}, which is over the limit of {limit} pixels"),
        "shrink the image, or raise `pixel_limit`; each pixel needs 3 to 11 bytes of memory",
    ))
}

fn unreadable(path: &Path, cause: impl Into<Box<dyn Error>>) -> Fault {
    let help = "replace the file with an undamaged JPEG, PNG, BMP or WebP image, or remove it \
                from the data and from the labels";
    Fault::with_cause(format!("cannot read the image {}", path.display()), &*cause.into(), help)
}

/// Decodes a JPEG, and fails if it is damaged. The `image` crate uses the same decoder, but in a
/// mode that silently fills the damaged parts with grey.
fn decode_jpeg_strictly(jpeg: &[u8], (width, height): (u32, u32)) -> DecodeResult<RgbImage> {
    let jpeg = without_stray_bytes(jpeg).ok_or("it is cut short")?;
    let options = DecoderOptions::default()
        .set_strict_mode(true)
        .set_max_width(width as usize)
        .set_max_height(height as usize)
        .jpeg_set_out_colorspace(ColorSpace::RGB);
    let pixels = JpegDecoder::new_with_options(Cursor::new(&*jpeg), options).decode();
    let pixels = pixels.map_err(|error| format!("it is damaged ({})", error.to_string().trim()))?;
    Ok(RgbImage::from_raw(width, height, pixels).ok_or("its colours cannot be converted to RGB")?)
}

/// Removes stray bytes between the segments of a JPEG's header. Real data sets have such bytes, and
/// they change no pixel. Returns `None` if the file is cut short.
fn without_stray_bytes(jpeg: &[u8]) -> Option<Cow<'_, [u8]>> {
    // A segment starts with a marker: 0xff and a code. In the header, a 16-bit length follows.
    const MARKER: u8 = 0xff;
    const MARKER_BYTES: usize = 2;
    const START_OF_SCAN: u8 = 0xda;
    const END_OF_IMAGE: u8 = 0xd9;
    let (start_of_image, mut rest) = jpeg.split_at(MARKER_BYTES);
    let mut segments = vec![start_of_image];
    let mut has_stray_bytes = false;
    loop {
        match *rest {
            [MARKER, START_OF_SCAN, ..] => break,
            [MARKER, _code @ 0xc0..=0xfe, high, low, ..] => {
                let length = usize::from(u16::from_be_bytes([high, low]));
                segments.push(rest.split_off(..MARKER_BYTES + length)?);
            }
            _ => {
                rest = rest.get(1..)?;
                has_stray_bytes = true;
            }
        }
    }
    // Only the bytes after the header are searched, because a thumbnail has its own end marker.
    rest.windows(MARKER_BYTES).rfind(|pair| *pair == [MARKER, END_OF_IMAGE])?;
    segments.push(rest);
    Some(if has_stray_bytes { segments.concat().into() } else { jpeg.into() })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn encoded(image: DynamicImage, format: ImageFormat) -> Vec<u8> {
        let mut content = Cursor::new(Vec::new());
        image.write_to(&mut content, format).unwrap();
        content.into_inner()
    }

    fn read_content(content: &[u8]) -> Result<RgbImage, Fault> {
        let file = tempfile::Builder::new().suffix(".JPEG").tempfile().unwrap();
        std::fs::write(&file, content).unwrap();
        let content = read(file.path())?;
        with_decoded(file.path(), &content, DEFAULT_PIXEL_LIMIT, |image, _| image.clone())
    }

    #[test]
    fn a_grey_image_becomes_rgb_whatever_its_extension() {
        for format in [ImageFormat::Jpeg, ImageFormat::Png, ImageFormat::Bmp, ImageFormat::WebP] {
            let grey = image::GrayImage::from_pixel(3, 2, [128].into());
            let image = read_content(&encoded(grey.into(), format)).unwrap();
            assert_eq!(image, RgbImage::from_pixel(3, 2, [128; 3].into()));
        }
    }

    #[test]
    fn an_image_is_refused_if_its_header_has_too_many_pixels() {
        let mut jpeg = encoded(RgbImage::new(8, 8).into(), ImageFormat::Jpeg);
        // The height and the width begin 5 bytes after the start-of-frame marker's first byte.
        let frame = jpeg.windows(2).position(|marker| marker == [0xff, 0xc0]).unwrap();
        jpeg[frame + 5..frame + 9]
            .copy_from_slice([15_000, 12_000].map(u16::to_be_bytes).as_flattened());
        let fault = read_content(&jpeg).unwrap_err();
        let want = "12000x15000, which is over the limit of 178956970";
        assert!(fault.message.contains(want), "{fault}");
    }

    #[test]
    fn missing_bytes_in_the_middle_or_at_the_end_are_refused_but_trailing_bytes_are_not() {
        let noise =
            RgbImage::from_fn(64, 64, |x, y| [(x * y) as u8, (x * 37) as u8, y as u8].into());
        for format in [ImageFormat::Jpeg, ImageFormat::Png] {
            let whole = encoded(noise.clone().into(), format);
            assert!(read_content(&[&whole[..], b"trailer"].concat()).is_ok());
            let with_hole = [&whole[..whole.len() * 2 / 3], &whole[whole.len() - 20..]].concat();
            assert!(read_content(&with_hole).is_err(), "{format:?}");
            for length in [0, 3, 100, whole.len() * 3 / 4] {
                let fault = read_content(&whole[..length]).unwrap_err();
                assert!(fault.message.contains(".JPEG"), "{fault}");
            }
        }
    }
}
