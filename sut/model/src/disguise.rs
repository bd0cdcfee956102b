//! Runtimes tell formats by content too. A file that one would take for another format than we do
//! has had none of that format's checks.

use wattrig_types::ModelFormat;

use crate::ContentError;

pub(crate) fn refuse(bytes: &[u8], format: ModelFormat) -> Result<(), ContentError> {
    let other = if bytes.get(4..8) == Some(b"ORTM") {
        "ONNX Runtime's own format"
    } else if bytes.starts_with(b"RTEN") {
        "rten's own format"
    } else if format != ModelFormat::Ir && has_net_tag(bytes) {
        "an OpenVINO IR"
    } else {
        return Ok(());
    };
    Err(ContentError::Disguised(other))
}

/// OpenVINO's XML parser passes over whatever comes before the first tag, and stops at a zero.
fn has_net_tag(bytes: &[u8]) -> bool {
    let text = bytes.split(|&byte| byte == 0).next().unwrap_or_default();
    text.windows(5)
        .any(|tag| tag[..4].eq_ignore_ascii_case(b"<net") && tag[4].is_ascii_whitespace())
}
