//! From a JPEG or PNG file to RGB pixels.

use std::io::Cursor;
use std::path::Path;

use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, ImageResult, RgbImage};
use wattrig_types::Fault;

pub(super) fn read(path: &Path) -> Result<RgbImage, Fault> {
    let help = "replace the file with a whole JPEG or PNG, or take its line out of val_map.txt";
    let what = format!("cannot read the image {}", path.display());
    let content = std::fs::read(path).map_err(|error| Fault::caused(&what, &error, help))?;
    // The decoder would fill what is missing with grey, and say nothing.
    if image::guess_format(&content).is_ok_and(|format| format == ImageFormat::Jpeg)
        && !ends(&content)
    {
        return Err(Fault::new(format!("{what}: it is cut short"), help));
    }
    decode(&content).map_err(|error| Fault::caused(&what, &error, help))
}

/// By its content, not its name, and turned upright as OpenCV turns it.
fn decode(content: &[u8]) -> ImageResult<RgbImage> {
    let mut decoder =
        ImageReader::new(Cursor::new(content)).with_guessed_format()?.into_decoder()?;
    image::Limits::default().reserve(decoder.total_bytes())?;
    let orientation = decoder.orientation()?;
    let mut image = DynamicImage::from_decoder(decoder)?;
    image.apply_orientation(orientation);
    Ok(image.into_rgb8())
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
    fn a_grey_png_under_another_name_becomes_rgb() {
        let grey = image::GrayImage::from_pixel(3, 2, [77].into());
        let image = read_content(&encoded(grey.into(), ImageFormat::Png)).unwrap();
        assert_eq!(image, RgbImage::from_pixel(3, 2, [77; 3].into()));
    }

    #[test]
    fn a_file_cut_short_is_refused_and_trailing_bytes_are_not() {
        let noise =
            RgbImage::from_fn(64, 64, |x, y| [(x * y) as u8, (x * 37) as u8, y as u8].into());
        for format in [ImageFormat::Jpeg, ImageFormat::Png] {
            let whole = encoded(noise.clone().into(), format);
            assert!(read_content(&[&whole[..], b"trailer"].concat()).is_ok());
            for kept in [0, 3, 100, whole.len() * 3 / 4] {
                let fault = read_content(&whole[..kept]).unwrap_err();
                assert!(fault.message.contains(".JPEG"), "{fault}");
            }
        }
    }
}
