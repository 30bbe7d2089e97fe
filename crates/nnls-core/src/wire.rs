//! Matrices in messages between processes, for `#[serde(with = "nnls_core::wire")]`.
#![allow(missing_docs, clippy::missing_errors_doc, reason = "serde fixes these functions")]

use faer::{Mat, MatRef};
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// The rows, the columns, and one column after another.
type Flat = (usize, usize, Vec<f64>);

pub fn serialize<S: Serializer>(matrix: &Mat<f64>, serializer: S) -> Result<S::Ok, S::Error> {
    flatten(matrix).serialize(serializer)
}

pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Mat<f64>, D::Error> {
    restore(Flat::deserialize(deserializer)?)
}

/// Likewise for a matrix that may be absent.
pub mod optional {
    use super::{Deserialize, Deserializer, Flat, Mat, Serialize, Serializer, flatten, restore};

    pub fn serialize<S: Serializer>(
        matrix: &Option<Mat<f64>>,
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        matrix.as_ref().map(flatten).serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<Option<Mat<f64>>, D::Error> {
        Option::<Flat>::deserialize(deserializer)?.map(restore).transpose()
    }
}

fn flatten(matrix: &Mat<f64>) -> Flat {
    (matrix.nrows(), matrix.ncols(), matrix.col_iter().flat_map(|it| it.iter().copied()).collect())
}

fn restore<E: Error>((rows, columns, values): Flat) -> Result<Mat<f64>, E> {
    if rows.checked_mul(columns) != Some(values.len()) {
        return Err(E::custom("the values do not fill the matrix"));
    }
    Ok(MatRef::from_column_major_slice(&values, rows, columns).to_owned())
}
