use wattrig_controller::{Params, Study};
use wattrig_types::Fault;

/// Real inference first, then the two simulated sticks with their sensors.
pub fn study() -> Result<Study, Fault> {
    let cell = |device| {
        let keys = [
            ("device", device),
            ("duration", "3s"),
            ("idle", "1s"),
            ("warmup", "500ms"),
            ("samples", "8"),
        ];
        let mut params = Params::default();
        keys.into_iter().try_for_each(|(key, value)| params.set(key, value))?;
        Ok(("builtin:mobilenet-v1".into(), params))
    };
    ["cpu", "sim:coral", "sim:ncs2"]
        .into_iter()
        .map(cell)
        .collect::<Result<Vec<_>, _>>()
        .map(Study::of)
}
