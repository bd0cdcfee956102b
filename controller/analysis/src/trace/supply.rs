//! A supply whose voltage falls as its current rises.
//!
//! It is taken to be a steady source behind a resistance R. A mean voltage times a mean current is
//! then above the mean power, by R times the variance of the current.

use std::collections::VecDeque;
use std::time::Duration;

use wattrig_types::Ohms;

use super::store::WindowStore;
use super::{Span, Trace, Window};
use crate::statistics::{JointMoments, Moments, mean};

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

/// The voltage of the supply with no load, as the probes around a window show it.
struct Source {
    volts: f64,
    /// The farthest that any of those probes is from it.
    scatter: f64,
}

impl Trace {
    /// Only probes read the voltage. This gives each reading the voltage that the nearby probes
    /// show for a current such as its own.
    pub fn with_fitted_voltage(mut self) -> Self {
        if !self.has_probes() {
            return self;
        }
        self.supply_ohms = self.fitted_resistance().unwrap_or(0.0);
        let windows = self.fitted_windows();
        self.with_windows(windows)
    }

    fn fitted_windows(&self) -> WindowStore {
        let mut coming = self.probes().filter_map(|probe| self.unloaded_volts(&probe));
        let mut near: VecDeque<f64> = coming.by_ref().take(NEAR_PROBES).collect();
        let mut source = Source::of(&near);
        let mut probes_so_far = 0;
        let fitted = self.windows().map(|mut window| {
            if window.probe {
                probes_so_far += 1;
                near.extend(coming.next());
                if probes_so_far > NEAR_PROBES {
                    near.pop_front();
                }
                source = Source::of(&near);
            }
            if let Some((source, amps)) = source.as_ref().zip(window.amps) {
                let watts = (source.volts - self.supply_ohms * amps) * amps;
                window.watts = window.watts.moved_to(watts).widened_by(source.scatter * amps.abs());
            }
            window
        });
        fitted.collect()
    }

    fn probes(&self) -> impl Iterator<Item = Window> {
        self.windows().filter(|window| window.probe)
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
        let busy = self.summary(span);
        let idle = self.summary(idle);
        let measured = resistance(&busy.all.amps_and_volts, &idle.all.amps_and_volts);
        let ohms = measured.or(shunt.map(|shunt| shunt.0))?;
        let dip = idle.dip()? - busy.dip()?;
        Some(idle.all.amps.mean()? + dip / ohms)
    }

    /// What the supply would give with no load, going by one probe.
    pub(super) fn unloaded_volts(&self, probe: &Window) -> Option<f64> {
        Some(probe.volts? + self.supply_ohms * probe.amps?)
    }

    /// If only the load moves the voltage, the probes' voltage varies R times as much as their
    /// current. A supply's own ripple would inflate that ratio, so a fit to block means caps it.
    fn fitted_resistance(&self) -> Option<f64> {
        let probes = self.whole_summary().probes;
        let ratio =
            probes.volts.deviation()? / probes.amps.deviation().filter(|amps| *amps > 0.0)?;
        let Some(fit) = self.block_means().slope() else { return Some(ratio) };
        Some(ratio.min(MAX_EXCESS_OVER_FIT * fit.standard_error - fit.value).max(0.0))
    }

    /// The mean current and the probes' mean voltage, for each block of the trace.
    fn block_means(&self) -> JointMoments {
        let mut blocks = JointMoments::default();
        let mut volts = Moments::default();
        let Some(mut start) = self.windows().next().map(|first| first.middle()) else {
            return blocks;
        };
        for probe in self.probes() {
            probe.volts.into_iter().for_each(|read| volts.add(read));
            if volts.count() >= MIN_BLOCK_PROBES && probe.middle().since(start) >= MIN_BLOCK {
                let amps = self.full_windows(&(start..probe.middle())).filter_map(|one| one.amps);
                if let Some((amps, volts)) = mean(amps).zip(std::mem::take(&mut volts).mean()) {
                    blocks.add(amps, volts);
                }
                start = probe.middle();
            }
        }
        blocks
    }

    /// The fitted voltage has seen to the variance between windows. The probes show the rest.
    fn bias_by_probes(&self, span: &Span) -> Option<f64> {
        let summary = self.summary(span);
        let of_probes = self.supply_ohms * summary.probes.amps.variance()?;
        let of_windows = self.supply_ohms * summary.full.amps.variance()?;
        // A probe smooths the load too. Its voltage is one conversion later than its current, and
        // for a load that steps, the smoothing hides half as much as that delay does.
        let lost_in_delay = of_probes + summary.probes.amps_and_volts.covariance()?;
        Some(of_probes + lost_in_delay.max(0.0) / 2.0 - of_windows)
    }

    /// Each reading has its own voltage, though from another instant than its current. The voltage's
    /// variance gives the whole bias, of which the readings' covariance has removed a part.
    fn bias_by_voltage(&self, span: &Span, idle: &Span) -> Option<f64> {
        let busy = self.summary(span).all;
        let idle = self.summary(idle).all;
        let ohms = resistance(&busy.amps_and_volts, &idle.amps_and_volts)?;
        let variance = busy.volts.variance()? - idle.volts.variance()?;
        // A supply that wanders by itself must not pass for a load that varies wildly.
        let most = ohms * busy.amps.mean()?.powi(2);
        Some((variance / ohms).min(most) + busy.amps_and_volts.covariance()?)
    }
}

impl Source {
    fn of(near: &VecDeque<f64>) -> Option<Self> {
        let volts = mean(near.iter().copied())?;
        let scatter = near.iter().fold(0.0, |most, one| (one - volts).abs().max(most));
        Some(Self { volts, scatter })
    }
}

/// From how far the mean voltage is lower when `busy`. Each has its currents as `x`, and its
/// voltages as `y`. `None` if it is too small to measure.
fn resistance(busy: &JointMoments, idle: &JointMoments) -> Option<f64> {
    let fall = idle.y.mean()? - busy.y.mean()?;
    let rise = busy.x.mean()? - idle.x.mean()?;
    let noise = busy.y.standard_error()?.hypot(idle.y.standard_error()?);
    (rise > 0.0 && fall > MIN_SIGNIFICANCE * noise + 1e-9).then(|| fall / rise)
}
