//! The sparse solvers: limits, methods, groups, fronts and the tables that name atoms.

use conefit::faer::{Mat, mat};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::sandbox::{Sandbox, check_close};

const NAMED: &str = "nnls atoms.csv points.csv --force";

/// The atoms are the axes, so that every optimum can be read off the two points.
fn with_named_axes() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.put_text("atoms.csv", "band,oak,oat,=clay\nr,1,0,0\ng,0,1,0\nb,0,0,1\n");
    sandbox.put_text("points.csv", "band,@p,q\nr,0.9,0.1\ng,0.5,0.2\nb,0.4,0.3\n");
    sandbox
}

/// Five rows and four atoms on which the heuristics miss in different ways.
fn with_small_case() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.put_text("a.txt", "0 2 1 0\n0 1 2 3\n1 4 2 1\n1 0 1 1\n2 2 0 1\n");
    sandbox.put_vector("y.npy", &[3.0, 9.0, 7.0, 4.0, 4.0]);
    sandbox
}

#[test]
fn limits_and_rules_reach_the_solver() {
    let sandbox = with_named_axes();
    sandbox.put_text("w.txt", "0.01\n1\n1\n");
    for (flags, expected) in [
        ("--k 0", Mat::zeros(3, 2)),
        ("--nonzeros 0", Mat::zeros(3, 2)),
        ("--k 9", mat![[0.9, 0.1], [0.5, 0.2], [0.4, 0.3]]),
        ("--nonzeros 3", mat![[0.9, 0.0], [0.5, 0.0], [0.4, 0.0]]),
        ("--mean-k 2", mat![[0.9, 0.0], [0.5, 0.0], [0.4, 0.3]]),
        ("--k 2 --sum eq", mat![[0.7, 0.0], [0.3, 0.45], [0.0, 0.55]]),
        ("--k 2 --sum le", mat![[0.7, 0.0], [0.3, 0.2], [0.0, 0.3]]),
        ("--k 1 --shade", mat![[0.9, 0.0], [0.0, 0.0], [0.0, 0.3], [0.1, 0.7]]),
        ("--nonzeros 2 --sum eq", mat![[1.0, 0.0], [0.0, 0.0], [0.0, 1.0]]),
        ("--k 1 --always oat", mat![[0.9, 0.0], [0.5, 0.2], [0.0, 0.3]]),
        ("--k 0 --always oa*", mat![[0.9, 0.1], [0.5, 0.2], [0.0, 0.0]]),
        ("--k 0 --atoms 2,1 --always 1", mat![[0.0, 0.0], [0.5, 0.2]]),
        ("--k 1 --weights w.txt --method nnols", mat![[0.0, 0.0], [0.5, 0.0], [0.0, 0.3]]),
    ] {
        sandbox.succeed(&format!("{NAMED} {flags}"));
        check_close(sandbox.matrix("coefficients.csv").as_ref(), expected.as_ref());
    }
}

#[test]
fn unmix_takes_a_limit_together_with_a_sum() {
    let sandbox = Sandbox::new();
    for (flags, nonzeros) in [("--k 1", 6), ("--nonzeros 7", 7), ("--mean-k 1.4", 8)] {
        let summary = sandbox.json(&format!("unmix b.npy --rank 2 --sum eq --force {flags}"));
        assert!(summary["nonzeros"] == nonzeros && summary["worst_gap"] == 0.0, "{summary}");
        let sums = Mat::<f64>::ones(1, 2) * sandbox.matrix("coefficients.npy");
        check_close(sums.as_ref(), Mat::ones(1, 6).as_ref());
    }
}

#[test]
fn groups_are_read_by_name_or_by_position() {
    let sandbox = with_named_axes();
    sandbox.put_vector("numbers.npy", &[7.0, 7.0, f64::NAN]);
    let files = [
        ("names.csv", "\u{feff}Name,Class\r\n=clay,soil\r\noat,\"a, b\"\r\noak,\"a, b\"\r\n"),
        ("pattern.tsv", "oa*\tplant\n"),
        ("indices.csv", "1;x\n0;x\n2;\n"),
        ("order.txt", "group\nplant\nplant\nsoil\n"),
    ];
    files.iter().for_each(|(name, text)| sandbox.put_text(name, text));
    for file in files.iter().map(|file| file.0).chain(["numbers.npy"]) {
        for (flags, expected) in [
            ("", mat![[0.9, 0.0], [0.0, 0.2], [0.4, 0.3]]),
            ("--atoms 2,1", mat![[0.4, 0.3], [0.5, 0.2]]),
        ] {
            sandbox.succeed(&format!("{NAMED} --groups {file} {flags}"));
            check_close(sandbox.matrix("coefficients.csv").as_ref(), expected.as_ref());
        }
    }
}

