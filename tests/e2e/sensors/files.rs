//! Tests the sensors that read files, on made-up files: `hwmon` (a kernel driver's values), `rapl`
//! (a processor's energy counters) and `replay` (a recorded CSV file).

use std::io::{self, Write};
use std::path::Path;

use rustix::fs::{CWD, FileType, Mode, mknodat};
use wattrig_proto::v1::Scope;

use crate::support::Bench;
use crate::support::meter::{Meter, assert_reads};

/// Writes files into a made-up `/sys/FOLDER`. Each changes atomically, as the kernel's files do.
pub fn write_sysfs(bench: &Bench, folder: &str, files: &[(&str, &str)]) {
    for (name, value) in files {
        let temporary = format!("host/sys/{folder}/next");
        bench.write(&temporary, format!("{value}\n"));
        let file = bench.path(&format!("host/sys/{folder}/{name}"));
        std::fs::rename(bench.path(&temporary), file).unwrap();
    }
}

/// Makes the energy counter of a RAPL zone. Each read of its file calls `microjoules` for a new
/// value, as with the kernel's file.
pub fn rapl_counter(
    bench: &Bench,
    zone: &str,
    mut microjoules: impl FnMut() -> u64 + Send + 'static,
) {
    let file = bench.path(&format!("host/sys/{zone}/energy_uj"));
    replace_with_new_pipe(&file).unwrap();
    std::thread::spawn(move || -> io::Result<()> {
        loop {
            // Opening the pipe waits for a reader. The next reader gets a pipe of its own.
            let mut pipe = std::fs::File::options().write(true).open(&file)?;
            replace_with_new_pipe(&file)?;
            writeln!(pipe, "{}", microjoules())?;
        }
    });
}

fn replace_with_new_pipe(file: &Path) -> io::Result<()> {
    let temporary = file.with_file_name("next_pipe");
    mknodat(CWD, &temporary, FileType::Fifo, Mode::RWXU, 0)?;
    std::fs::rename(&temporary, file)
}

