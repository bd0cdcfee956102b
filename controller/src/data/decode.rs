//! From a JPEG or PNG file to RGB pixels.

use std::error::Error;
use std::io::Cursor;
use std::path::Path;

use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, Limits, RgbImage};
use wattrig_types::{Fault, Sha256};
use zune_jpeg::JpegDecoder;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

type Decoded<T> = Result<T, Box<dyn Error>>;

pub(super) fn read(path: &Path) -> Result<RgbImage, Fault> {
    with_content(path, decode)
}

/// The hash of a file that can be decoded.
pub(super) fn check(path: &Path) -> Result<Sha256, Fault> {
    with_content(path, |content| decode(content).map(|_| Sha256::of(content)))
}

fn with_content<T>(path: &Path, take: fn(&[u8]) -> Decoded<T>) -> Result<T, Fault> {
    std::fs::read(path).map_err(Into::into).and_then(|content| take(&content)).map_err(|error| {
        let help = "replace the file with a whole JPEG or PNG, or take its line out of val_map.txt";
        Fault::caused(format!("cannot read the image {}", path.display()), &*error, help)
    })
}

/// By its content, not its name, and turned upright as OpenCV turns it.
fn decode(content: &[u8]) -> Decoded<RgbImage> {
    let format = image::guess_format(content)?;
    let mut decoder = ImageReader::with_format(Cursor::new(content), format).into_decoder()?;
    Limits::default().reserve(decoder.total_bytes())?;
    let orientation = decoder.orientation()?;
    let mut image = match format {
        ImageFormat::Jpeg => decode_strictly(content, decoder.dimensions())?.into(),
        _ => DynamicImage::from_decoder(decoder)?,
    };
    image.apply_orientation(orientation);
    Ok(image.into_rgb8())
}

/// `image` runs this same decoder leniently: it fills what is damaged with grey, and says nothing.
fn decode_strictly(jpeg: &[u8], (width, height): (u32, u32)) -> Decoded<RgbImage> {
    if !ends(jpeg) {
        return Err("it is cut short".into());
    }
    let options = DecoderOptions::default()
        .set_strict_mode(true)
        .set_max_width(width as usize)
        .set_max_height(height as usize)
        .jpeg_set_out_colorspace(ColorSpace::RGB);
    let pixels = JpegDecoder::new_with_options(Cursor::new(jpeg), options).decode();
    let pixels = pixels.map_err(|error| format!("it is damaged ({})", error.to_string().trim()))?;
    Ok(RgbImage::from_raw(width, height, pixels).ok_or("its colours cannot be made RGB")?)
}

/// Whether a JPEG has its end-of-image marker. A thumbnail in the header has one of its own, so
/// the search starts at the first scan.
fn ends(jpeg: &[u8]) -> bool {
    const START_OF_SCAN: u8 = 0xda;
    let mut rest = &jpeg[2..];
    loop {
        rest = match *rest {
            [0xff, START_OF_SCAN, ..] => return rest.windows(2).any(|pair| pair == [0xff, 0xd9]),
            [0xff, 0xc0..=0xfe, high, low, ..] => {
                rest.get(2 + usize::from(u16::from_be_bytes([high, low]))..).unwrap_or_default()
            }
            // Padding between segments.
            [_, ..] => &rest[1..],
            [] => return false,
        }
    }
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
        read(file.path())
    }

    #[test]
    fn a_grey_image_becomes_rgb_whatever_its_name() {
        for format in [ImageFormat::Jpeg, ImageFormat::Png] {
            let grey = image::GrayImage::from_pixel(3, 2, [128].into());
            let image = read_content(&encoded(grey.into(), format)).unwrap();
            assert_eq!(image, RgbImage::from_pixel(3, 2, [128; 3].into()));
        }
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
