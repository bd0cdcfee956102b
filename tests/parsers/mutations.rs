//! Checks the invariants of each fuzz target on its seeds (valid inputs), and on copies of the
//! seeds with a few random edits.

use std::cell::Cell;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};

use crate::for_all;
use crate::targets::TARGETS;

const CASES: u32 = 20_000;
/// Texts that replace a number in a seed: extreme values, and texts that are not numbers.
const EDGE_CASES: [&str; 14] = [
    "0",
    "-1",
    "0.5",
    "9999",
    "4294967296",
    "9223372036854775807",
    "18446744073709551615",
    "18446744073709551616",
    "1e-320",
    "1e308",
    "1e999",
    "nan",
    "\u{feff}é",
    "\"\r\n",
];

#[derive(Clone, Debug)]
enum Edit {
    SetByte(u8),
    Insert(Vec<u8>),
    Remove(usize),
    Copy {
        from: Index,
        length: usize,
    },
    /// Replaces the next sequence of digits.
    Number(String),
    Truncate,
}

fn edit() -> impl Strategy<Value = Edit> {
    prop_oneof![
        3 => any::<u8>().prop_map(Edit::SetByte),
        2 => select(&[0, 1, 0x7f, 0x80, 0xff]).prop_map(Edit::SetByte),
        2 => vec(any::<u8>(), 1..8).prop_map(Edit::Insert),
        2 => (1..16_usize).prop_map(Edit::Remove),
        2 => (any::<Index>(), 1..300_usize).prop_map(|(from, length)| Edit::Copy { from, length }),
        4 => select(&EDGE_CASES).prop_map(|text| Edit::Number(text.into())),
        4 => (0..300).prop_map(|small: i32| Edit::Number(small.to_string())),
        1 => Just(Edit::Truncate),
    ]
}

fn apply(mut bytes: Vec<u8>, (place, edit): &(Index, Edit)) -> Vec<u8> {
    let at = place.index(bytes.len() + 1);
    let (start, removed, added) = match edit {
        Edit::SetByte(byte) => (at, 1, vec![*byte]),
        Edit::Insert(added) => (at, 0, added.clone()),
        Edit::Remove(length) => (at, *length, Vec::new()),
        Edit::Copy { from, length } => {
            (at, 0, bytes[from.index(bytes.len() + 1)..].iter().copied().take(*length).collect())
        }
        Edit::Number(text) => {
            let start = at + bytes[at..].iter().take_while(|byte| !byte.is_ascii_digit()).count();
            let digits = bytes[start..].iter().take_while(|byte| byte.is_ascii_digit()).count();
            (start, digits, text.as_bytes().into())
        }
        Edit::Truncate => (at, bytes.len(), Vec::new()),
    };
    bytes.splice(start..bytes.len().min(start + removed), added);
    bytes
}

#[test]
fn every_seed_is_accepted() {
    for target in TARGETS {
        for (number, seed) in target.seeds().iter().enumerate() {
            assert!(target.check(seed), "{}, seed {number}", target.name);
        }
    }
}

#[test]
fn no_edit_of_a_seed_breaks_an_invariant() {
    for target in TARGETS {
        for (choice, parser) in (0..).zip(target.parsers) {
            println!("{}, parser {choice}", target.name);
            let edited = (select((parser.seeds)()), vec((any::<Index>(), edit()), 1..4));
            let inputs = edited.prop_map(|(seed, edits)| edits.iter().fold(seed, apply));
            let accepted = Cell::new(0);
            for_all(CASES, inputs, |bytes| {
                accepted.update(|n| n + u32::from(target.check(&[vec![choice], bytes].concat())));
            });
            // Most invariants are checked only for accepted inputs, so enough must be accepted.
            assert!(accepted.get() > CASES / 50, "only {} were accepted", accepted.get());
        }
    }
}
