//! Measurements as solvers see them: decoded and selected tile by tile, over the stored values.

mod choose;
mod decode;
mod gaps;
mod results;
mod subset;
mod tile;

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use nnls_core::pass::Tiling;
use nnls_core::{Columns, Element, Tile};

pub use self::choose::Bands;
use self::decode::Decoder;
use self::gaps::Gaps;
use self::subset::Subset;
use crate::values::with_vector;
use crate::{Axis, Dataset, Encoding, Labels};

/// Some features of some samples of a [`Dataset`], scaled, and with NaN for what is missing.
///
/// A dense array is never copied: each tile is decoded as a solver asks for it. Of a sparse matrix,
/// the chosen entries are copied. Cloning a view shares the stored values.
///
/// ```
/// use conefit_io::{Dataset, Encoding, Order, View};
///
/// let stored = Dataset::new(vec![10_i16, -1, 30, 40, 50, 60], &[3, 2], Order::F)?;
/// let mut encoding = Encoding::default();
/// (encoding.no_data, encoding.divisor, encoding.bad_bands) = (Some(-1.0), Some(10.0), vec![0]);
/// let view = View::new(stored, &encoding).without_bad_bands();
/// assert_eq!(view.features(), [1, 2]);
/// assert_eq!((view.statistics().missing, view.statistics().sum), (1, 14.0));
/// # Ok::<(), conefit_io::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct View {
    stored: Arc<Dataset>,
    decoder: Decoder,
    bad_bands: Vec<usize>,
    features: Subset,
    samples: Subset,
    /// What the view shows of a sparse matrix, unless that is the matrix itself.
    sparse: Option<Arc<Dataset>>,
    /// Counted when they are first asked for.
    gaps: OnceLock<Arc<Gaps>>,
    notes: Vec<String>,
}

impl View {
    /// Shows all of `stored`, as `encoding` says. USGS's marker, -1.23e34, is missing in any case.
    ///
    /// # Panics
    /// If `encoding` describes other features than `stored` has.
    pub fn new(stored: Dataset, encoding: &Encoding) -> Self {
        let (features, samples) = stored.shape();
        let decoder = Decoder::new(&stored, encoding);
        let mut notes = decoder.notes(encoding);
        if !encoding.bad_bands.is_empty() {
            let bad = subset::ranges(&encoding.bad_bands);
            notes.push(format!("bands marked bad, which no fit uses: {bad}"));
        }
        let bad_bands = encoding.unused_bands();
        let (features, samples) = (Subset::all(features), Subset::all(samples));
        let stored = Arc::new(stored);
        let gaps = OnceLock::new();
        Self { stored, decoder, bad_bands, features, samples, sparse: None, gaps, notes }
            .refreshed()
    }

    /// Leaves out the [bad bands](Self::bad_bands).
    #[must_use]
    pub fn without_bad_bands(self) -> Self {
        if self.bad_bands.is_empty() {
            return self;
        }
        let good = self.features.positions(|band| self.bad_bands.binary_search(&band).is_err());
        self.keep_features(&good)
    }

    /// Keeps these of the view's features, each once, in this order.
    ///
    /// # Panics
    /// If the view has no such feature.
    #[must_use]
    pub fn keep_features(mut self, positions: &[usize]) -> Self {
        if self.features.narrow(positions) { self.refreshed() } else { self }
    }

    /// Keeps these of the view's samples, each once, in this order.
    ///
    /// # Panics
    /// If the view has no such sample.
    #[must_use]
    pub fn keep_samples(mut self, positions: &[usize]) -> Self {
        if self.samples.narrow(positions) { self.refreshed() } else { self }
    }

    /// The values as the file has them, with every label.
    pub fn stored(&self) -> &Dataset {
        &self.stored
    }

    /// As [`stored`](Self::stored), without a copy unless the view was cloned.
    pub fn into_stored(self) -> Dataset {
        Arc::unwrap_or_clone(self.stored)
    }

    /// The stored features that are no measurements: those marked bad, and that of opacity.
    pub fn bad_bands(&self) -> &[usize] {
        &self.bad_bands
    }

