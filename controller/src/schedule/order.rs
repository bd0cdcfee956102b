//! Puts the runs of a study in order. Each cell is run several times: these runs are its repeats.

use wattrig_analysis::statistics::Shuffler;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RunId {
    pub cell: usize,
    pub repeat: usize,
}

/// Returns every run, given each cell's number of repeats. Without a seed, they go cell by cell.
/// With a seed, they go in rounds. Each round has the next repeat of every cell, in a new random
/// order. With rounds, a slow change, such as a room that warms up, affects all cells alike. Also,
/// a study that is stopped early has some runs of each cell.
pub fn run_order(repeats: &[usize], seed: Option<u64>) -> Box<dyn Iterator<Item = RunId> + '_> {
    let cells = 0..repeats.len();
    let Some(mut shuffler) = seed.map(Shuffler::new) else {
        let runs =
            cells.flat_map(|cell| (0..repeats[cell]).map(move |repeat| RunId { cell, repeat }));
        return Box::new(runs);
    };
    let rounds = repeats.iter().copied().max().unwrap_or(0);
    Box::new((0..rounds).flat_map(move |repeat| {
        let mut round: Vec<usize> = cells.clone().filter(|&cell| repeat < repeats[cell]).collect();
        shuffler.shuffle(&mut round);
        round.into_iter().map(move |cell| RunId { cell, repeat })
    }))
}

#[test]
fn a_seed_shuffles_each_round_separately_and_keeps_every_run() {
    let [unshuffled, mut shuffled, same_seed, other_seed] =
        [None, Some(1), Some(1), Some(1 + (1 << 32))]
            .map(|seed| Vec::from_iter(run_order(&[2, 2, 2, 1, 2, 2, 2, 2], seed)));
    let first_runs = [(0, 0), (0, 1), (1, 0)].map(|(cell, repeat)| RunId { cell, repeat });
    assert_eq!(unshuffled[..3], first_runs);
    assert!(shuffled == same_seed && shuffled != other_seed);
    assert!(shuffled.is_sorted_by_key(|run| run.repeat));
    // Cell 3 is left out, because it is only in the first round.
    let cells = Vec::from_iter(shuffled.iter().map(|run| run.cell).filter(|&cell| cell != 3));
    assert_ne!(cells[..7], cells[7..]);
    shuffled.sort_unstable();
    assert_eq!(shuffled, unshuffled);
}
