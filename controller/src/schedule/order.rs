//! The order of a study's runs.

use wattrig_analysis::statistics::Shuffler;

/// Each run's cell and repeat, for cells with these numbers of repeats.
///
/// With a seed, each round makes the next run of every cell in a new order, so that a room that
/// warms up weighs on all cells alike, and a study that is stopped early has some of each.
pub(super) fn order(
    repeats: &[usize],
    seed: Option<u64>,
) -> Box<dyn Iterator<Item = (usize, usize)> + '_> {
    let cells = 0..repeats.len();
    let Some(mut shuffler) = seed.map(Shuffler::new) else {
        return Box::new(
            cells.flat_map(|cell| (0..repeats[cell]).map(move |repeat| (cell, repeat))),
        );
    };
    let rounds = 0..repeats.iter().copied().max().unwrap_or(0);
    Box::new(rounds.flat_map(move |round| {
        let mut due: Vec<usize> = cells.clone().filter(|&cell| round < repeats[cell]).collect();
        shuffler.shuffle(&mut due);
        due.into_iter().map(move |cell| (cell, round))
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_seed_shuffles_each_round_anew_and_keeps_every_run() {
        let runs = |seed| order(&[2, 2, 2, 1, 2, 2, 2, 2], seed).collect::<Vec<_>>();
        let (plain, mut shuffled) = (runs(None), runs(Some(1)));
        assert_eq!(plain[..3], [(0, 0), (0, 1), (1, 0)]);
        assert!(shuffled == runs(Some(1)) && shuffled != runs(Some(1 + (1 << 32))));
        assert!(shuffled.is_sorted_by_key(|&(_, repeat)| repeat));
        let round = |round| shuffled.iter().filter(move |run| run.1 == round && run.0 != 3);
        assert!(round(0).map(|run| run.0).ne(round(1).map(|run| run.0)));
        shuffled.sort_unstable();
        assert_eq!(shuffled, plain);
    }
}
