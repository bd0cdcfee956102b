//! Tests `wattrig init`, which writes a lab file and the lab's TLS certificates.

use std::os::unix::fs::MetadataExt;

use crate::bad_input::assert_refused;
use crate::support::agents::Agent;
use crate::support::{Bench, files};

#[test]
fn the_commands_that_init_prints_make_a_working_lab() {
    let bench = Bench::untimed();
    bench.set_env("WATTRIG_CACHE_DIR", bench.path("cache"));
    let printed = bench.run("init --days 20 -o lab").expect(0).stdout;
    let command = |name: &str| {
        printed
            .lines()
            .find_map(|line| {
                line.trim().strip_prefix("wattrig ").filter(|rest| rest.starts_with(name))
            })
            .unwrap()
    };
    let agent = Agent::spawn(&mut bench.command(&[], &command("agent").replace(":7447", ":0")));
    bench.write(
        "lab/lab.toml",
        bench.read("lab/lab.toml").replace("127.0.0.1:7447", &agent.address),
    );
    bench.run(command("doctor")).expect(0).says(&[
        "local-cpu cpu ready",
        "a certificate expires on",
        "the controller's",
    ]);
    for (file, _) in files(&bench.path("lab/tls")) {
        assert_eq!(file.metadata().unwrap().mode() & 0o077, 0, "{file:?}");
    }
}

#[test]
fn a_repeated_init_adds_and_renews_certificates_and_changes_nothing_else() {
    let bench = Bench::untimed();
    // Runs a command, checks that it prints `phrase`, and returns the names of the files that it
    // created or changed.
    let changed = |arguments: &str, phrase: &str| {
        let before = files(&bench.path(""));
        bench.run(arguments).expect(0).says(&[phrase]);
        let after = files(&bench.path(""))
            .into_iter()
            .filter(|(file, text)| before.get(file) != Some(text));
        Vec::from_iter(
            after.map(|(file, _)| file.file_name().unwrap().to_string_lossy().into_owned()),
        )
        .join(" ")
    };
    let all = "lab.toml .gitignore ca.crt ca.key controller.pem meter.pem pi4.pem";
    assert_eq!(changed("init pi4.lab --power meter.lab", "scp tls/hosts/pi4.pem pi4.lab:"), all);
    assert_eq!(changed("init pi4.lab --power meter.lab", "nothing was written"), "");
    std::fs::remove_file(bench.path("tls/hosts/meter.pem")).unwrap();
    assert_eq!(changed("init", "wattrig power-agent --listen 0.0.0.0:7448"), "meter.pem");
    assert_eq!(
        changed("init pi5.lab --days 29", "under [hosts]: pi5 = \"pi5.lab:7447\""),
        "pi5.pem"
    );
    bench.write(
        "lab.toml",
        bench.read("lab.toml").replace("[hosts]", "[hosts]\npi5 = 'pi5.lab:7447'"),
    );
    // The certificate of `pi5` is renewed, because it expires in 29 days.
    assert_eq!(changed("init", "For `pi5`"), "pi5.pem");
    bench.write(
        "lab.toml",
        bench.read("lab.toml").replace("pi4.lab", "10.0.0.4").replace("tls =", "# tls ="),
    );
    assert_eq!(changed("init", "as its first line: tls = "), "pi4.pem");

    bench.run("init -o other").expect(0);
    bench.write("mixed/tls/ca.key", bench.read("tls/ca.key"));
    bench.write("mixed/tls/ca.crt", bench.read("other/tls/ca.crt"));
    std::fs::remove_file(bench.path("other/tls/ca.key")).unwrap();
    let before = files(&bench.path(""));
    assert_refused(
        &bench,
        &[
            (
                "init pi4.elsewhere",
                [
                    "both 10.0.0.4:7447 and pi4.elsewhere:7447 are called `pi4`",
                    "give one of them another name",
                ],
            ),
            (
                "init good.lab ../x=pi",
                ["`../x` at pi:7447 is not a valid host", "[NAME=]HOST[:PORT]"],
            ),
            ("init good.lab me@pi", ["`me@pi` is not a valid host", "a DNS name or an IP address"]),
            ("init -o other", ["cannot read other/tls/ca.key", "move the folder tls away"]),
            ("init -o mixed", ["not the key of ca.crt", "put both"]),
        ],
    );
    assert!(files(&bench.path("")) == before);
}
