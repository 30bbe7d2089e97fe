//! Line and bar charts, as inline SVG.

use std::fmt::Write;

use maud::{Html, html};

use super::{colour, label, legend, short};

/// A longer series keeps the least and the greatest point of this many stretches.
const STRETCHES: usize = 500;
/// The space to the left of, above, to the right of and below the plot.
const MARGINS: [f64; 4] = [60.0, 8.0, 16.0, 36.0];

pub(super) const WIDE: (u32, u32) = (1140, 280);
pub(super) const HALF: (u32, u32) = (560, 260);
pub(super) const SMALL: (u32, u32) = (366, 160);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Style {
    Line,
    /// A line with a dot on each point.
    Dots,
    Bars,
    /// Thin and grey, behind the others.
    Faint,
}

pub(super) struct Series {
    /// Empty if the legend leaves it out.
    pub name: String,
    pub colour: usize,
    style: Style,
    /// A point that is not finite breaks the line.
    points: Vec<(f64, f64)>,
}

#[derive(Default)]
pub(super) struct Chart<'a> {
    pub title: String,
    pub subtitle: String,
    /// What lies along the horizontal and the vertical axis.
    pub axes: [&'a str; 2],
    pub series: Vec<Series>,
    pub is_logarithmic: bool,
    /// Whether the vertical axis need not reach zero.
    pub is_tight: bool,
    /// Where a vertical line is drawn.
    pub mark: Option<f64>,
}

impl Series {
    pub fn new(
        name: &str,
        style: Style,
        count: usize,
        point: impl Fn(usize) -> (f64, f64),
    ) -> Self {
        let (step, mut points) = (count.div_ceil(STRETCHES), Vec::new());
        if step <= 2 {
            points.extend((0..count).map(point));
            return Self { name: name.to_owned(), colour: 0, style, points };
        }
        for first in (0..count).step_by(step) {
            let stretch =
                (first..count.min(first + step)).map(&point).filter(|it| it.1.is_finite());
            let ends = stretch.map(|it| (it, it)).reduce(|(low, high), (new, _)| {
                (if new.1 < low.1 { new } else { low }, if new.1 > high.1 { new } else { high })
            });
            let (low, high) = ends.unwrap_or(((f64::NAN, f64::NAN), (f64::NAN, f64::NAN)));
            points.extend(if low.0 < high.0 { [low, high] } else { [high, low] });
        }
        Self { name: name.to_owned(), colour: 0, style, points }
    }

    pub fn in_colour(self, colour: usize) -> Self {
        Self { colour, ..self }
    }

    fn draw(&self, x: &Scale, y: &Scale) -> Html {
        let (mut path, mut is_joined) = (String::new(), false);
        let placed = Vec::from_iter(self.points.iter().map(|it| x.place(it.0).zip(y.place(it.1))));
        for (at, point) in placed.iter().enumerate() {
            let _ = match (*point, self.style) {
                (None, _) => Ok(()),
                (Some((left, top)), Style::Bars) => {
                    write!(path, "M{left:.1} {:.1}V{top:.1}", y.place(0.0).unwrap_or(top))
                }
                (Some((left, top)), _) if is_joined && !self.follows_gap(at) => {
                    write!(path, "L{left:.1} {top:.1}")
                }
                (Some((left, top)), _) => write!(path, "M{left:.1} {top:.1}h0"),
            };
            is_joined = point.is_some();
        }
        let (stroke, width, cap) = match self.style {
            Style::Faint => ("var(--rest)".to_owned(), 1.0, "round"),
            Style::Bars => (
                colour(self.colour),
                (0.7 * (x.pixels.1 - x.pixels.0) / (placed.len() + 1) as f64).clamp(1.0, 40.0),
                "butt",
            ),
            _ => (
                colour(self.colour),
                if placed.len() < 2 * STRETCHES - 50 { 1.6 } else { 1.0 },
                "round",
            ),
        };
        html! {
            path d=(path) style={ "stroke:" (stroke) } stroke-width=(format!("{width:.1}")) stroke-linecap=(cap) {}
            @if self.style == Style::Dots { @for (left, top) in placed.into_iter().flatten() {
                circle cx=(format!("{left:.1}")) cy=(format!("{top:.1}")) r="3" style={ "fill:" (stroke) } {}
            } }
        }
    }

    /// Whether bands were left out before this point of a plain line.
    fn follows_gap(&self, at: usize) -> bool {
        let step = |at: usize| {
            Some((self.points.get(at)?.0 - self.points.get(at.checked_sub(1)?)?.0).abs())
        };
        let mut near = Vec::from_iter((at.saturating_sub(4)..at + 5).filter_map(step));
        near.sort_by(f64::total_cmp);
        let is_spectrum = self.style == Style::Line && (30..STRETCHES).contains(&self.points.len());
        is_spectrum && step(at).is_some_and(|own| own > 5.0 * near[near.len() / 2])
    }
}

