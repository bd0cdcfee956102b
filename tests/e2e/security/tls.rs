//! Tests mutual TLS between controllers and agents. OpenSSL and gRPC's Python library act as
//! independent clients, through `peer.py`.

use std::io::Read;
use std::net::TcpStream;
use std::process::Command;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};
use wattrig_proto::tls::Authority;

use crate::support::agents::Agent;
use crate::support::python::{PIP_INSTALL, in_repository, install_once, run_checked};
use crate::support::{Bench, descendants};

const GRPC: &str =
    "grpcio==1.86.1 grpcio-health-checking==1.86.0 grpcio-reflection==1.86.0 protobuf==7.37.1";
const QUICK_BENCH: &str = "bench builtin:null -t 0s --set warmup=0s --lab lab.toml";

/// Starts an agent with the certificate of the host `pi`. `kind` is `agent` or `power-agent`.
fn start(bench: &Bench, kind: &str) -> Agent {
    bench.write("agent.toml", "cache_dir = 'cache'");
    bench.write("power-agent.toml", "sensors.x = { kind = 'hwmon', path = 'chip' }");
    let arguments =
        format!("{kind} --listen 127.0.0.1:0 --config {kind}.toml --tls tls/hosts/pi.pem");
    Agent::spawn(&mut bench.command(&[], &arguments))
}

/// Creates one lab in the working folder, and a second lab in the folder `other`.
fn two_labs() -> Bench {
    let bench = Bench::untimed();
    for folder in [".", "other"] {
        bench.run(&format!("init pi=127.0.0.1 -o {folder}")).expect(0);
    }
    bench
}

fn authority(bench: &Bench) -> Authority {
    Authority::parse(&bench.read("tls/ca.key"), bench.read("tls/ca.crt")).unwrap()
}

/// Runs `peer.py`, and returns what it prints.
fn peer(bench: &Bench, arguments: &str) -> String {
    let mut python = Command::new("python3");
    python.arg(in_repository("tests/e2e/security/peer.py")).args(arguments.split_whitespace());
    run_checked(
        python.current_dir(bench.path("")).env("PYTHONPATH", install_once(GRPC, PIP_INSTALL)),
    )
}

#[test]
fn both_agents_admit_their_labs_controller_and_nobody_else() {
    let bench = two_labs();
    let yesterday = Timestamp::now() - Duration::from_secs(24 * 3600);
    bench.write("expired.pem", authority(&bench).for_controller(yesterday).unwrap());
    let cases = [
        ("tls/controller.pem", "admitted"),
        ("", "certificate required"),
        ("other/tls/controller.pem", "unknown ca"),
        ("expired.pem", "certificate expired"),
        ("tls/hosts/pi.pem", "unsupported certificate"),
    ];
    for agent in ["agent", "power-agent"].map(|kind| start(&bench, kind)) {
        for (certificate, want) in cases {
            let output =
                peer(&bench, &format!("handshake {} tls/ca.crt {certificate}", agent.address));
            assert!(output.contains(want), "{certificate}: {output}");
        }
    }
}

#[test]
fn grpc_health_and_reflection_work_with_an_independent_client() {
    let bench = two_labs();
    for (kind, service) in
        [("agent", "wattrig.v1.DeviceAgent"), ("power-agent", "wattrig.v1.PowerAgent")]
    {
        let agent = start(&bench, kind);
        let output = peer(&bench, &format!("grpc {} tls/ca.crt tls/controller.pem", agent.address));
        let health = json!({"": "SERVING", "wattrig.v1.Host": "SERVING", service: "SERVING"});
        assert_eq!(
            output.parse::<Value>().unwrap(),
            json!({"health": health, "version": env!("CARGO_PKG_VERSION")})
        );
    }
}

