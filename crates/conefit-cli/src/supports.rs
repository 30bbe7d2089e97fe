//! What a sparse solver chose: tables that name each sample's atoms, and the front.

use std::io::{self, Write};
use std::path::Path;

use conefit::io::{Dataset, Layout, View, table_label, write_whole};
use conefit::nnls::{Fit, Settings, assess};
use conefit::sparse::Front;
use conefit::{Columns, Real, Watch};

use crate::diagnostics::{front_gap, is_empty, sample_gap};
use crate::{Failure, console, folder};

/// The terminal shows this many samples, and this many atoms of each.
const SHOWN_SAMPLES: usize = 10;
const SHOWN_ATOMS: usize = 8;

/// What a sparse run reports beside its coefficients.
pub(crate) struct Supports<T> {
    /// For each row of the coefficients, its name or else its index in the dictionary's file.
    pub atom_names: Vec<String>,
    /// Whether `supports.csv` is wanted.
    pub has_table: bool,
    pub front: Option<Front<T>>,
}

/// A row of a table: its leading cells, then the index and the coefficient of each atom.
type Row = (Vec<String>, Vec<(usize, f64)>);

impl<T: Real> Supports<T> {
    /// Writes a row for each sample.
    pub(crate) fn write_table(
        &self,
        path: &Path,
        data: &View,
        (fit, cosines): (&Fit<T>, &[f64]),
        watch: &Watch<'_>,
    ) -> Result<(), Failure> {
        let unpenalised = Settings::default();
        let rows = counted(data, watch).enumerate().map(|(sample, name)| {
            let mut cells = vec![table_label(&name), status(fit, sample).to_owned()];
            let (residual, gap) = sample_gap(fit, sample, &unpenalised);
            let numbers = [cosines[sample], residual, gap];
            cells.extend(
                numbers.map(|it| number(if is_empty(fit, sample) { f64::NAN } else { it })),
            );
            (cells, support(fit, sample))
        });
        let width = assess::nonzeros(fit.x()).into_iter().max().unwrap_or(0);
        self.write(path, &["sample", "status", "cosine", "residual", "gap"], width, rows)
    }

    /// Writes a row for each sample and feasible level.
    pub(crate) fn write_front(
        &self,
        path: &Path,
        data: &View,
        (fit, front): (&Fit<T>, &Front<T>),
        watch: &Watch<'_>,
    ) -> Result<(), Failure> {
        let (atoms, levels) = (self.atom_names.len(), front.max_k() + 1);
        let chosen = |sample: usize, level: usize| {
            let entries = front.entries(level).filter(|_| !is_empty(fit, sample))?;
            let start = |sample: usize| entries.partition_point(|entry| entry.0 < sample * atoms);
            Some(&entries[start(sample)..start(sample + 1)])
        };
        let rows = counted(data, watch).enumerate().flat_map(|(sample, name)| {
            (0..levels).filter_map(move |level| {
                let support = chosen(sample, level)?.iter().map(|&(at, x)| (at % atoms, x));
                let (residual, gap) = front_gap(front, sample * levels + level);
                let cells =
                    vec![table_label(&name), level.to_string(), number(residual), number(gap)];
                Some((cells, largest_first(support)))
            })
        });
        let all = (0..data.shape().1 * levels).filter_map(|at| chosen(at / levels, at % levels));
        let width = all.map(<[_]>::len).max().unwrap_or(0);
        self.write(path, &["sample", "k", "residual", "gap"], width, rows)
    }

    /// The start of the table, for the terminal.
    pub(crate) fn preview(&self, data: &View, fit: &Fit<T>, cosines: &[f64]) -> String {
        let mut rows = vec![["sample", "cosine", "status", "atoms"].map(str::to_owned)];
        for (sample, name) in sample_names(data).take(SHOWN_SAMPLES).enumerate() {
            let support = support(fit, sample);
            let term = |&(atom, x): &(usize, f64)| {
                format!("{} ({})", self.atom_names[atom], console::rounded(x))
            };
            let mut terms: Vec<_> = support.iter().take(SHOWN_ATOMS).map(term).collect();
            terms.extend((support.len() > SHOWN_ATOMS).then(|| "...".to_owned()));
            let cosine = format!("{:.4}", cosines[sample]);
            rows.push([name, cosine, status(fit, sample).to_owned(), terms.join(", ")]);
        }
        let rest = match data.shape().1.saturating_sub(SHOWN_SAMPLES) {
            0 => String::new(),
            more => format!("and {more} more in {}\n", folder::SUPPORTS),
        };
        format!("\n{}{rest}", console::columns(&rows))
    }

