//! The table that holds measurements against their targets.

use std::fmt;

use crate::measure::{median, spread};

/// What our figure may be, at most.
pub enum Target {
    /// Theirs divided by this.
    TimesLess(f64),
    /// Theirs multiplied by this.
    Within(f64),
    Fewer,
}

impl Target {
    fn is_met(&self, ours: f64, theirs: f64) -> bool {
        match self {
            Target::TimesLess(factor) => ours * factor <= theirs,
            Target::Within(factor) => ours <= theirs * factor,
            Target::Fewer => ours < theirs,
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Target::TimesLess(factor) => write!(f, "{factor} times less"),
            Target::Within(factor) => write!(f, "within {factor} times"),
            Target::Fewer => f.write_str("fewer"),
        }
    }
}

pub fn print_heading() {
    println!("| Measure | Ours | Theirs | Target | Result |\n|---|---|---|---|---|");
}

/// The medians decide.
pub fn compare(measure: &str, ours: &[f64], (peer, theirs): (&str, &[f64]), target: Target) {
    let [our_median, their_median] = [ours, theirs].map(|values| median(values.iter().copied()));
    let ratio = match target {
        Target::TimesLess(_) => format!("{:.1} times less", their_median / our_median),
        Target::Within(_) | Target::Fewer => format!("{:.2} times", our_median / their_median),
    };
    let verdict = verdict(target.is_met(our_median, their_median));
    println!("| {measure} | {} | {peer}: {} | {target} | {verdict}, {ratio} |", shown(ours), shown(theirs));
}

/// For a target that has no peer. Every sample must keep to it.
pub fn cap(measure: &str, ours: &[f64], most: f64) {
    let verdict = verdict(ours.iter().all(|value| *value <= most));
    println!("| {measure} | {} | | at most {most} | {verdict} |", shown(ours));
}

fn verdict(is_met: bool) -> &'static str {
    if is_met { "met" } else { "**missed**" }
}

fn shown(values: &[f64]) -> String {
    match values {
        [first, rest @ ..] if rest.iter().all(|value| value == first) => {
            ((first * 100.0).round() / 100.0).to_string()
        }
        _ => spread(values.iter().copied()),
    }
}
