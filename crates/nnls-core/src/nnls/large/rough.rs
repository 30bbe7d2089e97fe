//! Dense atoms in 16 bits, multiplied in `f32`. A quarter of the memory traffic and half the
//! arithmetic are worth a few more Newton steps.

use std::convert::Infallible;

use crate::kernel::{Isa, Kernel, Panel, dispatch, vector, vectorized, zeroed};
use crate::{Watch, pass, unit_scale};

#[derive(Debug)]
pub(super) struct Rough {
    values: Vec<i16>,
    /// What 1 stands for in each atom.
    steps: Vec<f64>,
}

/// Numbers in `f32`, and the power of two that restores them.
pub(super) struct Narrow(Vec<f32>, f64);

impl Narrow {
    pub fn new(values: impl Iterator<Item = f64> + Clone) -> Self {
        let scale = unit_scale(values.clone().fold(0.0, |most, value| value.abs().max(most)));
        Self(values.map(|value| (value * scale) as f32).collect(), scale.recip())
    }
}

impl Rough {
    pub fn new(panel: &Panel, watch: &Watch<'_>) -> Option<Self> {
        const ATOMS: usize = 64;
        let panel = Some(panel).filter(|panel| panel.ncols() > 0)?;
        let (mut values, mut steps) = (zeroed(panel.values().len())?, vec![0.0; panel.ncols()]);
        let pieces = values
            .chunks_mut(ATOMS * panel.stride())
            .zip(steps.chunks_mut(ATOMS))
            .zip(panel.values().chunks(ATOMS * panel.stride()));
        let round = |(): &mut (), ((out, steps), atoms)| {
            dispatch(Round { atoms, out, steps });
            Ok::<(), Infallible>(())
        };
        let Ok(_) = pass::run(watch, pieces, || (), round);
        Some(Self { values, steps })
    }

    /// The sum of some atoms, each of this padded `length`, times their weights.
    pub fn times(&self, terms: &[(usize, f64)], length: usize) -> Vec<f64> {
        let Narrow(weights, unit) =
            Narrow::new(terms.iter().map(|&(atom, x)| x * self.steps[atom]));
        let mut sums = vec![0.0_f32; length];
        for (terms, weights) in terms.chunks(4).zip(weights.chunks(4)) {
            let atoms = self.four(|k| terms[k.min(terms.len() - 1)].0, length);
            let weights: [f32; 4] = std::array::from_fn(|k| *weights.get(k).unwrap_or(&0.0));
            vectorized(
                #[inline(always)]
                || combine(atoms, weights, &mut sums),
            );
        }
        sums.iter().map(|&sum| f64::from(sum) * unit).collect()
    }

    /// Sets `out[i]` to the inner product of `v` and the atom `wanted[i]`.
    pub fn adjoint(&self, Narrow(v, unit): &Narrow, wanted: &[usize], out: &mut [f64]) {
        for (out, wanted) in out.chunks_mut(4).zip(wanted.chunks(4)) {
            let atoms = self.four(|k| wanted[k.min(wanted.len() - 1)], v.len());
            let sums = vectorized(
                #[inline(always)]
                || dots(atoms, v),
            );
            for ((out, sum), &atom) in out.iter_mut().zip(sums).zip(wanted) {
                *out = f64::from(sum) * self.steps[atom] * unit;
            }
        }
    }

    fn four(&self, atom: impl Fn(usize) -> usize, length: usize) -> [&[i16]; 4] {
        std::array::from_fn(|k| &self.values[atom(k) * length..][..length])
    }
}

#[inline(always)]
fn add_product(sum: f32, value: i16, weight: f32) -> f32 {
    sum.algebraic_add(f32::from(value).algebraic_mul(weight))
}

#[inline(always)]
fn combine([a, b, c, d]: [&[i16]; 4], weights: [f32; 4], sums: &mut [f32]) {
    for ((((sum, &a), &b), &c), &d) in sums.iter_mut().zip(a).zip(b).zip(c).zip(d) {
        for (value, weight) in [a, b, c, d].into_iter().zip(weights) {
            *sum = add_product(*sum, value, weight);
        }
    }
}

#[inline(always)]
fn dots([a, b, c, d]: [&[i16]; 4], v: &[f32]) -> [f32; 4] {
    let mut sums = [0.0; 4];
    for ((((&v, &a), &b), &c), &d) in v.iter().zip(a).zip(b).zip(c).zip(d) {
        for (sum, value) in sums.iter_mut().zip([a, b, c, d]) {
            *sum = add_product(*sum, value, v);
        }
    }
    sums
}

struct Round<'a> {
    atoms: &'a [f64],
    out: &'a mut [i16],
    steps: &'a mut [f64],
}

impl Kernel for Round<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Isa>(self, isa: S) {
        /// Adding this leaves the nearest integer in the low bits of a float.
        const SHIFTER: f64 = 1.5 * (1_u64 << 52) as f64;
        let stride = self.atoms.len() / self.steps.len();
        for ((atom, out), step) in
            self.atoms.chunks(stride).zip(self.out.chunks_mut(stride)).zip(self.steps)
        {
            *step = vector::max_abs(isa, atom).max(1e-300) / f64::from(i16::MAX);
            let per_step = step.recip();
            for (out, value) in out.iter_mut().zip(atom) {
                *out = (value * per_step + SHIFTER).to_bits() as i16;
            }
        }
    }
}
