//! The factors of the compressed data.

use faer::{Mat, MatRef};
use nmf_alternating::{Factorization, Init, Record};
use nnls_core::{Columns, Watch, svd};

use crate::design::Design;
use crate::functions::Domain;
use crate::project::Constraint;
use crate::{Cone, Curves, Error, Method, Settings, ls};

/// By default a run whose squared error is this many times that of the truncated SVD, and more than
/// the second value, may have missed a component. This many random starts then follow.
const SUSPECT: (f64, f64) = (1.05, 1e-8);
const MORE_STARTS: usize = 4;

pub(crate) struct Run {
    pub factors: Factorization<f64>,
    pub floor: f64,
    pub method: Method,
}

impl Run {
    /// The data comes with the squared norm of its entries that only fill holes.
    pub fn new(
        design: &Design,
        (data, filled): (&dyn Columns, f64),
        rank: usize,
        given: Option<[&Mat<f64>; 2]>,
        settings: &Settings,
        watch: &Watch<'_>,
    ) -> Result<Self, Error> {
        let (compressed, energy) = design.compress(data, watch);
        // Squared errors are `outside` plus `inside` times those of the compressed data.
        let (kept, seen) = (compressed.squared_norm_l2(), (energy - filled).max(1e-100));
        let (inside, outside) = ((kept / seen).max(1e-100), (energy - kept).max(0.0) / seen);
        let squared = |error: f64| outside + inside * error * error;
        let mut inner = settings.alternating();
        inner.target_error =
            settings.target_error.map(|it| ((it * it - outside).max(0.0) / inside).sqrt().min(1.0));
        let constraint = Constraint(&design.cone, settings.method.projection().unwrap_or_default());
        design.cone.projector(constraint.1)?;
        inner.projection = Some(&constraint);
        let solve = |inner: &nmf_alternating::Settings<'_>| {
            let (begun, budget) = (watch.elapsed().as_secs_f64(), watch.remaining());
            let mut factors = match settings.method {
                Method::Hals(_) => nmf_alternating::factorize(&compressed, rank, inner, &budget)?,
                Method::Ls => {
                    ls::factorize(&design.cone, compressed.as_ref(), rank, inner, &budget)?
                }
            };
            for Record { error, seconds } in &mut factors.history {
                (*error, *seconds) = (squared(*error).sqrt(), begun + *seconds);
            }
            Ok::<_, Error>(factors)
        };

        let pure = given.is_none().then(|| purest(compressed.as_ref(), rank, watch)).flatten();
        let mut first = inner;
        if let Some([w, h]) = given.or(pure.as_ref().map(|pure| pure.0.each_ref())) {
            first.init = Init::Given { w: w.as_ref(), h: h.as_ref() };
        }
        first.starts = inner.starts.filter(|_| given.is_none());
        let mut factors = solve(&first)?;
        let error = |factors: &Factorization<f64>| factors.fit.summary.relative_error;
        let enough = pure
            .as_ref()
            .map_or(f64::INFINITY, |pure| (SUSPECT.0 * squared(pure.1)).max(SUSPECT.1));
        let enough = enough.max(settings.target_error.unwrap_or(0.0).powi(2));
        if settings.starts.is_none()
            && !factors.status.is_early()
            && squared(error(&factors)) > enough
        {
            inner.starts = Some(MORE_STARTS);
            let other = solve(&inner)?;
            let (starts, stop) = (
                1 + other.starts,
                Some(other.status).filter(|&it| it > nnls_core::Status::IterationLimit),
            );
            factors = if error(&other) < error(&factors) { other } else { factors };
            (factors.starts, factors.status) = (starts, stop.unwrap_or(factors.status));
        }
        Ok(Self { factors, floor: outside.sqrt(), method: settings.method })
    }

    pub fn curves(&self, cone: &Cone, domain: Domain) -> Curves {
        let mut coefficients = cone.inverse.transpose() * &self.factors.w;
        for k in 0..coefficients.ncols() {
            self.method
                .projection()
                .iter()
                .for_each(|it| it.tidy(coefficients.col_as_slice_mut(k)));
            cone.lift(coefficients.col_as_slice_mut(k), None);
        }
        Curves { functions: cone.functions.clone(), domain, coefficients }
    }
}

/// A start from the signals that span the leading subspace best, without their noise outside it; and the
/// relative error of that subspace.
fn purest(data: MatRef<'_, f64>, rank: usize, watch: &Watch<'_>) -> Option<([Mat<f64>; 2], f64)> {
    let leading = svd::leading(&data, rank.min(data.nrows()), 1.0, watch).ok()?;
    let scores = leading.vectors.transpose() * data;
    let picks = scores.col_piv_qr().P().arrays().0.to_vec();
    let chosen = Mat::from_fn(scores.nrows(), rank, |row, k| scores[(row, picks[k % picks.len()])]);
    let h = Mat::full(rank, data.ncols(), (rank as f64).recip());
    let error = (1.0 - scores.squared_norm_l2() / data.squared_norm_l2()).max(0.0).sqrt();
    Some(([leading.vectors * chosen, h], error))
}
