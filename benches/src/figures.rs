//! Figures with their spread, and how they stand to a target.

use std::fmt::{self, Display, Formatter};

/// One value for each round, or none for what was not measured.
pub struct Samples(Vec<f64>);

impl FromIterator<f64> for Samples {
    fn from_iter<I: IntoIterator<Item = f64>>(values: I) -> Self {
        Self(values.into_iter().collect())
    }
}

impl Samples {
    /// Divides round by round, so that a slow spell of the machine touches both sides.
    pub fn over(&self, other: &Self) -> Self {
        self.0.iter().zip(&other.0).map(|(own, other)| own / other).collect()
    }

    /// Round by round.
    pub fn geometric_mean(all: &[Self]) -> Self {
        let rounds = all.iter().map(|samples| samples.0.len()).min().unwrap_or(0);
        let product = |round: usize| all.iter().map(|samples| samples.0[round]).product::<f64>();
        (0..rounds).map(|round| product(round).powf(1.0 / all.len() as f64)).collect()
    }

    pub fn median(&self) -> Option<f64> {
        self.least_median_greatest().map(|[_, median, _]| median)
    }

    fn least_median_greatest(&self) -> Option<[f64; 3]> {
        let mut sorted = self.0.clone();
        sorted.sort_by(f64::total_cmp);
        let last = sorted.len().checked_sub(1)?;
        Some([sorted[0], sorted[last / 2].midpoint(sorted[last.div_ceil(2)]), sorted[last]])
    }
}

impl Display for Samples {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Some([least, median, greatest]) = self.least_median_greatest() else { return write!(f, "not measured") };
        let digits = f.precision().unwrap_or(2);
        write!(f, "{median:.digits$} ({least:.digits$} to {greatest:.digits$})")
    }
}

#[derive(Clone, Copy)]
pub enum Target {
    AtMost(f64),
    AtLeast(f64),
    Above(f64),
    None,
}

/// Prints a figure, and whether its median meets the target.
pub fn report(name: &str, samples: &Samples, target: Target) {
    let verdict = |met| if met { "met" } else { "MISSED" };
    let target = match (target, samples.median()) {
        (Target::AtMost(limit), Some(median)) => format!("   at most {limit}: {}", verdict(median <= limit)),
        (Target::AtLeast(limit), Some(median)) => format!("   at least {limit}: {}", verdict(median >= limit)),
        (Target::Above(limit), Some(median)) => format!("   above {limit}: {}", verdict(median > limit)),
        (Target::None, _) | (_, None) => String::new(),
    };
    println!("  {name:<48}{samples}{target}");
}
