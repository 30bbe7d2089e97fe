//! The order and the scale that factors are reported in.

use faer::Mat;
use nnls_core::{Fit, Real, Status, Summary, Watch};

use crate::measure::{Errors, measure};
use crate::source::Source;
use crate::{Error, Loss, Settings};

#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub(crate) struct Arrangement {
    /// Where each component was during the run.
    pub order: Vec<usize>,
    /// By that place: what its column of `W` is multiplied by, and its share of the fit.
    pub scales: Vec<f64>,
    pub shares: Vec<f64>,
}

impl Arrangement {
    /// From `w` and the Gram matrix of `H`, or under the KL loss its sums, in the units of the run.
    pub fn new(
        w: &Mat<f64>,
        moments: &Mat<f64>,
        source: &Source<'_>,
        settings: &Settings<'_>,
    ) -> Self {
        let (rank, fixed, root) = (w.ncols(), settings.fixed_count(), source.units.root());
        let mut shares = match settings.loss {
            Loss::Kl => Vec::from_iter((0..rank).map(|k| w.col(k).sum() * moments[(k, 0)])),
            Loss::Frobenius => {
                let gram = w.transpose() * w;
                Vec::from_iter((0..rank).map(|k| gram.col(k).transpose() * moments.col(k)))
            }
        };
        let mut order = Vec::from_iter(0..rank);
        order[fixed..].sort_by(|&a, &b| shares[b].total_cmp(&shares[a]));
        // The user's column of W is this times the run's, and the row of H what is left of the units.
        let scale = |k: usize| match (settings.fixed.filter(|_| k < fixed), w.col(k).norm_l1()) {
            (_, 0.0) => root,
            (Some(given), size) => {
                let seen = (0..w.nrows()).filter(|&row| !source.is_unseen(0, row));
                seen.map(|row| given[(row, k)].abs() / size).sum()
            }
            (None, size) => {
                if settings.is_penalised() {
                    root
                } else {
                    size.recip()
                }
            }
        };
        let scales = Vec::from_iter((0..rank).map(scale));
        let total = shares.iter().sum::<f64>().max(f64::MIN_POSITIVE);
        shares.iter_mut().for_each(|share| *share /= total);
        Self { order, scales, shares }
    }

    /// `W` as the user gets it.
    pub fn components<T: Real>(
        &self,
        w: &Mat<f64>,
        source: &Source<'_>,
        settings: &Settings<'_>,
    ) -> Mat<T> {
        let (Self { order, scales, .. }, rank, fixed) = (self, w.ncols(), settings.fixed_count());
        Mat::from_fn(w.nrows(), rank, |row, at| {
            T::from_f64(match settings.fixed {
                _ if source.is_unseen(0, row) => f64::NAN,
                Some(given) if at < fixed => given[(row, at)],
                _ => w[(row, order[at])] * scales[order[at]],
            })
        })
    }

    /// `H` as the user gets it, with its errors and any divergence. `ht` is its transpose.
    pub fn coefficients<T: Real>(
        &self,
        (w, ht): (&Mat<f64>, &Mat<f64>),
        source: &Source<'_>,
        settings: &Settings<'_>,
        status: Status,
        watch: &Watch<'_>,
    ) -> Result<(Fit<T>, Option<f64>), Error> {
        let (Self { order, scales, .. }, rank) = (self, w.ncols());
        let inverses =
            Vec::from_iter((0..rank).map(|k| {
                if w.col(k).norm_max() > 0.0 { source.units.data / scales[k] } else { 0.0 }
            }));

        let Errors { residual_norm, relative_error, divergence, data_norm } =
            measure(source, (w.as_ref(), ht.transpose()), settings.loss, watch);

        let fits = |k: usize| {
            w.col(k).norm_max() * scales[k] <= T::LARGEST
                && ht.col(k).norm_max() * inverses[k] <= T::LARGEST
        };
        if !(0..rank).all(fits) {
            return Err(Error::OutOfRange { bits: 8 * size_of::<T>() });
        }
        let mut fit = Fit::collect((rank, ht.nrows()), false, |output| {
            let (mut nonzeros, mut empty) = (0, 0);
            for (column, out) in output.coefficients.chunks_mut(rank).enumerate() {
                let is_unseen = source.is_unseen(1, column);
                for (out, &k) in out.iter_mut().zip(order) {
                    *out = T::from_f64(if is_unseen {
                        f64::NAN
                    } else {
                        ht[(column, k)] * inverses[k]
                    });
                    nonzeros += usize::from(out.to_f64() > 0.0);
                }
                empty += usize::from(is_unseen);
            }
            output.residual_norm.copy_from_slice(&residual_norm);
            output.column_status.fill(status);
            let method = settings.chosen_method().name();
            Ok::<_, Error>(Summary::new(
                status,
                method,
                relative_error,
                nonzeros,
                (source.missing, empty),
            ))
        })?;
        fit.summary.data_norm = data_norm;
        Ok((fit, divergence))
    }
}
