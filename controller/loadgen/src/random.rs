//! Produces exactly the random numbers of MLPerf's LoadGen, which uses the Mersenne Twister
//! (MT19937) with the distributions of GCC's C++ library, libstdc++.

use std::time::Duration;

use rand_mt::Mt;

use crate::time::from_seconds;

#[derive(Clone, Debug)]
pub(crate) struct Random(Mt);

impl Random {
    /// LoadGen accepts a 64-bit seed, but uses only its lower 32 bits.
    pub fn new(seed: u64) -> Self {
        Self(Mt::new(seed as u32))
    }

    /// Draws an integer in `0..n`, by Lemire's method.
    pub fn below(&mut self, n: usize) -> usize {
        let n = n as u64;
        let reject_below = (1 << 32) % n;
        loop {
            let product = u64::from(self.0.next_u32()) * n;
            if product & 0xffff_ffff >= reject_below {
                return (product >> 32) as usize;
            }
        }
    }

    /// Draws a number in `[0, 1)`.
    pub fn fraction(&mut self) -> f64 {
        let low = self.0.next_u32();
        let high = self.0.next_u32();
        let sum = f64::from(low) + f64::from(high) * 2f64.powi(32);
        (sum / 2f64.powi(64)).min(1f64.next_down())
    }

    /// Draws the time to the next arrival of a Poisson process, truncated to whole nanoseconds.
    pub fn poisson_gap(&mut self, per_second: f64) -> Duration {
        from_seconds(-(1.0 - self.fraction()).ln() / per_second)
    }

    /// Shuffles like C++'s `std::shuffle`. For up to 65,535 items, one draw decides two swaps.
    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        let n = items.len();
        if n > usize::from(u16::MAX) {
            (1..n).for_each(|i| items.swap(i, self.below(i + 1)));
            return;
        }
        let mut i = 1;
        if n > 0 && n.is_multiple_of(2) {
            items.swap(1, self.below(2));
            i = 2;
        }
        while i < n {
            let pair = self.below((i + 1) * (i + 2));
            items.swap(i, pair / (i + 2));
            items.swap(i + 1, pair % (i + 2));
            i += 2;
        }
    }
}
