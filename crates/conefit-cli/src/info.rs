//! `conefit info`.

use conefit::Columns;
use conefit::io::{Axis, Dataset, Layout, Order, Statistics};
use serde_json::json;

use crate::input::Input;
use crate::{Failure, args, console};

pub(crate) fn run(args: &args::Info) -> Result<(), Failure> {
    let input = Input::read(&args.file, &args.reading)?;
    let statistics = input.data.statistics();
    console::print(&if args.json { json(&input, statistics) } else { text(&input, statistics) })
}

/// The first lines of a summary: the file, and what was taken for what.
pub(crate) fn introduction(input: &Input) -> Vec<(&'static str, String)> {
    let data = input.data.stored();
    let mut rows = vec![("data", input.to_string())];
    rows.extend(input.notes().map(|note| ("", note.clone())));
    rows.push(("samples", arrangement(data)));
    rows.extend(data.labels().axis.as_ref().map(|axis| ("axis", axis.to_string())));
    rows.extend(data.georeference().map(|place| ("map", place.to_string())));
    rows
}

/// How many samples there are, and how they lie.
fn arrangement(data: &Dataset) -> String {
    let (features, samples) = data.shape();
    let each = match data.layout() {
        Layout::Vector => return format!("one, of {}", console::counted(features, "value")),
        Layout::Columns => "column",
        Layout::Rows => "row",
        Layout::Cube => "pixel",
    };
    let image = data.image().filter(|_| data.layout() != Layout::Cube).map(|image| {
        let order = if image.order == Order::C { "row by row" } else { "column by column" };
        format!(", forming a {} x {} image {order}", image.height, image.width)
    });
    let (samples, features) =
        (console::counted(samples, each), console::counted(features, "value"));
    format!("{samples} of {features}{}", image.unwrap_or_default())
}

fn json(input: &Input, statistics: Statistics) -> String {
    let variables = input.variables.iter().map(
        |variable| json!({"name": variable.name, "shape": variable.shape, "class": variable.class}),
    );
    let mut info = input.to_json();
    info["missing"] = json!(statistics.missing);
    info["infinite"] = json!(statistics.infinite);
    info["negative"] = json!(statistics.negative);
    info["sum"] = json!(statistics.sum);
    info["min"] = json!(statistics.range.map(|range| range.0));
    info["max"] = json!(statistics.range.map(|range| range.1));
    info["imaginary_sum"] = json!(input.imaginary.as_ref().map(|part| part.statistics().sum));
    let labels = input.data.stored().labels();
    info["feature_names"] = json!(labels.features);
    info["sample_names"] = json!(labels.samples);
    let axis = |axis: &Axis| json!({"positions": axis.positions, "unit": axis.unit, "widths": axis.widths});
    info["axis"] = json!(labels.axis.as_ref().map(axis));
    info["variables"] = variables.collect();
    format!("{info:#}\n")
}

fn text(input: &Input, statistics: Statistics) -> String {
    let Statistics { missing, infinite, negative, sum, range, .. } = statistics;
    let mut rows = introduction(input);
    let labels = input.data.stored().labels();
    for (heading, names) in [("feature names", &labels.features), ("sample names", &labels.samples)]
    {
        rows.extend(names.as_deref().map(|names| {
            (
                heading,
                match names {
                    [first, second, _, .., last] => format!("{first:?}, {second:?}, ..., {last:?}"),
                    _ => {
                        names.iter().map(|name| format!("{name:?}")).collect::<Vec<_>>().join(", ")
                    }
                },
            )
        }));
    }
    let stored = input.data.stored_entries();
    rows.extend(stored.map(|count| ("sparse", format!("{count} stored entries"))));
    rows.extend(range.map(|(least, greatest)| ("range", format!("{least:?} to {greatest:?}"))));
    rows.push(("sum", format!("{sum:?}")));
    let imaginary = input.imaginary.as_ref().map(|part| part.statistics().sum);
    rows.extend(
        imaginary.map(|sum| {
            ("imaginary sum", format!("{sum:?}; the other figures are of the real part"))
        }),
    );
    rows.push(("entries", format!("{missing} missing, {infinite} infinite, {negative} negative")));
    for (at, variable) in input.variables.iter().enumerate() {
        rows.push((if at == 0 { "variables" } else { "" }, variable.to_string()));
    }
    console::table(&rows)
}
