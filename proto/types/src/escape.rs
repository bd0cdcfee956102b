//! Keeps users' text as text: a terminal must not obey it, and a spreadsheet must not run it.

use std::borrow::Cow;
use std::fmt::Write;

/// With each control character spelled out, such as `\u{1b}`. Line breaks and tabs stay.
pub fn visible(text: &str) -> Cow<'_, str> {
    replace_controls(text, |shown, control| write!(shown, "{}", control.escape_unicode()))
}

/// As [`visible`], with line breaks and tabs spelled out too: for a title, or an entry of a table.
pub fn on_one_line(text: &str) -> String {
    visible(text).replace('\n', r"\u{a}").replace('\t', r"\u{9}")
}

/// As [`visible`], for JSON text. It still reads as the same values.
pub fn visible_json(json: &str) -> Cow<'_, str> {
    replace_controls(json, |shown, control| write!(shown, "\\u{:04x}", u32::from(control)))
}

/// A field of a CSV table. An apostrophe stands before what a spreadsheet would take for a formula.
///
/// A field that has been through this once comes through it again unchanged.
pub fn in_table(text: &str) -> Cow<'_, str> {
    let shown = visible(text);
    let is_number = text.parse().is_ok_and(f64::is_finite);
    if shown.trim_start().starts_with(['=', '+', '-', '@']) && !is_number {
        return format!("'{shown}").into();
    }
    shown
}

fn replace_controls(text: &str, spell: fn(&mut String, char) -> std::fmt::Result) -> Cow<'_, str> {
    if !text.contains(is_control) {
        return text.into();
    }
    let mut shown = String::new();
    for character in text.chars() {
        if is_control(character) {
            spell(&mut shown, character).expect("a string takes every write");
        } else {
            shown.push(character);
        }
    }
    shown.into()
}

/// Unicode's overrides of the writing direction count too: they reorder the figures after them.
fn is_control(character: char) -> bool {
    let reorders = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    reorders || (character.is_control() && !matches!(character, '\n' | '\t'))
}

#[test]
fn control_codes_and_formulas_become_plain_text() {
    // (the text, on a terminal, in a table)
    let cases = [
        ("käfer\t1.jpg", "käfer\t1.jpg", "käfer\t1.jpg"),
        ("a\u{1b}[2J\r", r"a\u{1b}[2J\u{d}", r"a\u{1b}[2J\u{d}"),
        ("\u{9b}1m\u{202e}", r"\u{9b}1m\u{202e}", r"\u{9b}1m\u{202e}"),
        ("=1+2.jpg", "=1+2.jpg", "'=1+2.jpg"),
        (" @SUM(A1)", " @SUM(A1)", "' @SUM(A1)"),
        ("-2+3", "-2+3", "'-2+3"),
        ("-1", "-1", "-1"),
    ];
    for (text, on_terminal, field) in cases {
        assert_eq!(visible(text), on_terminal);
        assert_eq!(in_table(text), field);
        assert_eq!(in_table(field), field);
    }
    assert_eq!(on_one_line("a\nerror:\tb"), r"a\u{a}error:\u{9}b");
    assert_eq!(visible_json("\"a\u{9b}\"\n"), "\"a\\u009b\"\n");
}