#[test]
fn the_controller_reports_the_cause_and_the_fix_of_each_tls_failure() {
    let bench = two_labs();
    let yesterday = Timestamp::now() - Duration::from_secs(24 * 3600);
    bench.write("expired.pem", authority(&bench).for_controller(yesterday).unwrap());
    // This file trusts this lab's hosts, but has the certificate of the other lab's controller.
    bench.write("stranger.pem", bench.read("other/tls/controller.pem") + &bench.read("tls/ca.crt"));
    let (agent, plain) = (
        start(&bench, "agent"),
        Agent::spawn(&mut bench.command(&[], "agent --listen 127.0.0.1:0 --config agent.toml")),
    );
    let address = &agent.address;
    let renamed = agent.address.replace("127.0.0.1", "localhost");
    let cases = [
        (
            "",
            address,
            ["only a controller with its lab's certificate", "tls = \"tls/controller.pem\""],
        ),
        (
            "other/tls/controller.pem",
            address,
            ["its certificate belongs to another lab", "one `wattrig init`"],
        ),
        (
            "stranger.pem",
            address,
            ["finds that this controller's certificate is from another lab", "one `wattrig init`"],
        ),
        ("expired.pem", address, ["expired.pem: it expired on", "renews"]),
        (
            "tls/hosts/pi.pem",
            address,
            ["it is a host's certificate, not a controller's", "tls/controller.pem"],
        ),
        ("tls/ca.crt", address, ["it has no private key", "tls/controller.pem"]),
        ("absent.pem", address, ["cannot read the certificate absent.pem", "tls/controller.pem"]),
        (
            "tls/controller.pem",
            &renamed,
            ["its certificate is for another address", "wattrig init"],
        ),
        ("tls/controller.pem", &plain.address, ["it does not use TLS", "--tls"]),
    ];
    let write_lab = |certificate: &str, address: &str| {
        let tls =
            if certificate.is_empty() { String::new() } else { format!("tls = '{certificate}'") };
        bench.write(
            "lab.toml",
            format!("{tls}\nhosts.pi = '{address}'\ndevices.a.at = 'pi/sim:1ms'"),
        );
    };
    for (certificate, address, phrases) in cases {
        write_lab(certificate, address);
        bench.run(QUICK_BENCH).expect(2).says(&phrases);
    }
    bench
        .run("agent --tls tls/controller.pem")
        .expect(2)
        .says(&["it is for a controller, not for a host"]);

    // The agent closes connections that send nothing, the oldest first. They must not block a real
    // controller.
    let mut silent = Vec::from_iter((0..300).map(|_| TcpStream::connect(address).unwrap()));
    write_lab("tls/controller.pem", address);
    bench.run(QUICK_BENCH).expect(0);
    silent[0].set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    assert_eq!(silent[0].read(&mut [0]).unwrap(), 0);
}

#[test]
fn the_embedded_lab_admits_only_its_own_controller() {
    let bench = two_labs();
    let running =
        bench.start("bench builtin:null -d sim:coral -t 1h --set idle=100ms -o out").reach("timed");
    let hosts = bench.json("out/study.json")["lab"]["hosts"].as_object().unwrap().clone();
    assert_eq!(hosts.len(), 2);
    // This folder has all the files of the embedded agents. Other users cannot read it, and an
    // agent's certificate from it does not admit a client.
    let folder = bench.path("tmp").read_dir().unwrap().next().unwrap().unwrap().path();
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&folder.metadata().unwrap()) & 0o777, 0o700);
    let own = folder.join("agent-0.pem").display().to_string();
    for address in hosts.values().map(|address| address.as_str().unwrap()) {
        bench.write("lab.toml", format!("hosts.pi = '{address}'\ndevices.a.at = 'pi/sim:1ms'"));
        bench.run(QUICK_BENCH).expect(2).says(&["only a controller with its lab's certificate"]);
        for (certificate, want) in
            [("tls/controller.pem", "unknown ca"), (&own, "unsupported certificate")]
        {
            assert!(
                peer(&bench, &format!("handshake {address} {own} {certificate}")).contains(want)
            );
        }
    }
    // The device agent, its worker and the power agent are all still running.
    assert_eq!(descendants(running.child.id()).len(), 3);
}
