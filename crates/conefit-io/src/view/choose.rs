//! The user's choice of bands and of samples.

use std::fmt;
use std::str::FromStr;

use nnls_core::Columns;

use super::View;
use crate::align::numbers::check_positions;
use crate::geometry::dimensions;
use crate::units::{self, Unit, nanometres};
use crate::{Dataset, Error, Labels, Layout, Order};

/// A choice of features, such as `0-102,110,115-` or `400-1300nm,1.45-1.8um`.
///
/// Ranges include both ends, and one without a second end goes on to the last feature. Numbers
/// without a unit are indices, counted from 0.
#[derive(Clone, Debug, PartialEq)]
pub struct Bands {
    text: String,
    spans: Vec<Span>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Span {
    Indices(usize, Option<usize>),
    Nanometres(f64, f64),
}

/// Wavelengths are often stored in single precision, which must not move one out of a range.
const ROUNDING: f64 = 1e-6;

/// Wavelengths without a unit are in nm from here on, and in µm below.
const SHORTEST_NANOMETRES: f64 = 100.0;

impl FromStr for Bands {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let spans: Option<_> = text.split(',').map(|part| Span::parse(part.trim())).collect();
        let spans = spans.ok_or(
            "expected rising ranges of indices or of wavelengths, as in 0-102,110,115- or 400-1300nm",
        )?;
        Ok(Self { text: text.to_owned(), spans })
    }
}

impl fmt::Display for Bands {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.text)
    }
}

impl Span {
    fn parse(text: &str) -> Option<Self> {
        let (numbers, unit) = units::split(text);
        let (first, last) = numbers.split_once('-').unwrap_or((numbers, numbers));
        let (first, last) = (first.trim(), Some(last.trim()).filter(|last| !last.is_empty()));
        let Some(unit) = unit else {
            let (first, last) = (first.parse().ok()?, last.map(str::parse).transpose().ok()?);
            return last.is_none_or(|last| first <= last).then_some(Self::Indices(first, last));
        };
        let unit = nanometres(unit)?;
        let (first, last): (f64, f64) = (first.parse().ok()?, last.unwrap_or("inf").parse().ok()?);
        (first <= last).then_some(Self::Nanometres(first * unit, last * unit))
    }
}

impl View {
    /// Keeps the features that are shown and among `bands`, whose indices are those of the file.
    ///
    /// # Errors
    /// If an index is past the last feature, wavelengths are asked for but not known, or nothing is
    /// left.
    pub fn keep_bands(mut self, bands: &Bands) -> Result<Self, Error> {
        let count = self.stored.shape().0;
        let (mut is_chosen, mut guess) = (vec![false; count], None);
        for &span in &bands.spans {
            match span {
                Span::Indices(first, last) if last.unwrap_or(first) >= count => {
                    return Err(Error::Choice(format!(
                        "there is no band {}: the {count} bands are counted from 0",
                        last.unwrap_or(first)
                    )));
                }
                Span::Indices(first, last) => {
                    is_chosen[first..=last.unwrap_or(count - 1)].fill(true)
                }
                Span::Nanometres(first, last) => {
                    let range = first * (1.0 - ROUNDING)..=last * (1.0 + ROUNDING);
                    let wavelengths;
                    (wavelengths, guess) = self.wavelengths()?;
                    for (is_chosen, position) in is_chosen.iter_mut().zip(wavelengths) {
                        *is_chosen |= range.contains(&position);
                    }
                }
            }
        }
        let kept = self.features.positions(|band| is_chosen[band]);
        if kept.is_empty() {
            return Err(Error::Choice(format!("there is no good band in {bands}")));
        }
        self.notes
            .extend(guess.map(|unit| format!("the axis has no unit, and is taken for {unit}")));
        self.notes.push(format!("bands chosen by {bands}: {} of {count}", kept.len()));
        Ok(self.keep_features(&kept))
    }

    /// Keeps the samples where `mask` is neither zero nor missing. It is a picture of the same
    /// size, or a list with a value for each sample of a matrix.
    ///
    /// # Errors
    /// If the mask has another shape or names other samples, or nothing is left.
    pub fn keep_where(mut self, mask: &Self) -> Result<Self, Error> {
        let flags = self.flags(mask)?;
        let kept = self.samples.positions(|sample| flags[sample].abs() > 0.0);
        if kept.is_empty() {
            return Err(Error::Choice("the mask is zero or missing for every sample".to_owned()));
        }
        self.notes.push(format!("samples kept by the mask: {} of {}", kept.len(), flags.len()));
        Ok(self.keep_samples(&kept))
    }

