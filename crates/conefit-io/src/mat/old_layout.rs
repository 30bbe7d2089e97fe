//! The first MATLAB releases with version 7.3 say where values are in a message that the HDF5
//! library does not parse: data layout version 1 or 2. It is shown version 3, which is no longer.

use std::fs::File;

use hdf5_pure::{FormatError, ReadSeekSource, Source};

const LAYOUT_MESSAGE: u16 = 8;
const COMPACT: u8 = 0;
const CONTIGUOUS: u8 = 1;
const CHUNKED: u8 = 2;

/// A file whose object headers are upgraded as they are read.
pub(super) struct Upgraded(pub(super) ReadSeekSource<File>);

impl Source for Upgraded {
    fn len(&self) -> u64 {
        self.0.len()
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<(), FormatError> {
        self.0.read_at(offset, buffer)
    }

    fn read_metadata_at(&self, offset: u64, length: usize) -> Result<Vec<u8>, FormatError> {
        let mut bytes = self.read_exact_at(offset, length)?;
        if let Some(message) = layout_message(&mut bytes)
            && let Some(new) = version_3(message)
        {
            message[..new.len()].copy_from_slice(&new);
        }
        Ok(bytes)
    }
}

/// The body of the layout message, if these bytes are exactly a run of header messages. Each is a
/// 16-bit type, a 16-bit length that is a multiple of 8, four bytes of flags, and its body.
fn layout_message(mut bytes: &mut [u8]) -> Option<&mut [u8]> {
    let mut found = None;
    while !bytes.is_empty() {
        let (&mut [a, b, c, d, ..], rest) = bytes.split_first_chunk_mut::<8>()?;
        let length = Some(u16::from_le_bytes([c, d])).filter(|length| length.is_multiple_of(8))?;
        let body;
        (body, bytes) = rest.split_at_mut_checked(length.into())?;
        if u16::from_le_bytes([a, b]) == LAYOUT_MESSAGE {
            found = Some(body);
        }
    }
    found
}

/// In the old message, the last of the 32-bit sides is the size of a value.
fn version_3(old: &[u8]) -> Option<Vec<u8>> {
    let (&[1 | 2, rank @ 1..=u8::MAX, class, ..], rest) = old.split_first_chunk::<8>()? else {
        return None;
    };
    let (address, rest) = rest.split_at_checked(if class == COMPACT { 0 } else { 8 })?;
    let (sides, rest) = rest.split_at_checked(4 * usize::from(rank))?;
    match class {
        COMPACT => {
            let (&length, values) = rest.split_first_chunk()?;
            let length = u16::try_from(u32::from_le_bytes(length)).ok()?;
            Some([&[3, class], &length.to_le_bytes(), values.get(..length.into())?].concat())
        }
        CONTIGUOUS => {
            let mut sides = sides.as_chunks().0.iter().map(|&it| u64::from(u32::from_le_bytes(it)));
            let length = sides.try_fold(1, u64::checked_mul)?;
            Some([&[3, class], address, &length.to_le_bytes()].concat())
        }
        CHUNKED => Some([&[3, class, rank], address, sides].concat()),
        _ => None,
    }
}
