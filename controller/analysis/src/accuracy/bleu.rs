//! The BLEU score of a set of translations (Papineni et al., 2002). It counts the n-grams
//! (sequences of n words) that each translation shares with its reference, a correct translation.
//!
//! The settings are those of the tool sacreBLEU: one reference, case-sensitive, the tokenizer
//! `13a`, and exponential smoothing (the first n with no match gets 1/2 match, the second 1/4).

use itertools::Itertools;

const MAX_NGRAM_LENGTH: usize = 4;

/// The counts of one sentence. Element `i` of each array is for the n-grams of `i + 1` words.
pub(super) struct NgramCounts {
    reference_length: usize,
    ngrams: [usize; MAX_NGRAM_LENGTH], // In the translation.
    /// The number of the translation's n-grams that the reference also has.
    matches: [usize; MAX_NGRAM_LENGTH],
}

impl NgramCounts {
    pub fn new(translation: &str, reference: &str) -> Self {
        let translation = tokenize(translation);
        let reference = tokenize(reference);
        let matches = std::array::from_fn(|i| {
            let in_reference = reference.windows(i + 1).counts();
            let in_translation = translation.windows(i + 1).counts().into_iter();
            in_translation.filter_map(|(ngram, n)| Some(n.min(*in_reference.get(ngram)?))).sum()
        });
        let ngrams = std::array::from_fn(|i| translation.len().saturating_sub(i));
        Self { reference_length: reference.len(), ngrams, matches }
    }
}

/// Returns the BLEU score from 0 to 1. Sentence `i` counts `weights[i]` times, for resampling.
pub(super) fn corpus_score(sentences: &[NgramCounts], weights: &[u32]) -> f64 {
    let mut log_precision_sum = 0.0;
    let mut smoothed_matches = 1.0;
    for i in 0..MAX_NGRAM_LENGTH {
        let ngrams = weighted_sum(sentences.iter().map(|counts| counts.ngrams[i]), weights);
        let mut matches = weighted_sum(sentences.iter().map(|counts| counts.matches[i]), weights);
        if ngrams == 0.0 || (matches == 0.0 && i == 0) {
            return 0.0;
        }
        if matches == 0.0 {
            smoothed_matches /= 2.0;
            matches = smoothed_matches;
        }
        log_precision_sum += (matches / ngrams).ln();
    }
    let reference_words = weighted_sum(sentences.iter().map(|each| each.reference_length), weights);
    let translated_words = weighted_sum(sentences.iter().map(|each| each.ngrams[0]), weights);
    let log_brevity_penalty = (1.0 - reference_words / translated_words).min(0.0);
    (log_brevity_penalty + log_precision_sum / MAX_NGRAM_LENGTH as f64).exp()
}

fn weighted_sum(counts: impl Iterator<Item = usize>, weights: &[u32]) -> f64 {
    counts.zip(weights).map(|(count, &weight)| count as u64 * u64::from(weight)).sum::<u64>() as f64
}

/// Splits a sentence into words and punctuation, by the rules of the script `mteval-v13a.pl`.
fn tokenize(sentence: &str) -> Vec<String> {
    let mut cleaned =
        sentence.trim_end_matches(is_space).replace("<skipped>", "").replace("-\n", "");
    for (entity, character) in [("&quot;", "\""), ("&amp;", "&"), ("&lt;", "<"), ("&gt;", ">")] {
        cleaned = cleaned.replace(entity, character);
    }
    let mut text = vec![' '];
    for c in cleaned.chars() {
        match c.is_ascii_punctuation() && !"',-.".contains(c) {
            true => text.extend([' ', c, ' ']),
            false => text.push(c),
        }
    }
    text.push(' ');
    // These are tokens too: a full stop or a comma outside a number, and a hyphen after a digit.
    text = replace_pairs(&text, |a, b| {
        (!a.is_ascii_digit() && ".,".contains(b)).then_some([a, ' ', b, ' '])
    });
    text = replace_pairs(&text, |a, b| {
        (".,".contains(a) && !b.is_ascii_digit()).then_some([' ', a, ' ', b])
    });
    text =
        replace_pairs(&text, |a, b| (a.is_ascii_digit() && b == '-').then_some([a, ' ', b, ' ']));
    text.split(|&c| is_space(c)).filter(|word| !word.is_empty()).map(String::from_iter).collect()
}

/// sacreBLEU is written in Python, which also counts four control characters as white space.
fn is_space(c: char) -> bool {
    c.is_whitespace() || ('\x1c'..='\x1f').contains(&c)
}

/// Replaces pairs of neighbouring characters, from left to right. No character is in two pairs.
fn replace_pairs(mut text: &[char], replace: fn(char, char) -> Option<[char; 4]>) -> Vec<char> {
    let mut result = Vec::with_capacity(2 * text.len());
    while let Some((&first, rest)) = text.split_first() {
        if let Some(replacement) = rest.first().and_then(|&second| replace(first, second)) {
            result.extend(replacement);
            text = &rest[1..];
        } else {
            result.push(first);
            text = rest;
        }
    }
    result
}
