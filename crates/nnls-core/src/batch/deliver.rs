//! From scaled solutions back to the user's units, storage and summary.

use super::atoms::Shade;
use super::{Atoms, Solution};
use crate::kernel::{Isa, Kernel};
use crate::scalar::{power_of, times_power};
use crate::{Bound, Error, Output, Real, Status, Summary};

/// What the summary needs from some columns.
#[derive(Debug, Default)]
pub(super) struct Tally {
    pub status: Status,
    pub method: Option<&'static str>,
    pub nonzeros: usize,
    pub missing: usize,
    pub empty_columns: usize,
    error: Squares,
    data: Squares,
}

/// A sum of squares, `sum * 4^exponent`, beyond the range of a float.
#[derive(Clone, Copy, Debug, Default)]
struct Squares {
    sum: f64,
    exponent: i32,
}

impl Squares {
    fn add(&mut self, other: Self) {
        if self.sum == 0.0 || other.sum != 0.0 && other.exponent > self.exponent {
            *self = Self { sum: other.sum + self.at(other.exponent), ..other };
        } else {
            self.sum += other.at(self.exponent);
        }
    }

    fn at(self, exponent: i32) -> f64 {
        if self.sum == 0.0 || exponent == self.exponent {
            self.sum
        } else {
            self.sum * 4_f64.powi(self.exponent - exponent)
        }
    }
}

impl Tally {
    pub fn merge(mut self, other: Self) -> Self {
        self.status = self.status.max(other.status);
        self.method = self.method.or(other.method);
        self.nonzeros += other.nonzeros;
        self.missing += other.missing;
        self.empty_columns += other.empty_columns;
        self.error.add(other.error);
        self.data.add(other.data);
        self
    }

    pub fn summary(self) -> Summary {
        let Self { status, method, nonzeros, missing, empty_columns, error, data } = self;
        let ratio = (error.sum / data.sum).sqrt() * 2_f64.powi(error.exponent - data.exponent);
        let relative_error = if error.sum == 0.0 { 0.0 } else { ratio };
        let method = method.unwrap_or("none");
        let data_norm = times_power(data.sum.sqrt(), data.exponent);
        Summary { status, method, relative_error, data_norm, nonzeros, missing, empty_columns }
    }
}

/// Writes a solved batch to its places in a tile's output.
pub(super) struct Delivery<'a, 'o, T> {
    pub atoms: &'a Atoms,
    pub solution: &'a mut Solution,
    pub energy: &'a [f64],
    pub scale: f64,
    pub weight_scale: f64,
    /// The tile's first column in the whole matrix.
    pub first: usize,
    pub places: Option<&'a [usize]>,
    pub output: &'a mut Output<'o, T>,
    pub tally: &'a mut Tally,
}

impl<T: Real> Kernel for Delivery<'_, '_, T> {
    type Output = Result<(), Error>;

    #[inline(always)]
    fn run<S: Isa>(mut self, isa: S) -> Self::Output {
        let (columns, count) = (self.solution.x.nrows(), self.atoms.outputs());
        for atom in 0..self.atoms.len() {
            if columns > 1 { self.unscale(isa, atom)? } else { self.unscale_with_care(atom)? }
        }
        if let Shade::Row(shade) = self.atoms.shade {
            self.add_shade(shade);
        }
        let Solution { x, error, status, floor, nodes: visited, .. } = &mut *self.solution;
        let exponent = -(power_of(self.scale) + power_of(self.weight_scale));
        error[columns..].fill(0.0);
        self.tally.error.add(Squares { sum: crate::kernel::vector::sum_abs(isa, error), exponent });
        self.tally
            .data
            .add(Squares { sum: crate::kernel::vector::sum_abs(isa, self.energy), exponent });
        self.tally.status = status.iter().copied().fold(self.tally.status, Status::max);
        let units = (isa.splat(self.scale.recip()), isa.splat(self.weight_scale.recip()));
        for error in error.chunks_exact_mut(S::WIDTH) {
            (isa.load(error, 0).sqrt() * units.0 * units.1).store(error, 0);
        }

        let Output { coefficients, residual_norm, column_status, lower_bound, nodes } = self.output;
        if !lower_bound.is_empty() {
            let unit = (self.scale.recip(), self.weight_scale.recip());
            for column in 0..columns {
                let place = self.places.map_or(column, |places| places[column]);
                let is_closed = status[column] == Status::Optimal;
                lower_bound[place] = if is_closed {
                    error[column]
                } else {
                    (floor[column].sqrt() * unit.0 * unit.1).min(error[column])
                };
                nodes[place] = visited[column];
            }
        }
        if let Some(places) = self.places {
            for (column, &place) in places.iter().enumerate() {
                for atom in 0..count {
                    coefficients[place * count + atom] = T::from_f64(x.col(atom)[column]);
                }
                (residual_norm[place], column_status[place]) = (error[column], status[column]);
            }
        } else {
            transpose(x.values(), x.stride(), count, coefficients);
            residual_norm.copy_from_slice(&error[..columns]);
            column_status.copy_from_slice(status);
        }
        Ok(())
    }
}

