//! The sparse solvers on public data, against values from independent solvers.

mod public;

use conefit::faer::Mat;
use conefit::io::{self, Source};
use conefit::nnls::{self, Fit, assess};
use conefit::sparse::{self, Method, Settings, Sparsity};
use conefit::{Budget, Status};

struct Problem {
    a: Mat<f64>,
    b: Mat<f64>,
}

impl Problem {
    fn read(dictionary: &str, data: &str) -> Option<Self> {
        let folder = public::public_data()?;
        let read = |name| io::read(&Source::parse(folder.join(name))).unwrap().data.to_matrix();
        Some(Self { a: read(dictionary), b: read(data) })
    }

    fn jasper() -> Option<Self> {
        Self::read("scenes/Jasper_GT.mat:M", "scenes/jasperRidge2_R198.mat:Y")
    }

    fn samson() -> Option<Self> {
        Self::read("scenes/Samson_GT.mat:M", "scenes/samson_1.mat:V")
    }

    /// Solves, and checks the status and that the answer is feasible.
    #[track_caller]
    fn solve(&self, method: Method, sparsity: Sparsity) -> Fit<f64> {
        let mut settings = Settings::with_sparsity(sparsity);
        settings.method = method;
        let fit = sparse::solve(self.a.as_ref(), &self.b, &settings, &Budget::default()).unwrap();
        let status = if method.is_exact() { Status::Optimal } else { Status::Heuristic };
        assert_eq!(fit.summary.status, status, "{settings:?}");
        let counts = assess::nonzeros(fit.x());
        let total: usize = counts.iter().sum();
        let is_within = match sparsity {
            Sparsity::Any => true,
            Sparsity::PerColumn { k } => counts.iter().all(|&count| count <= k),
            Sparsity::Total { nonzeros } => total <= nonzeros,
            Sparsity::Mean { k } => total as f64 <= (k * counts.len() as f64).round(),
        };
        assert!(is_within && fit.coefficients.iter().all(|&x| x >= 0.0), "{settings:?}");
        fit
    }

    /// `100 |B - AX| / |B|`, from the coefficients alone.
    fn percent(&self, fit: &Fit<f64>) -> f64 {
        100.0 * (&self.a * fit.x() - &self.b).norm_l2() / self.b.norm_l2()
    }

    /// The mean over the samples of `100 |Ax - b| / |b|` at the optimum.
    #[track_caller]
    fn mean_percent(&self, k: usize) -> String {
        let residuals = &self.a * self.solve(Method::Exact, at_most(k)).x() - &self.b;
        let pairs = residuals.col_iter().zip(self.b.col_iter());
        let total: f64 = pairs.map(|(residual, b)| residual.norm_l2() / b.norm_l2()).sum();
        format!("{:.6}", 100.0 * total / self.b.ncols() as f64)
    }

    /// Checks the error and the nonzeros per column of NNLS, and of the optima for k = 1 and 2.
    #[track_caller]
    fn check_columnwise(&self, expected: [&str; 3]) {
        let show =
            |fit: Fit<f64>| format!("{:.4} ({:.4})", self.percent(&fit), mean_nonzeros(&fit));
        let (settings, budget) = (nnls::Settings::default(), Budget::default());
        let plain = nnls::solve(self.a.as_ref(), &self.b, &settings, &budget).unwrap();
        assert_eq!(show(plain), expected[0]);
        for method in Method::ALL.into_iter().filter(|method| method.is_exact()) {
            let found =
                [Sparsity::Any, at_most(1), at_most(2)].map(|it| show(self.solve(method, it)));
            assert_eq!(found, expected, "{method:?}");
        }
    }

    #[track_caller]
    fn check_errors(&self, rows: &[(Method, Sparsity, &str)]) {
        let error = |&(method, sparsity, _): &(Method, Sparsity, &str)| {
            format!("{:.4}", self.percent(&self.solve(method, sparsity)))
        };
        let expected: Vec<_> = rows.iter().map(|row| row.2).collect();
        assert_eq!(rows.iter().map(error).collect::<Vec<_>>(), expected);
    }
}

fn at_most(k: usize) -> Sparsity {
    Sparsity::PerColumn { k }
}

fn mean(k: f64) -> Sparsity {
    Sparsity::Mean { k }
}

fn mean_nonzeros(fit: &Fit<f64>) -> f64 {
    fit.coefficients.iter().filter(|&&x| x != 0.0).count() as f64 / fit.x().ncols() as f64
}

