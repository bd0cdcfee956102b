//! `wattrig calibrate`: reads an INA219 power sensor on a steady electrical load, for comparison
//! with a reference meter. The chip measures current as the voltage across a resistor, the shunt.

use std::time::Duration;

use wattrig_proto::v1;
use wattrig_types::text::{round_to_digits, suggest};
use wattrig_types::{Amps, Fault, Ohms, SensorSpec, Volts};

use super::doctor::wired_backwards_fault;
use crate::lab::{Address, Host, Lab, ReadingStream};

/// The electrical load is read for at least this time, and for at least this many spot readings.
/// Every reading measures the current, but only a spot reading measures the voltage.
const MIN_READ_TIME: Duration = Duration::from_secs(2);
const MIN_SPOT_READINGS: usize = 8;
const READ_TIMEOUT: Duration = Duration::from_secs(20);
/// The share by which the mean current may change from the readings' first half to the second.
const MAX_DRIFT: f64 = 0.001;
/// The most that one reading may differ from the mean current, as a share of the mean.
const MAX_DEVIATION: f64 = 0.05;
/// Both limits above grow by the current that gives this shunt voltage: 3 steps of the chip's ADC.
const NOISE_VOLTS: f64 = 30e-6;
const SIGNIFICANT_DIGITS: usize = 6;

pub struct Calibrator {
    host: Host,
    pub address: Address,
    pub spec: SensorSpec,
    pub shunt: Ohms,
    /// How far the shunt's resistance may be from its stated value, as a share of that value.
    pub shunt_tolerance: f64,
}

/// What the chip itself read, with no earlier calibration applied.
pub struct SteadyReading {
    pub current: Amps,
    pub voltage: Volts,
}

impl Calibrator {
    /// Finds `sensor` (`host/name`, as in the lab file), and checks that it can be calibrated.
    pub async fn open(lab: &Lab, sensor: &str) -> Result<Self, Fault> {
        let address = Address::try_from(sensor.to_owned()).map_err(|_| {
            let lab_sensors = lab.devices.values().flat_map(|device| &device.sensors);
            let example = lab_sensors.map(Address::to_string).next().unwrap_or("meter/rail".into());
            let help = format!("write it as `host/name`, as in the lab file, such as {example}");
            Fault::new(format!("`{sensor}` does not name a sensor"), help)
        })?;
        if !lab.hosts.contains_key(&address.host) {
            let help = suggest(&address.host, lab.hosts.keys().map(String::as_str));
            return Err(Fault::new(format!("the lab has no host `{}`", address.host), help));
        }
        let host = lab.host(&address.host);
        let description = host.describe_sensor(&address.name).await?;
        if let Some(fault) = &description.fault {
            return Err(Fault::from(fault.clone()).prefixed(format!("sensor `{address}`")));
        }
        let spec = SensorSpec::from(description);
        if !spec.is_ina219() {
            return Err(Fault::new(
                format!("`{address}` is of the kind `{}`, which cannot be calibrated", spec.kind),
                "calibrate a sensor of the kind `ina219` or `buspirate`; for another kind, set \
                 `accuracy_percent` to the sensor's error, if you know it",
            ));
        }
        let (shunt, shunt_tolerance) = spec.shunt.zip(spec.shunt_tolerance).ok_or_else(|| {
            let message =
                format!("the power agent on `{}` is too old for calibration", address.host);
            Fault::new(message, "upgrade wattrig on that host")
        })?;
        Ok(Self { host, address, spec, shunt, shunt_tolerance })
    }

    /// Returns the mean current and voltage of the load. Fails if the load is not steady.
    pub async fn read(&self) -> Result<SteadyReading, Fault> {
        let readings = tokio::time::timeout(READ_TIMEOUT, self.collect_readings()).await;
        let readings = readings.map_err(|_| {
            let message = format!("`{}` gives too few readings", self.address);
            Fault::new(message, "look at the power agent's log")
        })??;
        if readings.iter().any(|reading| reading.clipped) {
            let message = format!("`{}` is at the maximum of its range", self.address);
            return Err(Fault::new(message, "use a load that draws less current"));
        }
        let amps: Vec<f64> = readings.iter().map(|reading| reading.amps).collect();
        let mut current = mean(&amps);
        if current < -self.spec.offset_error_a {
            return Err(wired_backwards_fault(&self.address.to_string()));
        }
        self.check_steady(&amps)?;
        let mut voltage = mean(&measured_voltages(&readings));
        if let Some(earlier_calibration) = &self.spec.calibration {
            current = earlier_calibration.uncalibrated_amps(current);
            voltage = earlier_calibration.uncalibrated_volts(voltage);
        }
        Ok(SteadyReading {
            current: Amps(round_to_digits(current.max(0.0), SIGNIFICANT_DIGITS)),
            voltage: Volts(round_to_digits(voltage, SIGNIFICANT_DIGITS)),
        })
    }

    async fn collect_readings(&self) -> Result<Vec<v1::Reading>, Fault> {
        let mut stream = ReadingStream::open(&self.host, &self.address.name).await?;
        let mut readings = stream.next_readings().await?;
        loop {
            readings.extend(stream.next_readings().await?);
            let span_ns = readings[readings.len() - 1].end_ns - readings[0].start_ns;
            if span_ns >= wattrig_types::nanos(MIN_READ_TIME)
                && measured_voltages(&readings).len() >= MIN_SPOT_READINGS
            {
                return Ok(readings);
            }
        }
    }

    fn check_steady(&self, amps: &[f64]) -> Result<(), Fault> {
        let mean_amps = mean(amps);
        let noise_amps = NOISE_VOLTS / self.shunt.0;
        let (first_half, second_half) = amps.split_at(amps.len() / 2);
        let drift = (mean(first_half) - mean(second_half)).abs();
        let drifts = drift > MAX_DRIFT * mean_amps + noise_amps;
        let deviation = amps.iter().fold(0.0, |max, amps| (amps - mean_amps).abs().max(max));
        if !drifts && deviation <= MAX_DEVIATION * mean_amps + noise_amps {
            return Ok(());
        }
        let detail = format!("the current varied by {deviation:.4} A around {mean_amps:.4} A");
        let help =
            "use a resistor or an electronic load in place of the device, and let it warm up";
        Err(Fault::new(format!("the load is not steady: {detail}"), help))
    }
}

/// Returns the voltages of the spot readings (`probe`). Other readings repeat the last voltage.
fn measured_voltages(readings: &[v1::Reading]) -> Vec<f64> {
    readings.iter().filter(|reading| reading.probe).map(|reading| reading.volts).collect()
}

fn mean(values: &[f64]) -> f64 {
    wattrig_analysis::statistics::mean(values.iter().copied()).unwrap_or(f64::NAN)
}
