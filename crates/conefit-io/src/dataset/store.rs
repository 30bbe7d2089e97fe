//! Where the values of a data set are: in memory, or still in their file.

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
}

impl Store {
    pub fn dtype(&self) -> Dtype {
        match self {
            Self::Memory(values) => values.dtype(),
            Self::File(file, _) => file.dtype,
        }
    }

    pub fn len(&self) -> usize {
        match self {
            Self::Memory(values) => values.len(),
            Self::File(file, _) => file.len(),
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
    /// All values. If they are in a file, this loads them.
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
        }
    }

    pub(crate) fn into_values(self) -> Values {
        self.values();
        match self.store {
            Store::Memory(values) => values,
            Store::File(_, copy) => copy.into_inner().expect("the values have been loaded"),
        }
    }

    pub(crate) fn file(&self) -> Option<&Mapped> {
        match &self.store {
            Store::Memory(_) => None,
            Store::File(file, _) => Some(file),
        }
    }

    /// The samples of a dense array that lie together with `sample`, if they can be used where they
    /// are. `E` must be the stored type.
    pub(crate) fn borrow<E: Pod>(&self, sample: usize) -> Option<Block<'_, E>> {
        match &self.store {
            Store::Memory(values) => {
                Some((0, self.view(with_vector!(values, vector => bytemuck::cast_slice(vector)))))
            }
            Store::File(file, _) => file.borrow(self.arrangement(), sample),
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
