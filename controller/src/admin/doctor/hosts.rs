//! Checks one host: its agent, its certificate, its clock and its health.

use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;
use wattrig_analysis::findings::{Finding, Severity};
use wattrig_analysis::notation::time;
use wattrig_analysis::{Alignment, HostHealth};
use wattrig_proto::tls::{RENEW, day};
use wattrig_types::{Fault, nanos};

use super::DoctorReport;
use crate::admin::init::NEAR_EXPIRY;
use crate::lab::{HealthWatch, Host, Prober};

const BURSTS: usize = 5;
const BURST_EVERY: Duration = Duration::from_millis(250);
/// An INA219's reading at its default rate lasts about this long.
const WIDE_BOUND: Duration = Duration::from_millis(5);

#[derive(Debug, Default, Serialize)]
pub struct HostCheck {
    pub name: String,
    pub address: String,
    /// `None` if it cannot be asked.
    pub agent: Option<AgentKind>,
    pub version: Option<String>,
    /// The day, or `None` without TLS.
    pub certificate_expires: Option<String>,
    pub alignment_bound_ns: Option<i64>,
    /// A device agent's.
    pub health: Option<HostHealth>,
    /// Its real devices that can be opened, whether or not the file names them.
    pub offers: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum AgentKind {
    Device,
    Power,
}

impl DoctorReport {
    /// With no devices.
    pub(super) async fn of_host(host: Host) -> Self {
        let mut this = Self::default();
        let mut check = HostCheck {
            name: host.name.clone(),
            address: host.address.clone(),
            ..HostCheck::default()
        };
        if let Err(fault) = this.check_host(&host, &mut check).await {
            this.faults.push(fault);
        }
        Self { hosts: vec![check], ..this }
    }

    async fn check_host(&mut self, host: &Host, check: &mut HostCheck) -> Result<(), Fault> {
        host.clone().check_is_one_agent().await?;
        let info = host.describe().await?;
        let expires =
            info.certificate_expires_unix_s.and_then(|at| Timestamp::from_second(at).ok());
        (check.version, check.certificate_expires) = (Some(info.version), expires.map(day));
        let own = host.tls.as_ref().map(|tls| tls.expires);
        for (whose, expires) in
            [(format!("that of `{}`", host.name), expires), ("the controller's".into(), own)]
        {
            if let Some(expires) = expires.filter(|&at| at < Timestamp::now() + NEAR_EXPIRY) {
                self.warnings.push(Fault::new(
                    format!("a certificate expires on {}: {whose}", day(expires)),
                    RENEW,
                ));
            }
        }

        let Some(devices) = host.list_devices().await? else {
            self.check_sensors(host).await?;
            check.agent = Some(AgentKind::Power);
            return self.check_clock(host, check).await;
        };
        check.agent = Some(AgentKind::Device);
        let usable =
            devices.into_iter().filter(|device| !device.simulated && device.unavailable.is_none());
        check.offers = usable.map(|device| device.name).collect();
        let mut watch = HealthWatch::new(host.clone(), check.offers.clone(), false);
        watch.read().await;
        self.check_clock(host, check).await?;
        let health = match watch.read().await {
            Some(row) => HostHealth::over(
                &host.name,
                std::slice::from_ref(&row),
                &(row.start_ns..row.end_ns),
            ),
            None => HostHealth::unknown(&host.name),
        };
        for Finding { severity, message, help, .. } in check.health.insert(health).findings() {
            let list =
                if severity == Severity::Invalid { &mut self.faults } else { &mut self.warnings };
            list.push(Fault::new(message, help));
        }
        Ok(())
    }

    async fn check_clock(&mut self, host: &Host, check: &mut HostCheck) -> Result<(), Fault> {
        let (mut prober, mut probes) = (Prober::new(host), Vec::new());
        prober.send_burst(&mut probes).await?;
        for _ in 1..BURSTS {
            tokio::time::sleep(BURST_EVERY).await;
            prober.send_burst(&mut probes).await?;
        }
        let clock = format!("the clock of `{}`", host.name);
        let alignment = Alignment::fit(&probes).map_err(|error| {
            let help = "keep the host from sleeping or migrating; if it recurs, its clock source is faulty";
            Fault::caused(format!("{clock} cannot be aligned"), &error, help)
        })?;
        let (_, bound) = alignment.over(&(probes[0].sent_ns..probes[probes.len() - 1].returned_ns));
        check.alignment_bound_ns = Some(nanos(bound));
        if bound > WIDE_BOUND {
            self.warnings.push(Fault::new(
                format!("{clock} can be aligned only to within {}", time(nanos(bound) as f64)),
                "that slow link widens the bounds on energy, and is in every latency: use a cable, not Wi-Fi",
            ));
        }
        Ok(())
    }
}
