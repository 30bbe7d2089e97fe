//! TIFF's LZW. A code is kept as a place in the output so far, so that most codes are one copy of
//! a fixed size. The `weezl` crate, which the tests encode with, decodes slower than GDAL.

const LITERALS: usize = 256;
const CLEAR: usize = 256;
const END: usize = 257;
const FIRST_FREE: usize = 258;
const CODES: usize = 1 << 12;

/// Strings up to this long are copied with their surplus, which the next string overwrites.
const SHORT: usize = 16;

pub(super) struct Lzw {
    /// The start of each code's string in `output`, and its length.
    strings: Box<[(usize, usize); CODES]>,
    /// Every byte value, then the decoded bytes, then room for the string that passes their end.
    output: Vec<u8>,
}

impl Lzw {
    pub(super) fn new() -> Self {
        let strings = Box::new(std::array::from_fn(|code| (code, 1)));
        Self { strings, output: (0..=u8::MAX).collect() }
    }

    /// The first `wanted` bytes, or fewer if the data ends or holds a code that is not defined.
    pub(super) fn decode(&mut self, stored: &[u8], wanted: usize) -> &[u8] {
        let end = LITERALS + wanted;
        self.output.resize(end + CODES + SHORT, 0);
        let (strings, output) = (&mut *self.strings, &mut self.output[..]);
        let (mut at, mut bit, mut defined, mut width) = (LITERALS, 0, FIRST_FREE, 9);
        while at < end && bit + width <= 8 * stored.len() {
            let code = peek(stored, bit, width);
            bit += width;
            if code == CLEAR {
                (defined, width) = (FIRST_FREE, 9);
                continue;
            }
            if code == END || code >= defined {
                break;
            }
            let (start, length) = strings[code];
            if length <= SHORT {
                output.copy_within(start..start + SHORT, at);
            } else {
                output.copy_within(start..start + length, at);
            }
            // The newest string ends in the byte that has just been written.
            if start + length > at {
                output[at + length - 1] = output[at];
            }
            // The next code stands for this string and whichever byte follows it.
            if defined < CODES {
                strings[defined] = (at, length + 1);
                defined += 1;
                width += usize::from(defined == 1 << width && defined < CODES);
            }
            at += length;
        }
        &self.output[LITERALS..at.min(end)]
    }
}

/// The `width` bits from `bit` on, the highest first.
fn peek(stored: &[u8], bit: usize, width: usize) -> usize {
    let rest = &stored[bit / 8..];
    let padded = || std::array::from_fn(|at| rest.get(at).copied().unwrap_or(0));
    let window = u32::from_be_bytes(rest.first_chunk().copied().unwrap_or_else(padded));
    (window << (bit % 8) >> (32 - width)) as usize
}