impl<T: Real> Delivery<'_, '_, T> {
    /// Puts one atom's coefficients in the user's units, and counts its nonzeros.
    #[inline(always)]
    fn unscale<S: Isa>(&mut self, isa: S, atom: usize) -> Result<(), Error> {
        let columns = self.solution.x.nrows();
        let factor = times_power(1.0, self.atoms.power(atom) - power_of(self.scale));
        let x = self.solution.x.col_mut(atom);
        x[columns..].fill(0.0);
        let (zero, one, times) = (isa.splat(0.0), isa.splat(1.0), isa.splat(factor));
        let (mut nonzeros, mut fitting) = (zero, zero);
        for x in x.chunks_exact(S::WIDTH) {
            let size = isa.load(x, 0).abs();
            let fits =
                isa.splat(T::SMALLEST).le(size * times) & (size * times).le(isa.splat(T::LARGEST));
            nonzeros = nonzeros + size.le(zero).select(zero, one);
            fitting = fitting + fits.select(one, zero);
        }
        let nonzeros = nonzeros.sum();
        if nonzeros == fitting.sum() && factor.is_normal() && self.scale == 1.0 {
            crate::kernel::vector::scale(isa, x, factor);
            self.tally.nonzeros += nonzeros as usize;
            Ok(())
        } else {
            self.unscale_with_care(atom)
        }
    }

    /// The shade is what the others leave of 1, unless that is only the rounding of their sum.
    fn add_shade(&mut self, shade: usize) {
        let rounding = (self.solution.spacing() / 2.0).max(2e-14);
        let (x, count) = (&mut self.solution.x, self.atoms.len());
        for column in 0..x.nrows() {
            let values = (0..count).map(|atom| x.col(atom)[column]);
            let (sum, size) = values.fold((0.0, 0.0), |(sum, size), x| (sum + x, size + x.abs()));
            let before = if shade < count { x.col(shade)[column] } else { 0.0 };
            let rest = if 1.0 - sum <= rounding * size { 0.0 } else { 1.0 - sum };
            x.col_mut(shade)[column] = before + rest;
            self.tally.nonzeros += usize::from(before + rest != 0.0);
            self.tally.nonzeros -= usize::from(before != 0.0);
        }
    }

    #[inline(always)]
    fn unscale_with_care(&mut self, atom: usize) -> Result<(), Error> {
        /// A coefficient may lose digits to underflow until this share of its column is lost.
        const LOSS: f64 = 1e-6;
        let (columns, settings) = (self.solution.x.nrows(), self.atoms.settings());
        let (power, spacing) =
            (self.atoms.power(atom) - power_of(self.scale), self.solution.spacing());
        for (column, x) in self.solution.x.col_mut(atom)[..columns].iter_mut().enumerate() {
            if *x == 0.0 && settings.lower == Bound::All(0.0) {
                continue;
            }
            let exact = times_power(*x, power);
            let stored =
                T::from_f64(exact.clamp(settings.lower.of(atom), settings.upper.of(atom))).to_f64();
            let norm = || self.energy[column].sqrt();
            // Data that has itself lost digits to underflow cannot ask for more.
            let vanished = stored.abs() < T::SMALLEST
                && (times_power(stored, -power) - *x).abs() > LOSS * norm()
                && norm() / self.scale > T::SMALLEST / spacing;
            if vanished || !stored.is_finite() {
                let col = self.first + self.places.map_or(column, |places| places[column]);
                return Err(Error::OutOfRange { atom, col, bits: 8 * size_of::<T>() });
            }
            self.tally.nonzeros += usize::from(stored != 0.0);
            *x = stored;
        }
        Ok(())
    }
}

/// Turns `count` runs of coefficients, `stride` apart, into columns of `count` entries.
#[inline(always)]
fn transpose<T: Real>(x: &[f64], stride: usize, count: usize, out: &mut [T]) {
    #[inline(always)]
    fn block<T: Real, const N: usize>(
        x: &[f64],
        stride: usize,
        count: usize,
        first: usize,
        out: &mut [T],
    ) {
        let columns = out.len() / count;
        let runs: [&[f64]; N] = std::array::from_fn(|k| &x[(first + k) * stride..][..columns]);
        for (column, out) in (0..columns).zip(out.chunks_exact_mut(count)) {
            for k in 0..N {
                out[first + k] = T::from_f64(runs[k][column]);
            }
        }
    }
    for first in (0..count).step_by(4) {
        match count - first {
            1 => block::<T, 1>(x, stride, count, first, out),
            2 => block::<T, 2>(x, stride, count, first, out),
            3 => block::<T, 3>(x, stride, count, first, out),
            _ => block::<T, 4>(x, stride, count, first, out),
        }
    }
}
