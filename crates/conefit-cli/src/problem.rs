//! Everything that `conefit nnls` reads, aligned and ready for any solver.

use conefit::io::{AlignOptions, Dataset, Format, Labels, Values};
use conefit::nnls::{Input as Role, Samples, Sum};
use conefit::{Columns, Real};

use crate::input::Input;
use crate::known::Known;
use crate::objective::{self, Objective};
use crate::results::Notes;
use crate::{Failure, args};

const SHADE: &str = "shade";

/// The dictionary, the samples and the weights have the same rows.
pub(crate) struct Problem<'a> {
    /// With `--gram`, `AᵀA`.
    pub dictionary: Known,
    /// With `--gram`, `AᵀB`.
    pub samples: Input,
    pub objective: Objective<'a>,
    flags: &'a args::Objective,
}

impl<'a> Problem<'a> {
    pub(crate) fn read(args: &'a args::Nnls, sum: Sum) -> Result<Self, Failure> {
        let (flags, tables) = (&args.objective, &args.reading.tables);
        let mut samples = Input::samples(&args.data, &args.reading, &args.selection)?;
        let atoms = Input::atoms(&args.dictionary, args.atoms_in, tables)?;
        let (rule, keep_gaps) = (args.selection.rule(), flags.gram);
        let options = AlignOptions { rule, atoms: args.atoms.clone(), keep_gaps };
        let dictionary = Known::align(atoms, &samples, &options)?;
        samples.data = samples.data.keep_features(&dictionary.rows);

        let (atoms, (rows, columns)) = (&dictionary.atoms, dictionary.atoms.data.shape());
        if flags.gram && rows != columns {
            let reason = format!("--gram needs a square dictionary, which {atoms} is not");
            return Err(Failure::Refused(reason));
        }
        let objective = Objective::read(flags, sum, &dictionary, &samples, tables)?;
        Ok(Self { dictionary, samples, objective, flags })
    }

    pub(crate) fn atoms(&self) -> &Input {
        &self.dictionary.atoms
    }

    /// The samples with their gaps and weights.
    pub(crate) fn weighted_samples(&self) -> Samples<'_> {
        let samples = Samples::new(&self.samples.data).omit_missing();
        self.objective.weights.as_ref().map_or(samples, |weights| samples.weights(&weights.data))
    }

    pub(crate) fn is_single(&self) -> bool {
        self.atoms().is_single() && self.samples.is_single()
    }

    /// The atoms as they are fitted, then any shade, for results in this format. They take the
    /// data's labels where they have none, and are named by their index where position cannot tell.
    pub(crate) fn components<T: Real>(&self, format: Format) -> Result<Dataset, Failure>
    where
        Values: From<Vec<T>>,
    {
        let (own, data) = (self.atoms().data.labels(), self.samples.data.labels());
        let needs_names = format.shows_names() || !self.dictionary.is_whole();
        let numbered = || self.dictionary.kept.iter().map(|atom| format!("atom_{atom}")).collect();
        let labels = Labels {
            features: own.features.or(data.features),
            samples: own.samples.or_else(|| needs_names.then(numbered)),
            axis: data.axis.or(own.axis),
        };
        let atoms = self.atoms().data.to_dataset::<T>().with_labels(labels)?;
        Ok(atoms.to_components::<T>(self.flags.shade.then_some(SHADE)))
    }

    /// For each row of the coefficients, the atom's name or else its index in the file.
    pub(crate) fn atom_names(&self) -> Vec<String> {
        let names = self.dictionary.kept.iter().map(|&atom| self.dictionary.name(atom));
        names.chain(self.flags.shade.then(|| SHADE.to_owned())).collect()
    }

    pub(crate) fn notes(&self) -> Notes {
        let mut notes = self.objective.notes();
        notes.describe("dictionary", &self.dictionary);
        notes
    }

    /// Restates a solver's complaint about the dictionary or the weights in the terms of the file.
    pub(crate) fn explain(&self, failure: Failure) -> Failure {
        let role = if self.flags.gram { Role::Gram } else { Role::Dictionary };
        self.atoms().explain(role, objective::explain(failure, self.objective.weights.as_ref()))
    }
}
