//! From a header and its binary file to a data set.

use std::fs::File;
use std::io::{BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use flate2::read::MultiGzDecoder;

use super::header::Header;
use super::{TYPES, binary_beside, header_beside, is_header, name, projection};
use crate::dataset::Store;
use crate::geometry::entries;
use crate::limits::check_inflated;
use crate::mapped::Access;
use crate::raw::Endian;
use crate::{Axis, Contents, Dataset, Dtype, Encoding, Error, Format, Labels, Order, Values};

/// Reads from the header or the binary file. A library has one spectrum per row (`Layout::Rows`).
pub(crate) fn read(path: &Path, access: Access) -> Result<Contents, Error> {
    let header = if is_header(path) { Some(path.to_owned()) } else { header_beside(path) };
    let header = Header::read(&header.ok_or_else(|| {
        Error::Unsupported(format!("its header {} is missing", name(&path.with_extension("hdr"))))
    })?)?;
    let binary = if is_header(path) { binary_beside(path)? } else { path.to_owned() };
    let (storage, mut notes) = (Storage::of(&header)?, Vec::new());
    let values = storage.open(&binary, access, &mut notes)?;

    let [lines, samples, bands] = storage.shape;
    let kind = header.text("file type").unwrap_or_default().to_lowercase();
    let is_library = kind.contains("spectral library") && bands == 1;
    let mut labels = Labels::default();
    let (data, bands) = if is_library {
        labels.samples = names(&header, "spectra names", lines, &mut notes);
        (Dataset::from_store(values, &[lines, samples], Order::C)?.with_samples_in_rows()?, samples)
    } else {
        labels.features = names(&header, "band names", bands, &mut notes);
        let cube = match storage.interleave {
            Interleave::Pixel => Dataset::from_store(values, &storage.shape, Order::C)?,
            Interleave::Band | Interleave::Line => Dataset::from_planes(values, storage.shape)?,
        };
        (cube.with_georeference(projection::read(&header)?), bands)
    };
    labels.axis = axis(&header, bands)?;

    let mut contents = Contents::new(data.with_labels(labels)?, Format::Envi);
    contents.encoding = encoding(&header, bands)?;
    contents.notes = notes;
    Ok(contents)
}

/// What changes slowest: the band, the line or the pixel.
#[derive(Clone, Copy, PartialEq)]
enum Interleave {
    Band,
    Line,
    Pixel,
}

/// How the values lie in the binary file.
struct Storage {
    /// Lines, samples and bands.
    shape: [usize; 3],
    dtype: Dtype,
    endian: Endian,
    interleave: Interleave,
    offset: u64,
    gzipped: bool,
}

impl Storage {
    fn of(header: &Header) -> Result<Self, Error> {
        let side = |key| match header.required(key)? {
            0 => Err(header.fault(key, "is 0")),
            side => Ok(side),
        };
        let switch = |key| match header.count(key)?.unwrap_or(0) {
            value @ (0 | 1) => Ok(value == 1),
            value => Err(header.fault(key, format!("is {value}, not 0 or 1"))),
        };
        let shape = [side("lines")?, side("samples")?, side("bands")?];
        let code = header.required("data type")?;
        let dtype = TYPES.iter().find(|it| it.0 == code).ok_or_else(|| match code {
            6 | 9 => Error::Unsupported("complex ENVI images are not read".to_owned()),
            _ => header.fault("data type", format!("is {code}, which is no numeric type")),
        })?;
        let interleave = match header.text("interleave").map(str::to_lowercase).as_deref() {
            _ if shape[2] == 1 => Interleave::Pixel,
            Some("bsq") => Interleave::Band,
            Some("bil") => Interleave::Line,
            Some("bip") => Interleave::Pixel,
            Some(_) => return Err(header.fault("interleave", "must be bsq, bil or bip")),
            None => return Err(header.lacks("interleave")),
        };
        for key in ["major frame offsets", "minor frame offsets"] {
            if header.list(key).is_some_and(|mut bytes| bytes.any(|it| it != "0")) {
                return Err(Error::Unsupported(format!("ENVI images with {key} are not read")));
            }
        }
        Ok(Self {
            shape,
            dtype: dtype.1,
            endian: if switch("byte order")? { Endian::Big } else { Endian::Little },
            interleave,
            offset: header.count("header offset")?.unwrap_or(0) as u64,
            gzipped: switch("file compression")?,
        })
    }

    /// The values, once the file is known to be long enough.
    fn open(&self, binary: &Path, access: Access, notes: &mut Vec<String>) -> Result<Store, Error> {
        let mut file = File::open(binary)?;
        let found = file.metadata()?.len();
        let [lines, samples, bands] = self.shape;
        let announced = entries(&[lines, samples, bands, self.dtype.size()])
            .map_or(u64::MAX, |bytes| self.offset.saturating_add(bytes as u64));
        if self.gzipped {
            check_inflated(announced, found)?;
            let mut reader = MultiGzDecoder::new(file);
            std::io::copy(&mut reader.by_ref().take(self.offset), &mut std::io::sink())?;
            return self.read(&mut reader).map(Store::from);
        }
        if announced > found {
            return Err(Error::TooShort { announced, found });
        }
        if announced < found {
            let extra = found - announced;
            notes
                .push(format!("{} has {extra} bytes more than its header describes", name(binary)));
        }
        let (count, storage) = (lines * samples * bands, (self.dtype, self.endian));
        if let Some(mut mapped) = access.map((&file, self.offset), count, storage)? {
            mapped.line = (self.interleave == Interleave::Line).then_some(samples);
            return Ok(mapped.into());
        }
        file.seek(SeekFrom::Start(self.offset))?;
        self.read(&mut file).map(Store::from)
    }

    /// The values in the order of the file, except that lines are sorted band after band.
    fn read(&self, reader: &mut dyn Read) -> Result<Values, Error> {
        let [lines, samples, bands] = self.shape;
        let mut values = Values::zeros(self.dtype, lines * samples * bands)?;
        let bytes = values.bytes_mut();
        if self.interleave == Interleave::Line {
            let mut reader = BufReader::with_capacity(1 << 16, &mut *reader);
            let run = samples * self.dtype.size();
            for line in 0..lines {
                for plane in bytes.chunks_exact_mut(lines * run) {
                    reader.read_exact(&mut plane[line * run..][..run])?;
                }
            }
        } else {
            reader.read_exact(bytes)?;
        }
        if self.gzipped {
            // The checksum is only compared at the end of the stream.
            std::io::copy(&mut reader.take(1), &mut std::io::sink())?;
        }
        if self.endian != Endian::NATIVE {
            values.swap_bytes();
        }
        Ok(values)
    }
}

/// A comma inside a name spoils the list, which is no reason to refuse the values.
fn names(header: &Header, key: &str, count: usize, notes: &mut Vec<String>) -> Option<Vec<String>> {
    let items = header.list(key)?;
    let found = items.clone().count();
    if found != count {
        notes.push(format!("the {key} are not used, since there are {found} instead of {count}"));
        return None;
    }
    Some(items.map(|name| name.replace('\n', "")).collect())
}

fn axis(header: &Header, bands: usize) -> Result<Option<Axis>, Error> {
    let Some(positions) = header.numbers("wavelength", bands)? else { return Ok(None) };
    let unit = header.text("wavelength units").filter(|it| !it.eq_ignore_ascii_case("unknown"));
    let widths = header.numbers("fwhm", bands)?;
    Ok(Some(Axis { positions, unit: unit.map(str::to_owned), widths }))
}

fn encoding(header: &Header, bands: usize) -> Result<Encoding, Error> {
    const SCALE: &str = "reflectance scale factor";
    let unless_all = |key, neutral: f64| {
        let list = header.numbers(key, bands);
        list.map(|list| list.filter(|list| list.iter().any(|&value| value != neutral)))
    };
    let divisor = header.number(SCALE)?.filter(|&factor| factor != 1.0);
    if divisor.is_some_and(|factor| !(factor > 0.0 && factor.is_finite())) {
        return Err(header.fault(SCALE, "must be positive"));
    }
    let good = header.numbers("bbl", bands)?.unwrap_or_default();
    Ok(Encoding {
        no_data: header.number("data ignore value")?,
        gains: unless_all("data gain values", 1.0)?,
        offsets: unless_all("data offset values", 0.0)?,
        divisor,
        bad_bands: (0..good.len()).filter(|&band| good[band] == 0.0).collect(),
        ..Encoding::default()
    })
}
