//! `val_map.txt`: a line for each image, with its file name and its label.

use std::collections::HashMap;
use std::path::Path;

use wattrig_types::Fault;
use wattrig_types::text::without_bom;

const FILE: &str = "val_map.txt";
const FORM: &str = "each line is a file name, a space and a class number, such as `cat.jpg 281`";

#[derive(Debug, PartialEq)]
pub(super) struct Entry {
    pub file: String,
    pub label: i64,
}

pub(super) fn read(folder: &Path) -> Result<Vec<Entry>, Fault> {
    let path = folder.join(FILE);
    let text = std::fs::read_to_string(&path).map_err(|error| {
        let help = format!("--data takes a folder of images with a {FILE} in UTF-8; {FORM}");
        Fault::caused(format!("cannot read {}", path.display()), &error, help)
    })?;
    parse(&path, &text)
}

fn parse(path: &Path, text: &str) -> Result<Vec<Entry>, Fault> {
    let (mut entries, mut seen) = (Vec::new(), HashMap::new());
    let text = without_bom(text).replace("\r\n", "\n");
    for (number, line) in (1..).zip(text.split(['\n', '\r']).map(str::trim)) {
        if line.is_empty() {
            continue;
        }
        let place = || format!("{}:{number}", path.display());
        // The label is the last word, since a file's name may hold spaces.
        let words = line.rsplit_once(char::is_whitespace);
        let entry =
            words.and_then(|(file, label)| Some((file.trim_end(), label.parse::<u32>().ok()?)));
        let Some((file, label)) = entry else {
            return Err(Fault::new(format!("{}: cannot read the line `{line}`", place()), FORM));
        };
        if let Some(first) = seen.insert(file, number) {
            let message = format!("{}: {file} is on line {first} too", place());
            return Err(Fault::new(message, "list each image once, or it counts twice"));
        }
        entries.push(Entry { file: file.into(), label: label.into() });
    }
    if entries.is_empty() {
        return Err(Fault::new(format!("{} lists no images", path.display()), FORM));
    }
    Ok(entries)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_file_reads_the_same_however_it_was_saved() {
        let want =
            [("a.jpg", 3), ("my cat.png", 281)].map(|(f, label)| Entry { file: f.into(), label });
        let texts = [
            "a.jpg 3\nmy cat.png 281",
            "\u{feff}a.jpg 3\r\nmy cat.png 281\r\n\r\n",
            "a.jpg 3\rmy cat.png 281\r",
            "\n  a.jpg\t3 \n\nmy cat.png   281\n",
        ];
        for text in texts {
            assert_eq!(parse(Path::new(FILE), text).unwrap(), want, "{text:?}");
        }
    }

    #[test]
    fn a_line_that_could_be_misread_is_named() {
        let cases = [
            ("a.jpg 1\r\nb.jpg cat", "val_map.txt:2: cannot read the line `b.jpg cat`"),
            ("a.jpg,1", "val_map.txt:1: cannot read"),
            ("a.jpg -1", "val_map.txt:1: cannot read"),
            ("a.jpg 1\n\na.jpg 2", "val_map.txt:3: a.jpg is on line 1 too"),
            ("\n", "lists no images"),
        ];
        for (text, want) in cases {
            let fault = parse(Path::new(FILE), text).unwrap_err();
            assert!(fault.message.contains(want), "{fault}");
        }
    }
}
