//! Whether either agent's memory or open files grow over 20 minutes. One run lasts all that time, on
//! a simulated stick with its sensor, while short runs come and go on another. It fails if they grow.

#[allow(dead_code, reason = "shared with the end-to-end tests")]
#[path = "../tests/e2e/support/mod.rs"]
mod support;

use std::process::{ExitCode, Stdio};
use std::time::{Duration, Instant};

use support::agents::Agent;
use support::{Bench, descendants};

const MINUTES: usize = 20;
/// The allocator's own comings and goings. A leak of 3 bytes for each query would be more.
const SLACK_KB: usize = 1024;

/// Kilobytes and open files. Pages of files are left out: the kernel drops those when it likes,
/// which would hide a leak.
fn usage(process: u32) -> [usize; 2] {
    let kilobytes = |key| support::usage::bytes(process, key).unwrap() as usize / 1024;
    let files = std::fs::read_dir(format!("/proc/{process}/fd")).unwrap().count();
    [["RssAnon", "RssShmem", "VmSwap"].map(kilobytes).iter().sum(), files]
}

/// Writes `lab.toml`, with TLS, and the devices `long` and `short`.
fn start_lab(bench: &Bench) -> [Agent; 2] {
    bench.run("init").expect(0);
    let [mut sticks, mut sensors, mut devices] = [const { String::new() }; 3];
    for name in ["long", "short"] {
        sticks += &format!("devices.{name} = {{ kind = 'sim:coral', wire = '{name}' }}\n");
        sensors += &format!(
            "sensors.{name} = {{ kind = 'sim:ina219', wire = '{name}', shunt = '0.1 ohm' }}\n"
        );
        devices += &format!("devices.{name} = {{ at = 'pi/{name}', sensor = 'meter/{name}' }}\n");
    }
    bench.set("WATTRIG_CACHE_DIR", bench.path("cache"));
    bench.unset("WATTRIG_SYSTEM_ROOT");
    let [pi, meter] = [("agent", sticks), ("power-agent", sensors)].map(|(kind, config)| {
        bench.write("agent.toml", config);
        let arguments =
            format!("{kind} --listen 127.0.0.1:0 --tls tls/hosts/local.pem --config agent.toml");
        Agent::spawn(&mut bench.command(&[], &arguments))
    });
    let hosts = format!("hosts = {{ pi = '{}', meter = '{}' }}", pi.address, meter.address);
    bench.write("lab.toml", format!("tls = 'tls/controller.pem'\n{hosts}\n{devices}"));
    [pi, meter]
}

fn main() -> ExitCode {
    let bench = Bench::new();
    let [pi, meter] = start_lab(&bench);
    let run =
        |keys: &str| format!("bench builtin:mobilenet-v1 --lab lab.toml --set retries=0 {keys}");
    let mut long = bench.command(&[], &run(&format!("-d long -t {}m -o long-run", MINUTES + 2)));
    let mut long = long.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();

    println!("kB of its own and open files, with SIMULATED sticks and sensors");
    println!(
        "{:>6}{:>16}{:>16}{:>16}{:>12}",
        "minute", "device agent", "its worker", "power agent", "short runs"
    );
    let (start, mut short_runs, mut rows) = (Instant::now(), 0, Vec::new());
    // The first minute is for settling.
    for minute in 0..=MINUTES {
        while start.elapsed() < Duration::from_secs(60 * minute as u64 + 55) {
            let ended = bench.run(&run(&format!(
                "-d short -t 1s --set idle=300ms --set warmup=0s -o short-{short_runs}"
            )));
            assert!(matches!(ended.code, Some(0 | 3)), "{ended:?}");
            short_runs += 1;
        }
        // For the last one's connections to close.
        std::thread::sleep(Duration::from_secs(2));
        let row = [pi.child.id(), descendants(pi.child.id())[0], meter.child.id()].map(usage);
        let entries = row.map(|[kilobytes, files]| format!("{kilobytes:>11}{files:>5}")).concat();
        println!("{minute:>6}{entries}{short_runs:>12}");
        rows.push(row);
    }
    assert!(matches!(long.wait().unwrap().code(), Some(0 | 3)));
    println!("the long run timed {} samples", bench.cell("long-run")["per_run"][0]["samples"]);

    // The least of a few looks, since one may catch a file that is being read.
    let least = |rows: &[[[usize; 2]; 3]], process: usize, what: usize| {
        rows.iter().map(|row| row[process][what]).min().unwrap()
    };
    let (first, last) = (&rows[..3], &rows[MINUTES - 2..]);
    let has_grown = |process| {
        least(last, process, 0) > least(first, process, 0) + SLACK_KB
            || least(last, process, 1) > least(first, process, 1)
    };
    if (0..3).any(has_grown) { ExitCode::FAILURE } else { ExitCode::SUCCESS }
}
