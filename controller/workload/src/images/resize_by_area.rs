//! Resizes as OpenCV's `INTER_AREA` does: each new pixel is the mean of the old area that it
//! covers. The box filter of `fast_image_resize` counts an old pixel fully or not at all, which
//! gives a different result in the usual case, where an image shrinks by a factor below 2.

use image::RgbImage;

/// Along one axis, the range of old pixels, with fractions, that is resized to `new_pixels` pixels.
#[derive(Clone, Copy)]
pub(super) struct AxisCrop {
    pub start: f64,
    pub length: f64,
    pub new_pixels: u32,
}

/// Along one axis, how much each old pixel adds to each new pixel.
struct AxisWeights {
    first_old_pixels: Vec<usize>, // For each new pixel, the first old pixel that has a weight.
    /// For each new pixel, the weights of `weights_per_pixel` consecutive old pixels.
    weights: Vec<f32>,
    weights_per_pixel: usize,
}

impl AxisWeights {
    fn new(crop: AxisCrop, old_pixels: usize) -> Self {
        let scale = crop.length / f64::from(crop.new_pixels);
        let weights_per_pixel = old_pixels.min(scale.ceil() as usize + 1);
        let mut first_old_pixels = Vec::new();
        let mut weights = Vec::new();
        for new_pixel in 0..crop.new_pixels {
            let start = crop.start + f64::from(new_pixel) * scale;
            let first = (start as usize).min(old_pixels - weights_per_pixel);
            for old in first..first + weights_per_pixel {
                let overlap = (start + scale).min(old as f64 + 1.0) - start.max(old as f64);
                weights.push((overlap.max(0.0) / scale) as f32);
            }
            first_old_pixels.push(first);
        }
        Self { first_old_pixels, weights, weights_per_pixel }
    }

    /// Returns, for each new pixel, its first old pixel and its weights.
    fn iter(&self) -> impl Iterator<Item = (usize, &[f32])> {
        self.first_old_pixels.iter().copied().zip(self.weights.chunks_exact(self.weights_per_pixel))
    }
}

/// Returns the new image's RGB pixels, row by row. For each new row, the old rows that it covers
/// are first blended into one row, and that row is then resized.
pub(super) fn resize(image: &RgbImage, x: AxisCrop, y: AxisCrop) -> Vec<u8> {
    let columns = AxisWeights::new(x, image.width() as usize);
    let rows = AxisWeights::new(y, image.height() as usize);
    let left = columns.first_old_pixels[0];
    let right = columns.first_old_pixels[x.new_pixels as usize - 1] + columns.weights_per_pixel;
    let used_bytes = 3 * left..3 * right;
    // A SIMD instruction reads four values for each RGB pixel, so the last pixel needs one extra.
    let mut blended_row = vec![0.0_f32; used_bytes.len() + 1];
    let new_row_bytes = 3 * x.new_pixels as usize;
    let mut pixels = vec![0; new_row_bytes * y.new_pixels as usize];
    for ((first_row, weights), new_row) in rows.iter().zip(pixels.chunks_exact_mut(new_row_bytes)) {
        blended_row.fill(0.0);
        let old_rows = image.chunks_exact(3 * image.width() as usize).skip(first_row);
        for (old_row, &weight) in old_rows.zip(weights).filter(|(_, weight)| **weight > 0.0) {
            for (sum, &value) in blended_row.iter_mut().zip(&old_row[used_bytes.clone()]) {
                *sum += weight * f32::from(value);
            }
        }
        for ((first_column, weights), pixel) in columns.iter().zip(new_row.as_chunks_mut::<3>().0) {
            let old_pixels = blended_row[3 * (first_column - left)..].windows(4).step_by(3);
            let mut sums = [0.0; 4];
            for (old, weight) in old_pixels.zip(weights) {
                sums = std::array::from_fn(|channel| sums[channel] + weight * old[channel]);
            }
            *pixel = std::array::from_fn(|channel| round_to_byte(sums[channel]));
        }
    }
    pixels
}

/// An `f32` of 2^23 or more has no fraction. So adding 2^23 rounds `value`, and leaves the result
/// in the lowest bits. A direct cast from `f32` to `u8` takes several times as long.
fn round_to_byte(value: f32) -> u8 {
    const TWO_TO_THE_23: f32 = 8_388_608.0;
    (value + TWO_TO_THE_23).to_bits() as u8
}
