//! Tests what wattrig does when it cannot write to standard output or standard error.

use std::fs::File;
use std::io::{BufRead, BufReader, PipeReader, PipeWriter, Write};
use std::process::{Output, Stdio};

use rustix::process::Signal;

use super::BRIEF;
use crate::support::agents::Agent;
use crate::support::{Bench, signal, wait_for_exit, wait_until};

fn full_disk() -> Stdio {
    File::options().write(true).open("/dev/full").unwrap().into()
}

fn closed_pipe() -> Stdio {
    std::io::pipe().unwrap().1.into()
}

/// Returns a full pipe. A write to it blocks for as long as the reader stays open and unread.
fn full_pipe() -> (PipeReader, PipeWriter) {
    let (reader, mut writer) = std::io::pipe().unwrap();
    rustix::io::ioctl_fionbio(&writer, true).unwrap();
    while writer.write(b".").is_ok() {}
    rustix::io::ioctl_fionbio(&writer, false).unwrap();
    (reader, writer)
}

/// Runs wattrig with `output` as its standard output. Returns the exit code and standard error.
fn run_into(bench: &Bench, arguments: &str, output: Stdio) -> (Option<i32>, String) {
    let Output { status, stderr, .. } =
        bench.command(&[], arguments).stdout(output).output().unwrap();
    (status.code(), String::from_utf8(stderr).unwrap())
}

#[test]
fn a_full_disk_gives_exit_code_4_and_a_closed_pipe_is_not_an_error() {
    let bench = Bench::untimed();
    let measure = format!("bench builtin:null -d sim:0ms {BRIEF} --repeats 2 -o out");
    let commands = [
        &measure,
        "export out --format csv",
        "report out",
        "report out --json",
        "compare out out",
        "inspect builtin:null",
        "completions bash",
        "--help",
    ];
    for command in commands {
        let (code, stderr) = run_into(&bench, command, full_disk());
        assert_eq!(code, Some(4), "{command}");
        assert!(stderr.contains("cannot write to standard output: No space left"), "{stderr}");
    }
    for command in [
        "export out --format csv",
        "export out --format perfetto -o /dev/stdout",
        "report out",
        "--help",
    ] {
        assert_eq!(run_into(&bench, command, closed_pipe()), (Some(0), String::new()), "{command}");
    }
    for format in ["csv", "perfetto"] {
        let export = format!("export out --format {format} -o /dev/full");
        bench.run(&export).expect(4).says(&["cannot write /dev/full", "No space left"]);
    }
}

#[test]
fn an_agent_keeps_serving_when_its_log_is_a_full_disk_or_a_closed_or_full_pipe() {
    let bench = Bench::untimed();
    let (_unread, full_pipe) = full_pipe();
    bench.set_env("WATTRIG_CACHE_DIR", bench.path("cache"));
    for log in [full_disk(), closed_pipe(), full_pipe.into()] {
        let mut command = bench.command(&[], "agent --listen 127.0.0.1:0");
        let mut child = command.stdout(Stdio::piped()).stderr(log).spawn().unwrap();
        let line = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let agent = Agent { child, address: line.strip_prefix("listening on ").unwrap().into() };
        bench.write(
            "lab.toml",
            format!("hosts.pi = '{}'\ndevices.a.at = 'pi/sim:0ms'", agent.address),
        );
        bench.run(&format!("bench builtin:null --lab lab.toml {BRIEF}")).expect(0);
    }
}

#[test]
fn a_signal_ends_a_command_that_waits_to_print() {
    let bench = Bench::untimed();
    bench.run(&format!("bench builtin:null -d sim:0ms {BRIEF} -o out")).expect(0);
    std::fs::remove_file(bench.path("out/results.json")).unwrap();
    let (_unread, pipe) = full_pipe();
    let mut report = bench.command(&[], "report out");
    let mut report = report.stdout(pipe.try_clone().unwrap()).stderr(pipe).spawn().unwrap();
    wait_until("the analysis", || bench.path("out/results.json").exists());
    signal(report.id(), Signal::TERM);
    wait_for_exit(&[report.id()]);
    // The exit code is 128 plus 15, the number of SIGTERM.
    assert_eq!(report.wait().unwrap().code(), Some(143));
}