#[test]
fn timed_jetson_rails_are_found_by_label_with_either_driver() {
    let bench = Bench::timed();
    let jetson_xavier = [
        ("name", "ina3221"),
        ("update_interval", "26"),
        ("in1_label", "VDD_IN"),
        ("in1_input", "5040"),
        ("curr1_input", "1200"),
        ("shunt1_resistor", "5000"),
        ("in2_label", "VDD_CPU_GPU_CV"),
        ("in2_input", "5032"),
        ("curr2_input", "400"),
        ("shunt2_resistor", "5000"),
        ("in4_input", "6000"),
        ("curr4_input", "1600"),
    ];
    write_sysfs(&bench, "class/hwmon/hwmon3", &jetson_xavier);
    write_sysfs(&bench, "class/hwmon/hwmon0", &[("name", "cpu_thermal"), ("temp1_input", "41000")]);
    let jetson_nano = [
        ("name", "ina3221x"),
        ("rail_name_0", "POM_5V_IN"),
        ("in_voltage0_input", "5080"),
        ("in_current0_input", "250"),
    ];
    write_sysfs(&bench, "bus/i2c/drivers/ina3221x/6-0040/iio:device0", &jetson_nano);
    let config = "[sensors]
         cpu = { kind = 'hwmon', rail = 'VDD_CPU_GPU_CV' }
         old = { kind = 'hwmon', rail = 'POM_5V_IN' }
         typo = { kind = 'hwmon', rail = 'VDD_INN' }
         vague = { kind = 'hwmon', path = '../host/sys/class/hwmon/hwmon3' }";
    let meter = Meter::start(&bench, config);
    assert_reads(&meter.readings("cpu", 1)[0], 5.032, 0.4);
    assert_reads(&meter.readings("old", 1)[0], 5.08, 0.25);
    let cpu = meter.sensor("cpu");
    assert_eq!((cpu.scope(), cpu.period_ns), (Scope::Host, 26_000_000));
    assert_eq!((cpu.part(), meter.sensor("old").part), ("the rail VDD_CPU_GPU_CV", None));
    assert!(meter.fault("typo", "no rail `VDD_INN`").help.contains("mean `VDD_IN`"));
    assert!(meter.fault("vague", "has 2 rails").help.contains(r#""VDD_IN", "VDD_CPU_GPU_CV""#));

    write_sysfs(&bench, "class/hwmon/hwmon3", &[("curr2_input", "32760")]);
    meter.reading("cpu", |reading| reading.clipped);
    write_sysfs(&bench, "class/hwmon/hwmon3", &[("curr2_input", "N/A")]);
    meter.fault("cpu", r#"holds "N/A", which is not a number"#);
}

#[test]
fn timed_a_change_to_the_drivers_shunt_does_not_change_the_current() {
    let bench = Bench::timed();
    let chip = "bus/i2c/devices/1-0041/hwmon/hwmon2";
    let files = [
        ("name", "ina219"),
        ("in1_input", "5000"),
        ("curr1_input", "3250"),
        ("shunt_resistor", "10000"),
    ];
    write_sysfs(&bench, chip, &files);
    let config =
        "[sensors.a]\nkind = 'hwmon'\nbus = '/dev/i2c-1'\naddress = 0x41\nshunt = '0.1 ohm'";
    let meter = Meter::start(&bench, config);
    // The driver assumes a shunt of 0.01 Ω, so it shows 10 times the true current.
    assert_reads(&meter.readings("a", 1)[0], 5.0, 0.325);
    write_sysfs(
        &bench,
        chip,
        &[("shunt_resistor", "100000"), ("curr1_input", "325"), ("in1_input", "4996")],
    );
    assert_reads(&meter.reading("a", |reading| reading.volts < 5.0), 4.996, 0.325);
}

#[test]
fn timed_rapl_counts_every_joule_across_a_wrap_and_none_when_the_counter_is_cleared() {
    const RANGE_UJ: u64 = 262_143_328_850;
    let bench = Bench::timed();
    let zone = "class/powercap/intel-rapl:0:1";
    write_sysfs(&bench, "class/powercap/intel-rapl:0", &[("name", "package-0")]);
    write_sysfs(&bench, zone, &[("name", "dram"), ("max_energy_range_uj", &RANGE_UJ.to_string())]);
    // The counter adds a joule at each read. After the test starts to watch it, the counter is
    // cleared from 95% of its range, jumps close to the top, wraps round to 0, and then stops.
    let (start_script, script_started) = std::sync::mpsc::channel();
    let mut count_uj = RANGE_UJ / 100 * 95;
    let mut reads = 0;
    rapl_counter(&bench, zone, move || {
        reads += u64::from(reads > 0 || script_started.try_recv().is_ok());
        count_uj += 1_000_000;
        match reads {
            0..5 => count_uj,
            5 => 0,
            _ => (RANGE_UJ - 15_500_000 + reads.min(25) * 1_000_000) % RANGE_UJ,
        }
    });
    let config = "[sensors]
         dram = { kind = 'rapl', zone = 'package-0/dram' }
         all = { kind = 'rapl', zone = 'psys' }";
    let meter = Meter::start(&bench, config);
    assert!(meter.fault("all", "no RAPL zone `psys`").help.contains("package-0/dram"));

    let mut readings = Vec::new();
    let fault = meter.watch("dram", |batch| {
        start_script.send(()).unwrap();
        readings.extend(batch.readings);
        batch.fault
    });
    assert!(fault.message.contains("does not change"));
    for reading in &readings {
        let energy = reading.watts.unwrap() * (reading.end_ns - reading.start_ns) as f64 / 1e9;
        assert!((energy - 1.0).abs() < 1e-6, "{reading:?}");
    }
    let since_reset = &readings[readings.iter().position(|reading| reading.after_reset).unwrap()..];
    // The counter jumps at read 6, and then adds a joule at each read up to read 25.
    assert_eq!(since_reset.len(), 25 - 6);
    assert!(since_reset.windows(2).all(|pair| pair[0].end_ns == pair[1].start_ns));
    assert_eq!(meter.sensor("dram").scope(), Scope::Host);
}

#[test]
fn timed_one_chip_under_two_names_is_read_once() {
    let bench = Bench::timed();
    let chip = "bus/i2c/devices/1-0040/hwmon/hwmon0";
    write_sysfs(&bench, chip, &[("name", "meter"), ("power1_input", "2000000")]);
    bench.compile("nvml.c", "etc/libnvidia-ml.so.1", &[]);
    let config = format!(
        "[sensors]
         a = {{ kind = 'hwmon', bus = '/dev/i2c-1' }}
         b = {{ kind = 'hwmon', path = '../host/sys/{chip}' }}
         c = {{ kind = 'nvml', library = 'libnvidia-ml.so.1', card = 1 }}
         d = {{ kind = 'nvml', library = 'libnvidia-ml.so.1', card = 'GPU-old' }}"
    );
    let meter = Meter::start(&bench, &config);
    for names in [["a", "b"], ["c", "d"]] {
        let faults = names.map(|name| {
            meter.watch(name, |batch| {
                (batch.fault.is_some() || !batch.readings.is_empty()).then_some(batch.fault)
            })
        });
        let [fault] = &Vec::from_iter(faults.into_iter().flatten())[..] else {
            panic!("{names:?}")
        };
        assert!(fault.message.contains("are the same chip"), "{fault:?}");
    }
}

#[test]
fn timed_a_trace_is_replayed_in_a_loop_and_marked_as_simulated() {
    let bench = Bench::timed();
    bench.write("etc/trace.csv", "time_ms,power_mw\n0,0\n10,1000\n30,4000\n");
    let meter = Meter::start(&bench, "[sensors.tape]\nkind = 'replay'\nfile = 'trace.csv'");
    for reading in meter.readings("tape", 6) {
        let want = if reading.sequence % 2 == 0 { (10_000_000, 1.0) } else { (20_000_000, 4.0) };
        assert_eq!((reading.end_ns - reading.start_ns, reading.watts.unwrap()), want);
    }
    assert!(meter.sensor("tape").simulated);
}
