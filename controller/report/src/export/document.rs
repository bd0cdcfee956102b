//! The listing, as a table to paste into a document.

use wattrig_types::escape::visible;

use crate::summary::Listing;

pub(super) fn markdown(listing: &Listing) -> String {
    let escape = |c: char| match c {
        '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '|' | '&' | '~' | '$' => format!("\\{c}"),
        c if c.is_control() => " ".into(),
        c => c.into(),
    };
    let line = |row: &Vec<String>| format!("| {} |\n", escaped(row, escape).join(" | "));
    let rule: String = alignments(listing, "|---", "|--:").collect();
    let rows: String = listing.rows.iter().map(line).collect();
    let legend = escaped(&listing.legend, escape).join(" ");
    format!("{}{rule}|\n{rows}\n{legend}", line(&listing.titles)).trim_end().to_owned() + "\n"
}

/// It needs no package.
pub(super) fn latex(listing: &Listing) -> String {
    let escape = |c: char| match c {
        '#' | '$' | '%' | '&' | '_' | '{' | '}' => format!("\\{c}"),
        '\\' => r"\textbackslash{}".into(),
        '^' => r"\textasciicircum{}".into(),
        '~' => r"\textasciitilde{}".into(),
        '<' | '>' | '|' => format!("${c}$"),
        '±' => r"$\pm$".into(),
        'µ' => r"$\mu$".into(),
        c if c.is_control() => " ".into(),
        c => c.into(),
    };
    let line = |row: &Vec<String>| format!("{} \\\\\n", escaped(row, escape).join(" & "));
    let columns: String = alignments(listing, "l", "r").collect();
    let rows: String = listing.rows.iter().map(line).collect();
    let note =
        |text| format!("\\multicolumn{{{}}}{{l}}{{\\footnotesize {text}}} \\\\\n", columns.len());
    let legend: String = escaped(&listing.legend, escape).into_iter().map(note).collect();
    let titles = line(&listing.titles);
    format!(
        "\\begin{{tabular}}{{{columns}}}\n\\hline\n{titles}\\hline\n{rows}\\hline\n{legend}\\end{{tabular}}\n"
    )
}

fn escaped(texts: &[String], escape: impl Fn(char) -> String) -> Vec<String> {
    texts.iter().map(|text| visible(text).chars().map(&escape).collect()).collect()
}

fn alignments<'a>(
    listing: &Listing,
    left: &'a str,
    right: &'a str,
) -> impl Iterator<Item = &'a str> {
    (0..listing.titles.len())
        .map(move |column| if listing.figures.contains(&column) { right } else { left })
}
