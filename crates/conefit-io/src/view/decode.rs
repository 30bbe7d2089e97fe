//! From stored values to measurements: no-data, USGS's marker, opacity and scale factors.

use std::ops::RangeInclusive;

use nnls_core::Element;
use nnls_core::faer::MatRef;
use nnls_core::kernel::vectorized;

use super::subset::Subset;
use super::tile::{AHEAD, fetch, line};
use crate::mapped::Mapped;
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
    survey: Survey,
    pub alpha: Option<usize>,
    /// The gain and the offset of each stored feature.
    linear: Option<Vec<(f64, f64)>>,
    divisor: Option<f64>,
}

/// What is known of the stored floats.
#[derive(Clone, Copy, Debug, Default)]
struct Survey {
    may_have_nan: bool,
    /// Whether USGS's marker was seen, and whether it is missing wherever it turns up.
    has_marker: bool,
    omits_marker: bool,
}

impl Decoder {
    pub(super) fn new(stored: &Dataset, encoding: &Encoding) -> Self {
        let survey = match (stored.dtype(), stored.file()) {
            (Dtype::F32, Some(file)) => survey_file::<f32>(file),
            (Dtype::F64, Some(file)) => survey_file::<f64>(file),
            (_, Some(_)) => Survey::default(),
            (_, None) => match stored.values() {
                Values::F32(values) => survey(values),
                Values::F64(values) => survey(values),
                _ => Survey::default(),
            },
        };
        let features = nnls_core::Columns::shape(stored).0;
        let each = |list: &Option<Vec<f64>>, at: usize, or| list.as_ref().map_or(or, |it| it[at]);
        let is_linear = encoding.gains.iter().flatten().any(|&gain| gain != 1.0)
            || encoding.offsets.iter().flatten().any(|&offset| offset != 0.0);
        let pair = |at| (each(&encoding.gains, at, 1.0), each(&encoding.offsets, at, 0.0));
        let no_data = encoding.no_data.filter(|value| !value.is_nan());
        Self {
            no_data: no_data.map(|value| as_stored(value, stored.dtype())),
            survey,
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
        self.survey.may_have_nan || self.makes_gaps()
    }

    /// The one factor that the scaling comes down to, if it does.
    pub(super) fn factor(&self) -> Option<f64> {
        let pairs = self.linear.as_deref().unwrap_or(&[(1.0, 0.0)]);
        let gain = pairs.first()?.0;
        pairs.iter().all(|&pair| pair == (gain, 0.0)).then(|| gain / self.divisor.unwrap_or(1.0))
    }

    pub(super) fn decode(&self, feature: usize, value: f64) -> f64 {
        let mut values = [value];
        self.decode_run(&mut values, |_| self.scale_of(feature));
        values[0]
    }

    /// The gain and the offset of each of these features.
    pub(super) fn scales_of(&self, features: &Subset) -> Vec<(f64, f64)> {
        (0..features.len()).map(|at| self.scale_of(features.get(at))).collect()
    }

    /// Decodes values in place, given the gain and the offset of each.
    #[inline(always)]
    pub(super) fn decode_run(&self, values: &mut [f64], scale: impl Fn(usize) -> (f64, f64)) {
        for (least, greatest) in self.gaps() {
            for value in values.iter_mut() {
                *value = if (least <= *value) & (*value <= greatest) { f64::NAN } else { *value };
            }
        }
        if self.linear.is_some() {
            for (at, value) in values.iter_mut().enumerate() {
                *value = *value * scale(at).0 + scale(at).1;
            }
        }
        if let Some(divisor) = self.divisor {
            values.iter_mut().for_each(|value| *value /= divisor);
        }
    }

    /// Whether all of these floats, which are contiguous in each column, stay as they are stored.
    pub(super) fn keeps<E: Element>(&self, values: MatRef<'_, E>) -> bool {
        if self.linear.is_some() || self.divisor.is_some() || self.alpha.is_some() {
            return false;
        }
        let mut gaps = self.gaps();
        let Some(one) = gaps.next() else { return true };
        let other = gaps.next().unwrap_or(one);
        vectorized(
            #[inline(always)]
            || {
                let mut is_clean = true;
                for column in 0..values.ncols() {
                    fetch(
                        line(values, column),
                        AHEAD * values.col_stride().unsigned_abs(),
                        values.nrows(),
                    );
                    for value in line(values, column).iter().map(|value| value.to_f64()) {
                        is_clean &= !((one.0 <= value) & (value <= one.1)
                            | (other.0 <= value) & (value <= other.1));
                    }
                    if !is_clean {
                        break;
                    }
                }
                is_clean
            },
        )
    }

    /// The least and the greatest stored value of each range that is missing.
    #[inline(always)]
    fn gaps(&self) -> impl Iterator<Item = (f64, f64)> {
        let marker = self.survey.omits_marker.then_some((MARKER * (1.0 + PRINTED), -VAST));
        self.no_data.clone().map(RangeInclusive::into_inner).into_iter().chain(marker)
    }

    fn scale_of(&self, feature: usize) -> (f64, f64) {
        self.linear.as_ref().map_or((1.0, 0.0), |pairs| pairs[feature])
    }

    pub(super) fn notes(&self, encoding: &Encoding) -> Vec<String> {
        let no_data = encoding.no_data.filter(|value| !value.is_nan());
        let no_data = no_data.filter(|&value| !(self.survey.has_marker && is_marker(value)));
        let linear = self.linear.as_deref().map(|pairs| match pairs {
            [first, rest @ ..] if rest.iter().all(|pair| pair == first) => match *first {
                (gain, 0.0) => format!("values are multiplied by {gain:?}"),
                (gain, offset) => format!("values are multiplied by {gain:?}, plus {offset:?}"),
            },
            _ => "each band's gain and offset are applied".to_owned(),
        });
        let notes = [
            no_data.map(|value| format!("the no-data value {value:?} is missing")),
            self.survey.has_marker.then(|| format!("USGS's marker {MARKER:e} is missing")),
            self.alpha.map(|band| format!("band {band} is opacity; where it is 0, all is missing")),
            linear,
            self.divisor
                .map(|divisor| format!("values are divided by the scale factor {divisor:?}")),
        ];
        notes.into_iter().flatten().collect()
    }

    fn makes_gaps(&self) -> bool {
        self.no_data.is_some() || self.survey.omits_marker || self.alpha.is_some()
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

/// Looks at some stretches of a file. What they do not show may still be elsewhere.
fn survey_file<E: nnls_core::Real>(file: &Mapped) -> Survey {
    const STRETCHES: (usize, usize) = (256, 1024);
    let mut values = vec![E::from_f64(0.0); STRETCHES.0 * STRETCHES.1];
    for (at, out) in values.chunks_mut(STRETCHES.1).enumerate() {
        file.read(file.len() / STRETCHES.0 * at, out);
    }
    let has_marker = survey(&values).has_marker;
    let is_vast = values.iter().any(|value| (VAST..f64::INFINITY).contains(&value.to_f64().abs()));
    Survey { may_have_nan: true, has_marker, omits_marker: has_marker || !is_vast }
}

/// Among vast values of both signs, USGS's marker is a number like any other.
fn survey<E: nnls_core::Real>(stored: &[E]) -> Survey {
    let (values, least) = (|| stored.iter().map(|value| value.to_f64()), E::from_f64(-VAST));
    // Without an early exit within a run, this pass is vectorised. It is the only one that clean data takes.
    let is_usual = |run: &[E]| {
        run.iter().map(|&value| u32::from(value > least)).sum::<u32>() as usize == run.len()
    };
    if stored.chunks(1 << 14).all(is_usual) {
        return Survey::default();
    }
    let has_marker =
        values().any(is_marker) && !values().any(|it| (VAST..f64::INFINITY).contains(&it));
    Survey { may_have_nan: values().any(f64::is_nan), has_marker, omits_marker: has_marker }
}
