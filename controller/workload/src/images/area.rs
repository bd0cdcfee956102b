//! Each new pixel is the mean over the area that it covers. `fast_image_resize`'s box filter takes
//! an old pixel whole or not at all, which is another image at the usual scales of 1 to 2.

use image::RgbImage;

use super::frame::Span;

/// For each new pixel along a side: the first old one that it covers, and the shares of that and
/// the next few.
struct Shares {
    firsts: Vec<usize>,
    shares: Vec<f32>,
    each: usize,
}

impl Shares {
    fn new(Span { start, length, pixels }: Span, side: u32) -> Self {
        let (scale, side) = (length / f64::from(pixels), side as usize);
        let each = side.min(scale.ceil() as usize + 1);
        let mut this = Self { firsts: Vec::new(), shares: Vec::new(), each };
        for from in (0..pixels).map(|pixel| start + f64::from(pixel) * scale) {
            let first = (from as usize).min(side - each);
            let covered =
                |old: usize| ((from + scale).min(old as f64 + 1.0) - from.max(old as f64)).max(0.0);
            this.shares.extend((first..first + each).map(|old| (covered(old) / scale) as f32));
            this.firsts.push(first);
        }
        this
    }

    fn iter(&self) -> impl Iterator<Item = (usize, &[f32])> {
        self.firsts.iter().copied().zip(self.shares.chunks_exact(self.each))
    }
}

pub(super) fn resize(image: &RgbImage, across: Span, down: Span) -> Vec<u8> {
    let (columns, rows) = (Shares::new(across, image.width()), Shares::new(down, image.height()));
    let left = columns.firsts[0];
    let used = 3 * left..3 * (columns.firsts[columns.firsts.len() - 1] + columns.each);
    // One more, so that a pixel's three values can be taken as four, in one instruction.
    let mut line = vec![0.0_f32; used.len() + 1];
    let mut pixels = vec![0; 3 * across.pixels as usize * down.pixels as usize];
    for ((first, shares), new) in
        rows.iter().zip(pixels.chunks_exact_mut(3 * across.pixels as usize))
    {
        line.fill(0.0);
        let old_rows = image.chunks_exact(3 * image.width() as usize).skip(first);
        for (old, &share) in old_rows.zip(shares).filter(|(_, share)| **share > 0.0) {
            for (sum, &value) in line.iter_mut().zip(&old[used.clone()]) {
                *sum += share * f32::from(value);
            }
        }
        for ((first, shares), pixel) in columns.iter().zip(new.as_chunks_mut::<3>().0) {
            let mut sums = [0.0; 4];
            for (old, share) in line[3 * (first - left)..].windows(4).step_by(3).zip(shares) {
                sums = std::array::from_fn(|channel| sums[channel] + share * old[channel]);
            }
            *pixel = std::array::from_fn(|channel| rounded(sums[channel]));
        }
    }
    pixels
}

/// Past 2^23 a float has no fraction, so adding that rounds it, into its lowest bits. A cast takes
/// several times as long.
fn rounded(value: f32) -> u8 {
    (value + 8_388_608.0).to_bits() as u8
}
