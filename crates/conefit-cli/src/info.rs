//! `conefit info`.

use conefit::Columns;
use conefit::io::{Dataset, Layout, Order, Statistics};
use serde_json::json;

use crate::input::Input;
use crate::{Failure, args, console};

pub(crate) fn run(args: &args::Info) -> Result<(), Failure> {
    let input = Input::read(&args.file, &args.layout)?;
    let statistics = input.data.statistics();
    console::print(&if args.json { json(&input, statistics) } else { text(&input, statistics) })
}

/// How many samples there are, and how they lie.
pub(crate) fn arrangement(data: &Dataset) -> String {
    let (features, samples) = data.shape();
    let each = match data.layout() {
        Layout::Vector => return format!("one, of {features} values"),
        Layout::Columns => "columns",
        Layout::Rows => "rows",
        Layout::Cube => "pixels",
    };
    let image = data.image().filter(|_| data.layout() != Layout::Cube).map(|image| {
        let order = if image.order == Order::C { "row by row" } else { "column by column" };
        format!(", forming a {} x {} image {order}", image.height, image.width)
    });
    format!("{samples} {each} of {features} values{}", image.unwrap_or_default())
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
    info["variables"] = variables.collect();
    format!("{info:#}\n")
}

fn text(input: &Input, statistics: Statistics) -> String {
    let Statistics { missing, infinite, negative, sum, range, .. } = statistics;
    let mut rows = vec![("data", input.to_string()), ("samples", arrangement(&input.data))];
    let stored = input.data.stored_entries();
    rows.extend(stored.map(|count| ("sparse", format!("{count} stored entries"))));
    rows.extend(range.map(|(least, greatest)| ("range", format!("{least:?} to {greatest:?}"))));
    rows.push(("sum", format!("{sum:?}")));
    rows.push(("entries", format!("{missing} missing, {infinite} infinite, {negative} negative")));
    for (at, variable) in input.variables.iter().enumerate() {
        rows.push((if at == 0 { "variables" } else { "" }, variable.to_string()));
    }
    console::table(&rows)
}
