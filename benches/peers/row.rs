//! A `Row` is one comparison in the table of `docs/performance.md`. Each round runs each of its
//! measurements once. A goal is the allowed range of a median over the rounds.

use std::ops::RangeInclusive;

/// The labelled values of one measurement. Each label ends with its unit.
pub type Values = Vec<(&'static str, f64)>;

pub struct Row<'a> {
    title: &'static str,
    rounds: usize,
    measurements: Vec<Box<dyn Fn() -> Values + 'a>>,
    /// The labels of each ratio's dividend and divisor.
    ratios: Vec<[&'static str; 2]>,
    goals: Vec<Goal>,
}

/// With a `divisor`, the goal is for the ratio of two values of the same round.
struct Goal {
    label: &'static str,
    divisor: Option<&'static str>,
    range: RangeInclusive<f64>,
}

impl<'a> Row<'a> {
    /// `rounds` should be odd, so that the median is one of the values.
    pub fn new(title: &'static str, rounds: usize) -> Self {
        Self { title, rounds, measurements: Vec::new(), ratios: Vec::new(), goals: Vec::new() }
    }

    pub fn measurement(self, name: &'static str, measure: impl Fn() -> f64 + 'a) -> Self {
        self.measurements(move || vec![(name, measure())])
    }

    pub fn measurements(mut self, measure: impl Fn() -> Values + 'a) -> Self {
        self.measurements.push(Box::new(measure));
        self
    }

    /// Adds a ratio that is shown, but has no goal.
    pub fn ratio(mut self, label: &'static str, divisor: &'static str) -> Self {
        self.ratios.push([label, divisor]);
        self
    }

    pub fn goal(mut self, label: &'static str, range: RangeInclusive<f64>) -> Self {
        self.goals.push(Goal { label, divisor: None, range });
        self
    }

    pub fn ratio_goal(
        mut self,
        label: &'static str,
        divisor: &'static str,
        range: RangeInclusive<f64>,
    ) -> Self {
        self.goals.push(Goal { label, divisor: Some(divisor), range });
        self
    }

    /// Runs the rounds, prints the results, and returns whether every goal was met.
    pub fn measure(&self, row_name: &str) -> bool {
        println!("\n{row_name}: {}; {} rounds", self.title, self.rounds);
        let rounds = Vec::from_iter((0..self.rounds).map(|round| self.round(round)));
        for &(label, _) in &rounds[0] {
            if !self.goals.iter().any(|goal| goal.label == label && goal.divisor.is_none()) {
                println!("{}", summarise(&rounds, label, None).1);
            }
        }
        for [label, divisor] in &self.ratios {
            println!("{}", summarise(&rounds, label, Some(divisor)).1);
        }
        let mut has_met_all = true;
        for goal in &self.goals {
            let (median, line) = summarise(&rounds, goal.label, goal.divisor);
            let is_met = goal.range.contains(&median);
            println!("{line}  {}: {}", goal.describe(), if is_met { "met" } else { "MISSED" });
            has_met_all &= is_met;
        }
        has_met_all
    }

    /// The order rotates in each round, so that a change of the host's speed affects all alike.
    fn round(&self, number: usize) -> Values {
        let turns = self.measurements.iter().cycle().skip(number).take(self.measurements.len());
        turns.flat_map(|measure| measure()).collect()
    }
}

/// Returns the median over the rounds, and a line of text that shows it with its range.
fn summarise(rounds: &[Values], label: &str, divisor: Option<&str>) -> (f64, String) {
    let values = rounds.iter().map(|round| {
        value_of(round, label) / divisor.map_or(1.0, |divisor| value_of(round, divisor))
    });
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    let title = divisor.map_or(label.into(), |divisor| format!("{label} ÷ {divisor}"));
    let middle = values.len() / 2;
    let [min, median, max] = [0, middle, values.len() - 1].map(|rank| rounded(values[rank]));
    (values[middle], format!("  {title:<60}{median:>10}  ({min} to {max})"))
}

fn value_of(round: &Values, label: &str) -> f64 {
    round.iter().find(|(name, _)| *name == label).expect(label).1
}

impl Goal {
    fn describe(&self) -> String {
        match (*self.range.start(), *self.range.end()) {
            (0.0, max) => format!("at most {}", rounded(max)),
            (min, f64::INFINITY) => format!("at least {}", rounded(min)),
            (min, max) => format!("{} to {}", rounded(min), rounded(max)),
        }
    }
}

pub fn at_most(max: f64) -> RangeInclusive<f64> {
    0.0..=max
}

pub fn at_least(min: f64) -> RangeInclusive<f64> {
    min..=f64::INFINITY
}

fn rounded(value: f64) -> String {
    match value {
        ..2.0 => format!("{value:.3}"),
        ..200.0 => format!("{value:.1}"),
        _ => format!("{value:.0}"),
    }
}
