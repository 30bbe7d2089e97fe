//! `conefit apply`.

use conefit::factor::{Operator, Scalar};
use conefit::io::{self, Complex, Dataset, Format, Source};
use conefit::stored::{self, AnyOperator};
use conefit::{Columns, Status};
use serde_json::json;

use super::{Apply, SUPPORTS, entries, supports};
use crate::input::Input;
use crate::interrupt::Interrupt;
use crate::job::Job;
use crate::report::{MOST_SHOWN, Report};
use crate::{Failure, console, folder, info};

pub(crate) fn run(args: &Apply, interrupt: &Interrupt) -> Result<(), Failure> {
    let file = Source { path: args.operator.clone(), variable: None };
    let job = Job::start("apply", &args.run, &[&file, &args.data], interrupt)?;
    let (operator, input) =
        (stored::load_operator(&args.operator)?, Input::read(&args.data, &args.reading)?);
    match operator {
        AnyOperator::Real(operator) if input.imaginary.is_none() => {
            multiply(operator, args, &input, job)
        }
        AnyOperator::Real(operator) => multiply(operator.to_complex(), args, &input, job),
        AnyOperator::Complex(operator) => multiply(operator, args, &input, job),
    }
}

fn multiply<T: Scalar>(
    operator: Operator<T>,
    args: &Apply,
    input: &Input,
    mut job: Job<'_>,
) -> Result<(), Failure> {
    let operator = if args.adjoint { operator.adjoint() } else { operator };
    let ((rows, columns), (features, samples), vectors) =
        (operator.shape(), input.data.shape(), entries::<T>(input)?);
    let format = match (job.format(input), args.run.format) {
        (format, _) if !T::IS_COMPLEX || matches!(format, Format::Npy | Format::Mat) => format,
        (_, None) => Format::Npy,
        _ => {
            return Err(Failure::Refused(
                "the product is complex, so --format must be npy or mat".to_owned(),
            ));
        }
    };
    if features != columns {
        let hint = if features == rows {
            "; check --adjoint"
        } else if samples == columns {
            "; check --samples"
        } else {
            ""
        };
        return Err(Failure::Refused(format!(
            "the operator takes vectors of {columns} values, but each sample of {input} has {features}{hint}"
        )));
    }
    let bytes = rows.saturating_mul(samples).saturating_mul(size_of::<T>());
    let product =
        job.solve(input, bytes, |budget| Ok(operator.apply(vectors.as_ref(), budget)?))?;

    let placed = |part: fn(T) -> f64| -> Result<Dataset, Failure> {
        let values = Vec::from_iter(
            product.col_iter().flat_map(|column| column.iter().map(|&value| part(value))),
        );
        Ok(input.data.per_sample(values, rows, None)?)
    };
    let imaginary = T::IS_COMPLEX.then(|| placed(|value| value.parts().1)).transpose()?;
    let (product, mut draft) =
        (Complex { real: placed(|value| value.parts().0)?, imaginary }, job.folder.draft()?);
    let format = format.or_fitting(&product.real);
    let path = draft.add_array(folder::PRODUCT, format, &product.real);
    io::write_complex(&path, format, folder::PRODUCT, &product)
        .map_err(|it| draft.explain(it.into()))?;

    let (name, count) =
        (args.operator.display(), console::counted(operator.factors().len(), "factor"));
    let mut lines = info::introduction(input);
    lines.push((
        "operator",
        format!(
            "{name} ({rows} x {columns}, {count}{})",
            if args.adjoint { ", adjoint" } else { "" }
        ),
    ));
    let summary = json!({
        "method": "apply",
        "relative_error": null,
        "nonzeros": operator.nonzeros(),
        "settings": {"adjoint": args.adjoint, "format": format.name()},
        "inputs": {"operator": {"file": name.to_string(), "shape": [rows, columns]}, "data": input.to_json()},
    });
    let mut report = Report::default();
    report.add(
        "Factor supports",
        SUPPORTS,
        supports(&operator).take(MOST_SHOWN).map(|it| it.draw()),
    );
    job.conclude(draft, Status::Optimal, (summary, report), (lines, ""))
}
