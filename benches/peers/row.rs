//! Contenders that take turns, and the goals that their figures are held to.

use std::ops::RangeInclusive;

/// What one turn of a contender gave. Each name ends with its unit.
pub type Figures = Vec<(&'static str, f64)>;

pub struct Row<'a> {
    title: &'static str,
    rounds: usize,
    contenders: Vec<Box<dyn Fn() -> Figures + 'a>>,
    ratios: Vec<[&'static str; 2]>,
    goals: Vec<Goal>,
}

/// For a figure, or for its ratio to another in the same round.
struct Goal {
    figure: &'static str,
    over: Option<&'static str>,
    range: RangeInclusive<f64>,
}

impl<'a> Row<'a> {
    /// An odd number of rounds has a true median.
    pub fn new(title: &'static str, rounds: usize) -> Self {
        Self { title, rounds, contenders: Vec::new(), ratios: Vec::new(), goals: Vec::new() }
    }

    pub fn contender(self, name: &'static str, turn: impl Fn() -> f64 + 'a) -> Self {
        self.contender_with_several(move || vec![(name, turn())])
    }

    pub fn contender_with_several(mut self, turn: impl Fn() -> Figures + 'a) -> Self {
        self.contenders.push(Box::new(turn));
        self
    }

    /// One that is shown, and not judged.
    pub fn ratio(mut self, figure: &'static str, over: &'static str) -> Self {
        self.ratios.push([figure, over]);
        self
    }

    pub fn goal(mut self, figure: &'static str, range: RangeInclusive<f64>) -> Self {
        self.goals.push(Goal { figure, over: None, range });
        self
    }

    pub fn ratio_goal(
        mut self,
        figure: &'static str,
        over: &'static str,
        range: RangeInclusive<f64>,
    ) -> Self {
        self.goals.push(Goal { figure, over: Some(over), range });
        self
    }

    /// Prints it, and says whether it met its goals.
    pub fn measure(&self, name: &str) -> bool {
        println!("\n{name}: {}; {} rounds", self.title, self.rounds);
        let rounds = Vec::from_iter((0..self.rounds).map(|round| self.round(round)));
        let show = |figure: &str, over: Option<&str>| {
            let of =
                |round: &Figures, name| round.iter().find(|(one, _)| *one == name).expect(name).1;
            let value = |round| of(round, figure) / over.map_or(1.0, |over| of(round, over));
            let mut values = Vec::from_iter(rounds.iter().map(value));
            values.sort_by(f64::total_cmp);
            let label = over.map_or(figure.into(), |over| format!("{figure} ÷ {over}"));
            let [least, median, most] =
                [0, self.rounds / 2, self.rounds - 1].map(|rank| short(values[rank]));
            (values[self.rounds / 2], format!("  {label:<60}{median:>10}  ({least} to {most})"))
        };
        let is_judged =
            |name| self.goals.iter().any(|goal| (goal.figure, goal.over) == (name, None));
        for &(figure, _) in rounds[0].iter().filter(|(name, _)| !is_judged(name)) {
            println!("{}", show(figure, None).1);
        }
        for [figure, over] in &self.ratios {
            println!("{}", show(figure, Some(over)).1);
        }
        let mut has_met_all = true;
        for goal in &self.goals {
            let (median, line) = show(goal.figure, goal.over);
            let is_met = goal.range.contains(&median);
            println!("{line}  {}: {}", goal.describe(), if is_met { "met" } else { "MISSED" });
            has_met_all &= is_met;
        }
        has_met_all
    }

    /// Each round starts with another contender, so that a slow change of the machine favours none.
    fn round(&self, number: usize) -> Figures {
        let turns = self.contenders.iter().cycle().skip(number).take(self.contenders.len());
        turns.flat_map(|turn| turn()).collect()
    }
}

impl Goal {
    fn describe(&self) -> String {
        match (*self.range.start(), *self.range.end()) {
            (0.0, most) => format!("at most {}", short(most)),
            (least, f64::INFINITY) => format!("at least {}", short(least)),
            (least, most) => format!("{} to {}", short(least), short(most)),
        }
    }
}

pub fn at_most(most: f64) -> RangeInclusive<f64> {
    0.0..=most
}

pub fn at_least(least: f64) -> RangeInclusive<f64> {
    least..=f64::INFINITY
}

fn short(value: f64) -> String {
    match value {
        ..2.0 => format!("{value:.3}"),
        ..200.0 => format!("{value:.1}"),
        _ => format!("{value:.0}"),
    }
}