    /// Every row gets `width` pairs of cells, which stay empty after its last atom.
    fn write(
        &self,
        path: &Path,
        headings: &[&str],
        width: usize,
        rows: impl Iterator<Item = Row>,
    ) -> Result<(), Failure> {
        let names: Vec<_> = self.atom_names.iter().map(|name| table_label(name)).collect();
        let fill = |file: &mut dyn Write| -> io::Result<()> {
            let mut table = csv::WriterBuilder::new()
                .quote_style(csv::QuoteStyle::NonNumeric)
                .from_writer(file);
            let pairs =
                (1..=width).flat_map(|at| [format!("atom_{at}"), format!("coefficient_{at}")]);
            table.write_record(headings.iter().map(|&it| it.to_owned()).chain(pairs))?;
            for (mut cells, support) in rows {
                cells
                    .extend(support.iter().flat_map(|&(atom, x)| [names[atom].clone(), number(x)]));
                cells.resize(headings.len() + 2 * width, String::new());
                table.write_record(cells)?;
            }
            table.flush()
        };
        Ok(write_whole(path, |file| Ok(fill(file)?))?)
    }
}

/// Each sample's residual at every level, laid out like the data.
pub(crate) fn front_errors<T: Real>(
    data: &View,
    fit: &Fit<T>,
    front: &Front<T>,
) -> Result<Dataset, Failure> {
    let (levels, mut errors) = (front.max_k() + 1, front.residual_norm.clone());
    let fronts = errors.chunks_mut(levels).enumerate();
    fronts.filter(|it| is_empty(fit, it.0)).for_each(|it| it.1.fill(f64::NAN));
    let names = (0..levels).map(|level| format!("k_{level}")).collect();
    Ok(data.per_sample::<f64>(errors, levels, Some(names))?)
}

fn status<T: Real>(fit: &Fit<T>, sample: usize) -> &'static str {
    if is_empty(fit, sample) { "missing" } else { fit.column_status[sample].name() }
}

fn support<T: Real>(fit: &Fit<T>, sample: usize) -> Vec<(usize, f64)> {
    largest_first(fit.x().col(sample).iter().copied().enumerate())
}

fn largest_first<T: Real>(entries: impl Iterator<Item = (usize, T)>) -> Vec<(usize, f64)> {
    let entries = entries.map(|(atom, x)| (atom, x.to_f64()));
    let mut support: Vec<_> = entries.filter(|entry| entry.1 > 0.0).collect();
    support.sort_by(|a, b| b.1.total_cmp(&a.1));
    support
}

/// The [`sample_names`], which count as progress.
fn counted(data: &View, watch: &Watch<'_>) -> impl Iterator<Item = String> {
    watch.begin("writing", data.shape().1);
    sample_names(data).inspect(|_| {
        watch.advance(1);
        watch.poll();
    })
}

/// For each sample that is fitted, its name, its pixel in a cube, or its index in the file.
fn sample_names(data: &View) -> impl Iterator<Item = String> {
    let stored = data.stored();
    let image = stored.image().filter(|_| stored.layout() == Layout::Cube);
    data.samples().into_iter().map(move |sample| match (&stored.labels().samples, image) {
        (Some(names), _) => names[sample].clone(),
        (None, Some(image)) => {
            let (y, x) = image.pixel(sample);
            format!("y{y}_x{x}")
        }
        (None, None) => sample.to_string(),
    })
}

/// The fewest digits that give the same `f64` back.
fn number(value: f64) -> String {
    format!("{value:?}")
}