    /// The stored index of each feature that is shown.
    pub fn features(&self) -> Vec<usize> {
        self.features.to_vec()
    }

    /// The stored index of each sample that is shown.
    pub fn samples(&self) -> Vec<usize> {
        self.samples.to_vec()
    }

    /// Whether some stored value may be shown as another.
    pub fn is_decoded(&self) -> bool {
        !self.decoder.is_idle()
    }

    /// What every stored value is multiplied by, if that is all of the scaling.
    pub fn scale(&self) -> Option<f64> {
        self.decoder.factor()
    }

    /// Whether every feature and every sample is shown, in the stored order.
    pub fn is_whole(&self) -> bool {
        self.features.is_all() && self.samples.is_all()
    }

    /// What was decoded and left out, in short clauses for a summary.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// The labels of what is shown.
    pub fn labels(&self) -> Labels {
        let Labels { features, samples, axis } = self.stored.labels();
        Labels {
            features: features.as_ref().map(|names| self.features.pick(names)),
            samples: samples.as_ref().map(|names| self.samples.pick(names)),
            axis: axis.as_ref().map(|axis| Axis {
                positions: self.features.pick(&axis.positions),
                unit: axis.unit.clone(),
                widths: axis.widths.as_ref().map(|widths| self.features.pick(widths)),
            }),
        }
    }

    /// Where an entry of the view is in the stored array, as [`Dataset::locate`] says it.
    pub fn locate(&self, feature: usize, sample: usize) -> String {
        self.stored.locate(self.features.get(feature), self.samples.get(sample))
    }

    /// The data set in memory that has exactly the entries of the view, if there is one.
    pub(crate) fn direct(&self) -> Option<&Dataset> {
        if self.is_whole() && !self.is_decoded() && self.stored.file().is_none() {
            Some(&self.stored)
        } else {
            self.sparse.as_deref()
        }
    }

    /// Visits the index and the values of each sample, made dense.
    pub(crate) fn for_each_sample(&self, mut visit: impl FnMut(usize, &[f64])) {
        let (features, samples) = self.shape();
        let (mut scratch, mut values) = (Vec::new(), vec![0.0; features]);
        let filled = if features == 0 { 0 } else { samples };
        for range in Tiling::new(self.shape(), features).tiles(0..filled) {
            let tile = self.tile(range.clone(), &mut scratch);
            for (at, sample) in range.enumerate() {
                tile.copy_column(at, &mut values);
                visit(sample, &values);
            }
        }
    }

    /// Copies the entries that are shown of a sparse matrix.
    fn refreshed(mut self) -> Self {
        (self.sparse, self.gaps) = (None, OnceLock::new());
        let (Some(parts), None) = (self.stored.sparse(), self.direct()) else { return self };
        let places = self.features.places();
        let (mut starts, mut rows, mut values) = (vec![0], Vec::new(), Vec::new());
        for sample in self.samples.to_vec() {
            for entry in parts.starts[sample] as usize..parts.starts[sample + 1] as usize {
                let feature = parts.indices[entry] as usize;
                if let Some(row) = places[feature] {
                    let value = with_vector!(parts.values, vector => vector[entry].to_f64());
                    rows.push(row as u32);
                    values.push(self.decoder.decode(feature, value));
                }
            }
            starts.push(rows.len() as u32);
        }
        let copy = Dataset::from_compressed_columns(self.shape(), starts, rows, values);
        self.sparse = Some(Arc::new(copy.expect("a part of a valid matrix is valid")));
        self
    }
}

impl From<Dataset> for View {
    fn from(stored: Dataset) -> Self {
        Self::new(stored, &Encoding::default())
    }
}

impl Columns for View {
    fn shape(&self) -> (usize, usize) {
        (self.features.len(), self.samples.len())
    }

    fn tile<'a>(&'a self, columns: Range<usize>, scratch: &'a mut Vec<f64>) -> Tile<'a> {
        if let Some(data) = self.direct() {
            return data.tile(columns, scratch);
        }
        with_vector!(self.stored.dtype().no_values(), kind => self.dense_tile(&kind, columns, scratch))
    }

    fn stored_entries(&self) -> Option<usize> {
        self.direct()?.stored_entries()
    }
}
