//! Finds USB resets in the kernel's log. Nothing else shows them: a stick keeps its device number.

use std::fs::File;
use std::io::{ErrorKind, Read, Seek, SeekFrom};
use std::path::Path;

use rustix::fs::{Mode, OFlags};

/// Each read of the log gives one record, and fails if the record does not fit in the buffer.
const MAX_RECORD_BYTES: usize = 8192;

pub(super) struct KernelLog(File);

impl KernelLog {
    /// Opens the log at its end. Returns `None` if it cannot be read: most systems allow only root.
    pub fn open(filesystem_root: &Path) -> Option<Self> {
        let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let path = filesystem_root.join("dev/kmsg");
        let mut file = File::from(rustix::fs::open(path, flags, Mode::empty()).ok()?);
        file.seek(SeekFrom::End(0)).ok()?;
        Some(Self(file))
    }

    /// Returns the port of each reset or disconnection on `ports` since the last call. `None` means
    /// that none was found, but that the log has overflowed, so some may have been missed.
    pub fn new_resets(&mut self, ports: &[String]) -> Option<Vec<String>> {
        let mut found = Vec::new();
        let mut record = [0; MAX_RECORD_BYTES];
        loop {
            match self.0.read(&mut record) {
                Ok(0) => return Some(found),
                Ok(length) => {
                    let text = String::from_utf8_lossy(&record[..length]);
                    let reset_ports = text.lines().filter_map(port_of_reset).map(String::from);
                    found.extend(reset_ports.filter(|port| ports.contains(port)));
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock => return Some(found),
                Err(_) => return (!found.is_empty()).then_some(found),
            }
        }
    }
}

/// Returns the port of a reset or a disconnection. A line is like `HEADER;usb 2-1.4: reset …`.
fn port_of_reset(line: &str) -> Option<&str> {
    let (_, message) = line.split_once(';')?;
    let (port, event) = message.strip_prefix("usb ")?.split_once(": ")?;
    (event.starts_with("reset ") || event.starts_with("USB disconnect")).then_some(port)
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn only_new_resets_of_the_given_ports_count() {
        let root = tempfile::tempdir().unwrap();
        assert!(KernelLog::open(root.path()).is_none());
        let reset =
            "6,811,90,-;usb 2-1.4: reset SuperSpeed Gen 1 USB device number 4 using xhci_hcd";
        std::fs::create_dir(root.path().join("dev")).unwrap();
        std::fs::write(root.path().join("dev/kmsg"), format!("{reset}\n")).unwrap();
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
        assert_eq!(log.new_resets(&ports).unwrap(), ["2-1.4", "2-1"]);
        assert_eq!(log.new_resets(&ports), Some(Vec::new()));
    }
}
