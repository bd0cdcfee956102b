//! Reads the processor's temperature, its throttling and its supply voltage alarms from `/sys`.

use std::path::{Path, PathBuf};

use wattrig_proto::v1;

use crate::sysfs::{entries, read_text};

/// Linux calls a temperature sensor a thermal zone. A processor's has one of these in its `type`.
const PROCESSOR_ZONES: [&str; 3] = ["cpu", "soc", "x86_pkg_temp"];
/// The hwmon (hardware monitoring) drivers of processors that have no thermal zone.
const PROCESSOR_DRIVERS: [&str; 2] = ["k10temp", "zenpower"];

/// The bit of a Raspberry Pi's `get_throttled` that means a low supply voltage.
const PI_UNDER_VOLTAGE: u64 = 0b0001;
/// Bit 1 means a capped clock speed, bit 2 throttling, and bit 3 a slowdown because of heat.
const PI_THROTTLED: u64 = 0b1110;
/// Each bit has a "sticky" copy this many bits higher, which stays set after the condition is over.
const PI_STICKY_SHIFT: u32 = 16;

/// The files that show the health of this host's main board. They are found once, to save time.
pub(super) struct Board {
    temperatures: Vec<PathBuf>, // Each file holds thousandths of a degree Celsius.
    /// Each file holds a number above 0 while the kernel slows the processor to cool it.
    cooling_states: Vec<PathBuf>,
    /// Each file holds 1 if a Pi's voltage was low in the 2 s before the kernel's last check.
    voltage_alarms: Vec<PathBuf>,
    /// Each file is a Raspberry Pi's `get_throttled`, which holds the `PI_*` bits in hexadecimal.
    pi_flags: Vec<TrackedFile>,
    /// Each file counts how often an x86 core, or a whole chip ("package"), has been throttled.
    throttle_counts: Vec<TrackedFile>,
}

/// A file whose number is compared with its number at the last read.
struct TrackedFile {
    path: PathBuf,
    radix: u32,
    last: Option<u64>,
}

struct Change {
    before: u64,
    now: u64,
}

impl Board {
    pub fn find(root: &Path) -> Self {
        let zones = entries(root.join("sys/class/thermal"), "thermal_zone");
        let coolers = entries(root.join("sys/class/thermal"), "cooling_device");
        let monitors = entries(root.join("sys/class/hwmon"), "hwmon");
        let mut temperatures = labelled_files(&zones, "type", &PROCESSOR_ZONES, "temp");
        temperatures.extend(labelled_files(&monitors, "name", &PROCESSOR_DRIVERS, "temp1_input"));

        let mut pi_flags = Vec::new();
        for system_on_chip in entries(root.join("sys/devices/platform"), "soc") {
            for folder in entries(system_on_chip, "soc") {
                pi_flags.extend(TrackedFile::find(folder.join("get_throttled"), 16)); // Base 16.
            }
        }
        let mut throttle_counts = Vec::new();
        for cpu in entries(root.join("sys/devices/system/cpu"), "cpu") {
            for part in ["core", "package"] {
                let path = cpu.join(format!("thermal_throttle/{part}_throttle_count"));
                throttle_counts.extend(TrackedFile::find(path, 10)); // Base 10.
            }
        }
        Self {
            temperatures,
            cooling_states: labelled_files(&coolers, "type", &["cpufreq"], "cur_state"),
            voltage_alarms: labelled_files(&monitors, "name", &["rpi_volt"], "in0_lcrit_alarm"),
            pi_flags,
            throttle_counts,
        }
    }

    /// Each condition is true if any of its files shows it, and `None` if none of them is readable.
    pub fn read(&mut self) -> v1::Health {
        let mut throttled = Vec::from_iter(numbers(&self.cooling_states).map(|state| state > 0));
        let mut under_voltage = Vec::from_iter(numbers(&self.voltage_alarms).map(|flag| flag > 0));
        for Change { before, now } in self.pi_flags.iter_mut().filter_map(TrackedFile::read) {
            // A sticky bit counts only if it has been set since the last read.
            let flags = now | (now & !before) >> PI_STICKY_SHIFT;
            throttled.push(flags & PI_THROTTLED != 0);
            under_voltage.push(flags & PI_UNDER_VOLTAGE != 0);
        }
        for count in self.throttle_counts.iter_mut().filter_map(TrackedFile::read) {
            throttled.push(count.now > count.before);
        }
        v1::Health {
            temperature_c: numbers(&self.temperatures).max().map(|milli| milli as f64 / 1e3),
            throttled: throttled.into_iter().reduce(|a, b| a || b),
            under_voltage: under_voltage.into_iter().reduce(|a, b| a || b),
            ..v1::Health::default()
        }
    }
}

