//! The environment variables that stop vendors' libraries from sending usage data to their makers.

/// Every worker process gets these variables, even if the agent has other values for them.
/// The program of a `command` device inherits them from its worker.
pub(super) const OPT_OUTS: [(&str, &str); 4] = [
    // Since 1.29, ONNX Runtime on Linux stores a device id and uploads events.
    // It starts to do so before its API can turn telemetry off.
    ("ORT_DISABLE_TELEMETRY", "1"),
    // OpenVINO's Python package stores a client id and reports each `import openvino`.
    ("OPENVINO_TELEMETRY_OPTOUT", "1"),
    // Hugging Face's libraries report their use to the hub.
    ("HF_HUB_DISABLE_TELEMETRY", "1"),
    // This variable is a convention among tools, and belongs to no vendor.
    ("DO_NOT_TRACK", "1"),
];
