//! The methods and options of `unmix`, and `generate`.

use conefit::faer::Mat;
use conefit::io::{self, Source};
use serde_json::json;

use crate::sandbox::{Sandbox, components};

const SCENE: &str = "conefit-data/data.npy --truth conefit-data/truth.npy --force";

fn with_scene() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.succeed("generate scene --height 40 --width 50 --bands 30 --rank 4");
    sandbox
}

#[test]
fn every_method_finds_a_generated_scene_and_names_its_samples() {
    let sandbox = with_scene();
    for method in
        ["auto", "spa", "snpa", "vca", "sspa --p 9", "svca --p 9 --aggregate mean", "alls --p 2"]
    {
        let summary = sandbox.json(&format!("unmix {SCENE} --rank 4 --seed 3 --method {method}"));
        assert!(summary["mean_sad_degrees"].as_f64().unwrap() < 3.0, "{method}");
        assert_eq!(summary["method"], method.split(' ').next().unwrap());
        assert_eq!(summary["groups"][3].as_array().unwrap().len(), summary["group_sizes"][3]);
        assert_eq!(summary["choice"].is_object(), method == "auto");
    }
    sandbox.check_fails("generate scene", 1, "--force");
}

#[test]
fn the_rank_is_estimated_and_shown_beside_its_neighbours() {
    let sandbox = with_scene();
    let summary = sandbox.json(&format!("unmix {SCENE} --rank auto"));
    assert_eq!((&summary["components"], &summary["settings"]["rank"]), (&json!(4), &json!("auto")));
    let own = json!({"rank": 4, "relative_error": summary["relative_error"]});
    assert_eq!(summary["rank_estimate"]["errors"][2], own);
    assert!(sandbox.text(&format!("unmix {SCENE} --rank auto")).contains("rank 6: relative error"));
}

#[test]
fn brassens_finds_its_own_rank() {
    let sandbox = Sandbox::new();
    sandbox.succeed("generate sparse-separable --bands 4 --count 30 --rank 6 --k 3");
    let summary = sandbox.json(&format!("unmix {SCENE} --method brassens --k 3"));
    assert_eq!(summary["components"], 6);
    assert!(summary["mean_sad_degrees"].as_f64().unwrap() < 1e-9);
    assert!(summary["relative_error"].as_f64().unwrap() < 1e-12);
    sandbox.check_fails("unmix b.npy --method brassens", 2, "--k");
    sandbox.check_fails("unmix b.npy --method svca", 2, "--rank");
    sandbox.check_fails("unmix b.npy --rank 2 --tolerance 0.1", 2, "--tolerance");
}

#[test]
fn fixed_components_keep_their_names_and_found_ones_take_the_librarys() {
    let sandbox = Sandbox::new();
    sandbox.put_text("library.csv", "tree,rock,water\n0,8,1\n1,2.1,0\n2.1,0,1\n");
    let line = "unmix b.npy --rank 2 --fixed library.csv --atoms tree --library library.csv --format csv --axis no";
    let summary = sandbox.json(line);
    assert_eq!(summary["names"], json!(["tree", "rock"]));
    assert_eq!(
        (&summary["groups"], &summary["nearest"][1][1]["atom"]),
        (&json!([[], [0]]), &json!(2))
    );
    assert_eq!(sandbox.table("components.csv")[0], ["label", "tree", "rock"]);
    sandbox.check_fails(
        "unmix b.npy --rank 2 --fixed library.csv --axis no --force",
        1,
        "counts the fixed",
    );
}

#[test]
fn groups_count_the_samples_of_the_file_whatever_is_left_out() {
    let sandbox = Sandbox::new();
    sandbox.succeed("generate smoothed a.npy --count 30 --concentration 5");
    let data: Mat<f64> =
        io::read(&Source::parse(sandbox.path("conefit-data/data.npy"))).unwrap().data.to_matrix();
    assert_eq!(data.subcols(0, 2), components());
    let late = Mat::from_fn(3, 33, |i, j| j.checked_sub(3).map_or(f64::NAN, |j| data[(i, j)]));
    sandbox.put("late.npy", late.as_ref());
    assert_eq!(sandbox.json("unmix late.npy --rank 2")["groups"], json!([[3], [4]]));
}
