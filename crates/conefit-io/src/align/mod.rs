//! Brings a dictionary and data to the same rows.

mod atoms;
mod labels;
pub(crate) mod numbers;
mod wavelengths;

use std::collections::HashSet;

use nnls_core::Columns;

use crate::{Axis, Error, Labels, Layout, View};

/// How the rows of a dictionary are paired with those of the data.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Match {
    /// By wavelength if both have an axis, over the range that they share. Otherwise by label if
    /// both have labels, or one an axis and the other numbers, which must be the same set. Otherwise by position.
    #[default]
    Exact,
    /// Likewise, but rows whose label only one side has are left out.
    Intersect,
    /// By position, whatever the labels and the axes say.
    Position,
}

/// What [`align`] may do.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct AlignOptions {
    /// How rows are paired.
    pub rule: Match,
    /// The atoms to use, or all if this is empty: names, names with `*` for any text, indices from
    /// 0 and ranges such as `3-7`, apart or between commas.
    pub atoms: Vec<String>,
    /// Leaves the dictionary's gaps in it, where its rows and atoms cannot be spared.
    pub keep_gaps: bool,
}

/// The rows of the data, which is all that [`align`] needs to know of it.
#[derive(Clone, Debug)]
pub struct Features<'a> {
    /// The names and the axis of all rows.
    pub labels: &'a Labels,
    /// The number of all rows.
    pub count: usize,
    /// Those that may be fitted.
    pub used: Vec<usize>,
}

/// A dictionary that fits the data.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Alignment {
    /// The atoms that take part, with one row for each of `rows`.
    pub dictionary: View,
    /// The index of each of them in the dictionary that was given.
    pub atoms: Vec<usize>,
    /// The rows to fit, as positions in [`Features::used`]. [`View::keep_features`] takes them.
    pub rows: Vec<usize>,
    /// The indices of the atoms that were left out for their gaps.
    pub atoms_with_gaps: Vec<usize>,
    /// The data's rows that were left out for the dictionary's gaps, by their index among all.
    pub rows_with_gaps: Vec<usize>,
    /// How rows were matched and what was left out, in short clauses for a summary.
    pub notes: Vec<String>,
}

/// Chooses atoms, matches their rows with the data's, and gets rid of their gaps.
///
/// A library on other wavelengths is resampled, by the widths of the data's bands if they are
/// known. Then the rows that most atoms lack are left out, and after them the atoms that still have
/// gaps. An atom that was named on its own is never left out: the rows that it lacks are. A bare
/// array, without labels or a no-data value, keeps its NaN for the solver to refuse.
///
/// # Errors
/// If an atom is not found, the rows cannot be matched, or nothing is left.
///
/// # Panics
/// If the labels or the used rows of `data` do not agree with its count.
///
/// ```
/// use conefit_io::{AlignOptions, Dataset, Labels, Order, View, align};
///
/// let column = |values: [f64; 2], names: [&str; 2]| {
///     let labels = Labels { features: Some(names.map(String::from).into()), ..Labels::default() };
///     Dataset::new(values.to_vec(), &[2], Order::F)?.with_labels(labels).map(View::from)
/// };
/// let (dictionary, data) = (column([1.0, 2.0], ["a", "b"])?, column([6.0, 3.0], ["b", "a"])?);
/// let aligned = align(dictionary, &(&data).into(), &AlignOptions::default())?;
/// assert_eq!(data.keep_features(&aligned.rows).features(), [1, 0]);
/// # Ok::<(), conefit_io::Error>(())
/// ```
pub fn align(
    dictionary: View,
    data: &Features<'_>,
    options: &AlignOptions,
) -> Result<Alignment, Error> {
    let mut notes = Vec::new();
    // In a bare array, results are known by position alone, so no atom may vanish over a stray NaN.
    let is_library = dictionary.is_decoded() || *dictionary.stored().labels() != Labels::default();
    let (total, mut chosen) = (dictionary.shape().1, atoms::choose(&dictionary, &options.atoms)?);
    if !options.atoms.is_empty() {
        notes.push(format!("atoms chosen: {} of {total}", chosen.len()));
    }
    let (before, is_auxiliary) = (chosen.len(), atoms::auxiliary(&dictionary));
    chosen.retain(|&(atom, is_named)| is_named || !is_auxiliary[atom]);
    if chosen.len() < before {
        let count = before - chosen.len();
        notes.push(format!("entries left out, as error bars, wavelengths or widths: {count}"));
    }
    let atoms: Vec<_> = chosen.iter().map(|it| it.0).collect();
    let (dictionary, rows) =
        match_rows(dictionary.keep_samples(&atoms), data, options.rule, &mut notes)?;

    let (atoms_with_gaps, rows_with_gaps) = (Vec::new(), Vec::new());
    let mut alignment =
        Alignment { dictionary, atoms, rows, atoms_with_gaps, rows_with_gaps, notes };
    if !options.keep_gaps && is_library {
        let named: Vec<_> = (0..chosen.len()).filter(|&at| chosen[at].1).collect();
        alignment = alignment.without_gaps(&named, &data.used);
    }
    match alignment.dictionary.shape() {
        (0, _) => {
            Err(Error::Choice("no band is left that the atoms and the data both have".to_owned()))
        }
        (_, 0) => Err(Error::Choice(
            "no atom is left without gaps; name the atoms to keep with --atoms, or choose --bands"
                .to_owned(),
        )),
        _ => Ok(alignment),
    }
}

