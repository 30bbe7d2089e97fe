//! Runs of binary numbers, which is what every binary format comes down to.

use std::io::{self, Read, Write};

use bytemuck::Pod;

use crate::values::with_vector;
use crate::{Dataset, Dtype, Error, Order, Values};

/// Bytes handled at a time, so that zeroing, reading and swapping all happen in cache.
const CHUNK: usize = 1 << 18;

/// Bytes that a header is trusted for. They are not touched until values arrive.
const RESERVED: usize = 1 << 24;

/// The byte order of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Endian {
    Little,
    Big,
}

impl Endian {
    pub(crate) const NATIVE: Self =
        if cfg!(target_endian = "big") { Self::Big } else { Self::Little };

    pub(crate) fn u32(self, bytes: [u8; 4]) -> u32 {
        match self {
            Self::Little => u32::from_le_bytes(bytes),
            Self::Big => u32::from_be_bytes(bytes),
        }
    }
}

/// Reads `count` values. Memory in use grows with what has arrived, not with what a header claims.
pub(crate) fn read(
    reader: &mut dyn Read,
    dtype: Dtype,
    count: usize,
    endian: Endian,
) -> Result<Values, Error> {
    let mut values = dtype.no_values();
    with_vector!(&mut values, vector => fill(vector, reader, count, endian))?;
    Ok(values)
}

/// Writes the values of `data` in the machine's byte order, as an array in `order`.
pub(crate) fn write(writer: &mut dyn Write, data: &Dataset, order: Order) -> io::Result<()> {
    let sides = fastest_first(data, order);
    if is_contiguous(&sides)
        && let Some(written) =
            data.try_computed(|values| writer.write_all(bytemuck::cast_slice(values)))
    {
        return written;
    }
    with_vector!(data.values(), vector => if is_contiguous(&sides) {
        writer.write_all(bytemuck::cast_slice(vector))
    } else {
        gather(writer, vector, &sides)
    })
}

/// Whether [`write`] in this order is a plain copy.
pub(crate) fn is_stored_in(data: &Dataset, order: Order) -> bool {
    is_contiguous(&fastest_first(data, order))
}

fn fill<E: Pod>(
    values: &mut Vec<E>,
    reader: &mut dyn Read,
    count: usize,
    endian: Endian,
) -> Result<(), Error> {
    while values.len() < count {
        let done = values.len();
        let step = (CHUNK / size_of::<E>()).min(count - done);
        if values.capacity() < done + step {
            values
                .try_reserve_exact(done.max(RESERVED / size_of::<E>()).min(count - done))
                .map_err(|_| Error::OutOfMemory { bytes: count.saturating_mul(size_of::<E>()) })?;
        }
        values.resize(done + step, E::zeroed());
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut values[done..]);
        reader.read_exact(bytes)?;
        if endian != Endian::NATIVE {
            bytes.chunks_exact_mut(size_of::<E>()).for_each(<[u8]>::reverse);
        }
    }
    Ok(())
}

fn fastest_first(data: &Dataset, order: Order) -> Vec<(usize, usize)> {
    let mut sides = data.sides();
    if order == Order::C {
        sides.reverse();
    }
    sides
}

fn is_contiguous(sides: &[(usize, usize)]) -> bool {
    let packed = |expected: usize, &(length, stride): &(usize, usize)| {
        (length == 1 || stride == expected).then_some(expected * length)
    };
    sides.iter().any(|&(length, _)| length == 0) || sides.iter().try_fold(1, packed).is_some()
}

fn gather<E: Pod>(
    writer: &mut dyn Write,
    values: &[E],
    sides: &[(usize, usize)],
) -> io::Result<()> {
    let [inner, middle, outer] = [0, 1, 2].map(|side| sides.get(side).copied().unwrap_or((1, 0)));
    let mut buffer = Vec::with_capacity(CHUNK / size_of::<E>());
    for k in 0..outer.0 {
        for j in 0..middle.0 {
            for i in 0..inner.0 {
                buffer.push(values[i * inner.1 + j * middle.1 + k * outer.1]);
                if buffer.len() == buffer.capacity() {
                    writer.write_all(bytemuck::cast_slice(&buffer))?;
                    buffer.clear();
                }
            }
        }
    }
    writer.write_all(bytemuck::cast_slice(&buffer))
}
