//! Tables of text: CSV, TSV and columns between spaces.
//!
//! Reading has four steps. `dialect` finds the delimiter, `plan` finds the header and the columns
//! of text in the first rows, `body` parses every row, and `roles` sets labels and axis apart.
//! Each step notes what it took for what, and refuses where it would have to guess.

mod body;
mod cells;
mod dialect;
mod names;
mod plan;
mod roles;
mod rows;
mod scan;
mod truth;
mod write;

use std::borrow::Cow;
use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use flate2::read::MultiGzDecoder;

use self::body::Body;
use self::cells::Mark;
pub use self::names::table_label;
use self::plan::Plan;
use self::roles::Table;
use self::rows::{NO_DELIMITER, Text};
pub(crate) use self::write::write;
use crate::limits::{check_inflated, most_inflated};
use crate::{Contents, Error, Format, TableOptions};

/// Reads a table, gzipped if its name ends in `.gz`. With `samples_in_rows` the result has
/// `Layout::Rows`, so that it can have an axis from the header.
pub(crate) fn read(
    path: &Path,
    options: &TableOptions,
    samples_in_rows: bool,
) -> Result<Contents, Error> {
    let file_bytes = path.metadata()?.len();
    let bytes = load(path, file_bytes)?;
    let mut decoded = decode(&bytes)?;
    if let Some(numbers) = truth::as_numbers(&decoded) {
        decoded = numbers.into();
    }
    let start = match options.skip_lines.and_then(|lines| lines.checked_sub(1)) {
        Some(last) => Text(&decoded).line_starts().nth(last).unwrap_or(decoded.len()),
        None => 0,
    };
    let (delimiter, start) = dialect::delimiter(Text(&decoded), start, options)?;
    if delimiter == b' ' && decoded.contains('\t') {
        decoded = decoded.replace('\t', " ").into();
    }

    let (text, mut notes) = (Text(&decoded), Vec::new());
    if delimiter != NO_DELIMITER {
        notes.push(format!("cells are separated by {}", dialect::name(delimiter)));
    }
    let probed = dialect::probe(text, start, delimiter)?;
    let plan = Plan::new(text, &probed, delimiter, options, samples_in_rows, &mut notes)?;
    drop(probed);
    let mut body = Body::read(text, &plan, options, file_bytes)?;
    if body.mark == Mark::Comma {
        notes.push("numbers have a decimal comma".to_owned());
    }
    notes.append(&mut body.notes);
    let data = Table::dataset(text, &plan, body, options, samples_in_rows, &mut notes)?;
    Ok(Contents { notes, ..Contents::new(data, Format::Csv) })
}

fn load(path: &Path, file_bytes: u64) -> Result<Vec<u8>, Error> {
    if !path.extension().is_some_and(|it| it.eq_ignore_ascii_case("gz")) {
        return Ok(fs::read(path)?);
    }
    // Measuring first costs a second pass, and no memory.
    let inflated = || File::open(path).map(MultiGzDecoder::new);
    let size =
        std::io::copy(&mut inflated()?.take(most_inflated(file_bytes) + 1), &mut std::io::sink())?;
    check_inflated(size, file_bytes)?;
    let mut bytes = Vec::new();
    bytes
        .try_reserve_exact(size as usize)
        .map_err(|_| Error::OutOfMemory { bytes: size as usize })?;
    inflated()?.take(size).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// UTF-8, or what a byte-order mark announces.
fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, Error> {
    let (encoding, mark) = encoding_rs::Encoding::for_bom(bytes).unwrap_or((encoding_rs::UTF_8, 0));
    let bytes = &bytes[mark..];
    encoding.decode_without_bom_handling_and_without_replacement(bytes).ok_or_else(|| {
        let valid = bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid());
        let fault = format!("the text is not {}; save the table as \"CSV UTF-8\"", encoding.name());
        Text(valid).fault(valid.len(), fault)
    })
}
