//! Round-trip tests. Each writes random values in the forms that a format allows, and checks that
//! the parser reads the same values back.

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
