//! The curves that `summary.json` holds: convergence, and the choice of a rank or a basis.

use serde_json::Value;

use super::Report;
use super::chart::{Chart, HALF, Series, Style};

pub(super) fn add(report: &mut Report, summary: &Value) {
    let history = &summary["history"];
    let errors = Vec::from_iter(items(history.get("error").unwrap_or(history)).iter().map(number));
    let (least, greatest) =
        errors.iter().fold((f64::MAX, 0.0), |ends, it| (it.min(ends.0), it.max(ends.1)));
    let style = if errors.len() <= 30 { Style::Dots } else { Style::Line };
    let step = if summary["command"] == "factor" { "step" } else { "iteration" };
    let measure = if summary.get("divergence").is_some() {
        "divergence over the data's sum"
    } else {
        "relative error"
    };
    let chart = Chart {
        axes: [step, measure],
        series: vec![Series::new("", style, errors.len(), |at| ((at + 1) as f64, errors[at]))],
        is_logarithmic: least > 0.0 && greatest > 20.0 * least,
        is_tight: true,
        ..Chart::default()
    };
    report.add(
        "Convergence",
        &format!("The error after each {step}."),
        (!errors.is_empty()).then(|| chart.draw(HALF)),
    );

    let (estimate, rank) = (&summary["rank_estimate"], |point: &Value| number(&point["rank"]));
    let curves = [
        curve("on held-out entries", &summary["rank_curve"], rank, "held_out_error"),
        curve("of the unmixing", &estimate["errors"], rank, "relative_error"),
        curve("the least possible", &estimate["least_errors"], rank, "relative_error"),
    ];
    let text = "The error at each rank that was tried. The dashed line is the chosen one.";
    report.add("Rank", text, choice("rank", curves, number(&summary["components"])));

    let size = |basis: &Value| {
        basis.as_str().and_then(|it| it.split_once(':')?.1.parse().ok()).unwrap_or(f64::NAN)
    };
    let tried = curve(
        "expected on new data",
        &summary["basis_curve"],
        |point| size(&point["basis"]),
        "expected_error",
    );
    let axis = if summary["curves"]["knots"].is_array() { "knots" } else { "degree" };
    let text = "The error of each basis that was tried. The dashed line is the chosen one.";
    report.add("Basis", text, choice(axis, [tried], size(&summary["basis"])));
}

fn choice(
    axis: &str,
    curves: impl IntoIterator<Item = Option<Series>>,
    chosen: f64,
) -> Option<maud::Html> {
    let series =
        Vec::from_iter(curves.into_iter().flatten().zip(0..).map(|(it, at)| it.in_colour(at)));
    let chart =
        Chart { axes: [axis, "relative error"], series, mark: Some(chosen), ..Chart::default() };
    (!chart.series.is_empty()).then(|| chart.draw(HALF))
}

fn curve(name: &str, points: &Value, x: impl Fn(&Value) -> f64, y: &str) -> Option<Series> {
    let mut points =
        Vec::from_iter(items(points).iter().map(|point| (x(point), number(&point[y]))));
    points.sort_by(|a, b| a.0.total_cmp(&b.0));
    (!points.is_empty()).then(|| Series::new(name, Style::Dots, points.len(), |at| points[at]))
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or(f64::NAN)
}
