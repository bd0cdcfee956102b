//! `wattrig calibrate`: compares an INA219 power sensor with a reference meter that the user reads.
//! The questions go to standard error, and the resulting configuration keys to standard output.

use std::io::stdin;
use std::str::FromStr;

use toml::{Table, Value};
use wattrig_analysis::notation::tag_simulated;
use wattrig_controller::{Calibrator, Lab};
use wattrig_types::text::round_to_digits;
use wattrig_types::{Amps, AmpsErrorLimits, Calibration, Fault, GainLimit, Volts};

use crate::arguments::Calibrate;
use crate::exit::Exit;
use crate::terminal::{self, Stream};

/// Rounding to this many significant digits removes the tiny error of a change such as mA to A.
const METER_DIGITS: usize = 12;
const INTRODUCTION: &str = "\
You need a reference meter, and two constant loads in place of the device, such as resistors.
One should draw less current than the idle device, and the other more than the working device.
For a USB stick, use 47 ohm (rated for 1 W) and 6.8 ohm (rated for 10 W).";

/// One quantity, as the sensor and the meter read it.
struct ReadingPair<T> {
    sensor: T,
    meter: T,
}

pub async fn run(Calibrate { lab, sensor }: Calibrate) -> Result<Exit, Fault> {
    let lab = Lab::open(&lab).await?;
    let sensor = Calibrator::open(&lab, &sensor).await?;
    let name = tag_simulated(&sensor.address.to_string(), sensor.spec.simulated);
    terminal::note(&format!("Calibrating {name}: {}.\n{INTRODUCTION}\n", sensor.spec.description));

    let meter = ask("Which meter is it? Give its model and serial number:", parse_name).await?;
    let current_percent = ask("Its worst error on current, in percent:", parse_percent).await?;
    let voltage_percent = ask("Its worst error on voltage, in percent:", parse_percent).await?;
    let limits = AmpsErrorLimits::new(sensor.shunt, sensor.shunt_tolerance, current_percent);

    terminal::note("\n1. Connect the lighter load (less current), with the meter in series.");
    let question = "The current that the meter shows, such as 105.3 mA:";
    let light = ask(question, async |answer| read_current(&sensor, &limits, answer).await).await?;
    terminal::note("\n2. Connect the heavier load (more current) in its place.");
    let heavy = ask("The current that the meter shows:", async |answer| {
        let heavy = read_current(&sensor, &limits, answer).await?;
        // The two loads must differ enough, and must imply a plausible offset error.
        limits.check_both_loads([light.sensor, heavy.sensor], [light.meter, heavy.meter])?;
        Ok(heavy)
    })
    .await?;
    terminal::note("\n3. Keep this load. Connect the meter between IN- and ground (INA219 pins).");
    let question = "The voltage that the meter shows, such as 4.987 V:";
    let supply =
        ask(question, async |text| read_voltage(&sensor, voltage_percent, text).await).await?;

    let calibration = Calibration {
        date: jiff::Timestamp::now().strftime("%Y-%m-%d").to_string(),
        meter,
        current_accuracy_percent: current_percent,
        voltage_accuracy_percent: voltage_percent,
        shunt: sensor.shunt,
        sensor_currents: [light.sensor, heavy.sensor],
        meter_currents: [light.meter, heavy.meter],
        sensor_voltage: supply.sensor,
        meter_voltage: supply.meter,
    };
    print_keys(&sensor, &calibration);
    Ok(Exit::Success)
}

/// Asks until `parse` accepts the answer, so that a typing error loses no earlier answer.
async fn ask<T>(question: &str, parse: impl AsyncFn(&str) -> Result<T, Fault>) -> Result<T, Fault> {
    loop {
        Stream::Stderr.write(&format!("{question} "));
        let Some(Ok(answer)) = stdin().lines().next() else {
            terminal::note("");
            let help = "run it again, and answer each question with a line of text";
            return Err(Fault::new("the input ended before the calibration did", help));
        };
        match parse(answer.trim()).await {
            Ok(value) => return Ok(value),
            Err(fault) => terminal::print_fault(&fault),
        }
    }
}

async fn parse_name(answer: &str) -> Result<String, Fault> {
    if answer.is_empty() || answer.contains(char::is_control) {
        let help = "type the name in plain text: each result records it";
        return Err(Fault::new("the meter needs a name", help));
    }
    Ok(answer.into())
}

async fn parse_percent(answer: &str) -> Result<f64, Fault> {
    let number = answer.trim_start_matches('±').trim_end_matches('%').trim();
    let percent = number.parse().map_err(|_| {
        let help = "type a number such as 0.2; if the meter's manual says `± N digits`, \
                    add that error as a percentage of the reading";
        Fault::new(format!("`{answer}` is not a percentage"), help)
    })?;
    Calibration::check_accuracy_in_range(percent).map(|()| percent)
}

async fn read_current(
    sensor: &Calibrator,
    limits: &AmpsErrorLimits,
    answer: &str,
) -> Result<ReadingPair<Amps>, Fault> {
    let meter = parse_quantity(answer)?;
    let reading = sensor.read().await?.current;
    limits.check_readings_agree(reading, meter)?;
    terminal::note(&format!("The sensor reads {reading}: {}.", difference(reading.0, meter.0)));
    Ok(ReadingPair { sensor: reading, meter: Amps(round_to_digits(meter.0, METER_DIGITS)) })
}

async fn read_voltage(
    sensor: &Calibrator,
    accuracy_percent: f64,
    answer: &str,
) -> Result<ReadingPair<Volts>, Fault> {
    let meter = parse_quantity(answer)?;
    let reading = sensor.read().await?.voltage;
    Calibration::check_voltage(reading, meter, accuracy_percent)?;
    terminal::note(&format!("The sensor reads {reading}: {}.", difference(reading.0, meter.0)));
    Ok(ReadingPair { sensor: reading, meter: Volts(round_to_digits(meter.0, METER_DIGITS)) })
}

fn parse_quantity<T: FromStr<Err = String>>(answer: &str) -> Result<T, Fault> {
    answer.parse().map_err(|error| Fault::new(error, "type it again, with `.` as the decimal mark"))
}

fn difference(sensor: f64, meter: f64) -> String {
    let percent = 100.0 * (sensor / meter - 1.0);
    format!("{:.2}% {}", percent.abs(), if percent < 0.0 { "low" } else { "high" })
}

fn print_keys(sensor: &Calibrator, calibration: &Calibration) {
    let host = &sensor.address.host;
    let meter_percent = calibration.current_accuracy_percent + calibration.voltage_accuracy_percent;
    let power_error_of_chip_alone =
        GainLimit::worst_total(&GainLimit::of_ina219(/* shunt tolerance */ 0.0));
    if meter_percent / 100.0 >= power_error_of_chip_alone {
        terminal::warn("this meter is no more accurate than the sensor: calibration helps little");
    }
    let place =
        if sensor.spec.calibration.is_some() { "in place of the old keys" } else { "at its end" };
    let file = format!("the power agent's file on `{host}`");
    terminal::note(&format!("\nPut these keys in {file}, {place}, and restart that agent.\n"));
    let keys = Value::try_from(calibration).expect("a calibration is a table");
    let nested = ["calibration", &sensor.address.name, "sensors"]
        .into_iter()
        .fold(keys, |inner, key| Table::from_iter([(key.into(), inner)]).into());
    if sensor.spec.simulated {
        terminal::print("# SIMULATED: this calibrates a simulated chip.\n");
    }
    terminal::print(&toml::to_string(&nested).expect("a table can be written"));
}