impl Chart<'_> {
    pub fn draw(&self, (width, height): (u32, u32)) -> Html {
        let [left, top, right, bottom] =
            [MARGINS[0], MARGINS[1], f64::from(width) - MARGINS[2], f64::from(height) - MARGINS[3]];
        let points = || self.series.iter().flat_map(|it| &it.points);
        let room = if self.series.iter().any(|it| it.style == Style::Bars) { 0.5 } else { 0.0 };
        let mut x =
            Scale::new(points().flat_map(|it| [it.0 - room, it.0 + room]), false, (left, right));
        x.is_whole = points().all(|it| it.0.is_nan() || it.0.fract() == 0.0);
        let zero = (!self.is_tight).then_some(0.0);
        let y = Scale::new(points().map(|it| it.1).chain(zero), self.is_logarithmic, (bottom, top));
        let named = Vec::from_iter(self.series.iter().filter(|it| !it.name.is_empty()));
        html! {
            figure.chart style={ "width:" (width) "px" } {
                @if !self.title.is_empty() { figcaption { (label(&self.title)) small { (self.subtitle) } } }
                svg style={ "min-width:" (width * 3 / 4) "px" } viewBox={ "0 0 " (width) " " (height) } role="img" aria-label={ (self.axes[1]) " against " (self.axes[0]) } {
                    @for (at, text) in y.ticks(45.0) {
                        line x1=(left) x2=(right) y1=(at) y2=(at) {}
                        text x=(left - 5.0) y=(at + 4.0) text-anchor="end" { (text) }
                    }
                    @for (at, text) in x.ticks(80.0) {
                        line x1=(at) x2=(at) y1=(top) y2=(bottom + 4.0) {}
                        text x=(at) y=(bottom + 16.0) text-anchor="middle" { (text) }
                    }
                    text x=((left + right) / 2.0) y=(bottom + 31.0) text-anchor="middle" { (label(self.axes[0])) }
                    text transform={ "translate(9 " ((top + bottom) / 2.0) ") rotate(-90)" } text-anchor="middle" { (self.axes[1]) }
                    @if let Some(at) = self.mark.and_then(|mark| x.place(mark)) { line.mark x1=(at) x2=(at) y1=(top) y2=(bottom) {} }
                    @for series in &self.series { (series.draw(&x, &y)) }
                }
                @if !named.is_empty() { (legend(named.iter().map(|it| (it.name.as_str(), colour(it.colour))))) }
            }
        }
    }
}

/// From values to pixels along one axis.
struct Scale {
    /// Of the values or their logarithms, halved so that their difference cannot overflow.
    ends: (f64, f64),
    pixels: (f64, f64),
    is_logarithmic: bool,
    /// Whether only whole numbers get ticks.
    is_whole: bool,
}

impl Scale {
    fn new(values: impl Iterator<Item = f64>, is_logarithmic: bool, pixels: (f64, f64)) -> Self {
        let mut scale = Self { ends: (0.0, 0.5), pixels, is_logarithmic, is_whole: is_logarithmic };
        let halves = values.filter_map(|value| scale.half(value)).map(|half| (half, half));
        scale.ends = match halves.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))) {
            Some((least, greatest)) if is_logarithmic => {
                ((2.0 * least).floor() / 2.0, ((2.0 * greatest).floor() + 1.0) / 2.0)
            }
            Some((least, greatest)) if least < greatest => (least, greatest),
            Some((only, _)) => (only, only + only.abs().max(0.5)),
            None => scale.ends,
        };
        scale
    }

    fn half(&self, value: f64) -> Option<f64> {
        Some(if self.is_logarithmic { value.log10() } else { value } / 2.0)
            .filter(|it| it.is_finite())
    }

    fn place(&self, value: f64) -> Option<f64> {
        let share = (self.half(value)? - self.ends.0) / (self.ends.1 - self.ends.0);
        Some(self.pixels.0 + share * (self.pixels.1 - self.pixels.0)).filter(|it| it.is_finite())
    }

    /// The places and the labels of round values, about this many pixels `apart`.
    fn ticks(&self, apart: f64) -> Vec<(f64, String)> {
        let count = ((self.pixels.1 - self.pixels.0).abs() / apart).max(2.5);
        let rough = (self.ends.1 - self.ends.0) / count * 2.0;
        let unit = 10_f64.powf(rough.log10().floor());
        let step = unit
            * [1.0, 2.0, 5.0].into_iter().find(|size| 1.4 * size * unit >= rough).unwrap_or(10.0);
        let step = if self.is_whole { step.max(1.0) } else { step };
        let first = (self.ends.0 / step * 2.0).ceil();
        let values = (0..2 * count as usize + 2).map(|at| (first + at as f64) * step);
        let values = values.filter(|value| value / 2.0 <= self.ends.1);
        let values =
            values.map(|value| if self.is_logarithmic { 10_f64.powf(value) } else { value });
        values.filter_map(|value| Some((self.place(value)?.round(), short(value, 8)))).collect()
    }
}
