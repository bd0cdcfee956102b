//! Text files, as editors and spreadsheets save them.

use std::path::Path;

use wattrig_types::Fault;
use wattrig_types::text::without_bom;

/// `help` is for a file that cannot be opened.
pub(super) fn read(path: &Path, help: &str) -> Result<String, Fault> {
    let bytes = std::fs::read(path)
        .map_err(|error| Fault::caused(format!("cannot read {}", path.display()), &error, help))?;
    decode(path, &bytes)
}

/// UTF-8, or UTF-16 with its byte order mark.
pub(super) fn decode(path: &Path, bytes: &[u8]) -> Result<String, Fault> {
    let wide = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        let (pairs, odd) = rest.as_chunks();
        let text =
            char::decode_utf16(pairs.iter().copied().map(unit)).collect::<Result<String, _>>();
        text.ok().filter(|_| odd.is_empty()).ok_or(0)
    };
    let text = match bytes {
        [0xff, 0xfe, rest @ ..] => wide(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => wide(rest, u16::from_be_bytes),
        _ => match (str::from_utf8(bytes), bytes.iter().position(|&byte| byte == 0)) {
            (Err(error), _) => Err(error.valid_up_to()),
            (_, Some(zero)) => Err(zero),
            (Ok(text), None) => Ok(without_bom(text).into()),
        },
    };
    text.map_err(|sound| {
        let line = bytes[..sound].split(|&byte| byte == b'\n').count();
        Fault::new(format!("{}:{line}: this is not UTF-8", path.display()), "save it as UTF-8")
    })
}

/// Each with its number. A carriage return alone ends a line too.
pub(super) fn numbered_lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    (1..).zip(text.lines().flat_map(|line| line.split('\r')))
}
