//! From a JPEG, PNG, BMP or WebP file to RGB pixels.

use std::borrow::Cow;
use std::error::Error;
use std::io::{Cursor, Read};
use std::path::Path;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, RgbImage};
use wattrig_types::{ByteSize, Fault};
use zune_jpeg::JpegDecoder;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

/// 512 MiB as RGB. Pillow's limit is the same.
pub(crate) const USUAL_PIXEL_LIMIT: u64 = 178_956_970;
/// Images that decode to more than this do so one at a time, however many cores there are.
const LARGE_BYTES: u64 = 16 << 20;
static LARGE_TURN: Mutex<()> = Mutex::new(());
const LARGEST_FILE: ByteSize = ByteSize(1 << 30);

type Decoded<T> = Result<T, Box<dyn Error>>;

pub(crate) fn read(path: &Path) -> Result<Vec<u8>, Fault> {
    let read = || -> Decoded<_> {
        // Opening a pipe would wait for ever.
        let file = std::fs::metadata(path)?;
        if !file.is_file() || file.len() > LARGEST_FILE.0 {
            return Err(format!("it is not a file of at most {LARGEST_FILE}").into());
        }
        let mut content = Vec::with_capacity(file.len() as usize);
        std::fs::File::open(path)?.read_to_end(&mut content)?;
        Ok(content)
    };
    read().map_err(|error| unreadable(path, &*error))
}

/// Decodes the file by its content, not its name, and turns it upright as OpenCV does. `take` is
/// also told how long that took.
pub(crate) fn with_pixels<T>(
    path: &Path,
    content: &[u8],
    pixel_limit: u64,
    take: impl FnOnce(&RgbImage, Duration) -> T,
) -> Result<T, Fault> {
    let start = Instant::now();
    let open = || -> Decoded<_> {
        let format = image::guess_format(content).ok().filter(ImageFormat::reading_enabled);
        let format = format.ok_or("it is not a JPEG, PNG, BMP or WebP image")?;
        Ok((format, ImageReader::with_format(Cursor::new(content), format).into_decoder()?))
    };
    let (format, mut decoder) = open().map_err(|error| unreadable(path, &*error))?;
    check_size(path, decoder.dimensions().into(), pixel_limit)?;
    let opening = start.elapsed();
    let _turn = (decoder.total_bytes() > LARGE_BYTES).then(|| LARGE_TURN.lock());

    let start = Instant::now();
    let decode = || -> Decoded<_> {
        let orientation = decoder.orientation()?;
        let mut image = match format {
            ImageFormat::Jpeg => decode_strictly(content, decoder.dimensions())?.into(),
            _ => DynamicImage::from_decoder(decoder)?,
        };
        image.apply_orientation(orientation);
        Ok(image.into_rgb8())
    };
    let image = decode().map_err(|error| unreadable(path, &*error))?;
    Ok(take(&image, opening + start.elapsed()))
}

/// The width and height in its header, if it has one that can be read.
pub(crate) fn image_size(path: &Path) -> Option<[u32; 2]> {
    let reader = ImageReader::new(Cursor::new(read(path).ok()?)).with_guessed_format().ok()?;
    reader.into_dimensions().ok().map(Into::into)
}

pub(crate) fn check_size(path: &Path, [width, height]: [u32; 2], limit: u64) -> Result<(), Fault> {
    if u64::from(width) * u64::from(height) <= limit {
        return Ok(());
    }
    Err(Fault::new(
        format!(
            "{} is {width}x{height}, which is over the limit of {limit} pixels",
            path.display()
        ),
        "shrink it; or raise `pixel_limit`, if there are 3 to 11 bytes of memory for each pixel",
    ))
}

fn unreadable(path: &Path, error: &dyn Error) -> Fault {
    let help = "replace the file with a whole JPEG, PNG, BMP or WebP image, or take it out of the \
                data and its labels";
    Fault::caused(format!("cannot read the image {}", path.display()), error, help)
}