impl TrackedFile {
    fn find(path: PathBuf, radix: u32) -> Option<Self> {
        path.exists().then_some(Self { path, radix, last: None })
    }

    /// At the first read, `before` equals `now`. Returns `None` if the file holds no number.
    fn read(&mut self) -> Option<Change> {
        let content = read_text(&self.path)?;
        let now = u64::from_str_radix(content.trim_start_matches("0x"), self.radix).ok()?;
        Some(Change { before: self.last.replace(now).unwrap_or(now), now })
    }
}

/// Returns the path of `file` in each of the `folders` whose `id_file` contains one of the `words`.
fn labelled_files(folders: &[PathBuf], id_file: &str, words: &[&str], file: &str) -> Vec<PathBuf> {
    let matching = folders.iter().filter(|folder| {
        let label = read_text(folder.join(id_file)).unwrap_or_default().to_lowercase();
        words.iter().any(|word| label.contains(word))
    });
    matching.map(|folder| folder.join(file)).collect()
}

fn numbers(files: &[PathBuf]) -> impl Iterator<Item = i64> {
    files.iter().filter_map(|file| read_text(file)?.parse().ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    const PI: &str = "sys/devices/platform/soc/soc:firmware/get_throttled";
    const ALARM: &str = "sys/class/hwmon/hwmon1/in0_lcrit_alarm";
    const COOLER: &str = "sys/class/thermal/cooling_device0/cur_state";
    const FAN: &str = "sys/class/thermal/cooling_device1/cur_state";
    const COUNT: &str = "sys/devices/system/cpu/cpu3/thermal_throttle/core_throttle_count";

    const YES: Option<bool> = Some(true);
    const NO: Option<bool> = Some(false);

    fn write(root: &Path, file: &str, content: &str) {
        std::fs::create_dir_all(root.join(file).parent().unwrap()).unwrap();
        std::fs::write(root.join(file), format!("{content}\n")).unwrap();
    }

    #[test]
    fn only_new_events_count_and_an_unreadable_condition_is_unknown() {
        // (a file, its first content, its second content, throttled, under-voltage)
        let cases = [
            (PI, "0", "0", NO, NO),
            (PI, "50000", "50000", NO, NO),
            (PI, "0", "50005", YES, YES),
            (PI, "0", "10000", NO, YES),
            (PI, "10000", "30000", YES, NO),
            (PI, "80008", "80008", YES, NO),
            (PI, "0", "garbage", None, None),
            (ALARM, "0", "0", None, NO),
            (ALARM, "0", "1", None, YES),
            (COOLER, "0", "2", YES, None),
            (FAN, "0", "2", None, None),
            (COUNT, "17", "17", NO, None),
            (COUNT, "17", "18", YES, None),
        ];
        for (file, first, second, throttled, under_voltage) in cases {
            let root = tempfile::tempdir().unwrap();
            write(root.path(), "sys/class/hwmon/hwmon1/name", "rpi_volt");
            write(root.path(), "sys/class/thermal/cooling_device0/type", "cpufreq-cpu0");
            write(root.path(), "sys/class/thermal/cooling_device1/type", "pwm-fan");
            write(root.path(), file, first);
            let mut board = Board::find(root.path());
            board.read();
            write(root.path(), file, second);
            let want = v1::Health { throttled, under_voltage, ..Default::default() };
            assert_eq!(board.read(), want, "{file}: {first}, {second}");
        }
    }

    #[test]
    fn the_temperature_is_that_of_the_hottest_processor() {
        let root = tempfile::tempdir().unwrap();
        let zones = [("cpu-thermal", "61348"), ("CPU-therm", "58000"), ("iwlwifi_1", "90000")];
        for (number, (kind, temperature)) in zones.into_iter().enumerate() {
            let zone = root.path().join(format!("sys/class/thermal/thermal_zone{number}"));
            write(&zone, "type", kind);
            write(&zone, "temp", temperature);
        }
        assert_eq!(Board::find(root.path()).read().temperature_c, Some(61.348));
    }
}
