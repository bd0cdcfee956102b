//! Corpus BLEU (Papineni et al., 2002) as sacreBLEU computes it by default: one reference, mixed
//! case, the tokenizer `13a` and exponential smoothing.

use std::collections::HashMap;

const ORDERS: usize = 4;

/// What BLEU needs to know of one sentence.
pub(super) struct Counts {
    reference_length: u64,
    /// For each order: the translation's n-grams, and those that the reference has too.
    grams: [u64; ORDERS],
    matches: [u64; ORDERS],
}

impl Counts {
    pub fn new(translation: &str, reference: &str) -> Self {
        let [ours, theirs] = [translation, reference].map(tokens);
        let matches = std::array::from_fn(|order| {
            let mut left = HashMap::<&[String], u64>::new();
            theirs.windows(order + 1).for_each(|gram| *left.entry(gram).or_default() += 1);
            let mut take = |gram| {
                left.get_mut(gram).filter(|count| **count > 0).map(|count| *count -= 1).is_some()
            };
            ours.windows(order + 1).filter(|&gram| take(gram)).count() as u64
        });
        let grams = std::array::from_fn(|order| ours.len().saturating_sub(order) as u64);
        Self { reference_length: theirs.len() as u64, grams, matches }
    }
}

/// From 0 to 1, with each sentence counted so many times.
pub(super) fn of_corpus(sentences: &[Counts], weights: &[u32]) -> f64 {
    let total = |part: &dyn Fn(&Counts) -> u64| {
        let each =
            sentences.iter().zip(weights).map(|(one, &weight)| part(one) * u64::from(weight));
        each.sum::<u64>() as f64
    };
    let (mut logarithms, mut smoothing) = (0.0, 1.0);
    for order in 0..ORDERS {
        let (grams, mut matches) =
            (total(&|one| one.grams[order]), total(&|one| one.matches[order]));
        if grams == 0.0 || (matches == 0.0 && order == 0) {
            return 0.0;
        }
        if matches == 0.0 {
            smoothing /= 2.0;
            matches = smoothing;
        }
        logarithms += (matches / grams).ln();
    }
    let shortfall = total(&|one| one.reference_length) / total(&|one| one.grams[0]);
    ((1.0 - shortfall).min(0.0) + logarithms / ORDERS as f64).exp()
}

/// By the rules of `mteval-v13a.pl`.
fn tokens(sentence: &str) -> Vec<String> {
    // Python counts four control characters as white space.
    let is_space = |c: char| c.is_whitespace() || ('\x1c'..='\x1f').contains(&c);
    let plain = [
        ("<skipped>", ""),
        ("-\n", ""),
        ("&quot;", "\""),
        ("&amp;", "&"),
        ("&lt;", "<"),
        ("&gt;", ">"),
    ]
    .into_iter()
    .fold(sentence.trim_end_matches(is_space).to_owned(), |text, (from, to)| {
        text.replace(from, to)
    });

    let mut text = vec![' '];
    for c in plain.chars() {
        match c.is_ascii_punctuation() && !"',-.".contains(c) {
            true => text.extend([' ', c, ' ']),
            false => text.push(c),
        }
    }
    text.push(' ');
    // Stops and commas stay inside numbers, and a hyphen stays unless it follows one.
    let (is_stop, is_digit) = (|c: char| ".,".contains(c), |c: char| c.is_ascii_digit());
    let text = respace(&text, |a, b| (!is_digit(a) && is_stop(b)).then_some([a, ' ', b, ' ']));
    let text = respace(&text, |a, b| (is_stop(a) && !is_digit(b)).then_some([' ', a, ' ', b]));
    let text = respace(&text, |a, b| (is_digit(a) && b == '-').then_some([a, ' ', b, ' ']));
    text.split(|&c| is_space(c)).filter(|word| !word.is_empty()).map(String::from_iter).collect()
}

/// Replaces pairs of characters from the left. No character is in two pairs.
fn respace(mut text: &[char], spaced: impl Fn(char, char) -> Option<[char; 4]>) -> Vec<char> {
    let mut result = Vec::with_capacity(2 * text.len());
    while let Some((&first, rest)) = text.split_first() {
        let pair = rest.first().and_then(|&second| spaced(first, second));
        result.extend(pair.as_ref().map_or(&text[..1], |pair| pair));
        text = &rest[usize::from(pair.is_some())..];
    }
    result
}
