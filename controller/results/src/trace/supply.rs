//! A supply whose voltage falls as its current rises.
//!
//! It is taken to be a steady source behind a resistance R. A mean voltage times a mean current is
//! then above the mean power, by R times the variance of the current.

use std::time::Duration;

use itertools::Itertools;
use wattrig_types::Ohms;

use super::{Span, Trace, Window};
use crate::statistics::{covariance, deviation, mean, slope};

/// The supply's resistance is capped by a fit to means over blocks. A block has at least this many
/// probes and lasts at least this long, so that the load's bursts average out in it.
const MIN_BLOCK_PROBES: usize = 4;
const MIN_BLOCK: Duration = Duration::from_millis(200);
/// In standard errors of that fit.
const MAX_EXCESS_OVER_FIT: f64 = 2.5;
/// A window's voltage comes from this many probes on either side of it.
const NEAR_PROBES: usize = 16;
/// A fall in the voltage is real if it is this many times its standard error.
const MIN_SIGNIFICANCE: f64 = 3.0;

/// The voltages and currents of the readings in some span.
struct Readings {
    volts: Vec<f64>,
    amps: Vec<f64>,
}

impl Trace {
    /// Only probes read the voltage. This gives each reading the voltage that the nearby probes
    /// show for a current such as its own.
    pub fn with_fitted_voltage(mut self) -> Self {
        if !self.has_probes() {
            return self;
        }
        self.supply_ohms = self.fitted_resistance().unwrap_or(0.0);
        let probes = self.windows.iter().filter(|window| window.probe);
        let unloaded: Vec<f64> = probes.filter_map(|probe| self.unloaded_volts(probe)).collect();
        let mut probes_so_far: usize = 0;
        for window in &mut self.windows {
            probes_so_far += usize::from(window.probe);
            let end = (probes_so_far + NEAR_PROBES).min(unloaded.len());
            let near = &unloaded[probes_so_far.saturating_sub(NEAR_PROBES).min(end)..end];
            let Some((source, amps)) = mean(near.iter().copied()).zip(window.amps) else {
                continue;
            };
            let scatter = near.iter().fold(0.0, |most, volts| (volts - source).abs().max(most));
            let watts = (source - self.supply_ohms * amps) * amps;
            window.watts = window.watts.moved_to(watts).widened_by(scatter * amps.abs());
        }
        self.with_range_renewed()
    }

    /// The watts by which the readings' mean is too high, for the load that varies within them.
    pub(crate) fn soft_supply_bias(&self, span: &Span, idle: Option<&Span>) -> f64 {
        let bias = match self.has_probes() {
            true => self.bias_by_probes(span),
            false => idle.and_then(|idle| self.bias_by_voltage(span, idle)),
        };
        bias.unwrap_or(0.0).max(0.0)
    }

    /// The current at the voltage's deepest dips. They show peaks that a window averages away. If the
    /// supply's resistance cannot be measured, that of the `shunt` alone gives the most it can be.
    pub(crate) fn peak_amps_by_voltage(
        &self,
        span: &Span,
        idle: &Span,
        shunt: Option<Ohms>,
    ) -> Option<f64> {
        let busy = Readings::new(self.inside(span));
        let idle = Readings::new(self.inside(idle));
        let ohms = busy.resistance_from(&idle).or(shunt.map(|shunt| shunt.0))?;
        let dip = idle.dip()? - busy.dip()?;
        Some(mean(idle.amps)? + dip / ohms)
    }

    /// What the supply would give with no load, going by one probe.
    pub(super) fn unloaded_volts(&self, probe: &Window) -> Option<f64> {
        Some(probe.volts? + self.supply_ohms * probe.amps?)
    }