#[test]
fn jasper_has_the_known_errors() {
    let Some(jasper) = Problem::jasper() else { return };
    assert_eq!((jasper.b.shape(), jasper.b.sum()), ((198, 10_000), 2_364_404_028.0));
    // Pixel 7114 is 5300 times the last atom, to rounding. Exact arithmetic gives it a second
    // coefficient of 1.5e-14, and so the means 2.2653 and 1.8170. SciPy's `nnls` leaves it out too.
    jasper.check_columnwise(["5.7117 (2.2652)", "12.8774 (1.0000)", "5.9439 (1.8169)"]);
    jasper.check_errors(&[
        (Method::Homotopy, at_most(2), "6.9939"),
        (Method::Nnomp, at_most(2), "6.2875"),
        (Method::Reverse, at_most(2), "6.1134"),
        (Method::Exact, mean(2.0), "5.7137"),
        (Method::Exact, mean(1.8), "5.7337"),
        (Method::Exact, mean(1.5), "6.0771"),
        (Method::Homotopy, mean(2.0), "5.7173"),
        // The path of pixel 617 meets a pair of atoms of which one has the coefficient zero. A solver
        // whose rounding makes that positive gets 5.9459.
        (Method::Homotopy, mean(1.8), "5.9455"),
        (Method::Nnomp, mean(2.0), "5.7151"),
        (Method::Nnomp, mean(1.8), "5.7498"),
    ]);
}

#[test]
fn a_zero_on_the_path_counts_as_one_in_any_units() {
    let Some(Problem { a, b }) = Problem::jasper() else { return };
    for unit in [1.0, 3.0, 0.37, 2e-4] {
        let pixel = Problem { a: a.clone(), b: b.subcols(617, 1) * unit };
        let norm = pixel.solve(Method::Homotopy, at_most(1)).residual_norm[0];
        assert!((norm / unit - 143.0).abs() < 1e-6, "{unit}: {norm}");
    }
}

#[test]
fn samson_has_the_known_errors() {
    let Some(samson) = Problem::samson() else { return };
    assert_eq!(format!("{:.6}", samson.b.norm_l2()), "289.900874");
    samson.check_columnwise(["3.2987 (2.1992)", "8.7771 (1.0000)", "3.3397 (1.8523)"]);
    samson.check_errors(&[
        (Method::Homotopy, at_most(2), "3.3423"),
        (Method::Nnomp, at_most(2), "3.6423"),
        (Method::Exact, mean(2.0), "3.2997"),
        (Method::Exact, mean(1.8), "3.3132"),
        (Method::Exact, mean(1.5), "3.5076"),
        (Method::Homotopy, mean(2.0), "3.2998"),
        (Method::Homotopy, mean(1.8), "3.3153"),
        (Method::Nnomp, mean(2.0), "3.3019"),
        (Method::Nnomp, mean(1.8), "3.3300"),
    ]);
}

#[test]
fn every_exact_method_shares_out_jaspers_budget_alike() {
    let Some(jasper) = Problem::jasper() else { return };
    for method in Method::ALL.into_iter().filter(|method| method.is_exact()) {
        let fit = jasper.solve(method, Sparsity::Total { nonzeros: 18_000 });
        let counts = assess::nonzeros(fit.x());
        let columns = [1, 2, 3, 4].map(|k| counts.iter().filter(|&&count| count == k).count());
        assert_eq!(columns, [3229, 5583, 1147, 41], "{method:?}");
    }
}

#[test]
fn signatures_have_the_known_optima() {
    let files = ("counts/COSMIC_v3.4_SBS_GRCh37.txt", "counts/Samples_SBS.txt");
    let Some(tumours) = Problem::read(files.0, files.1) else { return };
    assert_eq!([3, 5, 7].map(|k| tumours.mean_percent(k)), ["28.097166", "19.186516", "15.793820"]);
}

#[test]
fn mixtures_of_every_fifth_mineral_have_the_known_optima() {
    for (k, expected) in [(4, "1.021579"), (6, "1.024103")] {
        let mixtures = format!("spectra/mixtures.npz:fifth_k{k}");
        let Some(all) = Problem::read("spectra/USGS_1995_Library.mat:datalib", &mixtures) else {
            return;
        };
        // The first three columns are the axis.
        let a = Mat::from_fn(224, 100, |band, atom| all.a[(band, 3 + 5 * atom)]);
        assert_eq!(Problem { a, ..all }.mean_percent(k), expected);
    }
}
