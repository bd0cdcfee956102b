//! A rule of `--fail-if`, such as `latency_p90_ns>+5%`. A change beyond its limit is a regression.

use std::fmt;
use std::str::FromStr;

use wattrig_analysis::metrics::{Better, MetricName};
use wattrig_analysis::statistics::Ratio;
use wattrig_types::Fault;

const SYNTAX_HELP: &str = "write it in quotes, as 'latency_p90_ns>+5%' or 'throughput_per_s<-5%'";

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rule {
    pub metric: MetricName,
    /// The rule fails above the limit (`>`). Otherwise it fails below the limit (`<`).
    fails_above: bool,
    percent: f64, // The limit: a signed change, in percent of the baseline's value.
}

impl Rule {
    /// Returns a warning if this rule can fail only on an improvement, and no rule in `all` limits
    /// the same metric in the other direction.
    pub fn direction_warning(&self, all: &[Self]) -> Option<String> {
        let has_opposite =
            all.iter().any(|one| one.metric == self.metric && one.fails_above != self.fails_above);
        let reversed = Self { fails_above: !self.fails_above, percent: -self.percent, ..*self };
        let failing_side = if self.fails_above { Better::Higher } else { Better::Lower };
        let fails_on_improvement = self.metric.spec().better == failing_side;
        (fails_on_improvement && !has_opposite).then(|| {
            format!("`{self}` accepts every regression, and fails on an improvement: did you mean `{reversed}`?")
        })
    }

    /// `ratio` is candidate / baseline. Its whole confidence interval must be beyond the limit.
    pub(super) fn fails(&self, ratio: Ratio) -> bool {
        // A metric that is exactly at the limit in all runs must pass, despite rounding errors.
        const TOLERANCE: f64 = 1e-12;
        let limit = 1.0 + self.percent / 100.0;
        if self.fails_above {
            ratio.low > limit + TOLERANCE
        } else {
            ratio.high < limit - TOLERANCE
        }
    }

    /// Whether part of the interval is beyond the limit. More repeats might then show a regression.
    pub(super) fn might_fail(&self, ratio: Ratio) -> bool {
        self.fails(Ratio { low: ratio.high, high: ratio.low, ..ratio }) // Tests the other end.
    }
}

impl FromStr for Rule {
    type Err = Fault;
    fn from_str(text: &str) -> Result<Self, Fault> {
        let malformed = syntax_fault(text, SYNTAX_HELP);
        let Some((metric, limit)) = text.split_once(['>', '<']) else { return Err(malformed) };
        let fails_above = text[metric.len()..].starts_with('>');
        let metric = metric.trim();
        let metric = metric
            .parse()
            .map_err(|help| Fault::new(format!("there is no metric `{metric}`"), help))?;
        let Some(number) = limit.trim().strip_suffix('%') else { return Err(malformed) };
        let number = number.replace(' ', "");
        let percent = number.parse::<f64>().ok().filter(|value| value.is_finite());
        let percent = percent.filter(|percent| *percent > -100.0).ok_or(malformed)?;
        if !fails_above && percent != 0.0 && !number.starts_with(['+', '-']) {
            let help =
                format!("add a sign: `<-{number}%` fails if the metric falls by over {number}%");
            return Err(syntax_fault(text, &help));
        }
        Ok(Self { metric, fails_above, percent })
    }
}

fn syntax_fault(rule: &str, help: &str) -> Fault {
    Fault::new(format!("cannot read the rule `{rule}`"), help)
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}{:+}%", self.metric, if self.fails_above { '>' } else { '<' }, self.percent)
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
    fn a_rule_in_the_wrong_direction_gets_a_warning() {
        let cases: [(&[&str], _); 6] = [
            (&["throughput_per_s>+5%"], Some("mean `throughput_per_s<-5%`")),
            (&["latency_p90_ns<-5%", "tops>+5%"], Some("mean `latency_p90_ns>+5%`")),
            (&["latency_p90_ns<-5%", "latency_p90_ns>+5%"], None),
            (&["latency_p90_ns>+5%"], None),
            (&["top1<-1%"], None),
            (&["mlperf_score>+5%"], None), // Which direction is better depends on the scenario.
        ];
        for (texts, want) in cases {
            let rules: Vec<Rule> = texts.iter().map(|text| text.parse().unwrap()).collect();
            let warning = rules[0].direction_warning(&rules);
            assert_eq!(warning.is_some(), want.is_some(), "{texts:?}");
            assert!(warning.unwrap_or_default().contains(want.unwrap_or_default()), "{texts:?}");
        }
    }

    #[test]
    fn noisy_comparisons_rarely_fail_at_the_limit_and_nearly_always_fail_beyond_it() {
        let mut random = Mt64::new(6);
        let noise = Normal::new(1.0, 0.02).unwrap();
        let mut noisy_runs = |mean: f64| -> Vec<f64> {
            let mut fraction = || ((random.next_u64() >> 11) as f64 + 0.5) / (1_u64 << 53) as f64;
            (0..8).map(|_| mean * noise.inverse_cdf(fraction())).collect()
        };
        // (the rule, the true change in percent, how many of 1000 comparisons may fail)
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
            let mut noisy_ratio = || {
                Ratio::of_runs(&noisy_runs(4e6 * (1.0 + change / 100.0)), &noisy_runs(4e6)).unwrap()
            };
            let failed = (0..1000).filter(|_| rule.fails(noisy_ratio())).count();
            println!("{rule} fails {failed} of 1000 at {change:+}%");
            assert!(want.contains(&failed));
        }
    }
}
