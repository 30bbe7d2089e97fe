//! Butterfly factorization (Le, Zheng, Riccietti and Gribonval 2022).
//!
//! Factor `l` of `J` links the indices that differ only in bit `J - 1 - l`, so a run of factors links those
//! that differ only in a run of bits. Splitting such a product in two is a set of disjoint blocks of rank
//! one, each of which is fitted optimally.

mod rank_one;
mod recover;

use std::convert::Infallible;

use faer::{Mat, MatRef};
use nnls_core::{Budget, Status, Watch, pass};

use self::rank_one::rank_one;
use crate::target::{Target, is_by_rows};
use crate::transforms::{levels, reversed};
use crate::{Approximation, Error, Factor, Scalar};

/// An error this small may be the rounding of single precision, and ends the search for a permutation.
const GOOD_ENOUGH: f64 = 1e-6;

/// In what order the rows and the columns of a matrix form a butterfly.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Permutation<'a> {
    /// The best of `None`, `BitReversal`, and an order that is recovered from the matrix.
    #[default]
    Auto,
    /// As they are, like Hadamard's matrix.
    None,
    /// With the bits of each column's index reversed, like the DFT.
    BitReversal,
    /// The matrix with these rows and columns is a butterfly.
    Given {
        /// The index of each row.
        rows: &'a [usize],
        /// The index of each column.
        columns: &'a [usize],
    },
}

impl Permutation<'_> {
    /// All but a given one, by the names used on the command line and in Python.
    pub const NAMED: [(&'static str, Permutation<'static>); 3] = [
        ("auto", Permutation::Auto),
        ("none", Permutation::None),
        ("bit-reversal", Permutation::BitReversal),
    ];
}

/// Approximates a matrix of side `n = 2ᴶ` by `J` factors with two nonzeros in each line, in `O(n²)` time.
///
/// A butterfly product is recovered exactly. On other input the result is a heuristic. Permutations become
/// part of the outer factors, and a recovered order need not give the standard supports. A stop ends only
/// the search for a permutation.
///
/// # Errors
/// If the matrix is not finite or not of such a shape, or a given order is no permutation.
///
/// ```
/// use nnls_core::Budget;
/// use sparse_factor::{Permutation, butterfly, dft};
///
/// let matrix = dft(32)?.to_dense(&Budget::default())?;
/// let found = butterfly(matrix.as_ref(), Permutation::Auto, &Budget::default())?;
/// assert!(found.relative_error < 1e-14 && found.operator.nonzeros() == 320);
/// # Ok::<(), sparse_factor::Error>(())
/// ```
pub fn butterfly<T: Scalar>(
    matrix: MatRef<'_, T>,
    permutation: Permutation<'_>,
    budget: &Budget<'_>,
) -> Result<Approximation<T>, Error> {
    let (watch, size) = (Watch::start(budget), matrix.nrows());
    levels(matrix.shape())?;
    let target = Target::new(matrix, &watch)?;
    let (plain, turned) =
        (Vec::from_iter(0..size), Vec::from_iter((0..size).map(|at| reversed(at, size))));
    let orders: &[[&[usize]; 2]] = match permutation {
        Permutation::Auto => &[[&plain, &plain], [&plain, &turned]],
        Permutation::None => &[[&plain, &plain]],
        Permutation::BitReversal => &[[&plain, &turned]],
        Permutation::Given { rows, columns } => {
            &[[checked(rows, "rows", size)?, checked(columns, "columns", size)?]]
        }
    };
    let (mut history, mut best, mut status) =
        (Vec::new(), (f64::INFINITY, Vec::new()), Status::Heuristic);
    let count = orders.len() + usize::from(permutation == Permutation::Auto);
    watch.begin("factoring", count);
    for attempt in 0..count {
        let factors = match (orders.get(attempt), watch.poll().filter(|_| attempt > 0)) {
            (_, Some(stop)) => Err(stop),
            (Some(&order), _) => Ok(standard(&target, order, &watch)),
            (None, _) => recover::factors(&target, &watch),
        };
        let Ok(factors) = factors.inspect_err(|&stop| status = stop) else { break };
        let error = target.error(&factors, 1.0, &watch);
        history.push(error);
        watch.advance(1);
        best = if error < best.0 { (error, factors) } else { best };
        if error <= GOOD_ENOUGH {
            break;
        }
    }
    target.finish(best.1, (1.0, 0), (best.0, history), status)
}

