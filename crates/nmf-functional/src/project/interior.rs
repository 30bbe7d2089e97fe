//! The exact projection of a spline that is negative in many places, by an interior-point method.
//!
//! There the contacts are many and not isolated, and exchange takes cubic time. With `x + y = 1` across
//! a piece, a cubic `Σ aₖ xᵏ y³⁻ᵏ` is nonnegative exactly if it is `y q₀ + x q₁` for two semidefinite
//! forms. Its multiplier has four moments, whose two Hankel matrices are semidefinite. The steps are
//! Mehrotra's, in the direction of Helmberg et al. (1996), and each solves a banded system.

use std::array::from_fn;

use crate::Cone;
use crate::functions::Functions;
use crate::small::{dot, plus, times};

const MOST_STEPS: usize = 50;
/// It ends when the gap is this share of the squared distance, or this small beside `|g|² = 1`.
const GAP: (f64, f64) = (1e-9, 1e-22);
/// The share of the way to the boundary that a step takes.
const REACH: f64 = 0.98;
/// The powers of `x - y`, as cubic forms.
const POWERS: [Four; 4] =
    [[1.0, 3.0, 3.0, 1.0], [-1.0, -1.0, 1.0, 1.0], [1.0, -1.0, -1.0, 1.0], [-1.0, 3.0, -3.0, 1.0]];

type Four = [f64; 4];
/// A symmetric 2 x 2 matrix: its first entry, the one off the diagonal, and its last.
type Form = [f64; 3];

/// What the method needs of a cone.
#[derive(Debug)]
pub(crate) struct Banded {
    /// For each piece, the cubic form of each of its four splines.
    cubics: Vec<[Four; 4]>,
    /// Each column of the metric, from the diagonal down.
    metric: Vec<Four>,
}

/// The unknowns of one piece, or a step in them.
#[derive(Clone, Copy, Default)]
struct Piece {
    forms: [Form; 2],
    moments: Four,
}

/// What a piece contributes to the system of one step.
struct Scaling {
    /// Of the two Hankel matrices.
    inverses: [Form; 2],
    /// `R⁻ᵀ`, by rows, where `RᵀR` turns a change of the moments into that of the cubic.
    root: [Four; 4],
    cubic: Four,
}

impl Banded {
    pub fn new(cone: &Cone) -> Option<Self> {
        let Functions::Splines { pieces, .. } = &cone.functions else { return None };
        let entry = |row: usize, column: usize| match row < cone.size() {
            true => (row.saturating_sub(3)..=column)
                .map(|k| cone.factor[(row, k)] * cone.factor[(column, k)])
                .sum(),
            false => 0.0,
        };
        Some(Self {
            cubics: pieces
                .iter()
                .map(|piece| piece.map(|powers| combined(&POWERS, &powers)))
                .collect(),
            metric: (0..cone.size()).map(|column| from_fn(|k| entry(column + k, column))).collect(),
        })
    }

    /// The coordinates of the projection of `g`, which also has these `coefficients`.
    pub fn project(&self, cone: &Cone, g: &[f64], coefficients: &[f64]) -> Vec<f64> {
        let depth = coefficients.iter().fold(0.0_f64, |depth, value| depth.max(-value));
        let (mut change, count) = (vec![1.5 * depth; g.len()], 4.0 * self.cubics.len() as f64);
        let level = (depth / cone.height()).powi(2) / count;
        let mut pieces =
            Vec::from_iter(self.cubics_of(&plus(coefficients, 1.0, &change)).map(|a| Piece {
                forms: [[a[0], 0.0, a[2]], [a[1], 0.0, a[3]]],
                moments:
                    [1.0, 0.4, 0.4, 1.0].map(|share| 8.0 * level * share / a.iter().sum::<f64>()),
            }));
        for _ in 0..MOST_STEPS {
            let (gap, pulls) = (pieces.iter().map(Piece::gap).sum::<f64>(), self.weighed(&change));
            if gap <= (GAP.0 * dot(&change, &pulls)).max(GAP.1) {
                break;
            }
            let cubics = self.cubics_of(&plus(coefficients, 1.0, &change)).collect::<Vec<_>>();
            let scalings = Vec::from_iter(
                pieces.iter().zip(cubics).map(|(piece, cubic)| piece.scaling(cubic)),
            );
            let factor = self.factored(&scalings);
            let direction = |level, earlier: &[Piece]| {
                self.direction((&pieces, &scalings), (&factor, &pulls), level, earlier)
            };
            let (_, first, reach) = direction(0.0, &vec![Piece::default(); pieces.len()]);
            let left: f64 = pieces
                .iter()
                .zip(&first)
                .map(|(piece, step)| piece.moved(reach.min(1.0), step).gap())
                .sum();
            let (step, steps, reach) = direction((left / gap).powi(2) * gap / count, &first);
            // Rounding has ended the progress.
            if !(reach > 1e-3 && step.iter().all(|value| value.is_finite())) {
                break;
            }
            let length = (REACH * reach).min(1.0);
            change = plus(&change, length, &step);
            pieces
                .iter_mut()
                .zip(&steps)
                .for_each(|(piece, step)| *piece = piece.moved(length, step));
        }
        // From the moments alone, the result bounds the distance.
        let mut pulls = vec![0.0; g.len()];
        self.spread(pieces.iter().map(|piece| piece.moments), &mut pulls);
        plus(g, 1.0, &times(cone.inverse.as_ref(), &pulls))
    }

