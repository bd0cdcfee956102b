//! Checks one host for `wattrig doctor`: its agent, its certificate, its clock and its health.

use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;
use wattrig_analysis::findings::{Finding, Severity};
use wattrig_analysis::notation::time;
use wattrig_analysis::{Alignment, HostHealth};
use wattrig_proto::tls::{RENEWAL_HELP, utc_date};
use wattrig_types::{Fault, nanos};

use super::{AgentKind, DoctorReport};
use crate::admin::init::RENEWAL_MARGIN;
use crate::lab::{HealthReader, Host, Prober};

/// A host's clock is aligned from this many bursts (quick series) of clock probes.
const PROBE_BURSTS: usize = 5;
const BURST_INTERVAL: Duration = Duration::from_millis(250);
/// An alignment's bound above this gets a warning. One default INA219 reading takes about as long.
const MAX_ALIGNMENT_ERROR: Duration = Duration::from_millis(5);

#[derive(Debug, Default, Serialize)]
pub struct HostCheck {
    pub name: String,
    pub address: String,
    /// `None` if the agent could not be asked.
    pub agent: Option<AgentKind>,
    pub version: Option<String>,
    /// The date on which the agent's certificate expires. `None` without TLS.
    pub certificate_expires: Option<String>,
    /// The largest possible error in mapping the host's clock to the controller's.
    pub alignment_bound_ns: Option<i64>,
    /// Only a device agent reports its host's health.
    pub health: Option<HostHealth>,
    /// The names of all the real devices that the agent can open, even if not in the lab file.
    pub offers: Vec<String>,
}

impl DoctorReport {
    /// Returns a report on one host and its sensors. It does not check the host's devices.
    pub(super) async fn for_host(host: Host) -> Self {
        let mut report = Self::default();
        let name = host.name.clone();
        let mut check = HostCheck { name, address: host.address.clone(), ..HostCheck::default() };
        if let Err(fault) = report.check_host(&host, &mut check).await {
            report.faults.push(fault);
        }
        Self { hosts: vec![check], ..report }
    }

    async fn check_host(&mut self, host: &Host, check: &mut HostCheck) -> Result<(), Fault> {
        host.clone().check_name_leads_to_one_agent().await?;
        let info = host.describe().await?;
        check.version = Some(info.version);
        if let Some(Ok(expires)) = info.certificate_expires_unix_s.map(Timestamp::from_second) {
            check.certificate_expires = Some(utc_date(expires));
            self.check_expiry(expires, &format!("the certificate of the host `{}`", host.name));
        }
        if let Some(credentials) = &host.tls {
            self.check_expiry(credentials.expires, "the controller's certificate");
        }

        let Some(devices) = host.list_devices().await? else {
            self.check_sensors(host).await?; // Only a power agent has no list of devices.
            check.agent = Some(AgentKind::Power);
            return self.check_clock(host, check).await;
        };
        check.agent = Some(AgentKind::Device);
        let real = devices.into_iter().filter(|device| !device.simulated);
        let usable = real.filter(|device| device.unavailable.is_none());
        check.offers = usable.map(|device| device.name).collect();
        // The health is measured over the time that the check of the clock takes.
        let simulated = false; // Whether any of the devices is simulated. None of `offers` is.
        let mut reader = HealthReader::new(host.clone(), check.offers.clone(), simulated);
        reader.read().await; // The next `read` returns the health since this one.
        self.check_clock(host, check).await?;
        let mut health = HostHealth::unknown(&host.name);
        if let Some(row) = reader.read().await {
            let span = row.start_ns..row.end_ns;
            health = HostHealth::during(&host.name, &[row], &span);
        }
        for Finding { severity, message, help, .. } in check.health.insert(health).findings() {
            let list =
                if severity == Severity::Invalid { &mut self.faults } else { &mut self.warnings };
            list.push(Fault::new(message, help));
        }
        Ok(())
    }

    fn check_expiry(&mut self, expires: Timestamp, title: &str) {
        if expires < Timestamp::now() + RENEWAL_MARGIN {
            let message = format!("a certificate expires on {}: {title}", utc_date(expires));
            self.warnings.push(Fault::new(message, RENEWAL_HELP));
        }
    }

    async fn check_clock(&mut self, host: &Host, check: &mut HostCheck) -> Result<(), Fault> {
        let mut prober = Prober::new(host);
        let mut probes = Vec::new();
        prober.send_burst(&mut probes).await?;
        for _ in 1..PROBE_BURSTS {
            tokio::time::sleep(BURST_INTERVAL).await;
            prober.send_burst(&mut probes).await?;
        }
        let clock = format!("the clock of `{}`", host.name);
        let alignment = Alignment::fit(&probes).map_err(|error| {
            let help = "do not suspend the host, and do not migrate it if it is a virtual \
                        machine; if this happens again, the host's clock source is faulty";
            Fault::with_cause(format!("{clock} cannot be aligned"), &error, help)
        })?;
        let span = probes[0].sent_ns..probes[probes.len() - 1].returned_ns;
        let (_, bound) = alignment.offset_and_bound_in(&span); // `bound` is the largest error.
        check.alignment_bound_ns = Some(nanos(bound));
        if bound > MAX_ALIGNMENT_ERROR {
            self.warnings.push(Fault::new(
                format!("{clock} can be aligned only to within {}", time(nanos(bound) as f64)),
                "the slow network link to this host widens the bounds on energy, and adds to \
                 every latency: use a cable, not Wi-Fi",
            ));
        }
        Ok(())
    }
}
