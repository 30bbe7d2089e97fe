//! SIMD building blocks, chosen for the processor at run time.
//!
//! Arithmetic is in `f64` whatever the stored type: a Gram matrix in `f32` would leave two or
//! three digits on ordinary spectra. Code that is generic over [`Isa`] must be `#[inline(always)]`
//! all the way up to its [`Kernel`], and must keep vector operations out of closures; otherwise it
//! is compiled without the instruction set.
#![allow(unsafe_code)]

mod pages;
mod panel;
mod product;
mod simd;
mod slab;
pub mod vector;
#[cfg(target_arch = "x86_64")]
mod x86;

pub use pages::zeroed;
pub use panel::{Panel, padded};
pub use product::{Correlations, residual_energy};
pub use simd::{Isa, Kernel, LANES, Mask, Vector, dispatch, prefetch, vectorized};
pub use slab::Slab;