    /// The step towards a gap of `level` per eigenvalue, corrected by an `earlier` one; and its reach.
    fn direction(
        &self,
        (pieces, scalings): (&[Piece], &[Scaling]),
        (factor, pulls): (&[Four], &[f64]),
        level: f64,
        earlier: &[Piece],
    ) -> (Vec<f64>, Vec<Piece>, f64) {
        let mut steps = Vec::from_iter(scalings.iter().zip(earlier).map(|(scaling, earlier)| {
            let forms = from_fn(|j| {
                let bend = sandwich(earlier.forms[j], earlier.hankel(j), scaling.inverses[j]);
                from_fn(|k| level * scaling.inverses[j][k] - bend[k])
            });
            let aim = cubic(forms);
            Piece { forms, moments: scaling.solve(from_fn(|k| aim[k] - scaling.cubic[k])) }
        }));
        let mut change = Vec::from_iter(pulls.iter().map(|pull| -pull));
        let moments = pieces.iter().zip(&steps).map(|(piece, step)| piece.moved(1.0, step).moments);
        self.spread(moments, &mut change);
        solve(factor, &mut change);

        let mut fall = 0.0_f64;
        for (((piece, scaling), step), moved) in
            pieces.iter().zip(scalings).zip(&mut steps).zip(self.cubics_of(&change))
        {
            let answer = scaling.solve(moved);
            (0..4).for_each(|k| step.moments[k] -= answer[k]);
            for j in 0..2 {
                let follow = sandwich(piece.forms[j], step.hankel(j), scaling.inverses[j]);
                (0..3).for_each(|k| step.forms[j][k] -= piece.forms[j][k] + follow[k]);
                fall = fall
                    .max(steepest(piece.forms[j], step.forms[j]))
                    .max(steepest(piece.hankel(j), step.hankel(j)));
            }
        }
        (change, steps, fall.recip())
    }

    fn cubics_of<'a>(&'a self, coefficients: &'a [f64]) -> impl Iterator<Item = Four> {
        self.cubics
            .iter()
            .zip(coefficients.array_windows())
            .map(|(cubics, local)| combined(cubics, local))
    }

    /// Adds to each spline its products with the moments of its pieces.
    fn spread(&self, moments: impl Iterator<Item = Four>, sums: &mut [f64]) {
        for (first, (cubics, moments)) in self.cubics.iter().zip(moments).enumerate() {
            (0..4).for_each(|k| sums[first + k] += dot(&cubics[k], &moments));
        }
    }

    /// The metric times some coefficients.
    fn weighed(&self, values: &[f64]) -> Vec<f64> {
        let mut sums =
            Vec::from_iter(self.metric.iter().zip(values).map(|(column, value)| column[0] * value));
        for (at, column) in self.metric.iter().enumerate() {
            for k in 1..4.min(values.len() - at) {
                sums[at] += column[k] * values[at + k];
                sums[at + k] += column[k] * values[at];
            }
        }
        sums
    }

    /// The system of a step as `L D Lᵀ`, with the inverse of `D` on the diagonal.
    fn factored(&self, scalings: &[Scaling]) -> Vec<Four> {
        let mut band = self.metric.clone();
        for (first, (cubics, scaling)) in self.cubics.iter().zip(scalings).enumerate() {
            let rooted: [Four; 4] =
                from_fn(|spline| from_fn(|k| dot(&scaling.root[k], &cubics[spline])));
            for column in 0..4 {
                (column..4).for_each(|row| {
                    band[first + column][row - column] += dot(&rooted[row], &rooted[column])
                });
            }
        }
        for at in 0..band.len() {
            let (column, inverse) = (band[at], band[at][0].recip());
            band[at] = from_fn(|k| if k == 0 { inverse } else { column[k] * inverse });
            for k in 1..4.min(band.len() - at) {
                (k..4).for_each(|row| band[at + k][row - k] -= column[row] * column[k] * inverse);
            }
        }
        band
    }
}

