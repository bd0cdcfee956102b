//! Refuses a file that a runtime would read as a different format than wattrig does. Runtimes
//! detect formats by content too, and wattrig would not have checked the file as the other format.

use wattrig_types::ModelFormat;

use crate::error::{ContentError, ContentResult};

/// `format` is the format that wattrig detected.
pub(crate) fn refuse(bytes: &[u8], format: ModelFormat) -> ContentResult<()> {
    let other_format = if bytes.get(4..8) == Some(b"ORTM") {
        "ONNX Runtime's own format"
    } else if bytes.starts_with(b"RTEN") {
        "rten's own format" // rten is the runtime of the device `cpu`.
    } else if format != ModelFormat::Ir && has_net_tag(bytes) {
        "an OpenVINO IR"
    } else {
        return Ok(());
    };
    Err(ContentError::AmbiguousFormat(other_format))
}

/// Whether OpenVINO could find `<net`, the root tag of its IR format. OpenVINO's XML parser skips
/// whatever comes before the first tag, and stops at a zero byte.
fn has_net_tag(bytes: &[u8]) -> bool {
    let text = bytes.split(|&byte| byte == 0).next().unwrap_or_default();
    text.windows(5)
        .any(|tag| tag[..4].eq_ignore_ascii_case(b"<net") && tag[4].is_ascii_whitespace())
}
