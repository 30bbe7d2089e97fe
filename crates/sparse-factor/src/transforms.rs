//! The classic fast transforms, as butterflies.

use faer::c64;

use crate::{Error, Factor, Operator, Scalar};

/// The longest transform. Its factors take about 1 GB.
const LONGEST: usize = 1 << 21;

/// Sylvester's Hadamard matrix, whose entries are ±1.
///
/// # Errors
/// Unless `size` is a power of two from 2 to 2²¹.
pub fn hadamard(size: usize) -> Result<Operator<f64>, Error> {
    transform(size, |column| column, |_, _| 1.0)
}

/// The discrete Fourier transform, with the entries `exp(-2πi jk / size)`.
///
/// # Errors
/// Unless `size` is a power of two from 2 to 2²¹.
pub fn dft(size: usize) -> Result<Operator<c64>, Error> {
    let twiddle =
        |at: usize, half: usize| c64::cis(-std::f64::consts::PI * at as f64 / half as f64);
    transform(size, |column| reversed(column, size), twiddle)
}

/// Each factor is made of blocks `[I D; I -D]`. The last has its columns in this `order`.
fn transform<T: Scalar>(
    size: usize,
    order: impl Fn(usize) -> usize,
    twiddle: impl Fn(usize, usize) -> T,
) -> Result<Operator<T>, Error> {
    let levels = levels((size, size))?;
    if size > LONGEST {
        return Err(crate::error::setting("the size", size as f64, "at most 2097152"));
    }
    let factor = |level: u32| {
        let half = size >> (level + 1);
        let column = |column: usize| {
            let column = if half == 1 { order(column) } else { column };
            let (value, sign) = match column & half {
                0 => (crate::scalar::real(1.0), 1.0),
                _ => (twiddle(column % half, half), -1.0),
            };
            [(column & !half, value), (column | half, value.times(sign))]
        };
        Factor::of_entries(size, (0..size).map(column))
    };
    Operator::new((0..levels).map(factor).collect())
}

/// The number of factors of a butterfly of this shape.
pub(crate) fn levels((rows, columns): (usize, usize)) -> Result<u32, Error> {
    let fits = rows == columns && rows >= 2 && rows.is_power_of_two();
    fits.then(|| rows.ilog2()).ok_or(Error::NotPowerOfTwo { rows, columns })
}

/// The index with its bits in reverse order.
pub(crate) fn reversed(index: usize, size: usize) -> usize {
    index.reverse_bits() >> (usize::BITS - size.ilog2())
}
