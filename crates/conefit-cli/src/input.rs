//! Reads the files of a command, arranged and selected as its flags say.

use std::fmt;

use conefit::faer::Mat;
use conefit::io::{
    self, Contents, Dataset, Dtype, FileError, Format, ReadOptions, Source, TableOptions, Variable,
    View,
};
use conefit::nnls::{Error, Input as Role};
use conefit::{Columns, nmf};
use serde_json::{Value, json};

use crate::Failure;
use crate::args::Side;
use crate::reading::{Owner, Reading, Selection, Tables};

/// An array, and where it came from.
pub(crate) struct Input {
    /// What is fitted of it.
    pub data: View,
    pub imaginary: Option<Dataset>,
    pub format: Format,
    /// Everything in its file.
    pub variables: Vec<Variable>,
    /// What its reader took for what.
    notes: Vec<String>,
    name: String,
    /// With the name of the variable that was taken. Generated data has none.
    source: Option<Source>,
}

impl Input {
    /// Reads all of the data. It may be empty or complex, which `info` can still describe.
    pub(crate) fn read(source: &Source, flags: &Reading) -> Result<Self, Failure> {
        let samples_in_rows = flags.samples == Some(Side::Rows);
        let options = ReadOptions { samples_in_rows, table: flags.tables.options(Owner::Data) };
        let mut contents = io::open(source, &options)?;
        if let Some(image) = flags.image {
            let data = contents.data.with_image(image);
            contents.data = data.map_err(|error| Failure::Refused(format!("{source}: {error}")))?;
        }
        if let Some(factor) = flags.scale {
            contents = contents.with_scale(factor);
        }
        Ok(Self::new(source, contents))
    }

    /// Reads the samples to be fitted, without bad bands and what the user leaves out.
    pub(crate) fn samples(
        source: &Source,
        flags: &Reading,
        selection: &Selection,
    ) -> Result<Self, Failure> {
        let mut input = Self::read(source, flags)?.usable()?;
        if let Some(bands) = &selection.bands {
            let about = |error| Failure::Refused(format!("--bands: {}: {error}", input.name));
            input.data = input.data.keep_bands(bands).map_err(about)?;
        }
        if let Some(source) = &selection.mask {
            let mask = Self::list(source, &flags.tables)?;
            let about = |error| Failure::Refused(format!("--mask {source}: {error}"));
            input.data = input.data.keep_where(&mask.data).map_err(about)?;
        }
        Ok(input)
    }

    /// Reads a dictionary or reference components, without bad bands.
    pub(crate) fn atoms(
        source: &Source,
        side: Option<Side>,
        tables: &Tables,
    ) -> Result<Self, Failure> {
        let own = tables.options(Owner::Dictionary);
        Self::beside(source, side == Some(Side::Rows), own, tables)?.usable()
    }

    /// Reads coefficients that are laid out like the data.
    pub(crate) fn coefficients(source: &Source, flags: &Reading) -> Result<Self, Failure> {
        Self::beside(
            source,
            flags.samples == Some(Side::Rows),
            TableOptions::default(),
            &flags.tables,
        )?
        .usable()
    }

    /// Reads values that go with the data or the atoms, such as weights.
    pub(crate) fn list(source: &Source, tables: &Tables) -> Result<Self, Failure> {
        Self::beside(source, false, TableOptions::default(), tables)?.real()
    }

