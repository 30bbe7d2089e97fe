//! Components that the found ones are measured against or named by.

use conefit::faer::{Mat, MatRef};
use conefit::separable::{self, Matching};
use conefit::{Real, functional, nnls};
use serde_json::{Value, json};

use crate::Failure;
use crate::known::Known;
use crate::results::{Notes, object};

/// The library entries that are reported for each component.
const NEAREST: usize = 3;

/// Tries a truth or a library out, so that it cannot spoil a finished run.
pub(crate) fn check(reference: &Known, is_library: bool) -> Result<(), Failure> {
    let (stand_in, atoms) = (Mat::<f64>::ones(reference.rows.len(), 1), &reference.atoms);
    let outcome = match is_library {
        true => separable::nearest(&stand_in, &atoms.data, 0).map(drop),
        false => separable::compare(&stand_in, &atoms.data).map(drop),
    };
    outcome.map_err(|error| atoms.explain(nnls::Input::Reference, error.into()))
}

pub(crate) fn note_truth<T: Real>(
    notes: &mut Notes,
    truth: &Known,
    w: MatRef<'_, T>,
) -> Result<(), Failure> {
    let comparison = separable::compare(on_rows(w, truth), &truth.atoms.data)?;
    let pairs = |matching: &Matching| -> Value {
        let pairs = matching.pairs.iter();
        pairs
            .map(|it| json!({"component": it.component, "truth": truth.kept[it.reference], "angle": it.angle}))
            .collect()
    };
    let (sad, mrsa) = (&comparison.sad_degrees, comparison.mrsa.as_ref());
    notes.describe("truth", truth);
    notes.findings.extend(object(json!({
        "mean_sad_degrees": sad.mean,
        "mean_mrsa": mrsa.map(|mrsa| mrsa.mean),
        "sad_degrees": pairs(sad),
        "mrsa": mrsa.map(pairs),
    })));
    notes.lines.push(("mean angle", format!("{:.3}° to {}", sad.mean, truth.atoms.name())));
    notes.lines.extend(mrsa.map(|mrsa| ("mean MRSA", format!("{:.3}", mrsa.mean))));
    Ok(())
}

/// Reports the signal-to-interference ratios, if the truth has as many components.
pub(crate) fn note_interference<T: Real>(notes: &mut Notes, truth: &Known, w: MatRef<'_, T>) {
    let (w, truth) = (on_rows(w, truth), truth.atoms.to_matrix());
    let w = Mat::from_fn(w.nrows(), w.ncols(), |row, component| w[(row, component)].to_f64());
    if let Ok(functional::Recovery { mixed, strict, .. }) =
        functional::recovery([w.as_ref(), truth.as_ref()], None)
    {
        notes.findings.extend(object(json!({"sir_db": mixed.w, "strict_sir_db": strict.w})));
        notes
            .lines
            .push(("SIR", format!("{:.1} dB, or {:.1} dB without mixing", mixed.w, strict.w)));
    }
}

/// Reports the nearest entries, and returns the name of each component's nearest.
pub(crate) fn note_library<T: Real>(
    notes: &mut Notes,
    library: &Known,
    w: MatRef<'_, T>,
) -> Result<Vec<Option<String>>, Failure> {
    let nearest = separable::nearest(on_rows(w, library), &library.atoms.data, NEAREST)?;
    let (mut names, mut listed) = (Vec::new(), Vec::new());
    for (component, pairs) in nearest.iter().enumerate() {
        let entries = || pairs.iter().map(|pair| (library.kept[pair.reference], pair.angle));
        let words = entries().map(|(atom, angle)| format!("{} ({angle:.2}°)", library.label(atom)));
        let heading = if component == 0 { "nearest" } else { "" };
        notes.lines.push((heading, format!("{component}: {}", Vec::from_iter(words).join("; "))));
        let entry =
            |(atom, angle)| json!({"atom": atom, "name": library.label(atom), "angle": angle});
        listed.push(Value::from_iter(entries().map(entry)));
        names.push(entries().next().map(|(atom, _)| library.label(atom)));
    }
    notes.describe("library", library);
    notes.findings.insert("nearest".to_owned(), listed.into());
    Ok(names)
}

fn on_rows<T: Real>(w: MatRef<'_, T>, known: &Known) -> Mat<T> {
    Mat::from_fn(known.rows.len(), w.ncols(), |row, component| w[(known.rows[row], component)])
}
