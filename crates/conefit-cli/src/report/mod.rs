//! `report.html`: one page that needs no other file, no script and no network.
//!
//! Every list and picture on it is cut to a fixed size, so the page stays under 10 MB.

mod chart;
mod curves;
mod fit;
mod picture;

use maud::{DOCTYPE, Html, html};
use serde_json::Value;

pub(crate) use self::fit::{Figures, most_used};
pub(crate) use self::picture::{MAP_PIXELS, Picture};

/// The most components or factors that are drawn.
pub(crate) const MOST_SHOWN: usize = 24;
/// The most rows of a table, and the most characters of a cell and of a label.
const MOST_ROWS: usize = 200;
const LONGEST_CELL: usize = 400;
const LONGEST_LABEL: usize = 60;
/// The lines of the summary that stand at the top.
const HEADLINES: [&str; 5] = ["method", "status", "relative error", "nonzeros", "seconds"];
const POLICY: &str = "default-src 'none'; img-src data:; style-src 'unsafe-inline'";

/// The figures of a run.
#[derive(Default)]
pub(crate) struct Report {
    sections: Vec<Html>,
    /// Why the fit is poor, and what to do about it.
    pub advice: Option<String>,
}

impl Report {
    /// Adds a section, unless it has no figure.
    pub(crate) fn add(&mut self, title: &str, text: &str, figures: impl IntoIterator<Item = Html>) {
        let figures = Vec::from_iter(figures);
        self.sections.extend((!figures.is_empty()).then(|| {
            html! {
                section id=(title.to_lowercase().replace(' ', "-")) {
                    h2 { (title) }
                    p { (text) }
                    .figures { @for figure in figures { (figure) } }
                }
            }
        }));
    }

    pub(crate) fn append(&mut self, other: Self) {
        self.sections.extend(other.sections);
    }

    /// The page, with the `lines` that the terminal shows and what `summary.json` holds.
    pub(crate) fn into_page(mut self, lines: &[(&str, String)], summary: &Value) -> String {
        curves::add(&mut self, summary);
        let title = format!("conefit {}", plain(&summary["command"]));
        let subject = lines.first().map(|line| cut(&line.1, LONGEST_CELL)).unwrap_or_default();
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta http-equiv="Content-Security-Policy" content=(POLICY);
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    link rel="icon" href="data:,";
                    title { (title) ": " (subject) }
                    style { (Html::from_already_escaped(include_str!("style.css").to_owned())) }
                }
                body {
                    header {
                        h1 { (title) }
                        p { (subject) }
                        dl { @for (name, value) in lines.iter().filter(|line| HEADLINES.contains(&line.0)) {
                            div { dt { (name) } dd { (value) } }
                        } }
                    }
                    @if let Some(advice) = &self.advice { p #advice role="alert" { b { "Warning:" } @for word in advice.split(' ') { " " @if word.starts_with("--") { code { (word) } } @else { (word) } } } }
                    main { @for section in &self.sections { (section) } }
                    section #summary { h2 { "Summary" } (table(lines.iter().cloned())) }
                    section #settings { h2 { "Settings" } (table(entries(&summary["settings"]).chain([("not listed", "the default".to_owned())]))) }
                    section #input {
                        h2 { "Input" }
                        @for (role, input) in summary["inputs"].as_object().into_iter().flatten() {
                            h3 { (role) }
                            (table(entries(input)))
                        }
                    }
                    footer #version { "conefit " (plain(&summary["version"])) }
                }
            }
        };
        page.into_string()
    }
}

fn table<'a>(rows: impl Iterator<Item = (&'a str, String)>) -> Html {
    html! {
        table { @for (name, value) in rows.take(MOST_ROWS) {
            tr { th { (name) } td { (cut(&value, LONGEST_CELL)) } }
        } }
    }
}

/// The entries of an object that say something.
fn entries(object: &Value) -> impl Iterator<Item = (&str, String)> {
    let entries = object.as_object().into_iter().flatten();
    entries.map(|(name, value)| (name.as_str(), plain(value))).filter(|entry| !entry.1.is_empty())
}

fn plain(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(items) => {
            Vec::from_iter(items.iter().take(LONGEST_CELL).map(plain)).join(", ")
        }
        Value::Object(_) => {
            Vec::from_iter(entries(value).map(|(name, value)| format!("{name} {value}"))).join(", ")
        }
        value => value.to_string(),
    }
}

fn cut(text: &str, longest: usize) -> String {
    match text.char_indices().nth(longest) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

fn label(text: &str) -> String {
    cut(text, LONGEST_LABEL)
}

/// A number in at most this many significant digits.
pub(crate) fn short(value: f64, digits: usize) -> String {
    let value: f64 = format!("{value:.*e}", digits - 1).parse().unwrap_or(value);
    if value == 0.0 || (1e-4..1e6).contains(&value.abs()) {
        format!("{}", value + 0.0)
    } else {
        format!("{value:e}")
    }
}

/// The colour of a series, as CSS.
fn colour(series: usize) -> String {
    format!("var(--c{})", series % 12)
}

fn legend<'a>(entries: impl Iterator<Item = (&'a str, String)>) -> Html {
    html! {
        ul.legend { @for (name, colour) in entries {
            li { i style={ "background:" (colour) } {} (label(name)) }
        } }
    }
}
