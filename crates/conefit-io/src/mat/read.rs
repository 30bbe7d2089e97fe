//! Finds the version, picks a variable, and gives it the picture and the labels saved beside it.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;

use nnls_core::Columns;

use super::{Archive, HEADER_BYTES, IMAGE_SIDES, Listed, VERSION, hdf5, label, level4, level5};
use crate::raw::Endian;
use crate::source::{check_readable, choose};
use crate::{Axis, Contents, Dataset, Error, Image, Labels, Layout, Order, Variable};

const HDF5_VERSION: u16 = 0x0200;

/// The variables that describe the chosen one.
struct Companions<'a> {
    archive: Box<dyn Archive>,
    variables: &'a [Variable],
    notes: Vec<String>,
}

pub(crate) fn read(
    path: &Path,
    name: Option<&str>,
    samples_in_rows: bool,
) -> Result<Contents, Error> {
    let (mut archive, variables) = open(path)?;
    let chosen = choose_beside_companions(&variables, name)?;
    let variable = &variables[chosen];
    check_readable(variable)?;
    let mut contents = archive.array(chosen, variable)?;
    if samples_in_rows {
        contents = contents.with_samples_in_rows()?;
    }

    let mut companions = Companions { archive, variables: &variables, notes: Vec::new() };
    let image = companions.image();
    let mut data = contents.data.with_image_if_it_fits(image);
    if !is_companion(variable) {
        let labels = companions.labels(&data);
        data = data.with_labels(labels)?;
    }
    let (notes, variable) = (companions.notes, Some(variable.name.clone()));
    Ok(Contents { data, variable, variables, notes, image, ..contents })
}

fn open(path: &Path) -> Result<Listed, Error> {
    let file = File::open(path)?;
    let length = file.metadata()?.len();
    let mut reader = BufReader::new(file);
    let mut header = Vec::new();
    reader.by_ref().take(HEADER_BYTES as u64).read_to_end(&mut header)?;
    // Level 4 has no header, and starts with a small 32-bit number.
    if header.iter().take(4).any(|&byte| byte == 0) {
        return level4::open(reader, length);
    }
    let refuse = |kind| Err(Error::Unsupported(format!("this is {kind}")));
    if header.starts_with(b"# Created by Octave") {
        return refuse("Octave's text format; `save -v7` writes a MAT-file");
    }
    let (version, endian) = version(&header)?;
    match version {
        VERSION => level5::open(reader, length, endian),
        HDF5_VERSION => hdf5::open(reader.into_inner(), length),
        _ => refuse("a MAT-file of unknown version"),
    }
}

pub(super) fn version(header: &[u8]) -> Result<(u16, Endian), Error> {
    match *header.get(124..HEADER_BYTES).ok_or(Error::Truncated)? {
        [a, b, b'I', b'M'] => Ok((u16::from_le_bytes([a, b]), Endian::Little)),
        [a, b, b'M', b'I'] => Ok((u16::from_be_bytes([a, b]), Endian::Big)),
        _ => Err(Error::Unsupported("this is not a MAT-file".to_owned())),
    }
}

/// A saved vector is still the only array of its file when its axis is saved too.
fn choose_beside_companions(variables: &[Variable], name: Option<&str>) -> Result<usize, Error> {
    choose(variables, name).or_else(|error| {
        let demoted =
            |it: &Variable| Variable { numeric: it.numeric && !is_companion(it), ..it.clone() };
        choose(&variables.iter().map(demoted).collect::<Vec<_>>(), name).or(Err(error))
    })
}

fn is_companion(variable: &Variable) -> bool {
    let name = variable.name.as_str();
    IMAGE_SIDES.contains(&name)
        || [label::AXIS, label::WIDTHS, label::SAMPLE_DIMENSION].contains(&name)
}

