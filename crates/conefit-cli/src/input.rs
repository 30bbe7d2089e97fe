//! Reads the files of a command, arranged as its flags say.

use std::fmt;

use conefit::Columns;
use conefit::io::{Contents, Dataset, Dtype, Format, Source, Variable};
use conefit::nnls::{Error, Input as Role};
use serde_json::{Value, json};

use crate::Failure;
use crate::args::{DataLayout, Side};

/// An array, and where it came from.
pub(crate) struct Input {
    pub data: Dataset,
    pub format: Format,
    /// Everything in its file.
    pub variables: Vec<Variable>,
    name: String,
    /// With the name of the variable that was taken. Generated data has none.
    source: Option<Source>,
}

impl Input {
    /// Reads samples. They may be empty, which `info` can still describe.
    pub(crate) fn read(source: &Source, layout: &DataLayout) -> Result<Self, Failure> {
        let mut contents = conefit::io::read(source)?;
        let source = Source { path: source.path.clone(), variable: contents.variable.clone() };
        let about = |error| Failure::Refused(format!("{source}: {error}"));
        if layout.samples == Some(Side::Rows) {
            contents = contents.with_samples_in_rows().map_err(about)?;
        }
        if let Some(image) = layout.image {
            contents.data = contents.data.with_image(image).map_err(about)?;
        }
        let Contents { data, format, variables, .. } = contents;
        Ok(Self { data, format, variables, name: source.to_string(), source: Some(source) })
    }

    pub(crate) fn generated(name: &str, data: Dataset) -> Self {
        let (format, variables) = (Format::default(), Vec::new());
        Self { data, format, variables, name: name.to_owned(), source: None }
    }

    /// Reads samples to be fitted.
    pub(crate) fn samples(source: &Source, layout: &DataLayout) -> Result<Self, Failure> {
        let input = Self::read(source, layout)?;
        if input.data.array_shape().contains(&0) {
            return Err(Failure::Refused(format!("{input} is empty")));
        }
        Ok(input)
    }

    /// Reads components, which must have the features of `samples`.
    pub(crate) fn atoms(
        source: &Source,
        side: Option<Side>,
        samples: &Self,
    ) -> Result<Self, Failure> {
        let atoms = Self::samples(source, &DataLayout { samples: side, image: None })?;
        let ((features, count), (wanted, columns)) = (atoms.data.shape(), samples.data.shape());
        if features == wanted {
            return Ok(atoms);
        }
        let hint = if count == wanted {
            "; check --atoms-in"
        } else if features == columns {
            "; check --samples"
        } else if count == columns {
            "; check --atoms-in and --samples"
        } else {
            ""
        };
        Err(Failure::Refused(format!(
            "each component of {atoms} has {features} values, but each sample of {samples} has \
             {wanted}{hint}"
        )))
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn is_single(&self) -> bool {
        self.data.dtype() == Dtype::F32
    }

    /// Restates a solver's complaint about the argument `role` in the terms of this file.
    pub(crate) fn explain(&self, role: Role, failure: Failure) -> Failure {
        match failure {
            Failure::Nnls(Error::NotFinite { input, row, col, value }) if input == role => {
                Failure::Refused(self.describe_entry(row, col, value))
            }
            failure => failure,
        }
    }

    pub(crate) fn describe_entry(&self, feature: usize, sample: usize, value: f64) -> String {
        let (name, place) = (&self.name, self.data.locate(feature, sample));
        format!("{name} has {value} at {place} (counting from 0)")
    }

    pub(crate) fn to_json(&self) -> Value {
        let (data, (features, samples)) = (&self.data, self.data.shape());
        let source = self.source.as_ref();
        json!({
            "file": source.map(|source| source.path.to_string_lossy()),
            "variable": source.and_then(|source| source.variable.as_ref()),
            "format": source.map(|_| self.format.name()),
            "shape": data.array_shape(),
            "dtype": data.dtype().to_string(),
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
        })
    }
}

impl fmt::Display for Input {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} ({})", self.name, self.data)
    }
}
