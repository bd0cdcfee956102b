//! Checks that neither agent's memory or open files grow over 20 minutes. One run lasts all that
//! time on a simulated stick with a sensor, while short runs are made on a second stick.

#[allow(dead_code, reason = "shared with the end-to-end tests")]
#[path = "../tests/e2e/support/mod.rs"]
mod support;

use std::process::{ExitCode, Stdio};
use std::time::{Duration, Instant};

use support::agents::Agent;
use support::{Bench, descendants};

const MINUTES: usize = 20;
/// Each process may grow this much, because its allocator's memory use varies even with no leak.
/// A leak of 3 bytes for each query of the long run would exceed this limit.
const MAX_GROWTH_KB: usize = 1024;

struct Usage {
    kilobytes: usize,
    open_files: usize,
}

/// Leaves out memory-mapped files. The kernel may free their pages, which would hide a leak.
fn usage(pid: u32) -> Usage {
    let bytes = ["RssAnon", "RssShmem", "VmSwap"].map(|key| support::usage::bytes(pid, key));
    Usage {
        kilobytes: bytes.iter().map(|bytes| bytes.unwrap() as usize / 1024).sum(),
        open_files: std::fs::read_dir(format!("/proc/{pid}/fd")).unwrap().count(),
    }
}

/// `rows` has a row per minute and a column per process. The minimum ignores briefly open files.
fn least_usage(rows: &[[Usage; 3]], column: usize) -> Usage {
    Usage {
        kilobytes: rows.iter().map(|row| row[column].kilobytes).min().unwrap(),
        open_files: rows.iter().map(|row| row[column].open_files).min().unwrap(),
    }
}

/// Starts a device agent (the host `pi`) and a power agent (`meter`), and writes `lab.toml`. A
/// `Bench` is a temporary folder, with environment variables, in which a test runs wattrig.
fn start_lab(bench: &Bench) -> [Agent; 2] {
    bench.run("init").expect(0); // Makes the certificates in `tls/`. 0 is the exit code.
    let [mut sticks, mut sensors, mut devices] = [const { String::new() }; 3];
    for name in ["long", "short"] {
        sticks += &format!("devices.{name} = {{ kind = 'sim:coral', wire = '{name}' }}\n");
        sensors += &format!(
            "sensors.{name} = {{ kind = 'sim:ina219', wire = '{name}', shunt = '0.1 ohm' }}\n"
        );
        devices += &format!("devices.{name} = {{ at = 'pi/{name}', sensor = 'meter/{name}' }}\n");
    }
    bench.set_env("WATTRIG_CACHE_DIR", bench.path("cache"));
    bench.unset("WATTRIG_SYSTEM_ROOT"); // The agents then read the real `/sys` and `/proc`.
    let [pi, meter] = [("agent", sticks), ("power-agent", sensors)].map(|(kind, config)| {
        bench.write("agent.toml", config);
        let arguments =
            format!("{kind} --listen 127.0.0.1:0 --tls tls/hosts/local.pem --config agent.toml");
        Agent::spawn(&mut bench.command(/* no wrapper program */ &[], &arguments))
    });
    let hosts = format!("hosts = {{ pi = '{}', meter = '{}' }}", pi.address, meter.address);
    bench.write("lab.toml", format!("tls = 'tls/controller.pem'\n{hosts}\n{devices}"));
    [pi, meter]
}

fn main() -> ExitCode {
    let bench = Bench::timed(); // It takes a lock, as tests that need a quiet machine do.
    let [device_agent, power_agent] = start_lab(&bench);
    let run = "bench builtin:mobilenet-v1 --lab lab.toml --set retries=0";
    let mut long = bench.command(&[], &format!("{run} -d long -t {}m -o long-run", MINUTES + 2));
    let mut long = long.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();

    println!("memory in kB and number of open files, with SIMULATED sticks and sensors");
    println!(
        "{:>6}{:>16}{:>16}{:>16}{:>12}",
        "minute", "device agent", "its worker", "power agent", "short runs"
    );
    let start = Instant::now();
    let mut short_runs = 0;
    let mut rows = Vec::new();
    // Short runs fill the first 55 s of each minute. The exit code 3 means an invalid result.
    for minute in 0..=MINUTES {
        while start.elapsed() < Duration::from_secs(60 * minute as u64 + 55) {
            let options = "-d short -t 1s --set idle=300ms --set warmup=0s";
            let outcome = bench.run(&format!("{run} {options} -o short-{short_runs}"));
            assert!(matches!(outcome.code, Some(0 | 3)), "{outcome:?}");
            short_runs += 1;
        }
        // Wait for the last run's connections to close.
        std::thread::sleep(Duration::from_secs(2));
        let worker_pid = descendants(device_agent.child.id())[0]; // The long run's worker.
        let row = [device_agent.child.id(), worker_pid, power_agent.child.id()].map(usage);
        let entries = row
            .each_ref()
            .map(|one| format!("{:>11}{:>5}", one.kilobytes, one.open_files))
            .concat();
        println!("{minute:>6}{entries}{short_runs:>12}");
        rows.push(row);
    }
    assert!(matches!(long.wait().unwrap().code(), Some(0 | 3)));
    println!("the long run timed {} samples", bench.cell("long-run")["per_run"][0]["samples"]);

    let has_grown = (0..3).any(|column| {
        let first = least_usage(&rows[..3], column);
        let last = least_usage(&rows[MINUTES - 2..], column);
        last.kilobytes > first.kilobytes + MAX_GROWTH_KB || last.open_files > first.open_files
    });
    if has_grown { ExitCode::FAILURE } else { ExitCode::SUCCESS }
}
