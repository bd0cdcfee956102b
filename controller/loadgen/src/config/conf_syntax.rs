//! Parses the lines of a LoadGen conf file, such as `user.conf` or `audit.config`.
//!
//! The rules are those of MLPerf's LoadGen, but a line that LoadGen ignores gets a warning here.

/// A line of a conf file that gave a setting its value, or that has a warning.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ConfLine {
    /// The line number, from 1.
    pub number: usize,
    /// The name of the setting that got the line's value.
    pub sets: Option<&'static str>,
    /// Why the line is ignored, or why its effect may be unexpected.
    pub warning: Option<String>,
}

/// A line for which LoadGen rejects the whole file, or whose value the setting cannot have.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {number}: {problem}")]
#[non_exhaustive]
pub struct ConfError {
    /// The line number, from 1.
    pub number: usize,
    /// What is wrong with the line.
    pub problem: String,
    /// How to correct the line.
    pub remedy: String,
}

impl ConfError {
    pub(super) fn new(line: usize, problem: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { number: line, problem: problem.into(), remedy: remedy.into() }
    }
}

/// A line of the form `model.scenario.key = value`. The model and the scenario may be `*` for any.
#[derive(Clone, Copy)]
pub(super) struct Assignment<'a> {
    pub line: usize,
    pub model: &'a str,
    pub scenario: &'a str,
    pub key: &'a str,
    pub value: Number,
}

/// A value in a conf file. LoadGen reads it with one of two C functions, depending on the key.
#[derive(Clone, Copy, Debug)]
pub(super) struct Number {
    /// The result of `strtod`.
    pub as_float: f64,
    /// The result of `strtoull`, which reads only leading digits. `None` if negative or too large.
    pub as_integer: Option<u64>,
}

/// The effect of each line, and its warnings, for the caller of `Config::apply_conf`.
#[derive(Default)]
pub(super) struct LineReports(pub Vec<ConfLine>);

impl LineReports {
    fn warn(&mut self, line: usize, warning: String) {
        self.0.push(ConfLine { number: line, sets: None, warning: Some(warning) });
    }

    pub fn add_ignored(&mut self, line: usize, reason: impl std::fmt::Display) {
        self.warn(line, format!("is dropped: {reason}"));
    }
}

/// Parses `text`, the line with the number `line`. Returns `None` if the line assigns nothing.
pub(super) fn parse_line<'a>(
    line: usize,
    text: &'a str,
    reports: &mut LineReports,
) -> Result<Option<Assignment<'a>>, ConfError> {
    const C_WHITESPACE: [char; 5] = [' ', '\t', '\r', '\x0b', '\x0c'];
    let words: Vec<&str> = text.split(C_WHITESPACE).filter(|word| !word.is_empty()).collect();
    match words[..] {
        [] | ["#", ..] => {}
        [word] | [word, "#", ..] if word.starts_with('#') => {}
        [word] | [word, "#", ..] if word.contains('=') => {
            reports.add_ignored(line, "`=` needs a space on each side");
        }
        [_] | [_, "#", ..] => reports.add_ignored(line, "it has no `=`"),
        [name, "=", ref values @ ..] => return parse_assignment(line, name, values, reports),
        [first, ..] if first.starts_with('#') => {
            let problem = "`#` starts a comment only if a space follows it";
            return Err(ConfError::new(line, problem, "put a space after the `#`"));
        }
        _ => {
            let remedy = "write `model.scenario.key = value`, with a space on each side of `=`";
            return Err(ConfError::new(line, "its second word is not `=`", remedy));
        }
    }
    Ok(None)
}

fn parse_assignment<'a>(
    line: usize,
    name: &'a str,
    values: &[&str],
    reports: &mut LineReports,
) -> Result<Option<Assignment<'a>>, ConfError> {
    let mut last_value = None;
    for word in values {
        last_value = Some(Number::parse(word).ok_or_else(|| not_a_number(line, word))?);
    }
    // LoadGen reads `#*.*.key = 1` as a line for the model `#*`. Like a comment, it has no warning.
    if name.starts_with('#') {
        return Ok(None);
    }
    let Some(value) = last_value else {
        reports.add_ignored(line, "it has no value");
        return Ok(None);
    };
    // The name is split from the right, because a model's name may contain dots.
    let [key, scenario, model] = name.rsplitn(3, '.').collect::<Vec<_>>()[..] else {
        let reason = "its name is not `model.scenario.key`; either of the first two may be `*`";
        reports.add_ignored(line, reason);
        return Ok(None);
    };
    if values.len() > 1 {
        reports.warn(line, "has several values, and only the last counts".into());
    }
    Ok(Some(Assignment { line, model, scenario, key, value }))
}

fn not_a_number(line: usize, word: &str) -> ConfError {
    if word.starts_with('#') {
        let remedy = "move the comment to a line of its own";
        return ConfError::new(line, "a comment may not follow `=` on the same line", remedy);
    }
    let remedy = "give a plain number, with no unit or quotes; write 1 for true";
    ConfError::new(line, format!("`{word}` is not a number"), remedy)
}

impl Number {
    /// As in C, `0x` starts a hexadecimal number, and a leading `0` makes `as_integer` octal.
    fn parse(word: &str) -> Option<Self> {
        let digits = word.strip_prefix(['+', '-']).unwrap_or(word);
        let (real, whole) = match digits.strip_prefix("0x").or(digits.strip_prefix("0X")) {
            Some(hex) if hex.starts_with('+') => return None,
            Some(hex) => {
                let whole = u64::from_str_radix(hex, 16).ok()?;
                (if word.starts_with('-') { -(whole as f64) } else { whole as f64 }, Some(whole))
            }
            None => {
                let radix = if digits.starts_with('0') { 8 } else { 10 };
                let end = digits.find(|c: char| !c.is_digit(radix)).unwrap_or(digits.len());
                let leading = if end == 0 { "0" } else { &digits[..end] };
                (word.parse().ok()?, u64::from_str_radix(leading, radix).ok())
            }
        };
        let can_be_whole = real >= 0.0 && real.is_finite();
        Some(Self { as_float: real, as_integer: if can_be_whole { whole } else { None } })
    }
}
