use nmf_alternating::exchange::{Block, Checked, Iteration, Prepared, Reply, Units};
use nnls_core::{Samples, Watch};

use super::*;

/// The fit after some iterations over the blocks between these `edges`.
fn fit(data: &Mat<f64>, edges: &[usize], settings: &Settings<'_>) -> Mat<f64> {
    let (w, h, watch) = (
        uniform(data.nrows(), 4, 0),
        uniform(4, data.ncols(), 1),
        Watch::start(&Budget::default()),
    );
    let parts = Vec::from_iter(
        edges.windows(2).map(|ends| (data.get(.., ends[0]..ends[1]), h.get(.., ends[0]..ends[1]))),
    );
    let checked =
        Vec::from_iter(parts.iter().map(|part| {
            Checked::new(Samples::new(&part.0).omit_missing(), settings, &watch).unwrap()
        }));
    let units = checked.iter().map(Checked::units).reduce(Units::max).unwrap();
    let checked = Vec::from_iter(checked.into_iter().map(|it| it.in_units(units)));
    let prepared =
        Vec::from_iter(checked.iter().map(|it| Prepared::<f64>::new(it, settings, &watch)));
    let mut blocks = Vec::from_iter(
        prepared.iter().zip(&parts).map(|(data, part)| Block::new(data, part.1, settings)),
    );
    let mut iteration = Iteration::new(w.as_ref(), units, settings);
    for _ in 0..15 {
        let request = iteration.request();
        let replies = blocks.iter_mut().map(|block| block.answer(&request, &watch).unwrap());
        iteration.advance(replies.reduce(Reply::merge).unwrap(), &watch);
    }
    let mut fit = Mat::zeros(data.nrows(), data.ncols());
    for (block, ends) in blocks.iter().zip(edges.windows(2)) {
        fit.get_mut(.., ends[0]..ends[1])
            .copy_from(iteration.best() * block.best(&iteration.request()));
    }
    fit
}

#[test]
fn uneven_and_empty_blocks_give_the_single_block_result_even_if_only_one_has_gaps() {
    let mut data = counts(&(planted(40, 150, 4, 2) * 4.0), 3) + Mat::<f64>::full(40, 150, 0.1);
    for _ in 0..2 {
        for loss in [Loss::Frobenius, Loss::Kl] {
            let settings = settings(|it| {
                (it.loss, it.sweeps) = (loss, (loss == Loss::Frobenius).then_some(3))
            });
            assert!(
                (fit(&data, &[0, 150], &settings) - fit(&data, &[0, 3, 3, 100, 150], &settings))
                    .norm_max()
                    < 1e-8
            );
        }
        (data[(5, 50)], data[(9, 60)]) = (f64::NAN, f64::NAN);
    }
}
