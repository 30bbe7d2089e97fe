//! From a data set to a header and its binary file.

use std::io::{self, ErrorKind, Write};
use std::path::Path;

use nnls_core::Columns;

use super::{TYPES, is_header, projection};
use crate::raw::Endian;
use crate::{Dataset, Dtype, Error, FileError, write_whole};

/// Writes the binary file at `path` and its header at `path.with_extension("hdr")`: an image if
/// `data.image()` is known, whatever its layout and order, and otherwise a spectral library. NaN is
/// no-data, and a feature that is NaN in every sample is a bad band.
pub(crate) fn write(path: &Path, data: &Dataset) -> Result<(), FileError> {
    if is_header(path) {
        let reason = "name the binary file, such as .img or .sli; the header goes beside it";
        return Err(FileError { path: path.to_owned(), cause: Error::Unsupported(reason.into()) });
    }
    // ENVI has no signed bytes.
    let widened = data.without_signed_bytes();
    let data = widened.as_ref().unwrap_or(data);

    // Both files are complete before either appears. The old header goes first and the new one
    // comes last, so that no header ever lies beside values that it does not describe.
    let header = path.with_extension("hdr");
    let written = write_whole(&header, |text| {
        write_header(text, data)?;
        text.flush()?;
        let written = write_whole(path, |binary| {
            data.write_samples(binary)?;
            binary.flush()?;
            match std::fs::remove_file(&header) {
                Err(error) if error.kind() != ErrorKind::NotFound => Err(error.into()),
                _ => Ok(()),
            }
        });
        written.map_err(|failure| failure.cause)
    });
    written.map_err(|failure| FileError { path: path.to_owned(), ..failure })
}

fn write_header(text: &mut dyn Write, data: &Dataset) -> io::Result<()> {
    let ((features, count), labels) = (data.shape(), data.labels());
    let (kind, samples, lines, bands, interleave) = match data.image() {
        Some(image) => ("Standard", image.width, image.height, features, "bip"),
        None => ("Spectral Library", features, count, 1, "bsq"),
    };
    let code = TYPES.iter().find(|it| it.1 == data.dtype()).expect("int8 has been widened").0;
    writeln!(text, "ENVI\nsamples = {samples}\nlines = {lines}\nbands = {bands}")?;
    writeln!(text, "header offset = 0\nfile type = ENVI {kind}\ndata type = {code}")?;
    writeln!(text, "interleave = {interleave}")?;
    writeln!(text, "byte order = {}", u8::from(Endian::NATIVE == Endian::Big))?;
    if matches!(data.dtype(), Dtype::F32 | Dtype::F64) {
        writeln!(text, "data ignore value = NaN")?;
    }

    let (key, names) = match data.image() {
        Some(_) => ("band names", &labels.features),
        None => ("spectra names", &labels.samples),
    };
    if let Some(names) = names {
        write_list(text, key, names.iter().map(|name| plain(name)))?;
    }
    if let Some(axis) = &labels.axis {
        writeln!(text, "wavelength units = {}", plain(axis.unit.as_deref().unwrap_or("Unknown")))?;
        write_list(text, "wavelength", axis.positions.iter().map(f64::to_string))?;
        if let Some(widths) = &axis.widths {
            write_list(text, "fwhm", widths.iter().map(f64::to_string))?;
        }
    }
    let measured = data.measured_features();
    if measured.contains(&false) {
        write_list(text, "bbl", measured.iter().map(|&good| u8::from(good).to_string()))?;
    }
    let place = data.georeference().filter(|_| data.image().is_some());
    let fields = place.map(projection::fields).unwrap_or_default();
    fields.iter().try_for_each(|(key, value)| writeln!(text, "{key} = {value}"))
}

/// One item per line, since GDAL refuses long lines.
fn write_list(
    text: &mut dyn Write,
    key: &str,
    items: impl Iterator<Item = String>,
) -> io::Result<()> {
    writeln!(text, "{key} = {{\n {}}}", items.collect::<Vec<_>>().join(",\n "))
}

/// A header has no escapes, so what would end a name, a list or a line is replaced.
fn plain(name: &str) -> String {
    let replace = |letter: char| match letter {
        ',' => ';',
        '{' => '(',
        '}' => ')',
        _ if letter.is_control() => ' ',
        _ => letter,
    };
    let name: String = name.chars().map(replace).collect();
    if name.trim().is_empty() { "_".to_owned() } else { name }
}
