//! The figures of components and their coefficients.

use conefit::faer::MatRef;
use conefit::io::{Dataset, Map, View};
use conefit::nnls::Fit;
use conefit::sparse::Front;
use conefit::{Columns, Real};
use maud::{Html, html};

use super::chart::{Chart, HALF, SMALL, Series, Style, WIDE};
use super::{MAP_PIXELS, MOST_SHOWN, Picture, Report, colour, label, legend, short};
use crate::diagnostics::is_empty;

/// More curves than this get a chart each.
const OVERLAID: usize = 8;
/// Up to this many samples get a bar each, with this many colours.
const STACKED: (usize, usize) = (60, 12);
/// The samples whose own fronts are drawn.
const FRONTS: usize = 40;
/// The features that are named beside a component.
const NAMED: usize = 4;
/// The share of the samples that a colour scale must cover.
const NEARLY_ALL: f64 = 0.995;

pub(crate) struct Figures<'a, T> {
    pub data: &'a View,
    pub fit: &'a Fit<T>,
    /// The components that are drawn, and their names.
    pub shown: Vec<(usize, String)>,
}

/// The components to draw: all of a few in their order, or else those that are used most.
pub(crate) fn most_used<T: Real>(x: MatRef<'_, T>) -> Vec<usize> {
    let mut order = Vec::from_iter(0..x.nrows());
    if order.len() > MOST_SHOWN {
        let totals = totals(x);
        order.sort_by(|&a, &b| totals[b].total_cmp(&totals[a]));
        order.truncate(order.iter().take(MOST_SHOWN).filter(|&&k| totals[k] > 0.0).count().max(1));
    }
    order
}

fn totals<T: Real>(x: MatRef<'_, T>) -> Vec<f64> {
    let mut totals = vec![0.0; x.nrows()];
    for column in x.col_iter() {
        totals
            .iter_mut()
            .zip(column.iter())
            .for_each(|(total, x)| *total += x.to_f64().abs().max(0.0));
    }
    totals
}

