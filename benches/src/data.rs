//! The workloads: public data where it is at hand, and otherwise seeded stand-ins.

use std::path::{Path, PathBuf};

use conefit::faer::{Mat, MatRef};
use conefit::io;
use conefit::separable::synthetic::SparseSeparable;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

use crate::Result;

pub struct Problem {
    pub a: Matrix,
    pub b: Matrix,
}

/// Column-major with no padding, as NumPy would hand it over.
pub struct Matrix {
    pub values: Vec<f64>,
    rows: usize,
}

impl Matrix {
    fn new(matrix: &Mat<f64>) -> Self {
        let values = matrix.col_iter().flat_map(|column| column.iter().copied()).collect();
        Self { values, rows: matrix.nrows() }
    }

    pub fn view(&self) -> MatRef<'_, f64> {
        MatRef::from_column_major_slice(&self.values, self.rows, self.values.len() / self.rows)
    }
}

pub fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

pub fn read(path: &Path) -> Result<Mat<f64>> {
    Ok(io::read(&io::Source::parse(path))?.data.to_matrix())
}

pub struct Sources(Option<PathBuf>);

type Reader<'a> = &'a dyn Fn(&str) -> Result<Mat<f64>>;

impl Sources {
    pub fn find() -> Self {
        let folder =
            root().join(std::env::var_os("CONEFIT_DATA").unwrap_or("../shared/data".into()));
        Self(folder.is_dir().then_some(folder))
    }

    pub fn is_public(&self) -> bool {
        self.0.is_some()
    }

    pub fn jasper(&self) -> Result<Problem> {
        self.load([198, 4, 10_000], |read| {
            Ok([read("scenes/Jasper_GT.mat:M")?, read("scenes/jasperRidge2_R198.mat:Y")?])
        })
    }

    pub fn urban(&self) -> Result<Problem> {
        self.load([162, 6, 94_249], |read| {
            let a = read("scenes/end6_groundTruth.mat:M")?;
            let b = with_noise(&a * read("scenes/end6_groundTruth.mat:A")?, 25.0);
            Ok([a, b])
        })
    }

    pub fn cuprite(&self) -> Result<Problem> {
        self.load([188, 12, 4500], |read| {
            let all = read("scenes/Cuprite_GT_nEnd12.mat:M")?;
            let bands = read("scenes/Cuprite_GT_nEnd12.mat:slctBnds")?;
            let a = Mat::from_fn(bands.ncols(), all.ncols(), |i, j| {
                all[(bands[(0, i)] as usize - 1, j)]
            });
            Ok([a, read("scenes/Rcuprite50x90x188.mat")?])
        })
    }

    pub fn faces(&self) -> Result<Problem> {
        self.load([361, 49, 2429], |read| {
            let b = read("faces/CBCL.mat")?;
            Ok([Mat::from_fn(b.nrows(), 49, |i, j| b[(i, 50 * j)]), b])
        })
    }

    /// Every `step`-th spectrum of the library, and these mixtures.
    pub fn minerals(&self, mixtures: &str, step: usize, columns: usize) -> Result<Problem> {
        let atoms = 498_usize.div_ceil(step);
        self.load([224, atoms, columns], |read| {
            let all = read("spectra/USGS_1995_Library.mat:datalib")?;
            let a = Mat::from_fn(all.nrows(), atoms, |i, j| all[(i, 3 + step * j)]);
            Ok([a, read(&format!("spectra/mixtures.npz:{mixtures}"))?])
        })
    }

    /// Both tables list the mutation types in the same order.
    pub fn signatures(&self) -> Result<Problem> {
        self.load([96, 86, 21], |read| {
            Ok([read("counts/COSMIC_v3.4_SBS_GRCh37.txt")?, read("counts/Samples_SBS.txt")?])
        })
    }

    fn load(
        &self,
        shape: [usize; 3],
        public: impl Fn(Reader<'_>) -> Result<[Mat<f64>; 2]>,
    ) -> Result<Problem> {
        let [a, b] = match &self.0 {
            Some(folder) => public(&|name| read(&folder.join(name)))?,
            None => stand_in(shape),
        };
        Ok(Problem { a: Matrix::new(&a), b: Matrix::new(&b) })
    }
}

/// One problem with independent normal entries.
pub fn gaussian(rows: usize, atoms: usize) -> Problem {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(3);
    let mut draw = |cols| Matrix::new(&Mat::from_fn(rows, cols, |_, _| rng.sample(StandardNormal)));
    Problem { a: draw(atoms), b: draw(1) }
}

/// Pairs of five vertices in three bands, two of them interior.
pub fn three_bands() -> Result<Problem> {
    let noise = 10_f64.powf(-50.0 / 20.0);
    let truth = SparseSeparable { samples: 100_000, noise, ..Default::default() }.generate()?;
    Ok(Problem { a: Matrix::new(&truth.w), b: Matrix::new(&truth.data) })
}

/// Overlapping positive atoms, about three of them in each column, at 30 dB.
fn stand_in([rows, atoms, columns]: [usize; 3]) -> [Mat<f64>; 2] {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
    let a = Mat::from_fn(rows, atoms, |_, _| rng.random_range(0.5..1.0));
    let share = 3.0 / atoms as f64;
    let x = Mat::from_fn(atoms, columns, |_, _| (rng.random::<f64>() / share - 1.0).min(0.0).abs());
    let b = with_noise(&a * x, 30.0);
    [a, b]
}

fn with_noise(clean: Mat<f64>, decibels: f64) -> Mat<f64> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(2);
    let noise =
        Mat::from_fn(clean.nrows(), clean.ncols(), |_, _| rng.sample::<f64, _>(StandardNormal));
    let level = clean.norm_l2() / noise.norm_l2() * 10_f64.powf(-decibels / 20.0);
    clean + noise * level
}
