//! From stored values to measurements: no-data, USGS's marker, opacity and scale factors.

use std::ops::RangeInclusive;

use crate::{Dataset, Dtype, Encoding, Values};

/// What USGS puts in a deleted channel.
const MARKER: f64 = -1.23e34;
/// USGS convolves its libraries with the markers in them, which leaves fractions of the marker
/// beside a gap: as small as -1.7e25 in the AVIRIS library. No measurement comes near this size.
const VAST: f64 = 1e20;
/// A value printed with six digits is within this of what it stands for.
const PRINTED: f64 = 1e-5;

#[derive(Clone, Debug)]
pub(super) struct Decoder {
    no_data: Option<RangeInclusive<f64>>,
    has_marker: bool,
    has_nan: bool,
    pub alpha: Option<usize>,
    /// The gain and the offset of each stored feature.
    linear: Option<Vec<(f64, f64)>>,
    divisor: Option<f64>,
}

impl Decoder {
    pub(super) fn new(stored: &Dataset, encoding: &Encoding) -> Self {
        let (has_nan, has_marker) = match stored.values() {
            Values::F32(values) => survey(values),
            Values::F64(values) => survey(values),
            _ => (false, false),
        };
        let features = nnls_core::Columns::shape(stored).0;
        let each = |list: &Option<Vec<f64>>, at: usize, or| list.as_ref().map_or(or, |it| it[at]);
        let is_linear = encoding.gains.iter().flatten().any(|&gain| gain != 1.0)
            || encoding.offsets.iter().flatten().any(|&offset| offset != 0.0);
        let pair = |at| (each(&encoding.gains, at, 1.0), each(&encoding.offsets, at, 0.0));
        let no_data = encoding.no_data.filter(|value| !value.is_nan());
        Self {
            no_data: no_data.map(|value| as_stored(value, stored.dtype())),
            has_marker,
            has_nan,
            alpha: encoding.alpha,
            linear: is_linear.then(|| (0..features).map(pair).collect()),
            divisor: encoding.divisor.filter(|&divisor| divisor != 1.0),
        }
    }

    /// Whether every value stays as it is stored.
    pub(super) fn is_idle(&self) -> bool {
        !self.makes_gaps() && self.linear.is_none() && self.divisor.is_none()
    }

    pub(super) fn may_show_gaps(&self) -> bool {
        self.has_nan || self.makes_gaps()
    }

    pub(super) fn decode(&self, feature: usize, value: f64) -> f64 {
        let is_missing = self.no_data.as_ref().is_some_and(|range| range.contains(&value))
            || (self.has_marker && (MARKER * (1.0 + PRINTED)..=-VAST).contains(&value));
        if is_missing {
            return f64::NAN;
        }
        let value = self.linear.as_ref().map_or(value, |it| value * it[feature].0 + it[feature].1);
        self.divisor.map_or(value, |divisor| value / divisor)
    }

    /// Decodes values in place, given the stored feature of each.
    pub(super) fn decode_run(&self, values: &mut [f64], feature: impl Fn(usize) -> usize) {
        if !self.is_idle() {
            for (at, value) in values.iter_mut().enumerate() {
                *value = self.decode(feature(at), *value);
            }
        }
    }

    pub(super) fn notes(&self, encoding: &Encoding) -> Vec<String> {
        let no_data = encoding.no_data.filter(|value| !value.is_nan());
        let no_data = no_data.filter(|&value| !(self.has_marker && is_marker(value)));
        let linear = self.linear.as_deref().map(|pairs| match pairs {
            [first, rest @ ..] if rest.iter().all(|pair| pair == first) => match *first {
                (gain, 0.0) => format!("values are multiplied by {gain:?}"),
                (gain, offset) => format!("values are multiplied by {gain:?}, plus {offset:?}"),
            },
            _ => "each band's gain and offset are applied".to_owned(),
        });
        let notes = [
            no_data.map(|value| format!("the no-data value {value:?} is missing")),
            self.has_marker.then(|| format!("USGS's marker {MARKER:e} is missing")),
            self.alpha.map(|band| format!("band {band} is opacity; where it is 0, all is missing")),
            linear,
            self.divisor
                .map(|divisor| format!("values are divided by the scale factor {divisor:?}")),
        ];
        notes.into_iter().flatten().collect()
    }

    fn makes_gaps(&self) -> bool {
        self.no_data.is_some() || self.has_marker || self.alpha.is_some()
    }
}

/// The stored values that a no-data value, which a header gives as text, stands for.
fn as_stored(value: f64, dtype: Dtype) -> RangeInclusive<f64> {
    let largest = f64::from(f32::MAX);
    match dtype {
        // The end of the range is a usual choice, and is often printed with too few digits.
        Dtype::F32 if (value.abs() / largest - 1.0).abs() < PRINTED => {
            let (inner, outer) =
                ((largest * (1.0 - PRINTED)).copysign(value), largest.copysign(value));
            inner.min(outer)..=inner.max(outer)
        }
        Dtype::F32 => f64::from(value as f32)..=f64::from(value as f32),
        _ => value..=value,
    }
}

fn is_marker(value: f64) -> bool {
    (value / MARKER - 1.0).abs() < PRINTED
}

/// Whether there is a NaN, and whether there is USGS's marker. Among vast values of both signs it
/// is a number like any other.
fn survey<E: nnls_core::Real>(stored: &[E]) -> (bool, bool) {
    let (values, least) = (|| stored.iter().map(|value| value.to_f64()), E::from_f64(-VAST));
    // Without an early exit within a run, this pass is vectorised. It is the only one that clean data takes.
    let is_usual = |run: &[E]| {
        run.iter().map(|&value| u32::from(value > least)).sum::<u32>() as usize == run.len()
    };
    if stored.chunks(1 << 14).all(is_usual) {
        return (false, false);
    }
    let has_marker =
        values().any(is_marker) && !values().any(|it| (VAST..f64::INFINITY).contains(&it));
    (values().any(f64::is_nan), has_marker)
}
