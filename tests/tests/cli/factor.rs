//! `conefit factor` and `conefit apply`.

use conefit::faer::Mat;
use conefit::io::{self, Format, Source};
use conefit::{Budget, factor, stored};
use serde_json::json;

use crate::sandbox::{Sandbox, check_close};

#[test]
fn every_method_saves_an_operator_that_multiplies_like_the_matrix() {
    let (sandbox, matrix) =
        (Sandbox::new(), factor::hadamard(16).unwrap().to_dense(&Budget::default()).unwrap());
    let vectors = Mat::from_fn(16, 3, |i, j| (i * (j + 1)) as f64);
    sandbox.put("m.npy", matrix.as_ref());
    sandbox.put("x.npy", vectors.as_ref());
    for flags in [
        "--gain 2",
        "--method butterfly",
        "--method hierarchical",
        "--constraints regular:2,regular:2,regular:2,regular:2",
    ] {
        let summary = sandbox.json(&format!("factor m.npy {flags} -o f --force"));
        assert_eq!(
            (&summary["nonzeros"], &summary["gain"], &summary["status"]),
            (&json!(128), &json!(2.0), &json!("converged"))
        );
        assert!(
            summary["speed_up"].as_f64().unwrap() > 0.0
                && sandbox.path("f/maps/support_3.png").exists()
        );
        sandbox.succeed("apply f/operator.mat x.npy -o conefit-out --force");
        check_close(sandbox.matrix("product.npy").as_ref(), (&matrix * &vectors).as_ref());
    }
    sandbox.check_fails("apply f/operator.mat b.npy", 1, "vectors of 16 values");
    sandbox.check_fails("apply f/operator.mat x.npy -o f --force", 1, "an input of this run");
    sandbox.check_fails("apply m.npy x.npy", 1, "this is no operator");
    sandbox.check_fails("factor m.npy --constraints rows", 2, "rows:K");
    sandbox.check_fails("factor m.npy", 2, "--gain 8");
    sandbox.check_fails(
        "factor m.npy --constraints free,free --inner 3,3 --force",
        2,
        "inner sides",
    );
    let tall = sandbox.json("factor m.npy --method hierarchical --tall 3,4 --force");
    assert_eq!(
        (&tall["factors"][0]["constraint"], &tall["factors"][3]),
        (&json!("rows:4"), &json!(null))
    );

    let order = Vec::from_iter((0..16).map(|at| (at * 5 + 3) % 16));
    sandbox.put(
        "shuffled.npy",
        Mat::from_fn(16, 16, |i, j| matrix[(order.iter().position(|&it| it == i).unwrap(), j)])
            .as_ref(),
    );
    sandbox.put_vector("order.npy", &Vec::from_iter(order.iter().map(|&at| at as f64)));
    assert_eq!(
        sandbox.json("factor shuffled.npy --method butterfly --row-order order.npy --force")["status"],
        "converged"
    );
}

#[test]
fn complex_matrices_go_through_both_formats() {
    let (sandbox, matrix) =
        (Sandbox::new(), factor::dft(8).unwrap().to_dense(&Budget::default()).unwrap());
    for format in [Format::Npy, Format::Mat] {
        let parts = stored::to_parts(matrix.as_ref()).unwrap();
        io::write_complex(&sandbox.path(&format!("m.{format}")), format, "m", &parts).unwrap();
        sandbox.succeed(&format!("factor m.{format} --method butterfly --force"));
        sandbox.succeed(&format!("apply conefit-out/operator.mat m.{format} --adjoint --force"));
        let product =
            io::read(&Source::parse(sandbox.path(&format!("conefit-product/product.{format}"))))
                .unwrap();
        let product: Mat<factor::c64> =
            stored::from_parts(&product.data, product.imaginary.as_ref());
        assert!((product - Mat::<factor::c64>::identity(8, 8) * 8.0).norm_max() < 1e-13);
    }
}
