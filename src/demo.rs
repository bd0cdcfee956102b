use std::path::Path;

use wattrig_controller::{ModelSource, Params};
use wattrig_types::Fault;

/// Real inference first, then the two simulated sticks with their sensors.
pub fn cells() -> Result<Vec<(ModelSource, Params)>, Fault> {
    let model = ModelSource::open(Path::new("builtin:mobilenet-v1"))?;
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
        Ok((model.clone(), params))
    };
    ["cpu", "sim:coral", "sim:ncs2"].into_iter().map(cell).collect()
}