impl<T: Real> Figures<'_, T> {
    /// Says so if some components are not drawn.
    pub(crate) fn remark(&self) -> String {
        match (self.shown.len(), self.fit.x().nrows()) {
            (shown, all) if shown < all => {
                format!(" These are the {shown} of {all} with the largest coefficients.")
            }
            _ => String::new(),
        }
    }

    /// Where the colours of a map end at the latest, so that a glint does not darken the rest: at
    /// twice what nearly all samples' coefficients sum to.
    pub(crate) fn cap(&self) -> f64 {
        let sum = |at: usize| self.fit.x().col(at).iter().map(|x| x.to_f64().abs()).sum();
        2.0 * high_value(self.fit.residual_norm.len(), sum).unwrap_or(f64::INFINITY)
    }

    pub(crate) fn add_components(&self, report: &mut Report, components: &Dataset) {
        let (labels, rows) = (components.labels(), components.shape().0);
        let names = labels.features.as_ref().filter(|_| labels.axis.is_none());
        // A dictionary has only the rows that were fitted.
        let fitted = Some(self.data.features())
            .filter(|it| it.len() == rows && rows < self.data.stored().shape().0);
        let index = |row: usize| fitted.as_ref().map_or(row, |fitted| fitted[row]) as f64;
        let position =
            |row: usize| labels.axis.as_ref().map_or(index(row), |axis| axis.positions[row]);
        let mut order = Vec::from_iter(0..rows);
        order.sort_by(|&a, &b| position(a).total_cmp(&position(b)));
        let style = if names.is_some() { Style::Bars } else { Style::Line };
        let series = self.shown.iter().map(|(k, name)| {
            let mut values = vec![0.0; rows];
            components.tile(*k..k + 1, &mut Vec::new()).copy_column(0, &mut values);
            let series =
                Series::new(name, style, rows, |at| (position(order[at]), values[order[at]]));
            (series, names.map(|names| largest(names, &values)).unwrap_or_default())
        });
        let axis = labels
            .axis
            .as_ref()
            .map_or("feature", |axis| axis.unit.as_deref().unwrap_or("position"));
        let charts = curves(series.collect(), [axis, "value"], names.is_none());
        report.add(
            "Components",
            &format!("Each component over the features of a sample.{}", self.remark()),
            charts,
        );
    }

    /// For samples that form no picture.
    pub(crate) fn add_coefficients(&self, report: &mut Report) {
        let (x, places) = (self.fit.x(), self.data.samples());
        let is_stacked = x.ncols() <= STACKED.0
            && x.col_iter().all(|it| it.iter().all(|x| x.to_f64() >= 0.0 || x.to_f64().is_nan()));
        if is_stacked {
            return report.add(
                "Coefficients",
                "Each component's share of each sample, and the sum of its coefficients.",
                [self.stacks(&places)],
            );
        }
        let series = self.shown.iter().map(|(k, name)| {
            (
                Series::new(name, Style::Line, x.ncols(), |at| {
                    (places[at] as f64, x[(*k, at)].to_f64())
                }),
                String::new(),
            )
        });
        let charts = curves(series.collect(), ["sample", "coefficient"], x.ncols() <= 500);
        report.add(
            "Coefficients",
            &format!("How much of each component is in each sample.{}", self.remark()),
            charts,
        );
    }

    pub(crate) fn add_residual(&self, report: &mut Report) {
        let (count, stored) = (self.fit.residual_norm.len(), self.data.stored());
        let residual =
            |at: usize| if is_empty(self.fit, at) { f64::NAN } else { self.fit.residual_norm[at] };
        let places = (count < stored.shape().1).then(|| self.data.samples());
        let Some(image) = stored.image() else {
            let style = if count <= STACKED.0 { Style::Bars } else { Style::Line };
            let place = |at: usize| places.as_ref().map_or(at, |places| places[at]) as f64;
            let series = vec![Series::new("", style, count, |at| (place(at), residual(at)))];
            let chart = Chart { axes: ["sample", "residual"], series, ..Chart::default() };
            return report.add(
                "Residual",
                "The norm of each sample minus its fit.",
                [chart.draw((WIDE.0, 200))],
            );
        };
        let top = high_value(count, residual).unwrap_or(0.0);
        let map = match places {
            None => Map::new(image, (0.0, top), residual),
            Some(places) => {
                let mut all = vec![f64::NAN; stored.shape().1];
                places.iter().enumerate().for_each(|(at, &place)| all[place] = residual(at));
                Map::new(image, (0.0, top), |sample| all[sample])
            }
        };
        let ends = Some(["0".to_owned(), format!("≥ {}", short(top, 3))]);
        let picture = Picture { title: "residual".to_owned(), map: map.shrunk(MAP_PIXELS), ends };
        let text = "The norm of each sample minus its fit. Shapes here are what the components leave unexplained.";
        report.add("Residual", text, [picture.draw_at(1.1)]);
    }

    pub(crate) fn add_fronts(&self, report: &mut Report, front: &Front<T>) {
        let (levels, count) = (front.max_k() + 1, self.fit.residual_norm.len());
        let fitted = || (0..count).filter(|&sample| !is_empty(self.fit, sample));
        let of = |sample: usize, level: usize| front.residual_norm[sample * levels + level];
        let own = |sample| {
            Series::new("", Style::Faint, levels, |level| (level as f64, of(sample, level)))
        };
        let mut series = Vec::from_iter(fitted().step_by(count.div_ceil(FRONTS).max(1)).map(own));
        let share = (fitted().count() as f64).recip();
        let mean =
            |level: usize| (level as f64, fitted().map(|sample| share * of(sample, level)).sum());
        series.push(Series::new("mean of all samples", Style::Dots, levels, mean));
        let chart = Chart {
            axes: ["nonzeros", "residual"],
            series,
            is_logarithmic: true,
            ..Chart::default()
        };
        let text =
            "The least residual with each number of nonzeros. Grey lines are single samples.";
        report.add("Sparsity fronts", text, [chart.draw(HALF)]);
    }

    fn stacks(&self, places: &[usize]) -> Html {
        let (x, totals) = (self.fit.x(), totals(self.fit.x()));
        let parts = Vec::from_iter(
            self.shown.iter().enumerate().take(STACKED.1).filter(|part| totals[part.1.0] > 0.0),
        );
        let sums =
            Vec::from_iter(x.col_iter().map(|it| it.iter().map(|x| x.to_f64()).sum::<f64>()));
        let names = self.data.stored().labels().samples.as_ref();
        let others = (totals.iter().filter(|&&total| total > 0.0).count() > parts.len())
            .then(|| ("others", "var(--rest)".to_owned()));
        html! {
            figure.chart style={ "width:" (WIDE.0) "px" } {
                (legend(parts.iter().map(|(at, part)| (part.1.as_str(), colour(*at))).chain(others)))
                .stacks { @for (sample, &place) in places.iter().enumerate() {
                    span { (names.map_or(place.to_string(), |names| label(&names[place]))) }
                    div.used[sums[sample] > 0.0] {
                        @for (at, (k, name)) in &parts {
                            @let value = x[(*k, sample)].to_f64();
                            @if value > 0.0 { i title={ (label(name)) ": " (short(value, 4)) } style=(format!("width:{:.2}%;background:{}", value / sums[sample] * 100.0, colour(*at))) {} }
                        }
                    }
                    span { @if sums[sample].is_nan() { "missing" } @else { (short(sums[sample], 4)) } }
                } }
            }
        }
    }
}

/// What nearly all of the positive values lie below, if there are any.
fn high_value(count: usize, value: impl Fn(usize) -> f64) -> Option<f64> {
    let mut some = Vec::from_iter(
        (0..count)
            .step_by((count / 20_000) | 1)
            .map(value)
            .filter(|&it| it > 0.0 && it.is_finite()),
    );
    some.sort_by(f64::total_cmp);
    some.get((NEARLY_ALL * some.len() as f64) as usize).copied()
}

/// One chart of all series if they `may_overlap` and are few, and otherwise one each with its subtitle.
fn curves(series: Vec<(Series, String)>, axes: [&str; 2], may_overlap: bool) -> Vec<Html> {
    let is_overlaid = may_overlap && series.len() <= OVERLAID;
    let series = series
        .into_iter()
        .enumerate()
        .map(|(at, (series, subtitle))| (series.in_colour(at), subtitle));
    if is_overlaid {
        return vec![
            Chart { axes, series: series.map(|it| it.0).collect(), ..Chart::default() }.draw(WIDE),
        ];
    }
    let own = |(mut series, subtitle): (Series, String)| {
        let title = std::mem::take(&mut series.name);
        Chart { title, subtitle, axes, series: vec![series], ..Chart::default() }.draw(SMALL)
    };
    series.map(own).collect()
}

/// The names of the largest values.
fn largest(names: &[String], values: &[f64]) -> String {
    let mut rows = Vec::from_iter((0..values.len()).filter(|&row| values[row] > 0.0));
    rows.sort_by(|&a, &b| values[b].total_cmp(&values[a]));
    Vec::from_iter(rows.iter().take(NAMED).map(|&row| label(&names[row]))).join(", ")
}
