//! `conefit factor`.

pub(crate) mod apply;
mod flags;

use conefit::factor::{self, Approximation, Compression, Constraint, Operator, Plan, Scalar, c64};
use conefit::faer::Mat;
use conefit::io::{Image, Map, Order};
use conefit::{Budget, Columns, stored};
use serde_json::json;

use self::flags::Kind;
pub(crate) use self::flags::{Apply, Factor};
use crate::input::Input;
use crate::interrupt::Interrupt;
use crate::job::Job;
use crate::report::{MAP_PIXELS, MOST_SHOWN, Picture, Report};
use crate::{Failure, advice, args, console, folder};

/// The picture of a support has about this many pixels along its longer side, and at least this many
/// along the other.
const SIDES: (usize, usize) = (512, 64);
const SUPPORTS: &str =
    "The share of nonzeros in each part of each factor, from left to right in the product.";
/// The speed-up is measured on one vector, and on this many.
const VECTORS: usize = 64;

pub(crate) fn run(args: &Factor, interrupt: &Interrupt) -> Result<(), Failure> {
    args.check()?;
    let beside =
        args.constraints.iter().chain(&args.residuals).filter_map(|rule| rule.file.as_ref());
    let job = Job::start(
        "factor",
        &args.run,
        &Vec::from_iter(
            beside.chain([&args.matrix]).chain(&args.row_order).chain(&args.column_order),
        ),
        interrupt,
    )?;
    let input = Input::read(&args.matrix, &args.reading)?;
    if input.imaginary.is_some() {
        solve::<c64>(args, &input, job)
    } else {
        solve::<f64>(args, &input, job)
    }
}

/// The entries of a file, with a column for each sample.
fn entries<T: Scalar>(input: &Input) -> Result<Mat<T>, Failure> {
    let (rows, columns) = input.data.shape();
    if input.imaginary.is_some() && input.data.is_decoded() {
        return Err(Failure::Usage("--scale does not apply to complex data".to_owned()));
    } else if input.data.stored_entries().is_some() && rows.saturating_mul(columns) > 1 << 28 {
        return Err(Failure::Refused(format!("{input} would take over 2 GB as a dense matrix")));
    }
    let matrix: Mat<T> =
        stored::from_parts(&input.data.to_dataset::<f64>(), input.imaginary.as_ref());
    for (column, values) in matrix.col_iter().enumerate() {
        if let Some(row) = values.iter().position(|value| !value.modulus().is_finite()) {
            return Err(Failure::Refused(input.describe_entry(row, column, values[row].modulus())));
        }
    }
    Ok(matrix)
}

