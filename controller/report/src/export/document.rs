//! Writes the table of a study's main metrics as Markdown or LaTeX, to paste into a document.

use itertools::Itertools;
use wattrig_types::escape::for_terminal; // Writes control characters as codes, such as `\u{1b}`.

use crate::summary::CellTable;

pub(super) fn markdown(table: &CellTable) -> String {
    let mut text = format!("| {} |\n", join_escaped(&table.titles, escape_markdown, " | "));
    text += &format!("{}|\n", alignments(table, "|---", "|--:"));
    for row in &table.rows {
        text += &format!("| {} |\n", join_escaped(row, escape_markdown, " | "));
    }
    text += &format!("\n{}", join_escaped(&table.legend, escape_markdown, " "));
    text.trim_end().to_owned() + "\n"
}

/// Returns a `tabular` that needs no LaTeX package.
pub(super) fn latex(table: &CellTable) -> String {
    let columns = alignments(table, "l", "r");
    let mut text = format!("\\begin{{tabular}}{{{columns}}}\n\\hline\n");
    text += &format!("{} \\\\\n\\hline\n", join_escaped(&table.titles, escape_latex, " & "));
    for row in &table.rows {
        text += &format!("{} \\\\\n", join_escaped(row, escape_latex, " & "));
    }
    text += "\\hline\n";
    for note in table.legend.iter().map(|note| escaped(note, escape_latex)) {
        text += &format!("\\multicolumn{{{}}}{{l}}{{\\footnotesize {note}}} \\\\\n", columns.len());
    }
    text + "\\end{tabular}\n"
}

fn escape_markdown(c: char) -> String {
    if r"\`*_[]<>|&~$".contains(c) { format!("\\{c}") } else { c.into() }
}

fn escape_latex(c: char) -> String {
    match c {
        '#' | '$' | '%' | '&' | '_' | '{' | '}' => format!("\\{c}"),
        '\\' => r"\textbackslash{}".into(),
        '^' => r"\textasciicircum{}".into(),
        '~' => r"\textasciitilde{}".into(),
        '<' | '>' | '|' => format!("${c}$"),
        '±' => r"$\pm$".into(),
        'µ' => r"$\mu$".into(),
        c => c.into(),
    }
}

fn escaped(text: &str, escape: fn(char) -> String) -> String {
    for_terminal(text).replace(char::is_control, " ").chars().map(escape).collect()
}

fn join_escaped(texts: &[String], escape: fn(char) -> String, separator: &str) -> String {
    texts.iter().map(|text| escaped(text, escape)).join(separator)
}

/// Returns `right` for each column of numbers, and `left` for each other column.
fn alignments(table: &CellTable, left: &str, right: &str) -> String {
    let columns = 0..table.titles.len();
    columns.map(|at| if table.metric_columns.contains(&at) { right } else { left }).collect()
}
