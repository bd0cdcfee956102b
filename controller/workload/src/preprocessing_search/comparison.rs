//! Decides when one choice of preprocessing is clearly better than another, by paired tests on the
//! same images. Each answer gets a [`ChoiceScore`]: `score` is 1 for the right class, and
//! `confidence` is the probability that the model gave to that class. For a detector, both are the
//! image's mAP. A choice's *lead* is how far it is ahead of another choice, in standard errors.

use wattrig_records::ChoiceScore;

/// The lead that beats another choice at any time. Chance alone gives it about once in 700 tests.
pub(super) const DECISIVE_LEAD: f64 = 3.0;
/// The lead that is enough at the end of the search. Chance alone gives it once in 160 tests.
pub(super) const FINAL_LEAD: f64 = 2.5;
/// Two confidences that are closer than this differ only by rounding.
const CONFIDENCE_TOLERANCE: f64 = 1e-4;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum ChoiceStatus {
    #[default]
    Active, // The choice can still win.
    Beaten,    // Another choice did clearly better.
    Duplicate, // A choice with a lower index gave the same answers.
}

#[derive(Clone, Default)]
pub(super) struct ChoiceResults {
    pub image_scores: Vec<ChoiceScore>,
    /// The score of each answer against another image's label. It shows what guessing would give.
    pub guess_scores: Vec<ChoiceScore>,
    pub status: ChoiceStatus,
}

impl ChoiceResults {
    pub fn mean_score_over(&self, samples: usize) -> ChoiceScore {
        let scores = &self.image_scores[..samples];
        ChoiceScore {
            score: scores.iter().map(|one| one.score).sum::<f64>() / samples as f64,
            confidence: scores.iter().map(|one| one.confidence).sum::<f64>() / samples as f64,
        }
    }

    /// Returns whether the answers clearly fit their own labels better than other labels. Without
    /// this test, a model that always gives the same class could seem to prefer one label offset.
    pub fn beats_guessing(&self) -> bool {
        leads(&self.image_scores, &self.guess_scores, DECISIVE_LEAD)
    }

    fn is_active(&self) -> bool {
        self.status == ChoiceStatus::Active
    }

    fn has_same_scores(&self, other: &Self) -> bool {
        self.image_scores.iter().zip(&other.image_scores).all(|(a, b)| {
            a.score == b.score && (a.confidence - b.confidence).abs() < CONFIDENCE_TOLERANCE
        })
    }
}

pub(super) fn active_choices(results: &[ChoiceResults]) -> Vec<usize> {
    (0..results.len()).filter(|&index| results[index].is_active()).collect()
}

/// Returns the lowest active index. Index 0 is the choice that would apply without a search. Among
/// equal choices the best score is only luck, and would make the model's accuracy look too high.
pub(super) fn winner(results: &[ChoiceResults]) -> usize {
    results.iter().position(ChoiceResults::is_active).expect("the best score is never beaten")
}

/// Marks each duplicate, and each choice that another leads by at least `min_lead` standard errors.
/// Only a choice that beats guessing can beat another.
pub(super) fn eliminate(results: &mut [ChoiceResults], min_lead: f64) {
    let active = active_choices(results);
    let mut above_chance = active.clone();
    above_chance.retain(|&index| results[index].beats_guessing());
    if above_chance.is_empty() {
        return;
    }
    for index in active {
        let own = &results[index];
        let mut rival_scores = above_chance.iter().map(|&other| &results[other].image_scores);
        if rival_scores.any(|scores| leads(scores, &own.image_scores, min_lead)) {
            results[index].status = ChoiceStatus::Beaten;
        } else if results[..index].iter().any(|one| one.is_active() && one.has_same_scores(own)) {
            results[index].status = ChoiceStatus::Duplicate;
        }
    }
}

fn leads(ours: &[ChoiceScore], theirs: &[ChoiceScore], min_lead: f64) -> bool {
    let in_score = lead_in_standard_errors(ours, theirs, |one| one.score);
    let in_confidence = lead_in_standard_errors(ours, theirs, |one| one.confidence);
    // Pixel values that are scaled too high make a model more confident of every answer. So a lead
    // in confidence counts only if the choice is also right more often.
    in_score >= min_lead || (in_confidence >= min_lead && in_score > 0.0)
}

