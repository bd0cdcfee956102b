//! What counts as a regression.

use std::fmt;
use std::str::FromStr;

use wattrig_analysis::metrics::{Better, MetricName};
use wattrig_analysis::statistics::Ratio;
use wattrig_types::Fault;

const FORM: &str = "write it in quotes, as 'latency_p90_ns>+5%' or 'throughput_per_s<-5%'";

/// Such as `latency_p90_ns>+5%`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rule {
    pub metric: MetricName,
    /// It fails above the limit, and not below it.
    above: bool,
    percent: f64,
}

impl Rule {
    /// A warning if it can only fail on an improvement, and none of `all` looks the other way.
    pub fn doubt(&self, all: &[Self]) -> Option<String> {
        let is_guarded = all.iter().any(|one| one.metric == self.metric && one.above != self.above);
        let turned = Self { above: !self.above, percent: -self.percent, ..*self };
        let fails_on = if self.above { Better::Higher } else { Better::Lower };
        (self.metric.spec().better == fails_on && !is_guarded).then(|| {
            format!("`{self}` passes every regression, and fails on an improvement: did you mean `{turned}`?")
        })
    }

    /// Only if the whole interval is beyond the limit.
    pub(super) fn fails(&self, ratio: Ratio) -> bool {
        // Without the slack, rounding would decide where two steady figures are just at the limit.
        let (limit, slack) = (1.0 + self.percent / 100.0, 1e-12);
        if self.above { ratio.low > limit + slack } else { ratio.high < limit - slack }
    }

    /// The interval reaches beyond the limit, so more repeats might yet show a regression.
    pub(super) fn might_fail(&self, ratio: Ratio) -> bool {
        self.fails(Ratio { low: ratio.high, high: ratio.low, ..ratio })
    }
}

impl FromStr for Rule {
    type Err = Fault;
    fn from_str(text: &str) -> Result<Self, Fault> {
        let refuse = |help: &str| Fault::new(format!("cannot read the rule `{text}`"), help);
        let (metric, limit) = text.split_once(['>', '<']).ok_or_else(|| refuse(FORM))?;
        let (metric, above) = (metric.trim(), text[metric.len()..].starts_with('>'));
        let metric = metric
            .parse()
            .map_err(|help| Fault::new(format!("there is no metric `{metric}`"), help))?;
        let number = limit.trim().strip_suffix('%').ok_or_else(|| refuse(FORM))?.replace(' ', "");
        let percent =
            number.parse().ok().filter(|percent: &f64| percent.is_finite() && *percent > -100.0);
        let percent = percent.ok_or_else(|| refuse(FORM))?;
        if !above && percent != 0.0 && !number.starts_with(['+', '-']) {
            return Err(refuse(&format!(
                "give its sign: `<-{number}%` fails on a fall of over {number}%"
            )));
        }
        Ok(Self { metric, above, percent })
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}{:+}%", self.metric, if self.above { '>' } else { '<' }, self.percent)
    }
}

#[cfg(test)]
mod tests {
    use rand_mt::Mt64;
    use statrs::distribution::{ContinuousCDF, Normal};

    use super::*;

    #[test]
    fn a_rule_is_read_as_people_write_it_or_refused() {
        for text in ["latency_p90_ns>+5%", " latency_p90_ns > 5 % ", "latency_p90_ns>5.0%"] {
            assert_eq!(text.parse::<Rule>().unwrap().to_string(), "latency_p90_ns>+5%");
        }
        let cases = [
            ("latency_p90_ns", "in quotes"),
            ("latency_p90_ns>5", "in quotes"),
            ("latency_p90_ns>=5%", "in quotes"),
            ("latency_p90_ns>NaN%", "in quotes"),
            ("top1<-100%", "in quotes"),
            ("top1<5%", "`<-5%`"),
            ("latency_p90>5%", "mean `latency_p90_ns`"),
        ];
        for (text, help) in cases {
            assert!(text.parse::<Rule>().unwrap_err().help.contains(help), "{text}");
        }
    }

    #[test]
    fn a_rule_that_looks_the_wrong_way_is_doubted() {
        let cases: [(&[&str], _); 6] = [
            (&["throughput_per_s>+5%"], Some("mean `throughput_per_s<-5%`")),
            (&["latency_p90_ns<-5%", "tops>+5%"], Some("mean `latency_p90_ns>+5%`")),
            (&["latency_p90_ns<-5%", "latency_p90_ns>+5%"], None),
            (&["latency_p90_ns>+5%"], None),
            (&["top1<-1%"], None),
            (&["mlperf_score>+5%"], None),
        ];
        for (texts, want) in cases {
            let rules: Vec<Rule> = texts.iter().map(|text| text.parse().unwrap()).collect();
            let doubt = rules[0].doubt(&rules);
            assert_eq!(doubt.is_some(), want.is_some(), "{texts:?}");
            assert!(doubt.unwrap_or_default().contains(want.unwrap_or_default()), "{texts:?}");
        }
    }

    #[test]
    fn of_a_thousand_noisy_pairs_few_fail_at_the_limit_and_nearly_all_beyond() {
        let (mut random, noise) = (Mt64::new(6), Normal::new(1.0, 0.02).unwrap());
        let mut runs = |mean: f64| -> Vec<f64> {
            let mut unit = || ((random.next_u64() >> 11) as f64 + 0.5) / (1_u64 << 53) as f64;
            (0..8).map(|_| mean * noise.inverse_cdf(unit())).collect()
        };
        // (the rule, the true change in percent, how many of the pairs may fail)
        let cases = [
            ("latency_p90_ns>+5%", 0.0, 0..=50),
            ("latency_p90_ns>+5%", 5.0, 0..=50),
            ("latency_p90_ns>+5%", 10.0, 950..=1000),
            ("latency_p90_ns>+5%", -10.0, 0..=0),
            ("throughput_per_s<-5%", -5.0, 0..=50),
            ("throughput_per_s<-5%", -10.0, 950..=1000),
        ];
        for (rule, change, want) in cases {
            let rule: Rule = rule.parse().unwrap();
            let mut pair =
                || Ratio::of_runs(&runs(4e6 * (1.0 + change / 100.0)), &runs(4e6)).unwrap();
            let failed = (0..1000).filter(|_| rule.fails(pair())).count();
            println!("{rule} fails {failed} of 1000 at {change:+}%");
            assert!(want.contains(&failed));
        }
    }
}