fn solve<T: Scalar>(args: &Factor, input: &Input, mut job: Job<'_>) -> Result<(), Failure> {
    let (matrix, settings) = (entries::<T>(input)?, args.settings());
    let [listed, residuals] = [&args.constraints, &args.residuals]
        .map(|rules| rules.iter().map(|rule| rule.read(&args.reading.tables)).collect());
    let (listed, residuals): (Result<Vec<_>, _>, Result<Vec<_>, _>) = (listed, residuals);
    let (listed, residuals, matrix) = (listed?, residuals?, matrix.as_ref());
    let orders = args.orders(matrix.shape())?;
    let given = orders.as_ref().map(|[rows, columns]| factor::Permutation::Given { rows, columns });
    let residual_names = Vec::from_iter(residuals.iter().map(Constraint::to_string));
    let (found, constraints, svd) = job.solve(input, 0, |budget| {
        Ok(match (args.gain, args.kind()) {
            (Some(gain), _) => {
                let Compression { approximation, constraints, svd, .. } =
                    factor::compress(matrix, gain, &settings, budget)?;
                (approximation, constraints, svd)
            }
            (_, Kind::Butterfly) => (
                factor::butterfly(matrix, given.or(args.permutation).unwrap_or_default(), budget)?,
                listed,
                None,
            ),
            (_, Kind::Hierarchical) => {
                let mut plan = if listed.is_empty() {
                    args.preset(matrix.shape())
                } else {
                    Plan::new(listed, args.side.unwrap_or_default())
                };
                if !residuals.is_empty() {
                    plan.residuals = residuals;
                }
                (factor::hierarchical(matrix, &plan, &settings, budget)?, plan.factors, None)
            }
            _ => (factor::palm(matrix, &listed, &settings, budget)?, listed, None),
        })
    })?;
    let Approximation { operator, relative_error, status, history, .. } = found;
    let budget = Budget { threads: args.run.threads, ..Budget::default() };
    let speed_ups = [1, VECTORS].map(|count| operator.speed_up(matrix, count, &budget));
    let method = args::word(if constraints.is_empty() { Kind::Butterfly } else { args.kind() });

    let mut draft = job.folder.draft()?;
    stored::save_operator(&draft.add(folder::OPERATOR), &operator)
        .map_err(|it| draft.explain(it.into()))?;
    let mut lines = vec![
        ("matrix", input.to_string()),
        (
            "method",
            format!(
                "{}, {}",
                method.as_deref().unwrap_or_default(),
                console::counted(operator.factors().len(), "factor")
            ),
        ),
        ("status", status.to_string()),
        ("relative error", console::percent(relative_error)),
    ];
    lines.splice(1..1, input.notes().map(|note| ("", note.clone())));
    lines.extend(svd.map(|(rank, error)| {
        (
            "truncated SVD",
            format!("{} at rank {rank}, with as much storage", console::percent(error)),
        )
    }));
    lines.push((
        "nonzeros",
        format!("{}, a gain of {}", operator.nonzeros(), console::rounded(operator.gain())),
    ));
    lines.push((
        "speed-up",
        format!(
            "{:.1} for one vector and {:.1} for {VECTORS}, over our dense product in float64",
            speed_ups[0], speed_ups[1]
        ),
    ));
    let mut factors = Vec::new();
    for (at, factor) in operator.factors().iter().enumerate() {
        let (name, constraint) = (
            folder::support_name(at, operator.factors().len()),
            constraints.get(at).map(Constraint::to_string),
        );
        draw(factor).write(&draft.add(&name)).map_err(|it| draft.explain(it.into()))?;
        let ((rows, columns), nonzeros) = (factor.shape(), factor.nonzeros());
        let limit = constraint.as_ref().map(|it| format!(", {it}")).unwrap_or_default();
        lines.push((
            if at == 0 { "factors" } else { "" },
            format!("{rows} x {columns}, {nonzeros} nonzeros{limit}"),
        ));
        factors.push(json!({"shape": [rows, columns], "nonzeros": nonzeros, "constraint": constraint, "support": name}));
    }
    let summary = json!({
        "method": method,
        "relative_error": relative_error,
        "nonzeros": operator.nonzeros(),
        "gain": operator.gain(),
        "speed_up": speed_ups[0],
        "speed_up_64_vectors": speed_ups[1],
        "svd": svd.map(|(rank, error)| json!({"rank": rank, "relative_error": error})),
        "factors": factors,
        "history": history,
        "settings": {
            "gain": args.gain,
            "sweeps": args.sweeps,
            "target_error": args.target_error,
            "order": args::name_in(&factor::Order::NAMED, args.order),
            "side": args::name_in(&factor::Order::NAMED, args.side),
            "fit": args::name_in(&factor::Fit::NAMED, args.fit),
            "inner": args.inner,
            "residuals": residual_names,
            "tall": args.tall,
            "row_order": args.row_order.as_ref().map(ToString::to_string),
            "column_order": args.column_order.as_ref().map(ToString::to_string),
            "interval": args.interval,
            "permutation": args::name_in(&factor::Permutation::NAMED, args.permutation),
        },
        "inputs": {"matrix": input.to_json()},
    });
    let mut report = Report::default();
    report.add(
        "Factor supports",
        SUPPORTS,
        supports(&operator).take(MOST_SHOWN).map(|it| it.draw()),
    );
    let cure = match (args.gain, constraints.is_empty()) {
        (Some(_), _) => "The factors have too few nonzeros; lower --gain",
        (None, true) => "The matrix is probably no butterfly; try --permutation auto, or --gain",
        (None, false) => {
            "The factors have too few nonzeros, or in the wrong places; loosen --constraints, or use --gain"
        }
    };
    report.advice = (relative_error >= advice::HOPELESS && !status.is_early())
        .then(|| format!("{}. {cure}.", advice::opening(relative_error)));
    if operator.gain() < 1.0 {
        console::tell(
            "warning: the factors have more nonzeros than the matrix has entries; --gain sets a limit",
        );
    }
    job.conclude(draft, status, (summary, report), (lines, ""))
}

fn supports<T: Scalar>(operator: &Operator<T>) -> impl Iterator<Item = Picture> {
    operator.factors().iter().enumerate().map(|(at, factor)| Picture {
        title: format!("{at}: {} x {}", factor.shape().0, factor.shape().1),
        map: draw(factor).shrunk(MAP_PIXELS),
        ends: None,
    })
}

/// Draws the share of nonzeros in each pixel's entries.
fn draw<T: Scalar>(factor: &factor::Factor<T>) -> Map {
    let ((rows, columns), sparse) = (factor.shape(), factor.to_sparse());
    let zoom = (SIDES.0 / rows.max(columns)).max(1);
    let [height, width] =
        [rows, columns].map(|side| (side * SIDES.0 / rows.max(columns)).max(SIDES.1).min(side));
    let mut counts = vec![0.0_f32; height * width];
    for column in 0..columns {
        sparse
            .row_idx_of_col(column)
            .for_each(|row| counts[row * height / rows * width + column * width / columns] += 1.0);
    }
    let image = Image { height: height * zoom, width: width * zoom, order: Order::C };
    // The lines of the factor that fall to one line of pixels.
    let lines = |at: usize, all: usize, side: usize| {
        ((at + 1) * all).div_ceil(side) - (at * all).div_ceil(side)
    };
    let share = |at: usize| {
        let (row, column) = (at / image.width / zoom, at % image.width / zoom);
        counts[row * width + column]
            / (lines(row, rows, height) * lines(column, columns, width)) as f32
    };
    Map::of(image, &Vec::from_iter((0..image.height * image.width).map(share)))
}
