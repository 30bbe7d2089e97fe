//! Standard output and error, limits and Ctrl-C.

use conefit::faer::Mat;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::sandbox::Sandbox;

/// Far more work than any machine does in the time that these tests allow it.
const ENDLESS: &str = "nnls library.npy many.npy --k 8";

fn with_endless_problem() -> Sandbox {
    let sandbox = Sandbox::new();
    let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
    for (name, columns) in [("library.npy", 300), ("many.npy", 3)] {
        sandbox.put(name, Mat::from_fn(200, columns, |_, _| random.random::<f64>() - 0.5).as_ref());
    }
    sandbox
}

/// Checks that the saved coefficients are feasible and have the error that the summary states.
#[track_caller]
fn check_stopped(sandbox: &Sandbox, status: &str) {
    let summary = std::fs::read(sandbox.path("conefit-out/summary.json")).unwrap();
    let summary: serde_json::Value = serde_json::from_slice(&summary).unwrap();
    assert_eq!(summary["status"], status);
    let (x, b) = (sandbox.matrix("coefficients.npy"), sandbox.matrix("../many.npy"));
    for column in x.col_iter() {
        assert!(column.iter().all(|&it| it >= 0.0));
        assert!(column.iter().filter(|&&it| it > 0.0).count() <= 8);
    }
    let error = (sandbox.matrix("components.npy") * x - &b).norm_l2() / b.norm_l2();
    assert!((summary["relative_error"].as_f64().unwrap() - error).abs() < 1e-9);
}

#[test]
fn a_time_limit_gives_a_feasible_result_and_a_warning() {
    let sandbox = with_endless_problem();
    let output = sandbox.succeed(&format!("{ENDLESS} --time-limit 0 --quiet"));
    assert!(output.stdout.is_empty());
    assert!(String::from_utf8_lossy(&output.stderr).starts_with("warning: stopped early"));
    check_stopped(&sandbox, "time_limit");
}

#[cfg(unix)]
#[test]
fn ctrl_c_saves_the_best_result_so_far() {
    use std::io::{BufRead, BufReader};
    use std::process::{Command, Stdio};

    let sandbox = with_endless_problem();
    let mut command = sandbox.command(&format!("{ENDLESS} --threads 1"));
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    // The first line of progress shows that the solver is at work.
    let mut lines = BufReader::new(child.stderr.take().unwrap()).lines();
    let progress = lines.next();
    let signal = format!("kill -INT {0}; kill -INT {0}", child.id());
    Command::new("sh").args(["-c", &signal]).status().unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(130), "{progress:?}");
    check_stopped(&sandbox, "cancelled");
}

#[cfg(unix)]
#[test]
fn a_hard_sample_shows_its_gap_and_saves_it_at_ctrl_c() {
    use std::io::{BufRead, BufReader};
    use std::process::{Command, Stdio};

    let sandbox = with_endless_problem();
    for flags in ["", "--front"] {
        // The time limit only ends a run that never shows a gap.
        let mut command = sandbox.command(&format!("{ENDLESS} {flags} --force --time-limit 60"));
        let mut child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
        assert!(lines.any(|line| line.contains(", gap ") && line.ends_with('%')));
        Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap();
        assert_eq!(child.wait().unwrap().code(), Some(130));
        check_stopped(&sandbox, "cancelled");
        let found = sandbox.matrix("diagnostics.npy");
        let [residual, nonzeros, gap, nodes] = [0, 2, 4, 6].map(|row| found[(row, 0)]);
        assert!(nonzeros == 8.0 && 0.0 < gap && gap < residual && nodes > 0.0, "{found:?}");
    }
}

#[test]
fn readers_that_have_gone_cost_no_result() {
    let sandbox = Sandbox::new();
    for (line, status) in
        [("nnls a.npy b.npy", 0), ("info b.npy", 0), ("--help", 0), ("info c.npy", 1), ("nnls", 2)]
    {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = sandbox.command(line);
        let found = command.stdout(writer.try_clone().unwrap()).stderr(writer).status().unwrap();
        assert_eq!(found.code(), Some(status), "{line}");
    }
    assert_eq!(sandbox.result("coefficients.npy").array_shape(), [2, 6]);
}

#[test]
fn the_library_can_be_called_again_in_one_process() {
    let sandbox = Sandbox::new();
    let [a, b, out] =
        ["a.npy", "b.npy", "conefit-out"].map(|name| sandbox.path(name).into_os_string());
    let args = ["conefit".into(), "nnls".into(), a, b, "--quiet".into(), "-o".into(), out];
    assert_eq!(conefit_cli::run(&args), 0);
    std::fs::remove_dir_all(sandbox.path("conefit-out")).unwrap();
    assert_eq!(conefit_cli::run(&args), 0);
    assert_eq!(sandbox.result("coefficients.npy").array_shape(), [2, 6]);
}
