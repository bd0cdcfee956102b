//! Checks how a power agent's file is read, and that the manual lists every sensor and key.

use super::*;

const INA219: &str = "kind = 'ina219'\nbus = 'i2c-1'\nshunt = '0.1 ohm'";

/// Opens the sensors of a file whose first line is `[sensors.a]`.
fn open(keys: &str) -> Result<Vec<ConfiguredSensor>, Fault> {
    let flags = Flags::default();
    let file = ConfigFile { path: "a.toml".into(), text: format!("[sensors.a]\n{keys}") };
    Settings::load(&flags, &file)?.build_sensors(&flags, &file)
}

#[test]
fn the_agent_listens_on_loopback_by_default() {
    assert_eq!(Settings::default().listen.to_string(), "127.0.0.1:7448");
}

#[test]
fn a_wrong_table_is_refused_with_its_line_or_its_key() {
    let same_chip = format!("{INA219}\n[sensors.b]\nkind = 'hwmon'\nbus = 'i2c-1'");
    let no_date = format!("{INA219}\ncalibration = {{}}");
    // Each row has the table's keys, a part of the message, and a part of the help.
    let cases = [
        ("zzz = 1", "a.toml:2: unknown key `zzz`", "`shunt`"),
        ("kind = 'rapl'\nzoen = 'psys'", "a.toml:3: unknown key `zoen`", "mean `zone`"),
        ("zone = 'psys'", "a.toml:1: missing field `kind`", "[sensors.a]"),
        ("\nkind = 'rappel'", "a.toml:3: unknown variant `rappel`, expected one of", "rappel"),
        ("kind = 'rapl'\nbaud = 1", "[sensors.a]: the kind `rapl` has no key `baud`", "zone"),
        ("kind = 'replay'", "[sensors.a]: the kind `replay` needs `file`", "sensors.md"),
        ("baud = 0.5\nkind = 'serial'", "a.toml:2: invalid value", "baud = 0.5"),
        ("kind = 'rapl'\npower_range = ['2 W', '1 W']", "is empty", "lowest power first"),
        (&no_date, "a.toml:5: missing field `date`", "calibration"),
        (&same_chip, "`a` and `b` are the same chip", "`address`"),
    ];
    for (keys, message, help) in cases {
        let fault = open(keys).err().unwrap();
        assert!(fault.message.contains(message) && fault.help.contains(help), "{fault:?}");
    }
}

#[test]
fn a_rail_and_a_card_with_the_same_number_are_different_hardware() {
    let keys = "kind = 'hwmon'\nrail = '0'\n[sensors.b]\nkind = 'nvml'\ncard = 0";
    assert_eq!(open(keys).unwrap().len(), 2);
}

#[test]
fn a_calibration_may_have_a_date_without_quotes() {
    let calibration = "[sensors.a.calibration]
        date = 2026-12-31
        meter = 'bench meter'
        current_accuracy_percent = 1
        voltage_accuracy_percent = 0.1
        shunt = '0.1 ohm'
        sensor_currents = ['0.1 A', '0.7 A']
        meter_currents = ['0.1 A', '0.7 A']
        sensor_voltage = '5 V'
        meter_voltage = '5 V'";
    let sensors = open(&format!("{INA219}\n{calibration}")).unwrap();
    assert_eq!(sensors[0].sensor.spec().calibration.unwrap().date, "2026-12-31");
}

#[test]
fn the_manual_names_every_kind_and_key_and_no_other_kind() {
    let manual = include_str!("../../../../docs/sensors.md");
    for key in SENSOR_KEYS.iter() {
        let forms = [format!("`{key}`"), format!("\n{key} = ")];
        assert!(forms.iter().any(|form| manual.contains(form)), "docs/sensors.md lacks `{key}`");
    }
    let (_, from_heading) = manual.split_once("\n## Kinds\n").unwrap();
    let table = from_heading.lines().skip_while(|line| !line.starts_with('|'));
    // The first two lines of a table are its header.
    let rows = table.take_while(|line| line.starts_with('|')).skip(2);
    let first_cells = rows.filter_map(|row| row.split('|').nth(1));
    let listed: BTreeSet<_> =
        first_cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)).collect();
    assert_eq!(listed, KIND_NAMES.iter().copied().collect());
}