    /// The values of a vector of this length, which a file may store as a row or a column.
    ///
    /// # Errors
    /// If it has another shape, or has names and they are not `names`.
    pub fn to_list(&self, length: usize, names: Option<&[String]>) -> Result<Vec<f64>, Error> {
        let (shape, labels) = (self.stored.array_shape(), self.labels());
        if ![&[length][..], &[length, 1], &[1, length]].contains(&&shape[..]) {
            return Err(Error::Shape { found: shape, expected: vec![length] });
        }
        let own = if self.shape().0 == length { labels.features } else { labels.samples };
        check_names(own.as_deref(), names)?;
        Ok(self.entries())
    }

    /// Arranges an array of the shape of `data`, such as weights, so that their entries meet. A
    /// list with a value for each feature becomes one column.
    ///
    /// # Errors
    /// If it has another shape, other names or another axis.
    pub fn arranged_like(self, data: &Self) -> Result<Self, Error> {
        if self.stored.array_shape() != data.stored.array_shape() {
            return self.per_feature_of(data);
        }
        let whole = if self.is_decoded() { self.to_dataset::<f64>() } else { self.into_stored() };
        let whole = whole.arranged_like(&data.stored)?;
        let (own, other) = (whole.labels(), data.stored.labels());
        check_names(own.features.as_deref(), other.features.as_deref())?;
        check_positions(own, other)?;
        // The heading of a lone column says what it holds, and not whose it is.
        if whole.shape().1 > 1 {
            check_names(own.samples.as_deref(), other.samples.as_deref())?;
        }
        let (features, samples) = (data.features.clone(), data.samples.clone());
        Ok(Self { features, samples, ..Self::from(whole) }.refreshed())
    }

    fn per_feature_of(&self, data: &Self) -> Result<Self, Error> {
        let (count, wanted) = (data.stored.shape().0, data.stored.labels());
        let (values, mut own) = (self.to_list(count, wanted.features.as_deref())?, self.labels());
        if self.shape().0 != count {
            own = Labels { features: own.samples, ..Labels::default() };
        }
        check_positions(&own, wanted)?;
        Ok(Self::from(Dataset::new(values, &[count], Order::F)?).keep_features(&data.features()))
    }

    /// The mask's value for each stored sample.
    fn flags(&self, mask: &Self) -> Result<Vec<f64>, Error> {
        let (samples, shape) = (self.stored.shape().1, mask.stored.array_shape());
        let picture = self.stored.image().map(|image| [image.height, image.width]);
        match self.stored.image().zip(picture) {
            Some((image, sides)) if shape == sides || (shape[..] == [sides[0], sides[1], 1]) => {
                let entries = mask.entries();
                let entry = |(row, column)| match (mask.stored.layout(), mask.stored.image()) {
                    (Layout::Cube, Some(own)) => own.sample(row, column),
                    (Layout::Rows, _) => row * image.width + column,
                    _ => column * image.height + row,
                };
                Ok((0..samples).map(|sample| entries[entry(image.pixel(sample))]).collect())
            }
            // The order of a cube's pixels is an accident of its storage.
            Some((_, sides)) if self.stored.layout() == Layout::Cube => {
                Err(Error::Choice(format!(
                    "the mask is {}, but must be a picture of {}",
                    dimensions(&shape),
                    dimensions(&sides)
                )))
            }
            _ => mask.to_list(samples, self.stored.labels().samples.as_deref()),
        }
    }

    /// Every value, sample after sample.
    fn entries(&self) -> Vec<f64> {
        let mut entries = Vec::new();
        self.for_each_sample(|_, values| entries.extend_from_slice(values));
        entries
    }

    /// The wavelength of each stored feature in nanometres, and the unit if it had to be guessed.
    fn wavelengths(&self) -> Result<(Vec<f64>, Option<&'static str>), Error> {
        let (axis, length, guess) =
            match self.stored.labels().axis.as_ref().map(|axis| (axis, Unit::of(axis))) {
                Some((axis, Unit::Length(length))) => (axis, length, None),
                Some((axis, Unit::Unknown)) if axis.ends().0 >= SHORTEST_NANOMETRES => {
                    (axis, 1.0, Some("nm"))
                }
                Some((axis, Unit::Unknown)) if axis.ends().1 < SHORTEST_NANOMETRES => {
                    (axis, 1e3, Some("µm"))
                }
                _ => {
                    let reason =
                        "the file gives no wavelengths with a unit, so choose its bands by index";
                    return Err(Error::Choice(reason.to_owned()));
                }
            };
        Ok((axis.positions.iter().map(|it| it * length).collect(), guess))
    }
}

/// Lists that go with the data are taken in order, so their names must not say otherwise.
fn check_names(found: Option<&[String]>, expected: Option<&[String]>) -> Result<(), Error> {
    let mut pairs = found.into_iter().flatten().zip(expected.into_iter().flatten());
    pairs.find(|pair| pair.0 != pair.1).map_or(Ok(()), |(found, expected)| {
        Err(Error::Choice(format!(
            "it has {found:?} in the place of {expected:?}; give the same names in the same order"
        )))
    })
}
