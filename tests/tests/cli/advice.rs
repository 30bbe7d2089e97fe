//! The warning about a fit that explains almost nothing.

use conefit::faer::{Mat, mat};

use crate::sandbox::{Sandbox, data};

#[test]
fn a_poor_fit_gets_its_cause_and_a_good_one_no_word() {
    let sandbox = Sandbox::new();
    sandbox.put("large.npy", (data() * 1000.0).as_ref());
    sandbox.put("negative.npy", (-data()).as_ref());
    sandbox.put(
        "filled.npy",
        Mat::from_fn(3, 6, |i, j| if j == 4 { -9999.0 } else { data()[(i, j)] }).as_ref(),
    );
    sandbox.put(
        "band.npy",
        Mat::from_fn(3, 6, |i, j| if i == 1 { -9999.0 } else { data()[(i, j)] }).as_ref(),
    );
    sandbox.put_vector("zeros.npy", &[0.0; 3]);
    sandbox.put("apart.npy", mat![[1.0], [-4.0], [2.0]].as_ref());
    sandbox.put("eye.npy", Mat::identity(40, 40).as_ref());
    for (line, words) in [
        ("nnls a.npy large.npy --sum le", "--scale 0.001,"),
        ("nnls a.npy large.npy --shade --scale 10", "--scale 0.001,"),
        ("nnls a.npy b.npy --l1 1000", "--l1"),
        ("nnls a.npy b.npy --sum le --l2 1e4", "--l2"),
        ("nnls a.npy band.npy", "Band 1 holds only -9999"),
        ("nnls a.npy filled.npy --sum eq", "--mask"),
        ("nnls a.npy b.npy --weights zeros.npy", "nothing was fitted"),
        ("nnls a.npy b.npy --k 0", "--k"),
        ("nnls a.npy negative.npy", "--scale -1"),
        ("nnls a.npy filled.npy", "only -9999"),
        ("nnls a.npy apart.npy", "--atoms-in"),
        ("nmf eye.npy --rank 1", "--rank"),
        ("factor eye.npy --gain 1000", "lower --gain"),
    ] {
        let summary = sandbox.json(&format!("{line} --force"));
        assert!(
            summary["advice"].as_str().is_some_and(|it| it.contains(words)),
            "{line}: {}",
            summary["advice"]
        );
    }
    assert!(
        sandbox.json("nnls a.npy large.npy --sum le --scale 0.001 --force")["advice"].is_null()
    );
}
