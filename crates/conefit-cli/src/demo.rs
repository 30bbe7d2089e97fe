//! `conefit demo`: the work of `unmix`, on a generated scene.

use std::num::NonZeroUsize;

use conefit::io::AlignOptions;
use conefit::separable::{Method, SceneSettings};
use serde_json::json;

use crate::args::{self, Rank};
use crate::extraction::Extraction;
use crate::input::Input;
use crate::interrupt::Interrupt;
use crate::job::Job;
use crate::known::Known;
use crate::results::{Notes, object};
use crate::unmix::Task;
use crate::{Failure, generate};

pub(crate) fn run(args: &args::Demo, interrupt: &Interrupt) -> Result<(), Failure> {
    let job = Job::start("demo", &args.run, &[], interrupt)?;
    let scene = SceneSettings { seed: args.seed, ..SceneSettings::default() };
    let [cube, spectra, _] = generate::scene(&scene)?;
    let settings = object(json!({"seed": scene.seed, "snr_db": scene.snr_db}));
    let samples = Input::generated("a generated scene", cube);
    let spectra = Input::generated("the true spectra", spectra);
    let rank = NonZeroUsize::new(scene.materials).map(Rank::Number);
    let task = Task {
        samples: &samples,
        fixed: None,
        library: None,
        truth: Some(Known::align(spectra, &samples, &AlignOptions::default())?),
        missing: 0,
        extraction: &Extraction { rank, ..Extraction::default() },
        method: Method::default(),
        flags: &args::Coefficients::default(),
        notes: Notes { settings, ..Notes::default() },
    };
    task.run::<f64>(job)
}