impl Companions<'_> {
    fn image(&mut self) -> Option<Image> {
        let [height, width] = IMAGE_SIDES.map(|name| self.count(name));
        Some(Image { height: height?, width: width?, order: Order::F })
    }

    /// Names follow their side of the matrix, even if it is read with samples the other way.
    fn labels(&mut self, data: &Dataset) -> Labels {
        let (features, samples) = data.shape();
        let length = |name| self.find(name).map(list_length);
        let lengths = [length(label::FEATURES), length(label::AXIS), length(label::SAMPLES)];
        let fits = |wanted: [usize; 3]| {
            lengths.iter().zip(wanted).all(|(found, wanted)| found.is_none_or(|it| it == wanted))
        };
        let is_turned = match data.layout() {
            Layout::Cube => false,
            layout if features == samples => self
                .count(label::SAMPLE_DIMENSION)
                .is_some_and(|dimension| (dimension == 1) != (layout == Layout::Rows)),
            _ => !fits([features, features, samples]) && fits([samples, samples, features]),
        };
        if is_turned {
            if lengths[1].is_some() {
                self.notes.push(format!("{} is not used: it runs along the samples", label::AXIS));
            }
            let features = self.names(label::SAMPLES, features);
            return Labels { features, samples: self.names(label::FEATURES, samples), axis: None };
        }
        let axis = self.numbers(label::AXIS, features).map(|positions| {
            self.notes.push(format!("{} is the axis", label::AXIS));
            let unit = self.texts(label::UNIT, 1).and_then(|mut texts| texts.pop());
            Axis { positions, unit, widths: self.numbers(label::WIDTHS, features) }
        });
        let features = self.names(label::FEATURES, features);
        Labels { features, samples: self.names(label::SAMPLES, samples), axis }
    }

    fn names(&mut self, name: &str, count: usize) -> Option<Vec<String>> {
        let names = self.texts(name, count)?;
        self.notes.push(format!("{name} gives {count} labels"));
        Some(names)
    }

    /// A whole number above zero.
    fn count(&mut self, name: &str) -> Option<usize> {
        let value = self.numbers(name, 1)?[0];
        (value >= 1.0 && value.fract() == 0.0).then_some(value as usize)
    }

    fn numbers(&mut self, name: &str, count: usize) -> Option<Vec<f64>> {
        self.list(name, count, |archive, at, variable| {
            check_readable(variable)?;
            let Contents { data, imaginary, .. } = archive.array(at, variable)?;
            let values = data.values().to_real::<f64>();
            if imaginary.is_some() || !values.iter().all(|value| value.is_finite()) {
                return Err(Error::Unsupported("it must be real and finite".to_owned()));
            }
            Ok(values)
        })
    }

    fn texts(&mut self, name: &str, count: usize) -> Option<Vec<String>> {
        self.list(name, count, |archive, at, variable| archive.texts(at, variable))
    }

    /// Reads a list of `count` things. One that cannot be used spoils nothing else, but is noted.
    fn list<T>(
        &mut self,
        name: &str,
        count: usize,
        read: impl FnOnce(&mut dyn Archive, usize, &Variable) -> Result<Vec<T>, Error>,
    ) -> Option<Vec<T>> {
        let at = choose(self.variables, Some(name)).ok()?;
        let variable = &self.variables[at];
        let list = (list_length(variable) == count).then(|| read(&mut *self.archive, at, variable));
        let reason = match list {
            Some(Ok(list)) if list.len() == count => return Some(list),
            Some(Err(error)) => error.to_string(),
            _ => format!("it is not a list of {count}"),
        };
        self.notes.push(format!("{variable} is not used: {reason}"));
        None
    }

    fn find(&self, name: &str) -> Option<&Variable> {
        self.variables.iter().rfind(|variable| variable.name == name)
    }
}

/// The length of a vector, or the rows of a `char` matrix. Anything else has none.
fn list_length(variable: &Variable) -> usize {
    match variable.shape[..] {
        [rows, _] if variable.class == "char" => rows,
        [1, length] | [length, 1] => length,
        _ => 0,
    }
}
