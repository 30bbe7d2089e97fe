//! Projections onto a [`Cone`]. Each works on coordinates of norm 1, so no tolerance has a unit.

mod exact;
pub(crate) mod grid;
pub(crate) mod interior;
mod newton;

use std::num::NonZeroUsize;

use faer::{ColRef, MatRef};
use nnls_core::{Budget, Dictionary, Samples, Status, unit_scale};

use self::newton::Contact;
use crate::cone::depth;
use crate::error::check_finite;
use crate::functions::Functions;
use crate::settings::needs_splines;
use crate::small::{columns, dot, plus, scaled};
use crate::{Cone, Error, Projection};

/// A projection is optimal if its squared distance is within this share of `|g|²` of the least.
const OPTIMAL_GAP: f64 = 1e-8;
/// The proximal method takes a new anchor when the function has moved by this share of its norm, or
/// when less than the second share of that move can be followed.
const ANCHOR: (f64, f64) = (0.1, 0.5);

/// Projects one function after another. It is fastest when each is near the one before.
#[derive(Debug)]
pub struct Projector<'a> {
    cone: &'a Cone,
    projection: Projection,
    contacts: Vec<Contact>,
    /// The last function that the proximal method projected exactly, and the result.
    anchor: Option<[Vec<f64>; 2]>,
    /// The basis, for the cone of nonnegative coefficients, and the last of those.
    splines: Option<(Box<Dictionary<f64>>, Vec<f64>)>,
}

/// A nonnegative function near a given one, `g`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Projected {
    /// Its coefficients: those of `g`, if that is nonnegative.
    pub coefficients: Vec<f64>,
    /// Its distance from `g`.
    pub distance: f64,
    /// No nonnegative function is nearer to `g`, and the nearest is within
    /// `√(distance² - lower_bound²)` of this one. It is 0 where the method proves nothing.
    pub lower_bound: f64,
    /// From the exact method on polynomials, the points of `[-1, 1]` where the function is held at zero.
    pub contacts: Vec<f64>,
    /// [`Status::Optimal`] if `distance² - lower_bound² ≤ 1e-8 |g|²`.
    pub status: Status,
}

/// A function that may still dip below zero.
struct Nearly {
    coordinates: Vec<f64>,
    /// The deepest dip, if it is known.
    depth: Option<f64>,
    /// Whether it differs from `g` by nonnegative multiples of normals, which bounds the distance.
    is_dual: bool,
}

impl<'a> Projector<'a> {
    pub(crate) fn new(cone: &'a Cone, projection: Projection) -> Result<Self, Error> {
        if let (Projection::Coefficients, Functions::Chebyshev(_)) = (projection, &cone.functions) {
            return Err(needs_splines());
        } else if cone.size() > projection.most_functions() {
            let (name, requirement) =
                ("the number of basis functions", "at most 64 for a linear program");
            return Err(
                nnls_core::Error::Setting { name, value: cone.size() as f64, requirement }.into()
            );
        }
        Ok(Self { cone, projection, contacts: Vec::new(), anchor: None, splines: None })
    }

    /// Projects the function with these coefficients.
    ///
    /// # Errors
    /// If they are not finite, or not as many as the basis has, and if an LP solver fails.
    pub fn project(&mut self, coefficients: &[f64]) -> Result<Projected, Error> {
        let (cone, found) = (self.cone, coefficients.len());
        if found != cone.size() {
            return Err(Error::CoefficientCount { found, expected: cone.size() });
        }
        check_finite("coefficient", coefficients)?;
        let scale = unit_scale(ColRef::from_slice(coefficients).norm_max());
        let mut unit = scaled(coefficients, scale);
        let g = cone.coordinates(&unit);
        let (norm, mut bound) = (dot(&g, &g).sqrt(), 0.0);
        let mut coefficients = coefficients.to_vec();
        if let Some(nearly) = self.nearly(&g, scale)? {
            let c = scaled(&nearly.coordinates, norm);
            if nearly.is_dual {
                let pull = plus(&c, -1.0, &g);
                bound = (dot(&pull, &pull) - 2.0 * dot(&pull, &c)).max(0.0);
            }
            unit = cone.coefficients(&c);
            self.projection.tidy(&mut unit);
            cone.lift(&mut unit, nearly.depth.map(|depth| depth * norm));
            coefficients = unit.iter().map(|value| value / scale).collect();
        }
        check_finite("", &coefficients).map_err(|_| Error::OutOfRange)?;
        let change = plus(&cone.coordinates(&unit), -1.0, &g);
        let squared = dot(&change, &change);
        Ok(Projected {
            coefficients,
            distance: squared.sqrt() / scale,
            lower_bound: bound.min(squared).sqrt() / scale,
            contacts: self.contacts.iter().map(|contact| contact.at).collect(),
            status: match self.projection {
                Projection::Exact if squared - bound <= OPTIMAL_GAP * norm * norm => {
                    Status::Optimal
                }
                Projection::Exact => Status::IterationLimit,
                _ => Status::Heuristic,
            },
        })
    }

