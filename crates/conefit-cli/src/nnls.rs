//! `conefit nnls`.

use conefit::io::Values;
use conefit::{Real, nnls, sparse};
use serde_json::json;

use crate::input::Input;
use crate::interrupt::Interrupt;
use crate::job::Job;
use crate::results::{Notes, Results, object};
use crate::{Failure, args};

pub(crate) fn run(args: &args::Nnls, interrupt: &Interrupt) -> Result<(), Failure> {
    let job = Job::start("nnls", &args.run, &[&args.dictionary, &args.data], interrupt)?;
    let samples = Input::samples(&args.data, &args.layout)?;
    let atoms = Input::atoms(&args.dictionary, args.atoms_in, &samples)?;
    let fit = if atoms.is_single() && samples.is_single() { fit::<f32> } else { fit::<f64> };
    fit(job, &atoms, &samples, &args.coefficients)
        .map_err(|failure| atoms.explain(nnls::Input::Dictionary, failure))
}

fn fit<T: Real>(
    mut job: Job<'_>,
    atoms: &Input,
    samples: &Input,
    flags: &args::Coefficients,
) -> Result<(), Failure>
where
    Values: From<Vec<T>>,
{
    let dictionary = atoms.data.to_matrix::<T>();
    let (a, b) = (dictionary.as_ref(), &samples.data);
    let fit = job.solve::<T, _>(samples, a.ncols(), |budget| {
        Ok(match flags.k {
            Some(k) => sparse::solve(a, b, &sparse::Settings::new(k.get()), budget)?,
            None => nnls::solve(a, b, &flags.nnls_settings(), budget)?,
        })
    })?;
    let inputs = object(json!({"dictionary": atoms.to_json()}));
    let results = Results {
        samples,
        components: a,
        components_like: &atoms.data,
        component_names: atoms.data.labels().samples.clone(),
        status: fit.summary.status,
        method: fit.summary.method,
        fit,
        flags,
        notes: Notes { inputs, ..Notes::default() },
    };
    results.save(&job)
}
