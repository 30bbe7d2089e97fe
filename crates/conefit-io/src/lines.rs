//! The lines of a text file, which is gzipped if its name ends in `.gz`.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

use crate::Error;
use crate::limits::{MOST_HEADER_BYTES, check_inflated};

/// Bytes split at a time.
const BLOCK: u64 = 1 << 16;

/// Reads a block at a time, so that a line costs no copy.
pub(crate) struct Lines {
    reader: BufReader<Box<dyn Read>>,
    block: Vec<u8>,
    /// Where the next line starts in the block.
    at: usize,
    number: u64,
    bytes: u64,
    file_bytes: u64,
}

impl Lines {
    pub(crate) fn open(path: &Path) -> Result<Self, Error> {
        let file = File::open(path)?;
        let file_bytes = file.metadata()?.len();
        let is_gzipped = path.extension().is_some_and(|it| it.eq_ignore_ascii_case("gz"));
        let bytes: Box<dyn Read> =
            if is_gzipped { Box::new(MultiGzDecoder::new(file)) } else { Box::new(file) };
        let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
        let reader = BufReader::new(Box::new(text) as Box<dyn Read>);
        Ok(Self { reader, block: Vec::new(), at: 0, number: 0, bytes: 0, file_bytes })
    }

    /// Moves to the next line, and returns it without its ending.
    pub(crate) fn next(&mut self) -> Result<Option<&[u8]>, Error> {
        if self.at >= self.block.len() && !self.fill()? {
            return Ok(None);
        }
        let rest = &self.block[self.at..];
        let length =
            rest.iter().position(|byte| matches!(byte, b'\n' | b'\r')).unwrap_or(rest.len());
        self.at += length + if rest[length..].starts_with(b"\r\n") { 2 } else { 1 };
        self.number += 1;
        Ok(Some(&rest[..length]))
    }

    /// An error in the line that was read last.
    pub(crate) fn fault(&self, fault: impl Into<String>) -> Error {
        Error::Line { line: self.number, fault: fault.into() }
    }

    /// How many lines have been read.
    pub(crate) fn count(&self) -> u64 {
        self.number
    }

    /// The length of the file as it is stored.
    pub(crate) fn file_bytes(&self) -> u64 {
        self.file_bytes
    }

    /// Reads a block and the rest of its last line, and tells whether there was any.
    fn fill(&mut self) -> Result<bool, Error> {
        self.block.clear();
        self.at = 0;
        self.reader.by_ref().take(BLOCK).read_to_end(&mut self.block)?;
        let mut rest = self.reader.by_ref().take(MOST_HEADER_BYTES as u64);
        if rest.read_until(b'\n', &mut self.block)? == MOST_HEADER_BYTES {
            let fault = format!("no line feed comes within {MOST_HEADER_BYTES} bytes");
            return Err(Error::Line { line: self.number + 1, fault });
        }
        self.bytes += self.block.len() as u64;
        check_inflated(self.bytes, self.file_bytes)?;
        Ok(!self.block.is_empty())
    }
}