fn checked<'a>(order: &'a [usize], side: &'static str, size: usize) -> Result<&'a [usize], Error> {
    let mut sorted = order.to_vec();
    sorted.sort_unstable();
    sorted
        .into_iter()
        .eq(0..size)
        .then_some(order)
        .ok_or(Error::Permutation { side, last: size - 1 })
}

/// The factors on the standard supports, for the rows and columns in this order.
fn standard<T: Scalar>(
    target: &Target<'_, T>,
    [rows, columns]: [&[usize]; 2],
    watch: &Watch<'_>,
) -> Vec<Factor<T>> {
    let (size, mut pairs) = (rows.len(), Vec::new());
    split(
        Band { values: target.matrix, order: [rows, columns], scale: target.scale },
        0,
        watch,
        &mut pairs,
    );
    let last = pairs.len() - 1;
    let factor = |(level, values): (usize, Mat<T>)| {
        // It is built by rows, in the order of the matrix if it is the first.
        let (bit, mut lines) = (size >> (level + 1), Vec::from_iter(0..size));
        if level == 0 {
            rows.iter().enumerate().for_each(|(at, &row)| lines[row] = at);
        }
        let place = |column: usize| if level == last { columns[column] } else { column };
        let entries = |row: usize| {
            [(place(row & !bit), values[(row, 0)]), (place(row | bit), values[(row, 1)])]
        };
        Factor::of_entries(size, lines.into_iter().map(entries)).transpose()
    };
    pairs.into_iter().enumerate().map(factor).collect()
}

/// A product of consecutive factors: for each row, its entries in the columns that it can reach.
struct Band<'a, T> {
    values: MatRef<'a, T>,
    order: [&'a [usize]; 2],
    scale: f64,
}

/// Adds the two entries in each row of every factor of a `band`, whose lowest bit is `low`.
fn split<T: Scalar>(band: Band<'_, T>, low: u32, watch: &Watch<'_>, pairs: &mut Vec<Mat<T>>) {
    let (Band { values, order: [rows, columns], scale }, (size, width)) =
        (&band, band.values.shape());
    if width == 2 {
        return pairs
            .push(Mat::from_fn(size, 2, |row, at| values[(rows[row], columns[at])].times(*scale)));
    }
    // The right half gets the lower bits.
    let bits = width.ilog2() / 2;
    let (across, down, shift) = (1 << bits, width >> bits, low + bits);
    // A task has the columns that share their higher bits. Its blocks are told apart by the other bits of a row.
    let place = |row: usize| {
        (row >> shift & (down - 1), ((row >> shift) / down) << shift | row & ((1 << shift) - 1))
    };
    let workspace = || vec![T::ZERO; size * across];
    let Ok(parts) = pass::run(watch, 0..down, workspace, |blocks, high| {
        let columns = &columns[high * across..][..across];
        let start = |row: usize| (place(row).1 * down + place(row).0) * across;
        if is_by_rows(*values) {
            for (row, line) in rows.iter().map(|&row| values.row(row)).enumerate() {
                blocks[start(row)..]
                    .iter_mut()
                    .zip(columns)
                    .for_each(|(out, &column)| *out = line[column].times(*scale));
            }
        } else {
            for (part, columns) in columns.chunks(8).enumerate() {
                for (row, &stored) in rows.iter().enumerate() {
                    let outs = blocks[start(row) + 8 * part..].iter_mut();
                    outs.zip(columns)
                        .for_each(|(out, &column)| *out = values[(stored, column)].times(*scale));
                }
            }
        }
        let (mut lefts, mut rights) = (vec![T::ZERO; size], vec![T::ZERO; size / down * across]);
        for ((block, left), right) in
            blocks.chunks(down * across).zip(lefts.chunks_mut(down)).zip(rights.chunks_mut(across))
        {
            rank_one(block, left, right);
        }
        Ok::<_, Infallible>((lefts, rights))
    });
    let left =
        Mat::from_fn(size, down, |row, high| parts[high].0[place(row).1 * down + place(row).0]);
    let right =
        Mat::from_fn(size, across, |row, at| parts[place(row).0].1[place(row).1 * across + at]);
    let plain = Vec::from_iter(0..size);
    for (half, low) in [(left, shift), (right, low)] {
        split(Band { values: half.as_ref(), order: [&plain; 2], scale: 1.0 }, low, watch, pairs);
    }
}
