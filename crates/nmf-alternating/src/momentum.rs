//! How far each step is carried on in its direction.

use crate::{Method, Settings};

/// The most that multiplicative updates are extrapolated by.
const MOST_MULTIPLICATIVE: f64 = 0.99;
/// The first [`Momentum::revival`]. From about 0.1 on, runs oscillate.
const REVIVAL: f64 = 0.02;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Momentum {
    /// The next extrapolation is this times the last step.
    pub beta: f64,
    /// An entry near zero would take hundreds of multiplicative updates to matter again. So under the KL
    /// loss, one that grows by a share explains at least this times that share of what the largest in
    /// its line does.
    pub revival: f64,
    rule: Rule,
}

#[derive(Clone, Copy, Debug)]
enum Rule {
    Off,
    /// Ang and Gillis (2019): a step that raises the error is undone, and `beta` is cut. It then
    /// grows again, up to a cap that starts from the last value that worked.
    Restarts {
        growth: (f64, f64),
        earlier: f64,
        cap: f64,
    },
    /// Nesterov's weights after so many steps, for multiplicative updates. A rise is undone; it
    /// halves that count, and cuts the revival tenfold.
    Nesterov {
        steps: f64,
    },
}

impl Momentum {
    pub fn new(settings: &Settings<'_>) -> Self {
        let restarts = |growth| Self {
            beta: 0.5,
            revival: 0.0,
            rule: Rule::Restarts { growth, earlier: 0.5, cap: 1.0 },
        };
        match settings.chosen_method() {
            _ if !settings.extrapolates() => Self { beta: 0.0, revival: 0.0, rule: Rule::Off },
            Method::Multiplicative => {
                Self { beta: 0.4, revival: REVIVAL, rule: Rule::Nesterov { steps: 2.0 } }
            }
            Method::Anls(_) => restarts((1.1, 1.05)),
            _ => restarts((1.01, 1.005)),
        }
    }

    /// Takes whether the last iteration lowered the error, and says whether it stands.
    pub fn judge(&mut self, has_fallen: bool) -> bool {
        match &mut self.rule {
            Rule::Off => true,
            Rule::Nesterov { steps } => {
                *steps = if has_fallen { *steps + 1.0 } else { *steps / 2.0 };
                self.beta = (*steps / (*steps + 3.0)).min(MOST_MULTIPLICATIVE);
                self.revival *= if has_fallen { 1.0 } else { 0.1 };
                has_fallen
            }
            Rule::Restarts { growth, earlier, cap } => {
                let used = self.beta;
                (self.beta, *cap) = match has_fallen {
                    true => (cap.min(growth.0 * used), (growth.1 * *cap).min(1.0)),
                    false => (used / 1.5, *earlier),
                };
                *earlier = used;
                has_fallen
            }
        }
    }
}