fn solve(factor: &[Four], values: &mut [f64]) {
    let below = |at: usize| 1..4.min(factor.len() - at);
    for at in 0..factor.len() {
        below(at).for_each(|k| values[at + k] -= factor[at][k] * values[at]);
    }
    for at in (0..factor.len()).rev() {
        values[at] = below(at)
            .rfold(values[at] * factor[at][0], |sum, k| sum - factor[at][k] * values[at + k]);
    }
}

impl Piece {
    fn hankel(&self, j: usize) -> Form {
        from_fn(|k| self.moments[j + k])
    }

    fn gap(&self) -> f64 {
        dot(&cubic(self.forms), &self.moments)
    }

    fn moved(&self, length: f64, step: &Self) -> Self {
        Self {
            forms: from_fn(|j| from_fn(|k| self.forms[j][k] + length * step.forms[j][k])),
            moments: from_fn(|k| self.moments[k] + length * step.moments[k]),
        }
    }

    /// `R` comes from a QR factorization, since its square would have no digits left near the end.
    fn scaling(&self, cubic: Four) -> Scaling {
        let (mut columns, mut inverses) = ([[0.0; 8]; 4], [[0.0; 3]; 2]);
        for j in 0..2 {
            let ([a, b, c], [p, q, r]) = (cholesky(self.forms[j]), cholesky(self.hankel(j)));
            let (p, r) = (p.recip(), r.recip());
            let q = -q * p * r;
            inverses[j] = [p * p + q * q, q * r, r * r];
            // The first factor, transposed, times a unit change of each moment, times the inverse of the second.
            let changes = [
                [a * p, a * q, 0.0, 0.0],
                [b * p, b * q + a * r, c * p, c * q],
                [0.0, b * r, 0.0, c * r],
            ];
            (0..3).for_each(|k| columns[j + k][4 * j..][..4].copy_from_slice(&changes[k]));
        }
        let mut root: [Four; 4] = from_fn(|row| from_fn(|k| f64::from(row == k)));
        for k in 0..4 {
            let inverse = dot(&columns[k], &columns[k]).sqrt().recip();
            (columns[k], root[k]) =
                (columns[k].map(|it| it * inverse), root[k].map(|it| it * inverse));
            for later in k + 1..4 {
                let along = dot(&columns[k], &columns[later]);
                columns[later] = from_fn(|at| columns[later][at] - along * columns[k][at]);
                root[later] = from_fn(|at| root[later][at] - along * root[k][at]);
            }
        }
        Scaling { inverses, root, cubic }
    }
}

impl Scaling {
    /// The change of the moments that lowers the cubic by this.
    fn solve(&self, change: Four) -> Four {
        combined(&self.root, &from_fn(|k| dot(&self.root[k], &change)))
    }
}

fn combined(vectors: &[Four; 4], weights: &Four) -> Four {
    from_fn(|k| (0..4).map(|at| weights[at] * vectors[at][k]).sum())
}

fn cubic([first, second]: [Form; 2]) -> Four {
    [first[0], 2.0 * first[1] + second[0], first[2] + 2.0 * second[1], second[2]]
}

/// The lower factor, by columns.
fn cholesky([a, b, c]: Form) -> [f64; 3] {
    let root = a.sqrt();
    [root, b / root, (c - b * b / a).sqrt()]
}

/// The symmetric part of a product.
fn sandwich(a: Form, b: Form, c: Form) -> Form {
    let top = [a[0] * b[0] + a[1] * b[1], a[0] * b[1] + a[1] * b[2]];
    let bottom = [a[1] * b[0] + a[2] * b[1], a[1] * b[1] + a[2] * b[2]];
    let across = top[0] * c[1] + top[1] * c[2] + bottom[0] * c[0] + bottom[1] * c[1];
    [top[0] * c[0] + top[1] * c[1], 0.5 * across, bottom[0] * c[1] + bottom[1] * c[2]]
}

/// The inverse of the length of `step` that makes `form` singular, if that is positive.
fn steepest(form: Form, step: Form) -> f64 {
    let (own, other) =
        (form[0] * form[2] - form[1] * form[1], step[0] * step[2] - step[1] * step[1]);
    let half = 0.5 * (form[2] * step[0] + form[0] * step[2]) - form[1] * step[1];
    ((half * half - own * other).max(0.0).sqrt() - half) / own
}
