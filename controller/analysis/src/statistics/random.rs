//! Seeded random shuffles and resamples. Stored results depend on them, so they must be the same in
//! every release. Both use the Mersenne Twister MT19937-64.

use rand_mt::Mt64;

const BOOTSTRAP_RESAMPLES: usize = 200;

/// Shuffles lists by the Fisher–Yates method, starting from the last item.
pub struct Shuffler(Mt64);

impl Shuffler {
    pub fn new(seed: u64) -> Self {
        Self(Mt64::new(seed))
    }

    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        for last in (1..items.len()).rev() {
            items.swap(last, (self.0.next_u64() % (last as u64 + 1)) as usize);
        }
    }
}

/// Efron's bootstrap: scores many resamples, each of `n` draws from `n` items (none if `n` < 2).
/// `score` receives how often each item was drawn, and returns `None` if the score is undefined.
pub fn resampled_scores(n: usize, score: impl Fn(&[u32]) -> Option<f64>) -> Vec<Option<f64>> {
    if n < 2 {
        return Vec::new();
    }
    let mut random = Mt64::new(0);
    let scores = (0..BOOTSTRAP_RESAMPLES).map(|_| {
        let mut times_drawn = vec![0; n];
        (0..n).for_each(|_| times_drawn[(random.next_u64() % n as u64) as usize] += 1);
        score(&times_drawn)
    });
    scores.collect()
}

#[test]
fn a_shuffle_uses_the_same_random_numbers_as_cpp() {
    // std::mt19937_64's first outputs are 14514284786278117030, 4620546740167642908 and
    // 13109570281517897720, whose remainders after division by 4, 3 and 2 are 2, 0 and 0.
    let mut items = ['a', 'b', 'c', 'd'];
    Shuffler::new(5489).shuffle(&mut items); // 5489 is that generator's default seed.
    assert_eq!(items, ['b', 'd', 'a', 'c']);
}
