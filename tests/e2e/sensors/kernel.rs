//! The executable in a QEMU guest, on Debian's own `i2c-tiny-usb` and `i2c-dev` and that kernel's
//! `ina2xx`. Only the USB adapter and the chips are modelled.

use std::io::{self, BufRead, BufReader, Lines, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};

use super::bus::Bus;
use crate::support::meter::{Meter, assert_reads};
use crate::support::{Bench, WATTRIG};

const GUEST: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/e2e/guest");

/// Packs the guest's files, which are in `initrd`, with the executable and its libraries.
const PACK: &str = r#"
    cd initrd && mkdir bin dev proc sys
    cp "$1/busybox" bin/ && cp -r "$1/modules" "$2/init" . && strip -o wattrig "$3"
    cp --parents --dereference $(ldd wattrig | grep -o '/[^ ]*') .
    find . | "$1/busybox" cpio -o -H newc >../initrd.cpio"#;

struct Guest {
    qemu: Child,
    console: Lines<BufReader<ChildStdout>>,
    address: String,
}

impl Guest {
    fn boot(bench: &Bench, bus: Bus) -> Self {
        let parts = Path::new(env!("CARGO_TARGET_TMPDIR")).join("guest");
        assert!(
            Command::new(Path::new(GUEST).join("prepare")).arg(&parts).status().unwrap().success()
        );
        let mut pack = Command::new("sh");
        pack.args(["-ec", PACK, "pack"]).arg(&parts).args([GUEST, WATTRIG]);
        assert!(pack.current_dir(bench.path("")).status().unwrap().success());

        let adapter = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = adapter.local_addr().unwrap().port();
        std::thread::spawn(move || i2c_tiny_usb(adapter.accept()?.0, &bus));
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();

        let inside = |path: &str| -> PathBuf { parts.join("root").join(path) };
        let libraries = ["usr/lib/x86_64-linux-gnu", "lib/x86_64-linux-gnu"].map(inside);
        let mut qemu = Command::new(inside("usr/bin/qemu-system-x86_64"))
            .env("LD_LIBRARY_PATH", std::env::join_paths(libraries).unwrap())
            .env("QEMU_MODULE_DIR", inside("usr/lib/x86_64-linux-gnu/qemu"))
            .args("-accel tcg -m 512 -nodefaults -display none -serial stdio -no-reboot".split(' '))
            .args(
                ["usr/share/qemu", "usr/share/seabios"]
                    .map(|path| ["-L".into(), inside(path)])
                    .concat(),
            )
            .args(["-device", "e1000,netdev=net,romfile=", "-netdev"])
            .arg(format!("user,id=net,hostfwd=tcp:{address}-:7448"))
            .args(["-initrd", "initrd.cpio", "-kernel"])
            .arg(parts.join("vmlinuz"))
            .args(["-append", &format!("console=ttyS0 quiet panic=-1 adapter_port={port}")])
            .current_dir(bench.path(""))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let console = BufReader::new(qemu.stdout.take().unwrap()).lines();
        let mut guest = Self { qemu, console, address };
        guest.await_line("ready: i2c-tiny-usb");
        guest
    }

    /// `line` is as `guest/init` takes it.
    fn start_agent(&mut self, line: &str) -> Meter {
        writeln!(self.qemu.stdin.as_ref().unwrap(), "{line}").unwrap();
        self.await_line("listening on");
        Meter::reach(&self.address)
    }

    fn await_line(&mut self, words: &str) {
        let mut lines =
            self.console.by_ref().map_while(Result::ok).inspect(|line| println!("{line}"));
        assert!(lines.any(|line| line.contains(words)), "the guest stopped before `{words}`");
    }
}

impl Drop for Guest {
    fn drop(&mut self) {
        let _ = self.qemu.kill().and_then(|()| self.qemu.wait());
    }
}