impl<'a> From<&'a View> for Features<'a> {
    fn from(data: &'a View) -> Self {
        let stored = data.stored();
        Self { labels: stored.labels(), count: stored.shape().0, used: data.features() }
    }
}

impl Alignment {
    fn without_gaps(mut self, named: &[usize], used: &[usize]) -> Self {
        let (kept, _) = self.dictionary.common_features(named);
        let gone = (0..self.rows.len()).filter(|at| kept.binary_search(at).is_err());
        self.rows_with_gaps = gone.map(|at| used[self.rows[at]]).collect();
        self.rows = kept.iter().map(|&at| self.rows[at]).collect();
        self.dictionary = self.dictionary.keep_features(&kept);

        let missing = self.dictionary.missing_per_sample();
        let (whole, gone): (Vec<_>, Vec<_>) = (0..missing.len()).partition(|&at| missing[at] == 0);
        self.atoms_with_gaps = gone.iter().map(|&at| self.atoms[at]).collect();
        self.atoms = whole.iter().map(|&at| self.atoms[at]).collect();
        self.dictionary = self.dictionary.keep_samples(&whole);

        if !(self.rows_with_gaps.is_empty() && gone.is_empty()) {
            let who =
                if named.is_empty() { "most atoms lack" } else { "most atoms or a named one lack" };
            let (bands, atoms, all) = (self.rows_with_gaps.len(), gone.len(), missing.len());
            self.notes
                .extend((bands > 0).then(|| format!("bands left out, as {who} them: {bands}")));
            self.notes.extend(
                (atoms > 0)
                    .then(|| format!("atoms left out, as they still have gaps: {atoms} of {all}")),
            );
        }
        self
    }
}

