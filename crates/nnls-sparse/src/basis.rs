//! A QR factorization of a support that grows one atom at a time.

use nnls_core::kernel::{Isa, Panel, vector};

/// The rounding error of a projection, relative to what is projected.
pub(crate) const ROUNDING: f64 = 4.0 * f64::EPSILON;

/// Column `d` of each panel belongs to the atom at depth `d`. Writing a depth discards those after.
#[derive(Debug, Default)]
pub(crate) struct Basis {
    pub q: Panel,
    pub triangle: Panel,
    /// The inverse of `triangle`: how the coefficients change per unit of `qᵀb`.
    pub directions: Panel,
    /// The diagonal of the inverse Gram matrix of the atoms so far.
    pub inflation: Panel,
    scratch: Vec<f64>,
}

impl Basis {
    /// Makes room for `size` atoms.
    pub fn fit(&mut self, rows: usize, size: usize) {
        if rows != self.q.nrows() || size > self.q.ncols() {
            self.q.reshape(rows, size);
            [&mut self.triangle, &mut self.directions, &mut self.inflation]
                .into_iter()
                .for_each(|panel| panel.reshape(size, size));
            self.scratch.resize(size, 0.0);
        }
    }

    /// Takes the atom that was written to `q` at `depth`. False if it depends on those before.
    ///
    /// With a `ratio`, the atom at depth 0 is an anchor: it has no direction, and the new vector is
    /// the atom less `ratio` times the anchor.
    #[inline(always)]
    pub fn push<S: Isa>(&mut self, isa: S, depth: usize, ratio: Option<f64>) -> bool {
        let stride = self.q.stride();
        let (basis, rest) = self.q.values_mut().split_at_mut(depth * stride);
        let (q, coordinates) = (&mut rest[..stride], &mut self.triangle.col_mut(depth)[..=depth]);
        vector::project_off(isa, basis, q, &mut coordinates[..depth], &mut self.scratch);
        let mut distance = vector::dot(isa, q, q).sqrt();
        match ratio {
            Some(_) if depth == 0 => {
                q.fill(0.0);
                distance = 1.0;
            }
            Some(ratio) => coordinates[0] = ratio,
            None => {}
        }
        coordinates[depth] = distance;

        let stride = self.directions.stride();
        let (earlier, rest) = self.directions.values_mut().split_at_mut(depth * stride);
        let direction = &mut rest[..stride];
        direction.fill(0.0);
        direction[depth] = 1.0;
        vector::combine(
            isa,
            coordinates.iter().map(|c| -c).zip(earlier.chunks_exact(stride)),
            direction,
        );
        if distance <= ROUNDING * vector::sum_abs(isa, direction) {
            return false;
        }
        vector::scale(isa, q, distance.recip());
        vector::scale(isa, direction, distance.recip());
        for i in 0..=depth {
            let before = if i < depth { self.inflation.col(depth - 1)[i] } else { 0.0 };
            self.inflation.col_mut(depth)[i] = before + direction[i] * direction[i];
        }
        if depth == 0 && ratio.is_some() {
            // An anchor's coefficient varies only with the others'.
            self.inflation.col_mut(0)[0] = f64::MIN_POSITIVE;
        }
        true
    }
}
