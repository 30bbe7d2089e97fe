//! One vector from each column of a panel, with the bounds checked once.

use std::marker::PhantomData;

use super::{Isa, Panel, Vector};

/// The same rows of several columns. `Access` is a shared or a mutable borrow of their panel.
pub struct Slab<S, Access> {
    isa: S,
    start: *mut f64,
    stride: usize,
    count: usize,
    access: PhantomData<Access>,
}

impl Panel {
    /// Rows `at..at + WIDTH` of the first `count` columns.
    ///
    /// # Panics
    /// If the panel, with its padding, is too small.
    #[inline(always)]
    pub fn slab<S: Isa>(&self, isa: S, at: usize, count: usize) -> Slab<S, &Self> {
        Slab::new(isa, self.as_ptr().cast_mut(), self, at, count)
    }

    /// As [`slab`](Self::slab), for writing too.
    #[inline(always)]
    pub fn slab_mut<S: Isa>(&mut self, isa: S, at: usize, count: usize) -> Slab<S, &mut Self> {
        Slab::new(isa, self.as_mut_ptr(), self, at, count)
    }
}

impl<S: Isa, Access> Slab<S, Access> {
    #[inline(always)]
    fn new(isa: S, values: *mut f64, panel: &Panel, at: usize, count: usize) -> Self {
        let stride = panel.stride();
        assert!(count <= panel.ncols() && at < stride && at + S::WIDTH <= stride);
        Self { isa, start: values.wrapping_add(at), stride, count, access: PhantomData }
    }

    /// The vector of one column.
    #[inline(always)]
    pub fn get(&self, column: usize) -> Vector<S> {
        assert!(column < self.count);
        // SAFETY: `new` checked that the borrowed panel has this column and these rows.
        unsafe { self.isa.read(self.start.add(column * self.stride)) }
    }
}

impl<S: Isa> Slab<S, &mut Panel> {
    /// Replaces the vector of one column.
    #[inline(always)]
    pub fn set(&mut self, column: usize, value: Vector<S>) {
        assert!(column < self.count);
        // SAFETY: as in `get`, and the borrow is exclusive.
        unsafe { value.write(self.start.add(column * self.stride)) }
    }
}