#[test]
fn bad_groups_and_names_are_refused() {
    let sandbox = with_named_axes();
    for (text, words) in [
        ("oak,a\nelm,a\n", "no atom \"elm\""),
        ("oak,a\noa*,b\n", "atom oak is in two groups"),
        ("a\na\nb\nb\n", "3 rows with one group each, but the table is 4 x 1"),
        ("oak,a\noat\n", "line: 2"),
        ("", "0 x 0"),
    ] {
        sandbox.put_text("g.csv", text);
        sandbox.check_fails(&format!("{NAMED} --groups g.csv"), 1, words);
    }
    for (flags, words) in [
        ("--groups a.npy", "is not 3 values"),
        ("--groups absent.csv", "absent.csv: "),
        ("--k 1 --always elm", "--always: there is no atom \"elm\""),
        ("--k 1 --always oak --atoms oat", "atom oak is left out"),
        ("--nonzeros 1 --sum eq", "2 in all, not 1"),
    ] {
        sandbox.check_fails(&format!("{NAMED} {flags}"), 1, words);
    }
    sandbox.succeed(&format!("{NAMED} --k 1"));
    let line = format!("{NAMED} --groups conefit-out/supports.csv");
    sandbox.check_fails(&line, 1, "an input of this run");
}

#[test]
fn what_a_method_does_not_take_is_named() {
    let sandbox = Sandbox::new();
    let refuse = |flags: &str, words: &str| {
        sandbox.check_fails(&format!("nnls absent.npy b.npy {flags}"), 2, words);
    };
    let name = |flag: &'static str| flag.split(' ').next().unwrap();
    for flag in ["--sum le", "--shade", "--groups g.csv", "--always 0", "--node-limit 5"] {
        let words = format!("--method nnomp does not take {}", name(flag));
        refuse(&format!("--k 1 --method nnomp {flag}"), &words);
    }
    refuse("--k 1 --method walk --node-limit 5", "walk does not take --node-limit");
    for flag in ["--mean-k 1", "--nonzeros 1", "--front", "--groups g.csv", "--method exact"] {
        for other in ["--l1 1", "--upper 1", "--gram", "--max-iter 1"] {
            refuse(&format!("{flag} {other}"), name(other));
        }
    }
    for flags in
        ["--k 1 --mean-k 1", "--nonzeros 1 --mean-k 1", "--front --mean-k 1", "--mean-k nan"]
    {
        refuse(flags, "--mean-k");
    }
}

#[test]
fn the_table_names_each_samples_atoms_as_text() {
    let sandbox = with_named_axes();
    sandbox.put_text("points.csv", "band,@p,gone,q,masked\nr,3,,,1\ng,4,,0,1\nb,12,,5,1\n");
    sandbox.put_vector("mask.npy", &[1.0, 1.0, 1.0, 0.0]);
    let text = sandbox.text(&format!("{NAMED} --k 2 --mask mask.npy --front"));
    let show = |cell: &String| cell.parse().map_or(cell.clone(), |it: f64| format!("{it:.2}"));
    let rows = |name| {
        let row = |row: &Vec<String>| row.iter().map(show).collect::<Vec<_>>().join(" ");
        sandbox.table(name).iter().map(|it| row(it).trim_end().to_owned()).collect::<Vec<_>>()
    };
    assert_eq!(
        rows("supports.csv"),
        [
            "sample status cosine residual gap atom_1 coefficient_1 atom_2 coefficient_2",
            "'@p optimal 0.97 3.00 0.00 '=clay 12.00 oat 4.00",
            "gone missing NaN NaN NaN",
            "q optimal 1.00 0.00 0.00 '=clay 5.00",
        ]
    );
    assert!(text.contains("\n@p      0.9730  optimal  =clay (12.00), oat (4.000)\n"), "{text}");
    let front = sandbox.matrix("front.csv");
    check_close(front.subcols(0, 1), mat![[13.0], [5.0], [3.0]].as_ref());
    assert!([1, 3].iter().all(|&sample| front.col(sample).iter().all(|it| it.is_nan())));
    assert_eq!(rows("front_supports.csv").len(), 1 + 2 * 3);

    sandbox.succeed(NAMED);
    assert!(
        !sandbox.tree("conefit-out").keys().any(|it| it.contains("front") || it.contains("supp"))
    );
}

