//! Escapes text that comes from users, so that a terminal does not obey control characters in it,
//! and a spreadsheet does not run it as a formula.

use std::borrow::Cow;

/// Replaces each control character with its code, such as `\u{1b}`. Line breaks and tabs stay.
pub fn for_terminal(text: &str) -> Cow<'_, str> {
    replace_controls(text, |control| control.escape_unicode().to_string())
}

/// Like [`for_terminal`], but replaces line breaks and tabs too. Use it for a title or in a table.
pub fn on_one_line(text: &str) -> String {
    for_terminal(text).replace('\n', r"\u{a}").replace('\t', r"\u{9}")
}

/// Like [`for_terminal`], but uses JSON's escapes, so the result parses to the same values.
pub fn escape_controls_in_json(json: &str) -> Cow<'_, str> {
    replace_controls(json, |control| format!("\\u{:04x}", u32::from(control)))
}

/// Escapes a CSV field, but adds no quotes. Text that a spreadsheet would read as a formula gets an
/// apostrophe in front. Escaping a field twice gives the same result as escaping it once.
pub fn for_csv(text: &str) -> Cow<'_, str> {
    let escaped = for_terminal(text);
    let is_number = text.parse().is_ok_and(f64::is_finite);
    if escaped.trim_start().starts_with(['=', '+', '-', '@']) && !is_number {
        return format!("'{escaped}").into();
    }
    escaped
}

fn replace_controls(text: &str, escape: fn(char) -> String) -> Cow<'_, str> {
    if !text.contains(is_control) {
        return text.into();
    }
    let mut escaped = String::new();
    for character in text.chars() {
        if is_control(character) {
            escaped += &escape(character);
        } else {
            escaped.push(character);
        }
    }
    escaped.into()
}

/// Also true for Unicode's marks of writing direction, which can reorder the numbers after them.
fn is_control(character: char) -> bool {
    let reorders = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    reorders || (character.is_control() && !matches!(character, '\n' | '\t'))
}

#[test]
fn control_codes_and_formulas_become_plain_text() {
    // (the text, the text escaped for a terminal, the text escaped for a CSV field)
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
        assert_eq!(for_terminal(text), on_terminal);
        assert_eq!(for_csv(text), field);
        assert_eq!(for_csv(field), field);
    }
    assert_eq!(on_one_line("a\nerror:\tb"), r"a\u{a}error:\u{9}b");
    assert_eq!(escape_controls_in_json("\"a\u{9b}\"\n"), "\"a\\u009b\"\n");
}
