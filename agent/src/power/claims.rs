//! Stops two sensors from reading the same chip, which would count its power twice.
//!
//! One chip can have two names, such as the index and the UUID of a graphics card. Only connecting
//! to the chip shows that the names match, so each sensor claims its chip when it connects.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard};

use wattrig_types::Fault;

/// Maps the identifier of each chip in use to the name of the sensor that reads it.
static SENSOR_BY_CHIP: Mutex<BTreeMap<String, String>> = Mutex::new(BTreeMap::new());

/// One sensor's exclusive use of a chip. Dropping the claim frees the chip.
#[must_use]
pub(super) struct Claim {
    chip_id: String,
}

impl Claim {
    pub fn new(chip_id: String, sensor: &str) -> Result<Self, Fault> {
        let mut sensor_by_chip = lock_claims();
        if let Some(owner) = sensor_by_chip.get(&chip_id) {
            return Err(same_chip_fault(owner, sensor));
        }
        sensor_by_chip.insert(chip_id.clone(), sensor.into());
        Ok(Self { chip_id })
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        lock_claims().remove(&self.chip_id);
    }
}

fn lock_claims() -> MutexGuard<'static, BTreeMap<String, String>> {
    SENSOR_BY_CHIP.lock().expect("no thread panics while it holds the lock")
}

pub(super) fn same_chip_fault(first_sensor: &str, second_sensor: &str) -> Fault {
    let message = format!("the sensors `{first_sensor}` and `{second_sensor}` are the same chip");
    Fault::new(message, "give each sensor its own `address`, `port`, `rail`, `zone` or `card`")
}
