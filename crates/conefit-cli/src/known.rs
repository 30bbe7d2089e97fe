//! Known components, read and brought to the rows of the data.

use conefit::Columns;
use conefit::io::{self, AlignOptions, Alignment, Dataset, Labels, Match, Order, View};
use serde_json::{Value, json};

use crate::input::Input;
use crate::{Failure, console};

/// A dictionary or a reference that fits the data.
pub(crate) struct Known {
    /// The atoms that take part, with one row for each of `rows`.
    pub atoms: Input,
    /// The rows of the data to fit, as `View::keep_features` takes them.
    pub rows: Vec<usize>,
    /// The index in the file of each atom that takes part.
    pub kept: Vec<usize>,
    /// The number of atoms in the file, and their names.
    pub all: (usize, Option<Vec<String>>),
    /// The file, as it was before any resampling.
    title: String,
    description: Value,
    matching: Vec<String>,
}

impl Known {
    pub(crate) fn align(
        atoms: Input,
        samples: &Input,
        options: &AlignOptions,
    ) -> Result<Self, Failure> {
        let alignment = io::align(atoms.data.clone(), &(&samples.data).into(), options);
        let Alignment {
            dictionary, atoms: kept, rows, atoms_with_gaps, rows_with_gaps, notes, ..
        } = alignment.map_err(|error| explain(error, &atoms, samples))?;
        let gaps = [(rows_with_gaps.len(), "band"), (atoms_with_gaps.len(), "atom")];
        let gaps = gaps.into_iter().filter(|gap| gap.0 > 0);
        let gaps: Vec<_> = gaps.map(|(count, what)| console::counted(count, what)).collect();
        if !gaps.is_empty() {
            console::tell(format_args!(
                "warning: {} has gaps, so the fit leaves out {}; summary.json lists them",
                atoms.name(),
                gaps.join(" and "),
            ));
        }
        let all = (atoms.data.shape().1, atoms.data.stored().labels().samples.clone());
        let (title, mut description) = (atoms.to_string(), atoms.to_json());
        description["matching"] = json!(notes);
        description["atoms_used"] = json!((!kept.iter().copied().eq(0..all.0)).then_some(&kept));
        description["atoms_with_gaps"] = json!(atoms_with_gaps);
        description["bands_with_gaps"] = json!(rows_with_gaps);
        let atoms = atoms.with_data(dictionary);
        Ok(Self { atoms, rows, kept, all, title, description, matching: notes })
    }

    /// Whether every atom of the file takes part, in the file's order.
    pub(crate) fn is_whole(&self) -> bool {
        self.kept.iter().copied().eq(0..self.all.0)
    }

    /// The indices in the file of the atoms that `terms` ask for, as `--atoms` reads them.
    pub(crate) fn find(&self, terms: &[String]) -> Result<Vec<usize>, io::Error> {
        let (count, names) = self.all.clone();
        let labels = Labels { samples: names, ..Labels::default() };
        let names_only = Dataset::new(vec![0_u8; count], &[1, count], Order::F)?;
        let names_only = View::from(names_only.with_labels(labels)?);
        let options = AlignOptions { rule: Match::Position, atoms: terms.into(), keep_gaps: true };
        Ok(io::align(names_only.clone(), &(&names_only).into(), &options)?.atoms)
    }

    /// The name of an atom of the file, or else its index.
    pub(crate) fn name(&self, atom: usize) -> String {
        self.all.1.as_ref().map_or_else(|| atom.to_string(), |names| names[atom].clone())
    }

    /// Likewise, where a bare number would not do.
    pub(crate) fn label(&self, atom: usize) -> String {
        if self.all.1.is_some() { self.name(atom) } else { format!("atom_{atom}") }
    }

    /// Lines for the summary, the first of them under this heading.
    pub(crate) fn lines(&self, heading: &'static str) -> Vec<(&'static str, String)> {
        let notes = self.atoms.notes().chain(&self.matching).map(|note| ("", note.clone()));
        [(heading, self.title.clone())].into_iter().chain(notes).collect()
    }

    pub(crate) fn to_json(&self) -> Value {
        self.description.clone()
    }
}

fn explain(error: io::Error, atoms: &Input, samples: &Input) -> Failure {
    let io::Error::RowCount { dictionary: features, data: wanted } = error else {
        return Failure::Refused(format!("{} and {}: {error}", atoms.name(), samples.name()));
    };
    let (count, columns) = (atoms.data.shape().1, samples.data.stored().shape().1);
    let hint = if count == wanted {
        "; check --atoms-in"
    } else if features == columns {
        "; check --samples"
    } else if count == columns {
        "; check --atoms-in and --samples"
    } else {
        ""
    };
    Failure::Refused(format!(
        "each component of {atoms} has {features} values, but each sample of {samples} has \
         {wanted}{hint}"
    ))
}
