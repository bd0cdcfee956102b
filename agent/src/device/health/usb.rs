//! USB resets. A device keeps its number through one, so only the kernel's log shows them.

use std::fs::File;
use std::io::{ErrorKind, Read, Seek, SeekFrom};
use std::path::Path;

use rustix::fs::{Mode, OFlags};

/// Each read gives one record, which must fit.
const RECORD_BYTES: usize = 8192;

pub(super) struct KernelLog(File);

impl KernelLog {
    /// From now on. Most systems let only root read it.
    pub fn open(root: &Path) -> Option<Self> {
        let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let mut file =
            File::from(rustix::fs::open(root.join("dev/kmsg"), flags, Mode::empty()).ok()?);
        file.seek(SeekFrom::End(0)).ok()?;
        Some(Self(file))
    }

    /// One of `ports` for each time that it was reset or lost, since the last call. `None` if the
    /// log has overflowed meanwhile.
    pub fn resets(&mut self, ports: &[String]) -> Option<Vec<String>> {
        let (mut found, mut record) = (Vec::new(), [0; RECORD_BYTES]);
        loop {
            match self.0.read(&mut record) {
                Ok(0) => return Some(found),
                Ok(length) => {
                    let text = String::from_utf8_lossy(&record[..length]);
                    let reset = text.lines().filter_map(port_reset).map(String::from);
                    found.extend(reset.filter(|port| ports.contains(port)));
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock => return Some(found),
                Err(_) => return (!found.is_empty()).then_some(found),
            }
        }
    }
}

fn port_reset(line: &str) -> Option<&str> {
    let (port, event) = line.split_once(';')?.1.strip_prefix("usb ")?.split_once(": ")?;
    (event.starts_with("reset ") || event.starts_with("USB disconnect")).then_some(port)
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn only_new_resets_of_our_own_ports_count() {
        let root = tempfile::tempdir().unwrap();
        assert!(KernelLog::open(root.path()).is_none());
        let reset =
            "6,811,90,-;usb 2-1.4: reset SuperSpeed Gen 1 USB device number 4 using xhci_hcd";
        super::super::write(root.path(), "dev/kmsg", reset);
        let mut log = KernelLog::open(root.path()).unwrap();
        let lines = [
            reset,
            " DEVICE=c189:131",
            "6,812,91,-;usb 2-1.3: reset high-speed USB device number 5 using xhci_hcd",
            "6,813,92,-;usb 2-1.4: LPM exit latency is zeroed, disabling LPM.",
            "6,814,93,-;usb 2-1: USB disconnect, device number 2",
        ];
        let mut file = File::options().append(true).open(root.path().join("dev/kmsg")).unwrap();
        writeln!(file, "{}", lines.join("\n")).unwrap();
        let ports = ["2-1".into(), "2-1.4".into()];
        assert_eq!(log.resets(&ports).unwrap(), ["2-1.4", "2-1"]);
        assert_eq!(log.resets(&ports), Some(Vec::new()));
    }
}
