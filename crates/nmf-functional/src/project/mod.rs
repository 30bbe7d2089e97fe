//! Projections onto a [`Cone`]. Each works on coordinates of norm 1, so no tolerance has a unit.

mod exact;
pub(crate) mod grid;
mod newton;

use std::num::NonZeroUsize;

use faer::{Col, ColMut, ColRef, MatRef};
use nnls_core::{Budget, Samples, Status, unit_scale};

use self::newton::Contact;
use crate::cone::depth;
use crate::error::check_finite;
use crate::functions::Functions;
use crate::settings::needs_splines;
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
    anchor: Option<[Col<f64>; 2]>,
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
    /// From the exact method, points of `[-1, 1]` where the function is held at zero.
    pub contacts: Vec<f64>,
    /// [`Status::Optimal`] if `distance² - lower_bound² ≤ 1e-8 |g|²`.
    pub status: Status,
}

/// A function that may still dip below zero.
struct Nearly {
    coordinates: Col<f64>,
    /// The deepest dip, if it is known.
    depth: Option<f64>,
    /// Whether it differs from `g` by nonnegative multiples of normals, which bounds the distance.
    is_dual: bool,
}

impl<'a> Projector<'a> {
    pub(crate) fn new(cone: &'a Cone, projection: Projection) -> Result<Self, Error> {
        if let (Projection::Coefficients, Functions::Chebyshev(_)) = (projection, &cone.functions) {
            return Err(needs_splines());
        }
        Ok(Self { cone, projection, contacts: Vec::new(), anchor: None })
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
        let mut scaled = Vec::from_iter(coefficients.iter().map(|value| scale * value));
        let g = cone.coordinates(&scaled);
        let (norm, mut bound) = (g.norm_l2(), 0.0);
        let mut coefficients = coefficients.to_vec();
        if let Some(nearly) = self.nearly((&g / norm).as_ref(), norm / scale)? {
            let c = nearly.coordinates * norm;
            if nearly.is_dual {
                let pull = &c - &g;
                bound = (pull.squared_norm_l2() - 2.0 * (pull.transpose() * &c)).max(0.0);
            }
            scaled = cone.coefficients(c.as_ref());
            cone.lift(&mut scaled);
            coefficients = scaled.iter().map(|value| value / scale).collect();
        }
        check_finite("", &coefficients).map_err(|_| Error::OutOfRange)?;
        let squared = (cone.coordinates(&scaled) - &g).squared_norm_l2();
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

    /// Projects coordinates in place.
    fn apply(&mut self, mut g: ColMut<'_, f64>) -> Result<(), Error> {
        let (cone, norm) = (self.cone, g.norm_l2());
        if let Some(Nearly { coordinates, depth: known, .. }) =
            self.nearly((&g / norm).as_ref(), norm)?
        {
            let depth = known
                .unwrap_or_else(|| depth(&cone.dips(&cone.coefficients(coordinates.as_ref()))));
            g.copy_from((coordinates + &cone.one * depth) * norm);
        }
        Ok(())
    }

    /// For the unit coordinates `g` of a function of this `norm`. `None` if it needs no change.
    fn nearly(&mut self, g: ColRef<'_, f64>, norm: f64) -> Result<Option<Nearly>, Error> {
        let cone = self.cone;
        if norm < f64::MIN_POSITIVE {
            self.contacts.clear();
            return Ok(None);
        }
        let (projection, coefficients) = (self.projection, || cone.coefficients(g));
        let coordinates = match projection {
            Projection::Exact => return Ok(exact::project(cone, g, &mut self.contacts)),
            Projection::Coefficients if coefficients().iter().all(|&value| value >= 0.0) => {
                return Ok(None);
            }
            Projection::Coefficients => {
                let start = Vec::from_iter(coefficients().iter().map(|value| value.max(0.0)));
                cone.coordinates(&nnls(cone.factor.transpose(), g, &start))
            }
            _ if cone.dips(&coefficients()).is_empty() => return Ok(None),
            Projection::Lp => cone.grid().linear(g, false)?,
            Projection::LpMax => cone.grid().linear(g, true)?,
            Projection::Qp => cone.grid().quadratic(g),
            Projection::H1 => cone.grid().refitted(g, 1.0),
            Projection::H2 => cone.grid().refitted(g, 2.0),
            Projection::Proximal => return Ok(self.proximal(g, norm)),
        };
        Ok(Some(Nearly { coordinates, depth: None, is_dual: projection == Projection::Qp }))
    }

    fn proximal(&mut self, g: ColRef<'_, f64>, norm: f64) -> Option<Nearly> {
        if let Some([anchor, projected]) = &self.anchor {
            let (change, projected) = (g - anchor / norm, projected / norm);
            let share = self.cone.grid().reach(projected.as_ref(), change.as_ref());
            if change.norm_l2() <= ANCHOR.0 && share >= ANCHOR.1 {
                return Some(Nearly {
                    coordinates: projected + change * share,
                    depth: None,
                    is_dual: false,
                });
            }
        }
        let found = exact::project(self.cone, g, &mut self.contacts)?;
        self.anchor = Some([g * norm, &found.coordinates * norm]);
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
                let projector = Projector { cone, projection, contacts: Vec::new(), anchor: None };
                columns.push((projector, Col::<f64>::zeros(cone.size())));
            }
            let ((projector, last), mut column) = (&mut columns[k], ColMut::from_slice_mut(column));
            if let Projection::Exact | Projection::Coefficients = projection {
                return projector.apply(column).expect("only an LP can fail");
            }
            // An approximation may be worse than the last one. The best point between the two is not.
            let wanted = &column - &*last;
            if projector.apply(column.as_mut()).is_ok() {
                let step = &column - &*last;
                let share =
                    wanted.transpose() * &step / step.squared_norm_l2().max(f64::MIN_POSITIVE);
                *last += step * share.clamp(0.0, 1.0);
            }
            column.copy_from(&*last);
        })
    }
}

/// The nonnegative `x` that brings `a x` nearest to `b`, on this thread. `start` may be empty.
fn nnls(a: MatRef<'_, f64>, b: ColRef<'_, f64>, start: &[f64]) -> Vec<f64> {
    let budget = Budget { threads: Some(NonZeroUsize::MIN), ..Budget::default() };
    let (b, start) = (b.as_mat(), ColRef::from_slice(start).as_mat());
    let samples =
        if start.nrows() > 0 { Samples::new(&b).warm_start(&start) } else { Samples::new(&b) };
    let fit = nnls_core::solve(a, samples, &Default::default(), &budget);
    fit.expect("the basis is well conditioned, and b has norm 1").coefficients
}
