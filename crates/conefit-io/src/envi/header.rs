//! The text of a header: lines of `key = value`, where a value in braces may span lines.

use std::collections::HashMap;
use std::fmt::Display;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use encoding_rs_io::DecodeReaderBytes;

use crate::Error;
use crate::limits::MOST_HEADER_BYTES;

/// Headers have a few dozen fields.
const MOST_FIELDS: usize = 100_000;

pub(super) struct Header {
    file: String,
    /// The line and the value of each key, in lower case. Of two, the later counts, as in GDAL.
    fields: HashMap<String, (usize, String)>,
}

impl Header {
    pub(super) fn read(path: &Path) -> Result<Self, Error> {
        let mut header = Self { file: super::name(path), fields: HashMap::new() };
        let source = File::open(path)?;
        if source.metadata()?.len() > MOST_HEADER_BYTES as u64 {
            let reason = format!("{} is over {MOST_HEADER_BYTES} bytes long", header.file);
            return Err(Error::Unsupported(reason));
        }
        let mut bytes = Vec::new();
        DecodeReaderBytes::new(source.take(MOST_HEADER_BYTES as u64)).read_to_end(&mut bytes)?;
        header.parse(&String::from_utf8_lossy(&bytes).replace("\r\n", "\n"))?;
        Ok(header)
    }

    /// The value as it is written, braces included.
    pub(super) fn verbatim(&self, key: &str) -> Option<&str> {
        self.fields.get(key).map(|(_, value)| value.as_str())
    }

    /// The value without its braces, unless it is empty.
    pub(super) fn text(&self, key: &str) -> Option<&str> {
        let value = self.verbatim(key)?;
        let inside = value.strip_prefix('{').and_then(|it| it.strip_suffix('}'));
        Some(inside.unwrap_or(value).trim()).filter(|it| !it.is_empty())
    }

    pub(super) fn list(&self, key: &str) -> Option<impl Iterator<Item = &str> + Clone> {
        Some(self.text(key)?.split_terminator(',').map(str::trim))
    }

    pub(super) fn count(&self, key: &str) -> Result<Option<usize>, Error> {
        self.text(key).map(|text| self.parsed(key, text, "a whole number")).transpose()
    }

    pub(super) fn required(&self, key: &str) -> Result<usize, Error> {
        self.count(key)?.ok_or_else(|| self.lacks(key))
    }

    /// A number, which may be NaN or infinite.
    pub(super) fn number(&self, key: &str) -> Result<Option<f64>, Error> {
        self.text(key).map(|text| self.parsed(key, text, "a number")).transpose()
    }

    /// A finite number for each band.
    pub(super) fn numbers(&self, key: &str, bands: usize) -> Result<Option<Vec<f64>>, Error> {
        let Some(items) = self.list(key) else { return Ok(None) };
        let found = items.clone().count();
        if found != bands {
            return Err(self.fault(key, format!("has {found} values for {bands} bands")));
        }
        items.map(|item| self.finite(key, item)).collect::<Result<_, _>>().map(Some)
    }

    pub(super) fn finite(&self, key: &str, text: &str) -> Result<f64, Error> {
        let number: f64 = self.parsed(key, text, "a number")?;
        if number.is_finite() {
            Ok(number)
        } else {
            Err(self.fault(key, format!("holds {number}")))
        }
    }

    pub(super) fn lacks(&self, key: &str) -> Error {
        Error::Damaged(format!("{} does not give \"{key}\"", self.file))
    }

    pub(super) fn fault(&self, key: &str, fault: impl Display) -> Error {
        let line = self.fields.get(key).map_or(1, |&(line, _)| line);
        Error::Damaged(format!("on line {line} of {}, {key:?} {fault}", self.file))
    }

    fn parsed<T: std::str::FromStr>(&self, key: &str, text: &str, kind: &str) -> Result<T, Error> {
        let fault = |_| self.fault(key, format!("holds {:?}, not {kind}", format!("{text:.40}")));
        text.parse().map_err(fault)
    }

    fn parse(&mut self, text: &str) -> Result<(), Error> {
        if !text.trim_start().starts_with("ENVI") {
            let reason = format!("{} is not an ENVI header, which starts with ENVI", self.file);
            return Err(Error::Unsupported(reason));
        }
        let mut lines = (1..).zip(text.split(['\n', '\r'])).filter(|it| !it.1.starts_with(';'));
        while let Some((number, line)) = lines.next() {
            let Some((key, value)) = line.split_once('=') else { continue };
            let key = format!("{:.100}", key.trim()).to_lowercase();
            let key = key.split_whitespace().collect::<Vec<_>>().join(" ");
            let (mut value, mut last) = (value.trim().to_owned(), value);
            while value.starts_with('{') && !last.contains('}') {
                let Some((_, line)) = lines.next() else {
                    self.fields.insert(key.clone(), (number, value));
                    return Err(self.fault(&key, "opens a brace that is never closed"));
                };
                last = line.trim();
                value.extend(["\n ", last]);
            }
            if let Some(end) = value.rfind('}').filter(|_| value.starts_with('{')) {
                value.truncate(end + 1);
            }
            self.fields.insert(key, (number, value));
            if self.fields.len() > MOST_FIELDS {
                let reason = format!("{} has over {MOST_FIELDS} fields", self.file);
                return Err(Error::Unsupported(reason));
            }
        }
        Ok(())
    }
}