/// Answers USB/IP's requests as the adapter's firmware does. All are control transfers.
fn i2c_tiny_usb(mut socket: TcpStream, bus: &Bus) -> io::Result<()> {
    const DEVICE: [u8; 18] =
        [18, 1, 0x10, 1, 0xff, 0, 0, 8, 0x03, 0x04, 0x31, 0xc6, 1, 2, 0, 0, 0, 1];
    const CONFIGURATION: [u8; 18] = [9, 2, 18, 0, 1, 1, 0, 0x80, 10, 9, 4, 0, 0, 0, 0, 0, 0, 0];
    const PLAIN_I2C_AND_SMBUS: u32 = 0x0eff_0009;
    const SUBMIT: u32 = 1;
    socket.set_nodelay(true)?;
    let (mut header, mut acknowledged) = ([0; 48], true);
    loop {
        socket.read_exact(&mut header)?;
        let field = |index: usize| u32::from_be_bytes(header.as_chunks().0[index]);
        let (command, inward) = (field(0), field(3) == 1);
        let length = if command == SUBMIT { field(6) as usize } else { 0 };
        let mut sent = vec![0; if inward { 0 } else { length }];
        socket.read_exact(&mut sent)?;

        let [.., kind, request, _, descriptor, address, _, _, _] = header;
        let is_vendors = kind & 0x60 == 0x40;
        let mut data = match (is_vendors, request) {
            (false, 6) if descriptor == 1 => DEVICE.into(),
            (false, 6) if descriptor == 2 => CONFIGURATION.into(),
            (true, 1) => PLAIN_I2C_AND_SMBUS.to_le_bytes().into(),
            (true, 3) => vec![if acknowledged { 1 } else { 2 }],
            (true, 4..=7) => {
                let word = if inward {
                    bus.read(address)
                } else {
                    bus.write(address, &sent).map(|()| [0; 2])
                };
                acknowledged = word.is_some();
                word.unwrap_or([0xff; 2]).into()
            }
            _ => Vec::new(),
        };
        data.truncate(if inward { length } else { 0 });
        // A reply's number is its command's plus 2.
        let fields =
            [command + 2, field(1), 0, 0, 0, 0, (data.len() + sent.len()) as u32, 0, 0, 0, 0, 0];
        socket.write_all(&[fields.map(u32::to_be_bytes).as_flattened(), &data].concat())?;
    }
}

#[test]
#[ignore = "needs Debian on x86-64, whose packages it downloads"]
fn chips_are_read_through_the_kernels_own_drivers() {
    let bench = Bench::new();
    let sensor = |name: &str, kind: &str, address: u8, keys: &str| {
        format!(
            "[sensors.{name}]\nkind = '{kind}'\nbus = '/dev/i2c-0'\naddress = {address}\n{keys}\n"
        )
    };
    let direct = |name, address| sensor(name, "ina219", address, "shunt = '0.1 ohm'");
    bench.write(
        "initrd/direct.toml",
        [direct("a", 0x40), direct("b", 0x41), direct("absent", 0x4f)].concat(),
    );
    let through_hwmon = [
        direct("held", 0x40),
        sensor("told", "hwmon", 0x41, "shunt = '0.1 ohm'"),
        sensor("untold", "hwmon", 0x42, ""),
    ];
    bench.write("initrd/hwmon.toml", through_hwmon.concat());
    let bus = Bus::new(&[(0x40, 0.4), (0x41, 0.32), (0x42, 0.32)]);
    let mut guest = Guest::boot(&bench, bus.clone());

    // The load's side of the shunt is 0.1 Ω times the current below 5 V.
    let meter = guest.start_agent("direct.toml");
    meter.readings("a", 10).iter().for_each(|reading| assert_reads(reading, 4.96, 0.4));
    meter.readings("b", 10).iter().for_each(|reading| assert_reads(reading, 4.968, 0.32));
    meter.fault("absent", "the INA219 does not answer");
    let description = meter.sensor("a").description;
    println!("{description}");
    assert!(description.starts_with("INA219, 0.1 ohm, up to 3.20 A"));
    let mut reset = false;
    meter.watch("a", |batch| {
        batch.readings.iter().for_each(|reading| assert_reads(reading, 4.96, 0.4));
        if !std::mem::replace(&mut reset, true) || batch.fault.is_some() {
            bus.reset(0x40);
        }
        batch.readings.iter().any(|reading| reading.after_reset).then_some(())
    });

    // The driver takes the shunt to be 10 mΩ, and so shows 3.2 A.
    let meter = guest.start_agent("hwmon.toml 0x40 0x41 0x42");
    meter.readings("told", 10).iter().for_each(|reading| assert_reads(reading, 4.968, 0.32));
    assert!(meter.fault("untold", "takes the shunt to be 0.01 ohm").help.contains("`shunt`"));
    let held = meter.fault("held", "the kernel's ina2xx driver holds the chip 0-0040");
    assert!(held.code == "bus-held" && held.help.contains("/0-0040/driver/unbind"), "{held:?}");
}