/// `image` runs this same decoder leniently: it fills what is damaged with grey, and says nothing.
fn decode_strictly(jpeg: &[u8], (width, height): (u32, u32)) -> Decoded<RgbImage> {
    let jpeg = tidied(jpeg).ok_or("it is cut short")?;
    let options = DecoderOptions::default()
        .set_strict_mode(true)
        .set_max_width(width as usize)
        .set_max_height(height as usize)
        .jpeg_set_out_colorspace(ColorSpace::RGB);
    let pixels = JpegDecoder::new_with_options(Cursor::new(&*jpeg), options).decode();
    let pixels = pixels.map_err(|error| format!("it is damaged ({})", error.to_string().trim()))?;
    Ok(RgbImage::from_raw(width, height, pixels).ok_or("its colours cannot be made RGB")?)
}

/// Without stray bytes between its header's segments, which harm no pixel and occur in real sets.
/// `None` if it lacks its end-of-image marker. A thumbnail in the header has one of its own, so the
/// search starts at the first scan.
fn tidied(jpeg: &[u8]) -> Option<Cow<'_, [u8]>> {
    const START_OF_SCAN: u8 = 0xda;
    let (start, mut rest) = jpeg.split_at(2);
    let (mut parts, mut is_tidy) = (vec![start], true);
    loop {
        match *rest {
            [0xff, START_OF_SCAN, ..] => break,
            [0xff, 0xc0..=0xfe, high, low, ..] => {
                parts.push(rest.split_off(..2 + usize::from(u16::from_be_bytes([high, low])))?);
            }
            _ => (rest, is_tidy) = (rest.get(1..)?, false),
        }
    }
    rest.windows(2).rfind(|pair| *pair == [0xff, 0xd9])?;
    parts.push(rest);
    Some(if is_tidy { jpeg.into() } else { parts.concat().into() })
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
        with_pixels(file.path(), &read(file.path())?, USUAL_PIXEL_LIMIT, |image, _| image.clone())
    }

    #[test]
    fn a_grey_image_becomes_rgb_whatever_its_name() {
        for format in [ImageFormat::Jpeg, ImageFormat::Png, ImageFormat::Bmp, ImageFormat::WebP] {
            let grey = image::GrayImage::from_pixel(3, 2, [128].into());
            let image = read_content(&encoded(grey.into(), format)).unwrap();
            assert_eq!(image, RgbImage::from_pixel(3, 2, [128; 3].into()));
        }
    }

    #[test]
    fn a_header_that_promises_too_many_pixels_is_enough_to_refuse_it() {
        let mut jpeg = encoded(RgbImage::new(8, 8).into(), ImageFormat::Jpeg);
        let frame = jpeg.windows(2).position(|marker| marker == [0xff, 0xc0]).unwrap();
        jpeg[frame + 5..frame + 9].copy_from_slice(&[0x3a, 0x98, 0x2e, 0xe0]);
        let fault = read_content(&jpeg).unwrap_err();
        assert!(
            fault.message.contains("12000x15000, which is over the limit of 178956970"),
            "{fault}"
        );
    }

    #[test]
    fn a_file_cut_short_or_with_a_hole_is_refused_and_trailing_bytes_are_not() {
        let noise =
            RgbImage::from_fn(64, 64, |x, y| [(x * y) as u8, (x * 37) as u8, y as u8].into());
        for format in [ImageFormat::Jpeg, ImageFormat::Png] {
            let whole = encoded(noise.clone().into(), format);
            assert!(read_content(&[&whole[..], b"trailer"].concat()).is_ok());
            let holed = [&whole[..whole.len() * 2 / 3], &whole[whole.len() - 20..]].concat();
            assert!(read_content(&holed).is_err(), "{format:?}");
            for kept in [0, 3, 100, whole.len() * 3 / 4] {
                let fault = read_content(&whole[..kept]).unwrap_err();
                assert!(fault.message.contains(".JPEG"), "{fault}");
            }
        }
    }
}
