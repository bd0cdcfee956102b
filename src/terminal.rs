//! Prints all of wattrig's output. Results go to standard output, and the rest to standard error.
//! Any text may come from a user's file, so control characters are escaped.

use std::io::{self, Write, stderr, stdout};
use std::sync::OnceLock;

use comfy_table::Table;
use comfy_table::presets::NOTHING;
use console::Style;
use serde::Serialize;
use textwrap::Options;
use wattrig_types::Fault;
use wattrig_types::escape::{escape_controls_in_json, for_terminal, on_one_line};

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dim();
pub const GOOD: Style = Style::new().green();
pub const WARNING: Style = Style::new().yellow().bold();
pub const ERROR: Style = Style::new().red().bold();
const HELP: Style = Style::new().cyan();
const TEXT_WIDTH: usize = 100;

/// The first failure to write to standard output. Nothing is written after it, so that the output
/// cannot have a hidden gap in the middle of a table.
static OUTPUT_ERROR: OnceLock<io::Error> = OnceLock::new();

#[derive(Clone, Copy)]
pub enum Stream {
    Stdout,
    Stderr,
}

impl Stream {
    pub fn write(self, text: &str) {
        self.write_styled(text, Style::new());
    }

    pub fn write_styled(self, text: &str, style: Style) {
        let style = if let Self::Stderr = self { style.for_stderr() } else { style };
        let styled = style.apply_to(for_terminal(text)).to_string();
        match self {
            Self::Stdout if OUTPUT_ERROR.get().is_some() => {}
            Self::Stdout => finish_write(stdout().write_all(styled.as_bytes())),
            // A failure of standard error cannot be reported anywhere.
            Self::Stderr => _ = stderr().write_all(styled.as_bytes()),
        }
    }
}

/// Flushes standard output after a write, and remembers the first error.
pub fn finish_write(written: io::Result<()>) {
    if let Err(error) = written.and_then(|()| stdout().flush()) {
        let _ = OUTPUT_ERROR.set(error);
    }
}

/// Fails if some output was lost. It is not a fault if a program such as `head` closed the pipe.
pub fn check_output() -> Result<(), Fault> {
    let lost = OUTPUT_ERROR.get().filter(|error| error.kind() != io::ErrorKind::BrokenPipe);
    let Some(error) = lost else { return Ok(()) };
    let help = "the output is incomplete: free some space on its disk, or send it to another disk. \
                A results folder is not affected, and `wattrig report` prints the results again";
    Err(Fault::with_cause("cannot write to standard output", error, help))
}

pub fn print(text: &str) {
    Stream::Stdout.write(text);
}

pub fn print_styled(text: &str, style: Style) {
    Stream::Stdout.write_styled(text, style);
}

pub fn print_json(value: &impl Serialize) {
    let json = serde_json::to_string_pretty(value).expect("every map's keys are strings");
    print(&format!("{}\n", escape_controls_in_json(&json)));
}

/// The first row is the heading.
pub fn print_table(rows: Vec<Vec<String>>) {
    let text = format_table(rows);
    let (heading, rest) = text.split_once('\n').unwrap_or_default();
    print_styled(heading, BOLD);
    print(&format!("\n{rest}\n"));
}

/// Prints a line on standard error.
pub fn note(text: &str) {
    Stream::Stderr.write(&format!("{text}\n"));
}

pub fn warn(text: &str) {
    note_labelled("warning:", WARNING, text);
}

pub fn print_fault(fault: &Fault) {
    note_labelled("error:", ERROR, &fault.message);
    note_labelled("help:", HELP, &fault.help);
}

fn note_labelled(label: &str, style: Style, text: &str) {
    // The lock keeps another thread from printing between the label and the text.
    let _whole_line = stderr().lock();
    Stream::Stderr.write_styled(label, style);
    note(&format!(" {text}"));
}

/// Formats a finding's advice: `help: ` and then `text`, indented and wrapped.
pub fn format_help(text: &str) -> String {
    let wrap = Options::new(TEXT_WIDTH).initial_indent("  ").subsequent_indent("        ");
    textwrap::fill(&format!("help: {}", for_terminal(text)), wrap.break_words(false))
}

pub fn format_table(rows: Vec<Vec<String>>) -> String {
    let mut table = Table::new();
    table.load_style(NOTHING); // The table has no borders.
    for row in rows {
        table.add_row(row.iter().map(|entry| on_one_line(entry)));
    }
    for column in table.column_iter_mut() {
        column.set_padding((0, 2)); // Spaces on the left and on the right.
    }
    table.trim_fmt()
}
