//! Values that are written down, in any of the ways that a format allows, are read back the same.

mod conf;
mod frames;
mod imports;
mod labels;
mod models;
mod preprocessing;
mod replay;
mod serial;

const CASES: u32 = 300;

fn assert_close(got: f64, want: f64) {
    assert!((got - want).abs() <= 1e-9 * want.abs(), "got {got}, want {want}");
}
