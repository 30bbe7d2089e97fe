//! The flags that say how files are read. The comments here are the text of `--help`.

use clap::{Args, ValueEnum};
use conefit::io::{Bands, Image, Match, Source, TableOptions};
use serde_json::{Map, Value, json};

use crate::args::{self, Side, source};
use crate::results::object;

#[derive(Args)]
#[command(next_help_heading = "Reading the data")]
pub(crate) struct Reading {
    /// Whether each sample of a matrix is a column or a row [default: columns]
    #[arg(long, value_name = "SIDE")]
    pub samples: Option<Side>,
    /// Lay the samples out as a picture, row by row (C, the default) or column by column (F)
    #[arg(long, value_name = "HxW[:C|F]")]
    pub image: Option<Image>,
    /// Multiply the stored values by F, in place of the file's own scale factor and offsets
    #[arg(long, value_name = "F", value_parser = scale, allow_negative_numbers = true)]
    pub scale: Option<f64>,
    #[command(flatten)]
    pub tables: Tables,
}

#[derive(Args)]
#[command(next_help_heading = "Choosing what to fit")]
pub(crate) struct Selection {
    /// Fit only these bands: indices from 0 or wavelengths, as in 0-102,110,115- or 400-1300nm
    #[arg(long, value_name = "RANGES")]
    pub bands: Option<Bands>,
    /// Fit only the samples where this picture or list is not zero; the others get no-data
    #[arg(long, value_name = "FILE", value_parser = source())]
    pub mask: Option<Source>,
    /// How the rows of known components are paired with the data's [default: exact]
    #[arg(long = "match", value_name = "RULE")]
    pub rule: Option<Rule>,
}

#[derive(Args)]
#[command(next_help_heading = "Tables of text (write dictionary=VALUE for the known components)")]
pub(crate) struct Tables {
    /// What is between cells: one character, tab, or space for any run of spaces and tabs
    #[arg(long, value_name = "CHARACTER", value_parser = |text: &str| owned(text, delimiter))]
    delimiter: Vec<(Owner, u8)>,
    /// The decimal mark
    #[arg(long, value_name = "point|comma")]
    #[arg(value_parser = |text: &str| owned(text, |word| either(word, "comma", "point")))]
    decimal: Vec<(Owner, bool)>,
    /// The lines before the table and its header
    #[arg(long, value_name = "N", value_parser = |text: &str| owned(text, count))]
    skip_lines: Vec<(Owner, usize)>,
    /// Whether the first row names the columns
    #[arg(long, value_name = "yes|no", value_parser = |text: &str| owned(text, yes_or_no))]
    header: Vec<(Owner, bool)>,
    /// The leading columns that name the rows
    #[arg(long, value_name = "N", value_parser = |text: &str| owned(text, count))]
    label_columns: Vec<(Owner, usize)>,
    /// Whether the first numbers of each feature are positions, such as wavelengths, not a sample
    #[arg(long, value_name = "yes|no", value_parser = |text: &str| owned(text, yes_or_no))]
    axis: Vec<(Owner, bool)>,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Rule {
    /// By wavelength, or else by label, where every label must be on both sides
    Exact,
    /// Likewise, but leave out the labels that only one side has
    Intersect,
    /// In the order of the files
    Position,
}

/// The file that a table flag is for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Owner {
    Data,
    Dictionary,
}

impl Selection {
    /// Entries for the `settings` of `summary.json`.
    pub(crate) fn settings(&self, reading: &Reading) -> Map<String, Value> {
        object(json!({
            "scale": reading.scale,
            "bands": self.bands.as_ref().map(Bands::to_string),
            "mask": self.mask.as_ref().map(Source::to_string),
            "match": self.rule.and_then(args::word),
        }))
    }

    pub(crate) fn rule(&self) -> Match {
        self.rule.map_or_else(Match::default, |rule| match rule {
            Rule::Exact => Match::Exact,
            Rule::Intersect => Match::Intersect,
            Rule::Position => Match::Position,
        })
    }
}

impl Tables {
    pub(crate) fn options(&self, owner: Owner) -> TableOptions {
        fn last<T: Copy>(values: &[(Owner, T)], owner: Owner) -> Option<T> {
            values.iter().rfind(|value| value.0 == owner).map(|value| value.1)
        }
        TableOptions {
            delimiter: last(&self.delimiter, owner),
            decimal_comma: last(&self.decimal, owner),
            skip_lines: last(&self.skip_lines, owner),
            header: last(&self.header, owner),
            label_columns: last(&self.label_columns, owner),
            axis: last(&self.axis, owner),
        }
    }
}

fn owned<T>(text: &str, parse: impl Fn(&str) -> Result<T, String>) -> Result<(Owner, T), String> {
    match text.strip_prefix("dictionary=") {
        Some(value) => Ok((Owner::Dictionary, parse(value)?)),
        None => Ok((Owner::Data, parse(text)?)),
    }
}

fn either(word: &str, yes: &str, no: &str) -> Result<bool, String> {
    (word == yes || word == no).then_some(word == yes).ok_or(format!("expected {yes} or {no}"))
}

fn yes_or_no(word: &str) -> Result<bool, String> {
    either(word, "yes", "no")
}

fn count(text: &str) -> Result<usize, String> {
    text.parse().map_err(|_| "expected a count, such as 0 or 2".to_owned())
}

fn delimiter(text: &str) -> Result<u8, String> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        b"space" => Ok(b' '),
        b"comma" => Ok(b','),
        b"semicolon" => Ok(b';'),
        &[byte] if !byte.is_ascii_alphanumeric() && !b"\"\r\n".contains(&byte) => Ok(byte),
        _ => Err("expected comma, semicolon, tab, space or a punctuation mark".to_owned()),
    }
}

fn scale(text: &str) -> Result<f64, &'static str> {
    let factor = text.parse().ok().filter(|factor: &f64| factor.is_normal());
    factor.ok_or("expected a finite number other than 0, such as 0.0001")
}
