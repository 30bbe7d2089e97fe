//! Where the values of a data set are: in memory, still in their file, or yet to be computed.

use std::fmt;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use bytemuck::Pod;

use crate::mapped::{Block, Mapped, Shape};
use crate::values::with_vector;
use crate::{Dataset, Dtype, Values};

#[derive(Clone, Debug)]
pub(crate) enum Store {
    Memory(Values),
    /// With a copy, once something needs all values at a time.
    File(Arc<Mapped>, OnceLock<Values>),
    /// Likewise.
    Computed(Recipe, OnceLock<Values>),
}

/// So many `f64` values, sample after sample.
#[derive(Clone)]
pub(crate) struct Recipe {
    pub length: usize,
    pub fill: Arc<Fill>,
}

/// Writes the values of the samples from an index on.
type Fill = dyn Fn(usize, &mut [f64]) + Send + Sync;

impl fmt::Debug for Recipe {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} values to be computed", self.length)
    }
}

impl Store {
    pub fn dtype(&self) -> Dtype {
        match self {
            Self::Memory(values) => values.dtype(),
            Self::File(file, _) => file.dtype,
            Self::Computed(..) => Dtype::F64,
        }
    }

    pub fn len(&self) -> usize {
        match self {
            Self::Memory(values) => values.len(),
            Self::File(file, _) => file.len(),
            Self::Computed(recipe, _) => recipe.length,
        }
    }
}

impl From<Values> for Store {
    fn from(values: Values) -> Self {
        Self::Memory(values)
    }
}

impl From<Mapped> for Store {
    fn from(file: Mapped) -> Self {
        Self::File(Arc::new(file), OnceLock::new())
    }
}

impl Dataset {
    /// All values, which this loads or computes if need be.
    pub(crate) fn values(&self) -> &Values {
        match &self.store {
            Store::Memory(values) => values,
            Store::File(file, copy) => copy.get_or_init(|| {
                let mut values = file.dtype.no_values();
                with_vector!(&mut values, vector => {
                    *vector = bytemuck::zeroed_vec(file.len());
                    file.load((self.features, self.samples), vector);
                });
                values
            }),
            Store::Computed(recipe, copy) => copy.get_or_init(|| {
                let mut values = vec![0.0; recipe.length];
                (recipe.fill)(0, &mut values);
                values.into()
            }),
        }
    }

    pub(crate) fn into_values(self) -> Values {
        self.values();
        match self.store {
            Store::Memory(values) => values,
            Store::File(_, copy) | Store::Computed(_, copy) => {
                copy.into_inner().expect("the values have been loaded")
            }
        }
    }

    pub(crate) fn file(&self) -> Option<&Mapped> {
        match &self.store {
            Store::File(file, _) => Some(file),
            _ => None,
        }
    }

    /// If the values are yet to be computed, visits those of a few samples at a time until that fails.
    pub(crate) fn try_computed<E>(
        &self,
        mut visit: impl FnMut(&[f64]) -> Result<(), E>,
    ) -> Option<Result<(), E>> {
        const VALUES: usize = 1 << 17;
        let Store::Computed(recipe, _) = &self.store else { return None };
        let (step, mut values) = (VALUES.div_ceil(self.features.max(1)), Vec::new());
        Some((0..self.samples).step_by(step).try_for_each(|first| {
            values.resize(step.min(self.samples - first) * self.features, 0.0);
            (recipe.fill)(first, &mut values);
            visit(&values)
        }))
    }

    /// The samples of a dense array that lie together with `sample`, if they can be used where they
    /// are. `E` must be the stored type.
    pub(crate) fn borrow<E: Pod>(&self, sample: usize) -> Option<Block<'_, E>> {
        match self.file() {
            Some(file) => file.borrow(self.arrangement(), sample),
            None => Some((
                0,
                self.view(with_vector!(self.values(), vector => bytemuck::cast_slice(vector))),
            )),
        }
    }

    /// Likewise the first of the `wanted` samples and some more, copied into `buffer` if need be.
    pub(crate) fn block<'a, E: Pod>(
        &'a self,
        wanted: Range<usize>,
        buffer: &'a mut Vec<E>,
    ) -> Block<'a, E> {
        self.borrow(wanted.start).unwrap_or_else(|| {
            self.file().expect("memory is borrowed").copy(self.arrangement(), wanted, buffer)
        })
    }

    pub(super) fn arrangement(&self) -> Shape {
        Shape { features: self.features, samples: self.samples, order: self.order }
    }
}

impl PartialEq for Dataset {
    fn eq(&self, other: &Self) -> bool {
        let form = |it: &Self| (it.features, it.samples, it.order, it.layout, it.image);
        form(self) == form(other)
            && (&self.pattern, &self.labels) == (&other.pattern, &other.labels)
            && self.georeference == other.georeference
            && self.values() == other.values()
    }
}