    /// The projection of these coordinates.
    fn apply(&mut self, g: &[f64]) -> Result<Vec<f64>, Error> {
        let cone = self.cone;
        let Some(nearly) = self.nearly(g, 1.0)? else { return Ok(g.to_vec()) };
        let depth = nearly
            .depth
            .unwrap_or_else(|| depth(&cone.dips(&cone.coefficients(&nearly.coordinates))));
        Ok(scaled(&plus(&nearly.coordinates, depth, &cone.one), dot(g, g).sqrt()))
    }

    /// The answer for `g` over its norm, or `None` if it needs no change. It is `scale` times the caller's.
    fn nearly(&mut self, g: &[f64], scale: f64) -> Result<Option<Nearly>, Error> {
        let (cone, projection, norm) = (self.cone, self.projection, dot(g, g).sqrt());
        if norm < 1e-140 {
            self.contacts.clear();
            return Ok(None);
        }
        let g = &scaled(g, norm.recip());
        let coordinates = match projection {
            Projection::Exact => return Ok(exact::project(cone, g, &mut self.contacts)),
            Projection::Coefficients if cone.coefficients(g).iter().all(|&b| b >= 0.0) => {
                return Ok(None);
            }
            Projection::Coefficients => {
                let prepare = || (Box::new(dictionary(cone.factor.transpose())), Vec::new());
                let (splines, last) = self.splines.get_or_insert_with(prepare);
                *last = nnls(splines, g, last);
                cone.coordinates(last)
            }
            _ if cone.dips(&cone.coefficients(g)).is_empty() => return Ok(None),
            Projection::Lp => cone.grid().linear(g, false)?,
            Projection::LpMax => cone.grid().linear(g, true)?,
            Projection::Qp => cone.grid().quadratic(g),
            Projection::H1 => cone.grid().refitted(g, 1.0),
            Projection::H2 => cone.grid().refitted(g, 2.0),
            Projection::Proximal => return Ok(self.proximal(g, norm / scale)),
        };
        Ok(Some(Nearly { coordinates, depth: None, is_dual: projection == Projection::Qp }))
    }

    fn proximal(&mut self, g: &[f64], norm: f64) -> Option<Nearly> {
        if let Some([anchor, projected]) = &self.anchor {
            let (change, projected) =
                (plus(g, -norm.recip(), anchor), scaled(projected, norm.recip()));
            let share = self.cone.grid().reach(&projected, &change);
            if dot(&change, &change).sqrt() <= ANCHOR.0 && share >= ANCHOR.1 {
                return Some(Nearly {
                    coordinates: plus(&projected, share, &change),
                    depth: None,
                    is_dual: false,
                });
            }
        }
        let found = exact::project(self.cone, g, &mut self.contacts)?;
        self.anchor = Some([g, &found.coordinates].map(|it| scaled(it, norm)));
        Some(found)
    }
}

/// A cone with its projection, as the `W` step of HALS takes it.
#[derive(Debug)]
pub(crate) struct Constraint<'a>(pub &'a Cone, pub Projection);

impl nmf_alternating::Projection for Constraint<'_> {
    fn projector(&self) -> nmf_alternating::Projector<'_> {
        let (&Self(cone, projection), mut columns) = (self, Vec::new());
        Box::new(move |k, column| {
            while columns.len() <= k {
                let projector =
                    Projector::new(cone, projection).expect("the projection suits the cone");
                columns.push((projector, vec![0.0; cone.size()]));
            }
            let (projector, last) = &mut columns[k];
            match (projector.apply(column), projection) {
                (Ok(found), Projection::Exact | Projection::Coefficients) => *last = found,
                // An approximation may be worse than the last one. The best point between the two is not.
                (Ok(found), _) => {
                    let (wanted, step) = (plus(column, -1.0, last), plus(&found, -1.0, last));
                    let share = dot(&wanted, &step) / dot(&step, &step).max(f64::MIN_POSITIVE);
                    *last = plus(last, share.clamp(0.0, 1.0), &step);
                }
                (Err(_), _) => {}
            }
            column.copy_from_slice(last);
        })
    }
}

fn dictionary(atoms: MatRef<'_, f64>) -> Dictionary<f64> {
    Dictionary::new(atoms, &Default::default()).expect("the basis is finite")
}

/// The NNLS solution for a `b` of norm 1, on this thread. `start` may be empty.
fn nnls(atoms: &Dictionary<f64>, b: &[f64], start: &[f64]) -> Vec<f64> {
    let budget = Budget { threads: Some(NonZeroUsize::MIN), ..Budget::default() };
    let (b, warm) = (columns(b, b.len()), ColRef::from_slice(start).as_mat());
    let is_warm = start.iter().any(|&value| value > 0.0);
    let samples = if is_warm { Samples::new(&b).warm_start(&warm) } else { Samples::new(&b) };
    atoms.solve(samples, &budget).expect("the basis is well conditioned").coefficients
}
