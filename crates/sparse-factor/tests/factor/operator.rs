//! Products, norms and transforms.

use sparse_factor::{Error, Factor, Norm, Operator};

use super::*;

#[track_caller]
fn check_like_dense<T: Scalar>(operator: &Operator<T>, dense: &Mat<T>) {
    let budget = Budget::default();
    for (operator, dense) in [
        (operator.clone(), dense.clone()),
        (operator.adjoint(), dense.adjoint().to_owned()),
        (operator.transpose(), dense.transpose().to_owned()),
    ] {
        assert!(relative(&operator.to_dense(&budget).unwrap(), &dense) < 1e-13);
        for count in [1, 5, 8, 75] {
            let (vectors, turned) =
                (gaussian::<T>(dense.ncols(), count, 1), gaussian::<T>(count, dense.ncols(), 2));
            for vectors in [vectors.as_ref(), turned.transpose(), vectors.as_ref().reverse_rows()] {
                assert!(
                    relative(&operator.apply(vectors, &budget).unwrap(), &(&dense * vectors))
                        < 1e-13
                );
            }
        }
        let most = dense
            .col_iter()
            .map(|column| column.iter().map(|it| it.modulus()).sum())
            .fold(0.0, f64::max);
        let norms = [
            (Norm::Frobenius, dense.norm_l2()),
            (Norm::One, most),
            (Norm::Spectral, dense.singular_values().unwrap()[0]),
        ];
        assert!(
            norms
                .into_iter()
                .all(|(norm, value)| (operator.norm(norm, &budget) / value - 1.0).abs() < 1e-9)
        );
    }
}

#[test]
fn chains_of_sparse_banded_and_dense_factors_act_like_their_products() {
    fn check<T: Scalar>() {
        let band = gaussian::<T>(45, 37, 3);
        let matrices = [
            project(Set::Rows(3), &gaussian::<T>(70, 45, 4)),
            Mat::from_fn(45, 37, |i, j| if i.abs_diff(j) < 2 { band[(i, j)] } else { T::ZERO }),
            gaussian(37, 20, 5),
            project(Set::Total(60), &gaussian::<T>(20, 33, 6)),
        ];
        let factors = matrices.each_ref().map(|it| Factor::from_dense(it.as_ref()).unwrap());
        let copies = factors
            .each_ref()
            .map(|it| Factor::from_sparse(it.adjoint().to_sparse().as_ref()).unwrap().adjoint());
        for factors in [factors, copies] {
            let operator = Operator::new(factors.into()).unwrap();
            check_like_dense(
                &operator,
                &(&matrices[0] * &matrices[1] * &matrices[2] * &matrices[3]),
            );
            assert_eq!(operator.nonzeros(), 210 + 110 + 740 + 60);
            assert_eq!(
                operator.compose(&operator).unwrap_err(),
                Error::Chain { index: 4, rows: 70, columns: 33 }
            );
        }
    }
    check::<f64>();
    check::<c64>();
}

#[test]
fn the_transforms_have_their_textbook_entries() {
    for size in [2, 4, 64] {
        check_like_dense(&sparse_factor::hadamard(size).unwrap(), &hadamard(size));
        check_like_dense(&sparse_factor::dft(size).unwrap(), &fourier(size));
    }
    let (long, vectors) = (sparse_factor::hadamard(2048).unwrap(), gaussian::<f64>(2048, 70, 7));
    let twice = long.compose(&long).unwrap().apply(vectors.as_ref(), &Budget::default()).unwrap();
    assert!(relative(&twice, &(vectors * 2048.0)) < 1e-14);
    assert!(sparse_factor::hadamard(12).is_err());
}
