//! The limits that every reader shares.

use crate::Error;

/// The most bytes in a header, a line of text, or a list of names.
pub(crate) const MOST_HEADER_BYTES: usize = 1 << 26;

/// How deep groups, structs and cells may be nested.
pub(crate) const DEEPEST_NESTING: usize = 32;

/// Compressed data may always inflate to this size, since masks and labels compress very well.
const ALWAYS_INFLATED: u64 = 1 << 28;

/// Beyond that, it may grow this many times. Measured data seldom reaches a tenth of it.
const MOST_GROWTH: u64 = 200;

/// The most bytes that a compressed file of this length may turn into.
pub(crate) fn most_inflated(file_bytes: u64) -> u64 {
    file_bytes.saturating_mul(MOST_GROWTH).max(ALWAYS_INFLATED)
}

/// Checks the size that compressed data announces or has reached, before memory is spent on it.
pub(crate) fn check_inflated(bytes: u64, file_bytes: u64) -> Result<(), Error> {
    let limit = most_inflated(file_bytes);
    if bytes > limit { Err(Error::Inflated { limit }) } else { Ok(()) }
}
