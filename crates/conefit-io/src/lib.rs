//! Files in and out, as one [`Dataset`] type that every solver accepts.
//!
//! This crate owns file formats, orientation, labels, axes and image geometry. It knows no solver
//! and never prints. Each format has a module of its own, which [`Format`] lists.
//!
//! [`read`] gives the values as they are stored, and [`open`] leaves a large array in its file. A
//! [`View`] decodes them and leaves parts out, and [`align()`] brings a dictionary to the rows of the data.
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

mod align;
mod contents;
mod dataset;
mod envi;
mod error;
mod format;
mod geometry;
mod georeference;
mod limits;
mod lines;
mod map;
mod mapped;
mod market;
mod mat;
mod npy;
mod npz;
mod options;
mod order;
mod parts;
mod pictures;
mod raw;
mod source;
mod sparse;
mod statistics;
mod table;
mod tenx;
mod tiff;
mod units;
mod values;
mod view;
mod whole;

pub use align::{AlignOptions, Alignment, Features, Match, align};
pub use contents::{Complex, Contents, Encoding};
pub use dataset::{Axis, Dataset, Labels};
pub use error::{Error, FileError};
pub use format::{Format, open, read, read_with, write, write_complex};
pub use geometry::{Image, Layout, Order};
pub use georeference::Georeference;
pub use map::Map;
pub use mat::{read_factors, write_factors};
pub use nnls_core;
pub use options::{ReadOptions, TableOptions};
pub use source::{Source, Variable};
pub use sparse::Sparse;
pub use statistics::Statistics;
pub use table::table_label;
pub use values::{Dtype, Values};
pub use view::{Bands, View};
pub use whole::write_whole;
