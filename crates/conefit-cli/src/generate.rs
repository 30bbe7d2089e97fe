//! `conefit generate`. The comments on the flags are the text of `--help`.

use std::fs;
use std::path::PathBuf;

use clap::{Args, Subcommand};
use conefit::faer::Mat;
use conefit::io::{self, Dataset, Format, Order, Source};
use conefit::separable::synthetic::{MiddlePoints, Mixture, Smoothed, SparseSeparable};
use conefit::separable::{Scene, SceneSettings};

use crate::args::{Side, source};
use crate::input::Input;
use crate::reading::Tables;
use crate::{Failure, console};

/// The samples, the true components and the true coefficients.
const NAMES: [&str; 3] = ["data", "truth", "abundances"];

#[derive(Args)]
pub(crate) struct Generate {
    #[command(subcommand)]
    kind: Kind,
    /// The folder for data.npy, truth.npy and abundances.npy
    #[arg(short, long, value_name = "DIR", default_value = "conefit-data", global = true)]
    output: PathBuf,
    /// Replace those files
    #[arg(long, global = true)]
    force: bool,
    /// Draw other random numbers
    #[arg(long, value_name = "N", default_value_t = 0, global = true)]
    seed: u64,
}

#[derive(Subcommand)]
enum Kind {
    /// An image of smooth spectra in patches, like that of demo
    Scene {
        /// Rows of pixels
        #[arg(long, default_value_t = SceneSettings::default().height)]
        height: usize,
        /// Pixels in a row
        #[arg(long, default_value_t = SceneSettings::default().width)]
        width: usize,
        /// Values in a spectrum
        #[arg(long, default_value_t = SceneSettings::default().bands)]
        bands: usize,
        /// The number of components
        #[arg(long, default_value_t = SceneSettings::default().materials)]
        rank: usize,
        /// The signal-to-noise ratio in decibels, or inf
        #[arg(long, default_value_t = SceneSettings::default().snr_db, allow_negative_numbers = true)]
        snr_db: f64,
    },
    /// Given components, each once pure and then under Dirichlet abundances
    Smoothed {
        /// The components
        #[arg(value_parser = source())]
        components: Source,
        /// Whether each component is a column or a row [default: columns]
        #[arg(long, value_name = "SIDE")]
        atoms_in: Option<Side>,
        /// The number of samples
        #[arg(long, default_value_t = Smoothed::default().samples)]
        count: usize,
        /// The Dirichlet parameter: the smaller, the purer
        #[arg(long, default_value_t = Smoothed::default().concentration, allow_negative_numbers = true)]
        concentration: f64,
        /// The norm of the noise over that of the signal
        #[arg(long, default_value_t = Smoothed::default().noise, allow_negative_numbers = true)]
        noise: f64,
        #[command(flatten)]
        tables: Tables,
    },
    /// Uniform components and the midpoints of all their pairs
    MiddlePoints {
        /// Values in a sample
        #[arg(long, default_value_t = MiddlePoints::default().bands)]
        bands: usize,
        /// The number of components
        #[arg(long, default_value_t = MiddlePoints::default().rank)]
        rank: usize,
        /// How far each midpoint moves outwards, as a share of its offset from the centre
        #[arg(long, default_value_t = MiddlePoints::default().noise, allow_negative_numbers = true)]
        noise: f64,
    },
    /// One exterior component per band, others inside them, and samples that mix k of them
    SparseSeparable {
        /// Values in a sample
        #[arg(long, default_value_t = SparseSeparable::default().bands)]
        bands: usize,
        /// The number of samples
        #[arg(long, default_value_t = SparseSeparable::default().samples)]
        count: usize,
        /// The number of components
        #[arg(long, default_value_t = SparseSeparable::default().rank)]
        rank: usize,
        /// The components in each mixed sample
        #[arg(long, default_value_t = SparseSeparable::default().k)]
        k: usize,
        /// The norm of the noise over that of the signal
        #[arg(long, default_value_t = SparseSeparable::default().noise, allow_negative_numbers = true)]
        noise: f64,
    },
}

pub(crate) fn run(args: &Generate) -> Result<(), Failure> {
    let paths = NAMES.map(|name| args.output.join(format!("{name}.npy")));
    if let Some(path) = paths.iter().find(|path| path.exists() && !args.force) {
        let advice = "replace it with --force, or choose another folder with -o";
        return Err(Failure::Refused(format!("{} exists; {advice}", path.display())));
    }
    let arrays = args.kind.generate(args.seed)?;
    fs::create_dir_all(&args.output).map_err(Failure::at(&args.output))?;
    let mut lines = Vec::new();
    for ((name, path), array) in NAMES.into_iter().zip(paths).zip(arrays) {
        io::write(&path, Format::Npy, name, &array)?;
        lines.push((name, format!("{} ({array})", path.display())));
    }
    console::print(&console::table(&lines))
}

/// The cube, the spectra and the cube of abundances.
pub(crate) fn scene(settings: &SceneSettings) -> Result<[Dataset; 3], Failure> {
    let scene = Scene::generate(settings)?;
    let cube = |it: &Mat<f64>| {
        Dataset::new(by_columns(it), &[settings.height, settings.width, it.nrows()], Order::C)
    };
    Ok([cube(&scene.data)?, matrix(&scene.spectra)?, cube(&scene.abundances)?])
}

impl Kind {
    fn generate(&self, seed: u64) -> Result<[Dataset; 3], Failure> {
        let Mixture { data, w, h, .. } = match *self {
            Self::Scene { height, width, bands, rank, snr_db } => {
                return scene(&SceneSettings {
                    height,
                    width,
                    bands,
                    materials: rank,
                    snr_db,
                    seed,
                });
            }
            Self::Smoothed {
                ref components,
                atoms_in,
                count,
                concentration,
                noise,
                ref tables,
            } => {
                let input = Input::atoms(components, atoms_in, tables)?;
                let w = input.to_matrix();
                let mixture =
                    Smoothed { samples: count, concentration, noise, seed }.generate(w.as_ref());
                mixture.map_err(|error| {
                    input.explain(conefit::nnls::Input::Dictionary, error.into())
                })?
            }
            Self::MiddlePoints { bands, rank, noise } => {
                MiddlePoints { bands, rank, noise, seed }.generate()?
            }
            Self::SparseSeparable { bands, count, rank, k, noise } => {
                SparseSeparable { bands, samples: count, rank, k, noise, seed }.generate()?
            }
        };
        Ok([matrix(&data)?, matrix(&w)?, matrix(&h)?])
    }
}

fn matrix(matrix: &Mat<f64>) -> Result<Dataset, io::Error> {
    Dataset::new(by_columns(matrix), &[matrix.nrows(), matrix.ncols()], Order::F)
}

fn by_columns(matrix: &Mat<f64>) -> Vec<f64> {
    matrix.col_iter().flat_map(|column| column.iter().copied()).collect()
}
