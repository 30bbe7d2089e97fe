//! What a reader returns: the values as stored, and what the file says about them.

use nnls_core::Columns;

use crate::{Dataset, Error, Format, Image, Labels, Variable, units};

/// What [`read`](crate::read) found in a file.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Contents {
    /// The array that was asked for, or its real part.
    pub data: Dataset,
    /// The imaginary part of a complex array, with the shape and the layout of `data`.
    pub imaginary: Option<Dataset>,
    /// The format of the file.
    pub format: Format,
    /// The name of that array, in a format that has names.
    pub variable: Option<String>,
    /// Every variable of the file, in such a format.
    pub variables: Vec<Variable>,
    /// What the file says about its stored values.
    pub encoding: Encoding,
    /// What the reader took for what, such as `line 1 is the header`. Each is a short clause.
    pub notes: Vec<String>,
    /// The picture that the file describes, whichever of its arrays that fits.
    pub(crate) image: Option<Image>,
}

/// An array that may be complex.
#[derive(Clone, Debug, PartialEq)]
pub struct Complex {
    /// Its real part, with any labels.
    pub real: Dataset,
    /// Its imaginary part, with the same type, shape, layout and any sparse pattern.
    pub imaginary: Option<Dataset>,
}

/// How stored values become measurements: `(stored * gain + offset) / divisor`, unless missing.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Encoding {
    /// The stored value that marks a missing entry, as the file spells it.
    pub no_data: Option<f64>,
    /// One factor per feature.
    pub gains: Option<Vec<f64>>,
    /// One offset per feature.
    pub offsets: Option<Vec<f64>>,
    /// What divides every value, as ENVI's `reflectance scale factor` does.
    pub divisor: Option<f64>,
    /// The features that the file marks as bad, counted from 0 and ascending.
    pub bad_bands: Vec<usize>,
    /// The feature that is opacity, not a measurement. Samples are missing where it is zero.
    pub alpha: Option<usize>,
}

impl Encoding {
    /// The features that are no measurements, ascending: those marked bad, and that of opacity.
    pub fn unused_bands(&self) -> Vec<usize> {
        let mut bands = Vec::from_iter(self.bad_bands.iter().copied().chain(self.alpha));
        bands.sort_unstable();
        bands
    }
}

impl Contents {
    /// The contents of a file that holds one unnamed real array, and says nothing about it.
    pub(crate) fn new(data: Dataset, format: Format) -> Self {
        Self {
            data,
            imaginary: None,
            format,
            variable: None,
            variables: Vec::new(),
            encoding: Encoding::default(),
            notes: Vec::new(),
            image: None,
        }
    }

    /// Takes the axis from the bands' names, if they give one and nothing else does. A table has
    /// weighed its labels already, by its flags.
    pub(crate) fn with_axis_from_names(mut self) -> Result<Self, Error> {
        let labels = self.data.labels();
        if labels.axis.is_none()
            && self.format != Format::Csv
            && let Some(axis) = labels.features.as_deref().and_then(units::axis_in_names)
        {
            let labels = Labels { axis: Some(axis), ..labels.clone() };
            self.data = self.data.with_labels(labels)?;
            self.notes.push("the names of the bands give the axis".to_owned());
        }
        Ok(self)
    }

    /// Has the stored values multiplied by `factor`, in place of the file's own scaling.
    #[must_use]
    pub fn with_scale(mut self, factor: f64) -> Self {
        let Encoding { gains, offsets, divisor, .. } = &mut self.encoding;
        if gains.is_some() || offsets.is_some() || divisor.is_some() {
            self.notes.push("the file's own scaling is not applied".to_owned());
        }
        (*gains, *offsets, *divisor) = (Some(vec![factor; self.data.shape().0]), None, None);
        self
    }

    /// Reads the matrix as one sample per row. The file's own picture applies if it fits the rows.
    ///
    /// # Errors
    /// For a cube.
    pub fn with_samples_in_rows(self) -> Result<Self, Error> {
        let data = self.data.with_samples_in_rows()?.with_image_if_it_fits(self.image);
        let imaginary = self.imaginary.map(Dataset::with_samples_in_rows).transpose()?;
        Ok(Self { data, imaginary, ..self })
    }
}
