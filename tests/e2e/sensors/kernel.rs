//! Tests the INA219 sensors through the real drivers of Debian's kernel (`i2c-tiny-usb`, `i2c-dev`
//! and `ina2xx`), in a QEMU virtual machine. The USB-to-I2C adapter and the chips are simulated.

use std::io::{self, BufRead, BufReader, Lines, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use super::bus::Bus;
use crate::support::meter::{Meter, assert_reads};
use crate::support::{Bench, WATTRIG};

const GUEST_SCRIPTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/e2e/guest");

/// Builds the guest's root file system from the folder `initrd`, the executable and its libraries.
const PACK_SCRIPT: &str = r#"
    cd initrd && mkdir bin dev proc sys
    cp "$1/busybox" bin/ && cp -r "$1/modules" "$2/init" . && strip -o wattrig "$3"
    cp --parents --dereference $(ldd wattrig | grep -o '/[^ ]*') .
    find . | "$1/busybox" cpio -o -H newc >../initrd.cpio"#;

/// The virtual machine.
struct Guest {
    qemu: Child,
    console: Lines<BufReader<ChildStdout>>,
    /// Where the test reaches the power agent in the guest.
    address: String,
}

impl Guest {
    fn boot(bench: &Bench, bus: Bus) -> Self {
        let downloads = Path::new(env!("CARGO_TARGET_TMPDIR")).join("guest");
        assert!(
            Command::new(Path::new(GUEST_SCRIPTS).join("prepare"))
                .arg(&downloads)
                .status()
                .unwrap()
                .success()
        );
        let mut pack = Command::new("sh");
        pack.args(["-ec", PACK_SCRIPT, "pack"]).arg(&downloads).args([GUEST_SCRIPTS, WATTRIG]);
        assert!(pack.current_dir(bench.path("")).status().unwrap().success());

        let adapter = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = adapter.local_addr().unwrap().port();
        std::thread::spawn(move || serve_usb_adapter(adapter.accept()?.0, &bus));
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();

        let unpacked = downloads.join("root");
        let libraries =
            ["usr/lib/x86_64-linux-gnu", "lib/x86_64-linux-gnu"].map(|path| unpacked.join(path));
        let mut qemu = Command::new(unpacked.join("usr/bin/qemu-system-x86_64"))
            .env("LD_LIBRARY_PATH", std::env::join_paths(libraries).unwrap())
            .env("QEMU_MODULE_DIR", unpacked.join("usr/lib/x86_64-linux-gnu/qemu"))
            .args("-accel tcg -m 512 -nodefaults -display none -serial stdio -no-reboot".split(' '))
            .args(
                ["usr/share/qemu", "usr/share/seabios"]
                    .map(|path| ["-L".into(), unpacked.join(path)])
                    .concat(),
            )
            .args(["-device", "e1000,netdev=net,romfile=", "-netdev"])
            .arg(format!("user,id=net,hostfwd=tcp:{address}-:7448"))
            .args(["-initrd", "initrd.cpio", "-kernel"])
            .arg(downloads.join("vmlinuz"))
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

    /// Starts a power agent in the guest. `line` is the name of the agent's configuration file,
    /// followed by the addresses of the chips to bind to the `ina2xx` driver.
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

/// Acts as the firmware of an i2c-tiny-usb adapter. The guest reaches it through USB/IP, a protocol
/// that carries USB over TCP. Every request is a USB control transfer.
fn serve_usb_adapter(mut socket: TcpStream, bus: &Bus) -> io::Result<()> {
    const DEVICE_DESCRIPTOR: [u8; 18] =
        [18, 1, 0x10, 1, 0xff, 0, 0, 8, 0x03, 0x04, 0x31, 0xc6, 1, 2, 0, 0, 0, 1];
    const CONFIG_DESCRIPTOR: [u8; 18] = [9, 2, 18, 0, 1, 1, 0, 0x80, 10, 9, 4, 0, 0, 0, 0, 0, 0, 0];
    const PLAIN_I2C_AND_SMBUS: u32 = 0x0eff_0009;
    const SUBMIT_COMMAND: u32 = 1;
    // The first request is USB's own, and the others are the adapter's.
    const GET_DESCRIPTOR: u8 = 6;
    const GET_FUNCTIONS: u8 = 1;
    const GET_STATUS: u8 = 3;
    const FIRST_I2C_TRANSFER: u8 = 4;
    const LAST_I2C_TRANSFER: u8 = 7;
    socket.set_nodelay(true)?;
    let mut header = [0; 48];
    let mut acknowledged = true;
    loop {
        socket.read_exact(&mut header)?;
        let fields: [u32; 7] = std::array::from_fn(|i| u32::from_be_bytes(header.as_chunks().0[i]));
        let [command, sequence, _, direction, _, _, buffer_length] = fields;
        let is_read = direction == 1;
        let length = if command == SUBMIT_COMMAND { buffer_length as usize } else { 0 };
        let mut sent = vec![0; if is_read { 0 } else { length }];
        socket.read_exact(&mut sent)?;

        let [.., request_type, request, _, descriptor, address, _, _, _] = header;
        let is_vendor_request = request_type & 0x60 == 0x40;
        let mut data = match (is_vendor_request, request) {
            (false, GET_DESCRIPTOR) if descriptor == 1 => DEVICE_DESCRIPTOR.into(),
            (false, GET_DESCRIPTOR) if descriptor == 2 => CONFIG_DESCRIPTOR.into(),
            (true, GET_FUNCTIONS) => PLAIN_I2C_AND_SMBUS.to_le_bytes().into(),
            (true, GET_STATUS) => vec![if acknowledged { 1 } else { 2 }],
            (true, FIRST_I2C_TRANSFER..=LAST_I2C_TRANSFER) => {
                let word = if is_read {
                    bus.read(address)
                } else {
                    bus.write(address, &sent).map(|()| [0; 2])
                };
                acknowledged = word.is_some();
                word.unwrap_or([0xff; 2]).into()
            }
            _ => Vec::new(),
        };
        data.truncate(if is_read { length } else { 0 });
        // The code of a reply is the code of its command plus 2.
        let transferred = (data.len() + sent.len()) as u32;
        let reply = [command + 2, sequence, 0, 0, 0, 0, transferred, 0, 0, 0, 0, 0];
        socket.write_all(&[reply.map(u32::to_be_bytes).as_flattened(), &data].concat())?;
    }
}

fn sensor(name: &str, kind: &str, address: u8, keys: &str) -> String {
    format!("[sensors.{name}]\nkind = '{kind}'\nbus = '/dev/i2c-0'\naddress = {address}\n{keys}\n")
}

fn ina219(name: &str, address: u8) -> String {
    sensor(name, "ina219", address, "shunt = '0.1 ohm'")
}

#[test]
#[ignore = "needs Debian on x86-64, whose packages it downloads"]
fn chips_are_read_through_the_kernels_own_drivers() {
    let bench = Bench::timed();
    bench.write(
        "initrd/direct.toml",
        [ina219("a", 0x40), ina219("b", 0x41), ina219("absent", 0x4f)].concat(),
    );
    let through_hwmon = [
        ina219("held", 0x40),
        sensor("with-shunt", "hwmon", 0x41, "shunt = '0.1 ohm'"),
        sensor("no-shunt", "hwmon", 0x42, ""),
    ];
    bench.write("initrd/hwmon.toml", through_hwmon.concat());
    let bus = Bus::new(&[(0x40, 0.4), (0x41, 0.32), (0x42, 0.32)]);
    let mut guest = Guest::boot(&bench, bus.clone());

    // The voltage at the load is 5 V, less the current times the shunt's 0.1 Ω.
    let meter = guest.start_agent("direct.toml");
    meter.readings("a", 10).iter().for_each(|reading| assert_reads(reading, 4.96, 0.4));
    meter.readings("b", 10).iter().for_each(|reading| assert_reads(reading, 4.968, 0.32));
    meter.fault("absent", "the INA219 does not answer");
    let description = meter.sensor("a").description;
    println!("{description}");
    assert!(description.starts_with("INA219, 0.1 ohm, up to 3.20 A"));
    bus.assert_reset_is_reported(&meter, "a");

    // The kernel's driver assumes a shunt of 10 mΩ, so its own files show 3.2 A.
    let meter = guest.start_agent("hwmon.toml 0x40 0x41 0x42");
    meter.readings("with-shunt", 10).iter().for_each(|reading| assert_reads(reading, 4.968, 0.32));
    assert!(meter.fault("no-shunt", "assumes a shunt of 0.01 ohm").help.contains("`shunt`"));
    let held = meter.fault("held", "the kernel's ina2xx driver holds the chip 0-0040");
    assert!(held.code == "bus-held" && held.help.contains("/0-0040/driver/unbind"), "{held:?}");
}
