//! Sparse storage, and its products: with a tile of vectors in SIMD lanes, and with one vector.

use std::collections::HashMap;

use faer::MatRef;

use crate::Scalar;

/// The rows in a piece of a diagonal. A vector has this many zeros on either side.
pub(crate) const PIECE: usize = 8;
/// Pieces of diagonals pay while they hold at most this many values per nonzero.
const MOST_FILL: usize = 3;

/// Compressed rows or columns.
#[derive(Clone, Debug)]
pub(crate) struct Lines<T> {
    pub starts: Vec<u32>,
    pub places: Vec<u32>,
    pub values: Vec<T>,
}

impl<T> Default for Lines<T> {
    fn default() -> Self {
        Self { starts: vec![0], places: Vec::new(), values: Vec::new() }
    }
}

impl<T: Scalar> Lines<T> {
    pub fn of_columns(matrix: MatRef<'_, T>) -> Self {
        let mut lines = Self::default();
        for column in matrix.col_iter() {
            column.iter().enumerate().for_each(|(row, &value)| lines.push(row, value));
            lines.end_line();
        }
        lines
    }

    /// Adds an entry to the open line, unless it is zero.
    #[inline(always)]
    pub fn push(&mut self, place: usize, value: T) {
        if value != T::ZERO {
            self.places.push(place as u32);
            self.values.push(value);
        }
    }

    pub fn end_line(&mut self) {
        self.starts.push(self.values.len() as u32);
    }

    pub fn count(&self) -> usize {
        self.starts.len() - 1
    }

    #[inline(always)]
    pub fn line(&self, line: usize) -> impl Iterator<Item = (usize, T)> {
        let range = self.starts[line] as usize..self.starts[line + 1] as usize;
        self.places[range.clone()]
            .iter()
            .zip(&self.values[range])
            .map(|(&place, &value)| (place as usize, value))
    }

    /// The `count` lines that cross these.
    pub fn transposed(&self, count: usize) -> Self {
        let mut starts = vec![0; count + 1];
        self.places.iter().for_each(|&place| starts[place as usize + 1] += 1);
        (0..count).for_each(|line| starts[line + 1] += starts[line]);
        let (mut next, mut other) = (starts.clone(), Self { starts, ..self.clone() });
        for line in 0..self.count() {
            for (place, value) in self.line(line) {
                (other.places[next[place] as usize], other.values[next[place] as usize]) =
                    (line as u32, value);
                next[place] += 1;
            }
        }
        other
    }

    /// As rows, times `W` vectors whose entries lie side by side.
    #[inline(always)]
    pub fn multiply<const W: usize>(
        &self,
        is_conjugated: bool,
        input: &[[T; W]],
        out: &mut [[T; W]],
    ) {
        for (row, out) in out[..self.count()].iter_mut().enumerate() {
            let mut sums = [T::ZERO; W];
            for (column, value) in self.line(row) {
                let (value, terms) =
                    (if is_conjugated { value.conjugate() } else { value }, &input[column]);
                for lane in 0..W {
                    sums[lane] += value * terms[lane];
                }
            }
            *out = sums;
        }
    }
}

/// A matrix as short pieces of diagonals, which multiply one vector without gathering its entries.
#[derive(Debug)]
pub(crate) struct Diagonals<T> {
    /// So many groups of rows in turn have so many pieces each.
    counts: Vec<(usize, usize)>,
    /// Where each piece begins in the padded vector, and which of the `values` it has.
    pieces: Vec<[u32; 2]>,
    /// Each once: transforms and convolutions repeat a few, which then stay in the nearest cache.
    values: Vec<Piece<T>>,
}

#[derive(Clone, Copy, Debug)]
#[repr(align(64))]
struct Piece<T>([T; PIECE]);

impl<T: Scalar> Diagonals<T> {
    pub fn new(rows: &Lines<T>) -> Option<Self> {
        let (mut all, mut entries) =
            (Self { counts: Vec::new(), pieces: Vec::new(), values: Vec::new() }, Vec::new());
        let mut known = HashMap::new();
        for first in (0..rows.count()).step_by(PIECE) {
            for lane in 0..PIECE.min(rows.count() - first) {
                entries.extend(
                    rows.line(first + lane)
                        .map(|(column, value)| (column + PIECE - lane, lane, value)),
                );
            }
            entries.sort_unstable_by_key(|entry| entry.0);
            let before = all.pieces.len();
            for piece in entries.chunk_by(|a, b| a.0 == b.0) {
                let mut values = [T::ZERO; PIECE];
                piece.iter().for_each(|&(_, lane, value)| values[lane] = value);
                let bits = values.map(|value| <[f64; 2]>::from(value.parts()).map(f64::to_bits));
                let place = known.entry(bits).or_insert_with(|| {
                    all.values.push(Piece(values));
                    all.values.len() as u32 - 1
                });
                all.pieces.push([piece[0].0 as u32, *place]);
            }
            match all.counts.last_mut() {
                Some((groups, count)) if *count == all.pieces.len() - before => *groups += 1,
                _ => all.counts.push((1, all.pieces.len() - before)),
            }
            entries.clear();
            if PIECE * all.pieces.len() > MOST_FILL * rows.values.len() {
                return None;
            }
        }
        Some(all)
    }

    /// `input` has its padding, and `out` room for whole pieces.
    #[inline(always)]
    pub fn multiply(&self, is_conjugated: bool, input: &[T], out: &mut [T]) {
        let (mut pieces, mut out) = (&self.pieces[..], out.as_chunks_mut::<PIECE>().0);
        for &(groups, count) in &self.counts {
            let (own, sums);
            ((own, pieces), (sums, out)) =
                (pieces.split_at(groups * count), out.split_at_mut(groups));
            let terms = (own, &self.values[..], input);
            // A loop over so few pieces would take longer than they do.
            match count {
                0 => sums.fill([T::ZERO; PIECE]),
                2 => add_pieces(terms, 2, is_conjugated, sums),
                3 => add_pieces(terms, 3, is_conjugated, sums),
                _ => add_pieces(terms, count, is_conjugated, sums),
            }
        }
    }
}

#[inline(always)]
fn add_pieces<T: Scalar>(
    (pieces, values, input): (&[[u32; 2]], &[Piece<T>], &[T]),
    count: usize,
    is_conjugated: bool,
    out: &mut [[T; PIECE]],
) {
    for (pieces, out) in pieces.chunks_exact(count).zip(out) {
        let mut sums = [T::ZERO; PIECE];
        for &[first, place] in pieces {
            let (terms, Piece(values)) =
                (&input[first as usize..first as usize + PIECE], &values[place as usize]);
            for lane in 0..PIECE {
                sums[lane] += if is_conjugated { values[lane].conjugate() } else { values[lane] }
                    * terms[lane];
            }
        }
        *out = sums;
    }
}