/// Returns the sum of the paired differences, divided by the standard deviation that the sum would
/// have if each difference had a random sign. For scores of 0 or 1, this is McNemar's test.
fn lead_in_standard_errors(
    ours: &[ChoiceScore],
    theirs: &[ChoiceScore],
    value: fn(&ChoiceScore) -> f64,
) -> f64 {
    let differences = ours.iter().zip(theirs).map(|(a, b)| value(a) - value(b));
    let squares: f64 = differences.clone().map(|difference| difference * difference).sum();
    if squares > 0.0 { differences.sum::<f64>() / squares.sqrt() } else { 0.0 }
}

#[cfg(test)]
mod tests {
    use rand_mt::Mt;

    use super::*;

    /// Each pair is a score and a confidence. The `guess_scores` are all zero.
    fn results(pairs: impl IntoIterator<Item = (f64, f64)>) -> ChoiceResults {
        let scores = pairs.into_iter().map(|(score, confidence)| ChoiceScore { score, confidence });
        let image_scores = Vec::from_iter(scores);
        let guess_scores = vec![ChoiceScore::default(); image_scores.len()];
        ChoiceResults { image_scores, guess_scores, status: ChoiceStatus::Active }
    }

    fn decide(results: &mut [ChoiceResults], min_lead: f64) -> usize {
        eliminate(results, min_lead);
        winner(results)
    }

    /// Only the second choice gets the `gained` images right, and only the first the `lost` ones.
    /// McNemar's statistic, (gained - lost) / sqrt(gained + lost), is 3 for (9, 0) and for (14, 2).
    #[test]
    fn a_lead_of_three_standard_errors_is_clear() {
        for (gained, lost, winner_index) in [(9, 0, 1), (8, 0, 0), (14, 2, 1), (13, 2, 0)] {
            let first = results((0..60).map(|n| (f64::from(n >= gained), 0.5)));
            let second = results((0..60).map(|n| (f64::from(n < 60 - lost), 0.5)));
            let got = decide(&mut [first, second], DECISIVE_LEAD);
            assert_eq!(got, winner_index, "{gained} gained and {lost} lost");
        }
    }

    #[test]
    fn confidence_decides_only_for_a_choice_that_is_also_right_more_often() {
        for (wrong_answers, winner_index) in [(0, 1), (1, 0)] {
            let once_wrong = results((0..30).map(|n| (f64::from(n > 0), 0.5)));
            let confident = results((0..30).map(|n| (f64::from(n >= wrong_answers), 0.9)));
            assert_eq!(decide(&mut [once_wrong, confident], DECISIVE_LEAD), winner_index);
        }
    }

    #[test]
    fn a_choice_that_does_no_better_than_chance_beats_no_other() {
        let mut lucky = results((0..60).map(|n| (f64::from(n % 2), 0.5)));
        lucky.guess_scores = lucky.image_scores.clone();
        assert_eq!(decide(&mut [results([(0.0, 0.0); 60]), lucky], DECISIVE_LEAD), 0);
    }

    /// Taking the best score of the ten choices would give a score about 0.07 too high.
    #[test]
    fn choosing_among_equals_does_not_raise_the_score() {
        const TRUE_SCORE: f64 = 0.6;
        let mut random = Mt::new(1);
        let mut sum = 0.0;
        for _ in 0..2000 {
            let mut choices = [(); 10].map(|()| {
                let draws = (0..100).map(|_| f64::from(random.next_u32()) / f64::from(u32::MAX));
                results(draws.map(|draw| (f64::from(draw < TRUE_SCORE), 1.0 - draw)))
            });
            let chosen = decide(&mut choices, FINAL_LEAD);
            sum += choices[chosen].mean_score_over(100).score;
        }
        assert!((sum / 2000.0 - TRUE_SCORE).abs() < 0.01, "{}", sum / 2000.0);
    }
}
