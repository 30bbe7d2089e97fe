//! Files in and out, as one [`Dataset`] type that every solver accepts.
//!
//! This crate owns file formats, orientation, labels, axes and image geometry. It knows no solver
//! and never prints. Each format has a module of its own, which [`Format`] lists.
//!
//! ```
//! use conefit_io::{Dataset, Format, Order, Source};
//! use nnls_core::Columns;
//!
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("cube.mat");
//! let cube = Dataset::new(vec![7_u16; 2 * 3 * 5], &[2, 3, 5], Order::C)?;
//! conefit_io::write(&path, Format::Mat, "cube", &cube)?;
//!
//! let data = conefit_io::read(&Source::parse(&path))?.data;
//! assert_eq!(data.shape(), (5, 6)); // Five bands, six pixels.
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod dataset;
mod error;
mod format;
mod geometry;
mod map;
mod mat;
mod npy;
mod raw;
mod source;
mod sparse;
mod statistics;
mod values;
mod whole;

pub use dataset::{Axis, Dataset, Labels};
pub use error::{Error, FileError};
pub use format::{Contents, Format, read, write};
pub use geometry::{Image, Layout, Order};
pub use map::{map_range, write_map};
pub use source::{Source, Variable};
pub use sparse::Sparse;
pub use statistics::Statistics;
pub use values::{Dtype, Values};
pub use whole::write_whole;