    pub(crate) fn generated(name: &str, data: Dataset) -> Self {
        let (format, variables, notes) = (Format::default(), Vec::new(), Vec::new());
        let (data, name) = (data.into(), name.to_owned());
        Self { data, imaginary: None, format, variables, notes, name, source: None }
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    /// A dense copy of what is fitted.
    pub(crate) fn to_matrix(&self) -> Mat<f64> {
        self.data.to_dataset::<f64>().to_matrix()
    }

    pub(crate) fn is_single(&self) -> bool {
        self.data.stored().dtype() == Dtype::F32
    }

    /// Shows other values for this file, and keeps what was noted about it.
    pub(crate) fn with_data(mut self, data: View) -> Self {
        let earlier = self.data.notes().iter().filter(|note| !data.notes().contains(note));
        self.notes.extend(earlier.cloned());
        Self { data, ..self }
    }

    /// What was taken for what, decoded and left out.
    pub(crate) fn notes(&self) -> impl Iterator<Item = &String> {
        self.notes.iter().chain(self.data.notes())
    }

    /// Restates a solver's complaint about the argument `role` in the terms of this file.
    pub(crate) fn explain(&self, role: Role, failure: Failure) -> Failure {
        match failure {
            Failure::Nnls(Error::NotFinite { input, row, col, value }) if input == role => {
                Failure::Refused(self.describe_entry(row, col, value))
            }
            Failure::Nmf(nmf::Error::NegativeEntry { row, col, value }) if role == Role::Data => {
                let fault = self.describe_entry(row, col, value);
                Failure::Refused(format!("{fault}, but --loss kl needs nonnegative data"))
            }
            failure => failure,
        }
    }

    pub(crate) fn describe_entry(&self, feature: usize, sample: usize, value: f64) -> String {
        let (name, place) = (&self.name, self.data.locate(feature, sample));
        format!("{name} has {value} at {place} (counting from 0)")
    }

    pub(crate) fn to_json(&self) -> Value {
        let (data, source) = (self.data.stored(), self.source.as_ref());
        let (features, samples) = data.shape();
        let dtype = match (&self.imaginary, data.dtype()) {
            (None, dtype) => dtype.to_string(),
            (Some(_), Dtype::F32) => "complex64".to_owned(),
            (Some(_), _) => "complex128".to_owned(),
        };
        json!({
            "file": source.map(|source| source.path.to_string_lossy()),
            "variable": source.and_then(|source| source.variable.as_ref()),
            "format": source.map(|_| self.format.name()),
            "shape": data.array_shape(),
            "dtype": dtype,
            "sparse": data.sparse().is_some(),
            "stored_entries": data.stored_entries(),
            "layout": data.layout().name(),
            "features": features,
            "samples": samples,
            "image": data.image().map(|image| json!({
                "height": image.height,
                "width": image.width,
                "order": format!("{:?}", image.order),
            })),
            "georeference": data.georeference().map(|place| json!({
                "transform": place.transform,
                "crs": place.crs(),
            })),
            "bad_bands": self.data.bad_bands(),
            "notes": self.notes().collect::<Vec<_>>(),
        })
    }

    fn new(source: &Source, contents: Contents) -> Self {
        let Contents { data, imaginary, format, variable, variables, encoding, notes, .. } =
            contents;
        let source = Source { path: source.path.clone(), variable };
        let (data, name) = (View::new(data, &encoding), source.to_string());
        Self { data, imaginary, format, variables, notes, name, source: Some(source) }
    }

    /// Reads a file other than the data. The data's table flags reach it only if it is ambiguous,
    /// so that the flag which a message names always helps, and spoils no other file.
    fn beside(
        source: &Source,
        samples_in_rows: bool,
        own: TableOptions,
        tables: &Tables,
    ) -> Result<Self, Failure> {
        let read = |table| io::read_with(source, &ReadOptions { samples_in_rows, table });
        let widened = own.clone().or(tables.options(Owner::Data));
        let contents = match read(own.clone()) {
            Err(FileError { cause: io::Error::Ambiguous(_), .. }) if widened != own => {
                read(widened)
            }
            contents => contents,
        };
        Ok(Self::new(source, contents?))
    }

    fn real(self) -> Result<Self, Failure> {
        match self.imaginary {
            Some(_) => Err(Failure::Refused(format!("{self} is complex, but must be real"))),
            None => Ok(self),
        }
    }

    fn usable(self) -> Result<Self, Failure> {
        let mut input = self.real()?;
        if input.data.stored().array_shape().contains(&0) {
            return Err(Failure::Refused(format!("{input} is empty")));
        }
        input.data = input.data.without_bad_bands();
        if input.data.shape().0 == 0 {
            return Err(Failure::Refused(format!("every band of {input} is marked bad")));
        }
        Ok(input)
    }
}

impl fmt::Display for Input {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let complex = if self.imaginary.is_some() { ", complex" } else { "" };
        write!(formatter, "{} ({}{complex})", self.name, self.data.stored())
    }
}
