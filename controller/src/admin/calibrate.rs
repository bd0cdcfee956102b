//! Reads an INA219 on a steady load, for a calibration.

use std::time::Duration;

use wattrig_proto::v1;
use wattrig_types::text::{one_of, to_digits};
use wattrig_types::{Amps, Fault, Ohms, SensorSpec, Volts};

use super::doctor::backwards;
use crate::lab::{Address, Host, Lab, SensorWatch};

/// A load is read for this long, and for at least this many probes of its voltage.
const READ_FOR: Duration = Duration::from_secs(2);
const MIN_PROBES: usize = 8;
const PATIENCE: Duration = Duration::from_secs(20);
/// A load is steady if the means of the two halves of that time are within this share of each other,
/// and no reading is further than the second share from the whole mean.
const MAX_DRIFT: f64 = 0.001;
const MAX_SWING: f64 = 0.05;
/// Each of those limits also allows for this much noise across the shunt: three steps of the chip.
const NOISE_VOLTS: f64 = 30e-6;
const DIGITS: usize = 6;

/// A sensor that can be calibrated.
pub struct Calibrator {
    host: Host,
    pub address: Address,
    pub spec: SensorSpec,
    pub shunt: Ohms,
    pub shunt_tolerance: f64,
}

/// What the chip itself read, with no earlier calibration applied.
pub struct SteadyReading {
    pub current: Amps,
    pub voltage: Volts,
}

impl Calibrator {
    /// `sensor` is `host/name`, as in the lab file.
    pub async fn open(lab: &Lab, sensor: &str) -> Result<Self, Fault> {
        let address = Address::try_from(sensor.to_owned()).map_err(|_| {
            let wired = lab.devices.values().flat_map(|device| &device.sensors);
            let example = wired.map(Address::to_string).next().unwrap_or("meter/rail".into());
            let help = format!("name its host too, as the lab file does: such as {example}");
            Fault::new(format!("`{sensor}` does not name a sensor"), help)
        })?;
        if !lab.hosts.contains_key(&address.host) {
            let help = one_of(&address.host, lab.hosts.keys().map(String::as_str));
            return Err(Fault::new(format!("the lab has no host `{}`", address.host), help));
        }
        let host = lab.host(&address.host);
        let described = host.describe_sensor(&address.name).await?;
        if let Some(fault) = &described.fault {
            return Err(Fault::from(fault.clone()).within(format!("sensor `{address}`")));
        }
        let spec = SensorSpec::from(described);
        if !spec.is_ina219() {
            return Err(Fault::new(
                format!("`{address}` is of the kind `{}`, which cannot be calibrated", spec.kind),
                "calibrate a sensor of the kind `ina219` or `buspirate`; for another, give what \
                 you know of its error as `accuracy_percent`",
            ));
        }
        let (shunt, shunt_tolerance) = spec.shunt.zip(spec.shunt_tolerance).ok_or_else(|| {
            let message =
                format!("the power agent on `{}` cannot hold a calibration", address.host);
            Fault::new(message, "upgrade wattrig there")
        })?;
        Ok(Self { host, address, spec, shunt, shunt_tolerance })
    }

    pub async fn read(&self) -> Result<SteadyReading, Fault> {
        let silent = Fault::new(
            format!("`{}` gives too few readings", self.address),
            "look at the power agent's log",
        );
        let readings = tokio::time::timeout(PATIENCE, self.watch()).await.map_err(|_| silent)??;
        if readings.iter().any(|reading| reading.clipped) {
            let message = format!("`{}` reads the top of its range", self.address);
            return Err(Fault::new(message, "use a load that draws less"));
        }
        let amps: Vec<f64> = readings.iter().map(|reading| reading.amps).collect();
        let probes = readings.iter().filter(|reading| reading.probe);
        let volts: Vec<f64> = probes.map(|reading| reading.volts).collect();
        if mean(&amps) < -self.spec.offset_error_a {
            return Err(backwards(&self.address.to_string()));
        }
        self.check_steady(&amps)?;
        let earlier = self.spec.calibration.as_ref();
        let current = earlier.map_or(mean(&amps), |earlier| earlier.amps_as_read(mean(&amps)));
        let voltage = earlier.map_or(mean(&volts), |earlier| earlier.volts_as_read(mean(&volts)));
        Ok(SteadyReading {
            current: Amps(to_digits(current.max(0.0), DIGITS)),
            voltage: Volts(to_digits(voltage, DIGITS)),
        })
    }

    async fn watch(&self) -> Result<Vec<v1::Reading>, Fault> {
        let mut watch = SensorWatch::open(&self.host, &self.address.name).await?;
        let mut readings = watch.next_readings().await?;
        loop {
            readings.extend(watch.next_readings().await?);
            let read_for = readings[readings.len() - 1].end_ns - readings[0].start_ns;
            let probes = readings.iter().filter(|reading| reading.probe).count();
            if read_for >= wattrig_types::nanos(READ_FOR) && probes >= MIN_PROBES {
                return Ok(readings);
            }
        }
    }

    fn check_steady(&self, amps: &[f64]) -> Result<(), Fault> {
        let level = mean(amps);
        let noise = NOISE_VOLTS / self.shunt.0;
        let (early, late) = amps.split_at(amps.len() / 2);
        let drifts = (mean(early) - mean(late)).abs() > MAX_DRIFT * level + noise;
        let swing = amps.iter().fold(0.0, |most, amps| (amps - level).abs().max(most));
        if !drifts && swing <= MAX_SWING * level + noise {
            return Ok(());
        }
        Err(Fault::new(
            format!(
                "the load is not steady: it strayed by {swing:.4} A from its mean of {level:.4} A"
            ),
            "use a resistor or an electronic load in place of the device, and let it warm up",
        ))
    }
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}
