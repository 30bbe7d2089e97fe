//! `conefit nmf --basis`: its flags, and what it adds to the summary.

use clap::Args;
use conefit::functional::{self, Basis, Functional, Method, Points, Projection, Settings};
use conefit::io::Source;
use conefit::nmf::{self, Loss};
use serde_json::json;

use super::Nmf;
use crate::args::{named, source};
use crate::input::Input;
use crate::results::{Notes, object};
use crate::{Failure, console, objective};

#[derive(Args)]
#[command(next_help_heading = "Smooth components")]
pub(crate) struct Smooth {
    /// Components are polynomials or cubic splines: poly:DEGREE or spline:KNOTS, with a number or auto
    #[arg(long, value_name = "KIND:SIZE")]
    basis: Option<Basis>,
    /// How a component is made nonnegative [default: exact]
    #[arg(long, value_parser = named(&Projection::NAMED))]
    projection: Option<Projection>,
    /// Where each value of a sample lies [default: the file's axis, or else its index]
    #[arg(long, value_name = "FILE", value_parser = source())]
    pub points: Option<Source>,
    /// Samples and components are Chebyshev coefficients of functions on [-1, 1]
    #[arg(long, conflicts_with_all = ["points", "bands", "truth", "feature_image"])]
    chebyshev: bool,
}

/// A functional problem beside its data.
pub(super) struct Model {
    pub settings: Settings,
    /// `None` for Chebyshev coefficients.
    points: Option<Vec<f64>>,
}

impl Smooth {
    /// The settings, if any flag asks for smooth components.
    pub(super) fn settings(&self, args: &Nmf) -> Result<Option<Settings>, Failure> {
        let (plain, is_ls) = (args.settings(), args.is_ls());
        if !(self.basis.is_some()
            || self.projection.is_some()
            || self.points.is_some()
            || self.chebyshev
            || is_ls)
        {
            return Ok(None);
        }
        let is_penalised = [plain.penalty_w, plain.penalty_h] != [Default::default(); 2];
        let conflicts = [
            (plain.loss == Loss::Kl, "--loss kl"),
            (plain.chosen_method() != nmf::Method::Hals, "a --method other than hals or ls"),
            (plain.k.or(plain.k_w).is_some(), "--k or --k-w"),
            (is_penalised, "penalties"),
            (args.constraints.fixed.is_some(), "--fixed"),
            (
                args.iterations.start_w.is_some() || !matches!(plain.init, nmf::Init::Auto),
                "--init or --start-w",
            ),
            (plain.sweeps.is_some(), "--sweeps"),
        ];
        if let Some((_, flags)) = conflicts.into_iter().find(|conflict| conflict.0) {
            return Err(Failure::Usage(format!(
                "smooth components cannot be combined with {flags}"
            )));
        }
        let (mut settings, usage) =
            (Settings::default(), |error: functional::Error| Failure::Usage(error.to_string()));
        settings.basis = self.basis.unwrap_or(settings.basis);
        settings.method = Method::chosen(is_ls, self.projection).map_err(usage)?;
        settings.starts = plain.starts;
        settings.extrapolate = plain.extrapolate.unwrap_or(settings.extrapolate);
        (settings.seed, settings.tolerance, settings.target_error) =
            (plain.seed, plain.tolerance, plain.target_error);
        settings.check().map_err(usage)?;
        Ok(Some(settings))
    }
}

impl Model {
    pub(super) fn read(settings: Settings, samples: &Input, args: &Nmf) -> Result<Self, Failure> {
        let (stored, rows) = (samples.data.stored().labels(), samples.data.features());
        let points = match (&args.smooth.points, &stored.axis) {
            (Some(source), _) => {
                let all =
                    (conefit::Columns::shape(samples.data.stored()).0, stored.features.as_deref());
                objective::read_list(
                    ("--points", source, &args.reading.tables),
                    all,
                    "value of a sample",
                    &rows,
                )?
            }
            (_, Some(axis)) => rows.iter().map(|&row| axis.positions[row]).collect(),
            _ => rows.iter().map(|&row| row as f64).collect(),
        };
        Ok(Self { settings, points: (!args.smooth.chebyshev).then_some(points) })
    }

    pub(super) fn points(&self) -> Points<'_> {
        self.points.as_deref().map_or(Points::Chebyshev, Points::At)
    }

    pub(super) fn describe<T>(&self, found: &Functional<T>, notes: &mut Notes) {
        let Functional { curves, floor, tried, .. } = found;
        let (basis, (least, greatest)) = (curves.basis(), curves.domain());
        let chosen = if tried.is_empty() { "" } else { ", chosen" };
        notes.lines.push(("basis", format!("{basis}{chosen}, from {least} to {greatest}")));
        notes.lines.push(("its own error", console::percent(*floor)));
        let coefficients = curves.coefficients();
        let columns = coefficients.col_iter().map(|it| Vec::from_iter(it.iter().copied()));
        let point = |(basis, error): &(Basis, f64)| json!({"basis": basis.to_string(), "expected_error": error});
        notes.findings.extend(object(json!({
            "basis": basis.to_string(),
            "floor": floor,
            "curves": {"domain": [least, greatest], "knots": curves.knots(), "coefficients": Vec::from_iter(columns)},
            "basis_curve": Vec::from_iter(tried.iter().map(point)),
        })));
        let projection = self.settings.method.projection().map(Projection::name);
        notes.settings.extend(object(json!({
            "basis": self.settings.basis.to_string(),
            "method": self.settings.method.name(),
            "projection": projection,
            "chebyshev": self.points.is_none(),
            "precision": nmf::Precision::Double.name(),
        })));
    }
}
