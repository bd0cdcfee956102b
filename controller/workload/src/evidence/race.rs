//! When one choice is clearly better than another. Each is judged on the same samples, so the tests
//! are paired.

use wattrig_records::Merit;

/// In standard errors. Chance gives such a lead about once in 700 times.
pub(super) const CLEAR_LEAD: f64 = 3.0;
/// When no samples are left, a smaller lead must do: once in 160 times.
pub(super) const FINAL_LEAD: f64 = 2.5;
/// Merits that are this close differ only by rounding.
const SAME: f64 = 1e-4;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Standing {
    #[default]
    Running,
    Beaten,
    /// It has given the same answers as an earlier one.
    Duplicate,
}

/// A choice's results so far.
#[derive(Clone, Default)]
pub(super) struct Runner {
    pub merits: Vec<Merit>,
    /// Of the same answers, each held against another sample's truth.
    pub chance_merits: Vec<Merit>,
    pub standing: Standing,
}

impl Runner {
    /// The mean over its first `samples`.
    pub fn mean(&self, samples: usize) -> Merit {
        let merits = &self.merits[..samples];
        Merit {
            score: merits.iter().map(|merit| merit.score).sum::<f64>() / samples as f64,
            confidence: merits.iter().map(|merit| merit.confidence).sum::<f64>() / samples as f64,
        }
    }

    /// A model that gives one answer to everything is more often right with some label offsets than
    /// with others, which proves nothing.
    pub fn beats_chance(&self) -> bool {
        leads(&self.merits, &self.chance_merits, CLEAR_LEAD)
    }

    fn is_like(&self, other: &Self) -> bool {
        let mut pairs = self.merits.iter().zip(&other.merits);
        pairs.all(|(a, b)| a.score == b.score && (a.confidence - b.confidence).abs() < SAME)
    }
}

/// Stops each runner that another leads by `lead` standard errors, and each duplicate.
///
/// The first that is left wins, not the one with the best score: the best of several equals is the
/// luckiest, and would flatter the model.
pub(super) fn judge(runners: &mut [Runner], lead: f64) {
    let running: Vec<usize> =
        (0..runners.len()).filter(|&at| runners[at].standing == Standing::Running).collect();
    let credible: Vec<usize> =
        running.iter().copied().filter(|&at| runners[at].beats_chance()).collect();
    for &at in &running {
        let own = &runners[at];
        let mut earlier = runners[..at].iter().filter(|one| one.standing == Standing::Running);
        if credible.iter().any(|&other| leads(&runners[other].merits, &own.merits, lead)) {
            runners[at].standing = Standing::Beaten;
        } else if !credible.is_empty() && earlier.any(|other| other.is_like(own)) {
            runners[at].standing = Standing::Duplicate;
        }
    }
}

fn leads(ours: &[Merit], theirs: &[Merit], lead: f64) -> bool {
    let by_score = standard_errors(ours, theirs, |merit| merit.score);
    let by_confidence = standard_errors(ours, theirs, |merit| merit.confidence);
    // Inputs that are too large make a model surer of everything, so it must be right more often too.
    by_score >= lead || (by_confidence >= lead && by_score > 0.0)
}

/// The sum of the differences, over its deviation if each could as well have had the other sign.
/// For scores of 0 or 1 this is McNemar's test.
fn standard_errors(ours: &[Merit], theirs: &[Merit], part: fn(&Merit) -> f64) -> f64 {
    let differences = ours.iter().zip(theirs).map(|(a, b)| part(a) - part(b));
    let squares: f64 = differences.clone().map(|difference| difference * difference).sum();
    if squares > 0.0 { differences.sum::<f64>() / squares.sqrt() } else { 0.0 }
}

#[cfg(test)]
mod tests {
    use rand_mt::Mt;

    use super::*;

    fn runner(merits: impl IntoIterator<Item = (f64, f64)>) -> Runner {
        let merits: Vec<Merit> =
            merits.into_iter().map(|(score, confidence)| Merit { score, confidence }).collect();
        Runner { chance_merits: vec![Merit::default(); merits.len()], merits, ..Runner::default() }
    }

    fn winner(runners: &mut [Runner], lead: f64) -> usize {
        judge(runners, lead);
        runners.iter().position(|one| one.standing == Standing::Running).unwrap()
    }

    /// McNemar's statistic is (b - c) / sqrt(b + c), which is 3 for 9 against 0, and for 14 against 2.
    #[test]
    fn a_lead_of_three_standard_errors_is_clear() {
        for (gained, lost, want) in [(9, 0, 1), (8, 0, 0), (14, 2, 1), (13, 2, 0)] {
            let first = runner((0..60).map(|n| (f64::from(n >= gained), 0.5)));
            let second = runner((0..60).map(|n| (f64::from(n < 60 - lost), 0.5)));
            let got = winner(&mut [first, second], CLEAR_LEAD);
            assert_eq!(got, want, "{gained} gained and {lost} lost");
        }
    }

    #[test]
    fn confidence_decides_only_for_a_choice_that_is_also_right_more_often() {
        let usual = || runner((0..30).map(|n| (f64::from(n > 0), 0.5)));
        let sure = |wrong| runner((0..30).map(|n| (f64::from(n >= wrong), 0.9)));
        assert_eq!(winner(&mut [usual(), sure(0)], CLEAR_LEAD), 1);
        assert_eq!(winner(&mut [usual(), sure(1)], CLEAR_LEAD), 0);
    }

    #[test]
    fn a_choice_that_does_no_better_than_chance_beats_no_other() {
        let lucky = runner((0..60).map(|n| (f64::from(n % 2), 0.5)));
        let constant = Runner { chance_merits: lucky.merits.clone(), ..lucky };
        let runners = &mut [runner([(0.0, 0.0); 60]), constant];
        assert_eq!(winner(runners, CLEAR_LEAD), 0);
    }

    /// The best of ten such scores would be about 7 points too high.
    #[test]
    fn choosing_among_equals_does_not_raise_the_score() {
        const TRUE_SCORE: f64 = 0.6;
        let mut random = Mt::new(1);
        let mut sum = 0.0;
        for _ in 0..2000 {
            let mut runners = [(); 10].map(|()| {
                let draws = (0..100).map(|_| f64::from(random.next_u32()) / f64::from(u32::MAX));
                runner(draws.map(|draw| (f64::from(draw < TRUE_SCORE), 1.0 - draw)))
            });
            let chosen = winner(&mut runners, FINAL_LEAD);
            sum += runners[chosen].mean(100).score;
        }
        assert!((sum / 2000.0 - TRUE_SCORE).abs() < 0.01, "{}", sum / 2000.0);
    }
}