/// The dictionary on rows of the data, and their positions among those that are used.
fn match_rows(
    dictionary: View,
    data: &Features<'_>,
    rule: Match,
    notes: &mut Vec<String>,
) -> Result<(View, Vec<usize>), Error> {
    let (own, count) = (dictionary.stored().labels(), dictionary.stored().shape().0);
    let is_free = rule != Match::Position;
    let is_axis =
        |axis: &&Axis| !axis.unit.as_ref().is_some_and(|it| it.eq_ignore_ascii_case("index"));
    let axes = own.axis.as_ref().filter(is_axis).zip(data.labels.axis.as_ref().filter(is_axis));
    if is_free && let Some((library, axis)) = axes {
        let (taps, guess) = wavelengths::weigh(library, axis)?;
        notes.extend(guess);
        return by_wavelength(dictionary, data, (axis, &taps), notes);
    }
    let pairs = if is_free
        && let Some((own, names)) = own.features.as_ref().zip(data.labels.features.as_ref())
    {
        let (pairs, note) = labels::pair(own, (names, data), rule)?;
        notes.push(note);
        pairs
    } else if is_free && let Some([own, names]) = numbers::as_names(own, data.labels) {
        let (pairs, note) = labels::pair(&own, (&names, data), rule).map_err(|error| {
            Error::Choice(format!(
                "one has an axis, and the other labels that are numbers (--axis yes makes a \
                 table's bare numbers an axis); {error}"
            ))
        })?;
        notes.extend(["the numbers in the labels are compared with the axis".to_owned(), note]);
        pairs
    } else {
        if is_free {
            numbers::check_numbering(own, "dictionary")?;
            numbers::check_numbering(data.labels, "data")?;
        }
        if [own, data.labels].iter().any(|it| it.features.is_some() || it.axis.is_some()) {
            notes.push("rows are matched by position".to_owned());
        }
        match count {
            _ if count == data.count => (0..count).map(|row| (row, row)).collect(),
            // The dictionary has already lost the bands that the data leaves out.
            _ if count == data.used.len() => data.used.iter().copied().enumerate().collect(),
            _ => return Err(Error::RowCount { dictionary: count, data: data.count }),
        }
    };
    Ok(select(dictionary, data, &pairs))
}

fn by_wavelength(
    library: View,
    data: &Features<'_>,
    (axis, taps): (&Axis, &[wavelengths::Taps]),
    notes: &mut Vec<String>,
) -> Result<(View, Vec<usize>), Error> {
    let rows: Vec<_> = (0..data.used.len()).filter(|&at| !taps[data.used[at]].is_empty()).collect();
    let bands: Vec<_> = rows.iter().map(|&at| data.used[at]).collect();
    let pick = |list: &Vec<f64>| bands.iter().map(|&band| list[band]).collect();
    let shared = Axis {
        positions: pick(&axis.positions),
        unit: axis.unit.clone(),
        widths: axis.widths.as_ref().map(pick),
    };
    let (count, used) = (rows.len(), data.used.len());
    notes.push(format!(
        "rows are matched by wavelength: {count} of the data's {used} bands, {shared}"
    ));

    let mut taken = HashSet::new();
    let alone = |&band: &usize| match taps[band][..] {
        [(row, _)] if taken.insert(row) => Some((row, band)),
        _ => None,
    };
    if let Some(pairs) = bands.iter().map(alone).collect::<Option<Vec<_>>>() {
        return Ok(select(library, data, &pairs));
    }
    let is_smoothed = bands.iter().any(|&band| taps[band].len() > 2);
    let how =
        if is_smoothed { "by the widths of the data's bands" } else { "by linear interpolation" };
    notes.push(format!("the dictionary is resampled {how}"));
    let resampled =
        wavelengths::resample(&library, &bands.iter().map(|&it| &taps[it]).collect::<Vec<_>>())?;
    let labels = Labels { axis: Some(shared), ..resampled.labels().clone() };
    let layout =
        if library.stored().layout() == Layout::Rows { Layout::Rows } else { Layout::Columns };
    Ok((resampled.with_labels(labels)?.with_layout(layout).into(), rows))
}

/// Keeps the pairs of stored rows that both sides use.
fn select(dictionary: View, data: &Features<'_>, pairs: &[(usize, usize)]) -> (View, Vec<usize>) {
    let places = |used: &[usize], count: usize| {
        let mut places = vec![None; count];
        used.iter().enumerate().for_each(|(at, &row)| places[row] = Some(at));
        places
    };
    let own = places(&dictionary.features(), dictionary.stored().shape().0);
    let other = places(&data.used, data.count);
    let (own, rows): (Vec<_>, Vec<_>) =
        pairs.iter().filter_map(|pair| own[pair.0].zip(other[pair.1])).unzip();
    (dictionary.keep_features(&own), rows)
}
