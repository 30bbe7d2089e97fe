//! `conefit demo`: the work of `unmix`, on a generated scene.

use conefit::faer::Mat;
use conefit::io::{AlignOptions, Dataset, Order};
use conefit::separable::{Method, Scene, SceneSettings};
use serde_json::json;

use crate::input::Input;
use crate::interrupt::Interrupt;
use crate::job::Job;
use crate::known::Known;
use crate::results::{Notes, object};
use crate::unmix::Task;
use crate::{Failure, args};

pub(crate) fn run(args: &args::Demo, interrupt: &Interrupt) -> Result<(), Failure> {
    let job = Job::start("demo", &args.run, &[], interrupt)?;
    let settings = SceneSettings { seed: args.seed, ..SceneSettings::default() };
    let SceneSettings { height, width, bands, materials, snr_db, seed } = settings;
    let scene = Scene::generate(&settings)?;
    let cube = Dataset::new(by_columns(&scene.data), &[height, width, bands], Order::C)?;
    let spectra = Dataset::new(by_columns(&scene.spectra), &[bands, materials], Order::F)?;

    let settings = object(json!({"seed": seed, "snr_db": snr_db}));
    let samples = Input::generated("a generated scene", cube);
    let spectra = Input::generated("the true spectra", spectra);
    let truth = Known::align(spectra, &samples, &AlignOptions::default())?;
    let task = Task {
        samples: &samples,
        truth: Some(&truth),
        missing: 0,
        rank: materials,
        method: Method::default(),
        flags: &args::Coefficients::default(),
        notes: Notes { settings, ..Notes::default() },
    };
    task.run::<f64>(job)
}

fn by_columns(matrix: &Mat<f64>) -> Vec<f64> {
    matrix.col_iter().flat_map(|column| column.iter().copied()).collect()
}