#[test]
fn a_front_has_each_methods_errors_and_the_atoms_behind_them() {
    let sandbox = with_small_case();
    for (method, squares) in [
        ("exact", [171.0, 18.9, 3.164384, 1.110236, 0.403487]),
        ("homotopy", [171.0, 66.96, 3.164384, 1.110236, 0.403487]),
        ("nnomp", [171.0, 18.9, 8.450980, 1.335165, 0.403487]),
        ("nnols", [171.0, 18.9, 6.692308, 1.110236, 0.403487]),
    ] {
        let summary = sandbox.json(&format!("nnls a.txt y.npy --front --method {method} --force"));
        assert_eq!(summary["status"], if method == "exact" { "optimal" } else { "heuristic" });
        let (a, b) = (sandbox.matrix("../a.txt"), sandbox.matrix("../y.npy"));
        let errors = Mat::from_fn(5, 1, |level, _| f64::sqrt(squares[level]));
        check_close(sandbox.matrix("front.npy").as_ref(), errors.as_ref());
        let rows = sandbox.table("front_supports.csv");
        assert_eq!(rows.len(), 1 + 5);
        for (level, row) in rows[1..].iter().enumerate() {
            let mut x = Mat::<f64>::zeros(4, 1);
            for pair in row[4..].chunks(2).take(level) {
                x[(pair[0].parse::<usize>().unwrap(), 0)] = pair[1].parse().unwrap();
            }
            assert_eq!(row[1], level.to_string());
            assert!(((&a * x - &b).norm_l2() - errors[(level, 0)]).abs() < 1e-6, "{row:?}");
        }
    }
    sandbox.succeed("nnls a.txt y.npy --front --k 2 --sum eq --force");
    assert_eq!(sandbox.matrix("front.npy")[(0, 0)], f64::INFINITY);
    assert_eq!(sandbox.table("front_supports.csv").len(), 1 + 2);
}

#[test]
fn a_node_limit_leaves_a_gap_that_holds_the_optimum() {
    let (sandbox, mut random) = (Sandbox::new(), Xoshiro256PlusPlus::seed_from_u64(3));
    for (name, columns) in [("library.npy", 40), ("y.npy", 6)] {
        sandbox.put(name, Mat::from_fn(60, columns, |_, _| random.random::<f64>()).as_ref());
    }
    let run = |flags: &str| {
        let summary = sandbox.json(&format!("nnls library.npy y.npy --k 5 --force {flags}"));
        (summary, sandbox.matrix("diagnostics.npy"))
    };
    let ((proved, best), (summary, found)) = (run(""), run("--node-limit 3"));
    assert!(proved["status"] == "optimal" && proved["worst_gap"] == 0.0);
    assert_eq!(summary["status"], "node_limit");
    for (found, best) in found.col_iter().zip(best.col_iter()) {
        let (residual, gap) = (found[0], found[4]);
        assert!(0.0 < residual - gap && residual - gap <= best[0] + 1e-9, "{found:?} {best:?}");
    }
    let shares = found.col_iter().map(|it| it[4] / it[0]);
    assert!(summary["worst_gap"] == found.row(4).norm_max() && summary["worst_gap"] != 0.0);
    assert_eq!(summary["worst_relative_gap"], shares.fold(0.0, f64::max));
    assert_eq!(summary["nodes"], found.row(6).sum() as u64);
    assert!(0.0 < found.row(6).sum() && found.row(6).sum() < best.row(6).sum());
}