    /// If only the load moves the voltage, the probes' voltage varies R times as much as their
    /// current. A supply's own ripple would inflate that ratio, so a fit to block means caps it.
    fn fitted_resistance(&self) -> Option<f64> {
        let probes = Readings::new(self.windows.iter().filter(|window| window.probe));
        let ratio = deviation(probes.volts)? / deviation(probes.amps).filter(|amps| *amps > 0.0)?;
        let Some(fit) = slope(&self.block_means()) else { return Some(ratio) };
        Some(ratio.min(MAX_EXCESS_OVER_FIT * fit.standard_error - fit.value).max(0.0))
    }

    /// The mean current and the probes' mean voltage, for each block of the trace.
    fn block_means(&self) -> Vec<(f64, f64)> {
        let mut blocks = Vec::new();
        let mut volts = Vec::new();
        let mut start = self.windows[0].middle();
        for probe in self.windows.iter().filter(|window| window.probe) {
            volts.extend(probe.volts);
            if volts.len() >= MIN_BLOCK_PROBES && probe.middle().since(start) >= MIN_BLOCK {
                let amps = self.full_windows(&(start..probe.middle())).filter_map(|one| one.amps);
                blocks.extend(mean(amps).zip(mean(volts.drain(..))));
                start = probe.middle();
            }
        }
        blocks
    }

    /// The fitted voltage has seen to the variance between windows. The probes show the rest.
    fn bias_by_probes(&self, span: &Span) -> Option<f64> {
        let probes = Readings::new(self.inside(span).iter().filter(|window| window.probe));
        let windows = Readings::new(self.full_windows(span));
        let of_probes = self.supply_ohms * covariance(&probes.amps, &probes.amps)?;
        let of_windows = self.supply_ohms * covariance(&windows.amps, &windows.amps)?;
        // A probe smooths the load too. Its voltage is one conversion later than its current, and
        // for a load that steps, the smoothing hides half as much as that delay does.
        let lost_in_delay = of_probes + covariance(&probes.volts, &probes.amps)?;
        Some(of_probes + lost_in_delay.max(0.0) / 2.0 - of_windows)
    }

    /// Each reading has its own voltage, though from another instant than its current. The voltage's
    /// variance gives the whole bias, of which the readings' covariance has removed a part.
    fn bias_by_voltage(&self, span: &Span, idle: &Span) -> Option<f64> {
        let busy = Readings::new(self.inside(span));
        let idle = Readings::new(self.inside(idle));
        let ohms = busy.resistance_from(&idle)?;
        let variance =
            covariance(&busy.volts, &busy.volts)? - covariance(&idle.volts, &idle.volts)?;
        // A supply that wanders by itself must not pass for a load that varies wildly.
        let most = ohms * mean(busy.amps.iter().copied())?.powi(2);
        Some((variance / ohms).min(most) + covariance(&busy.volts, &busy.amps)?)
    }
}

impl Readings {
    fn new<'a>(windows: impl IntoIterator<Item = &'a Window>) -> Self {
        let (volts, amps) = windows.into_iter().filter_map(|one| one.volts.zip(one.amps)).unzip();
        Self { volts, amps }
    }

    /// From how far the mean voltage is below that at `idle`. `None` if it is too small to measure.
    fn resistance_from(&self, idle: &Self) -> Option<f64> {
        let fall = mean(idle.volts.iter().copied())? - mean(self.volts.iter().copied())?;
        let rise = mean(self.amps.iter().copied())? - mean(idle.amps.iter().copied())?;
        let noise = self.voltage_error()?.hypot(idle.voltage_error()?);
        (rise > 0.0 && fall > MIN_SIGNIFICANCE * noise + 1e-9).then(|| fall / rise)
    }

    /// The second lowest voltage, since the lowest may be a fluke.
    fn dip(&self) -> Option<f64> {
        self.volts.iter().copied().k_smallest_by(2, f64::total_cmp).next_back()
    }

    /// The standard error of the mean voltage.
    fn voltage_error(&self) -> Option<f64> {
        Some(deviation(self.volts.iter().copied())? / (self.volts.len() as f64).sqrt())
    }
}
