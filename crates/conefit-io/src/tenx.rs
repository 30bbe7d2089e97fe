//! A 10x Genomics folder: a Matrix Market file of genes x barcodes, and a list for each side.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::Path;

use nnls_core::Columns;

use crate::limits::check_inflated;
use crate::lines::Lines;
use crate::{Contents, Error, Format, Labels, market};

const MATRIX: &str = "matrix.mtx";
/// Cell Ranger wrote `genes.tsv` before version 3.
const FEATURES: &[&str] = &["features.tsv", "genes.tsv"];
const BARCODES: &[&str] = &["barcodes.tsv"];
/// What a name takes in memory, beside its letters.
const BYTES_PER_NAME: usize = 64;

/// Whether this folder holds a 10x matrix.
pub(crate) fn is_folder(path: &Path) -> bool {
    prefixes(path).is_ok_and(|prefixes| !prefixes.is_empty())
}

pub(crate) fn read(folder: &Path) -> Result<Contents, Error> {
    let prefixes = prefixes(folder)?;
    let [prefix] = &prefixes[..] else {
        let names: Vec<_> =
            prefixes.iter().map(|it| format!("{}{MATRIX}", it.escape_debug())).collect();
        let names = names.join(", ");
        let reason =
            format!("the folder holds several matrices ({names}); give each its own folder");
        return Err(Error::Unsupported(reason));
    };
    let find = |names: &[&str]| {
        let spellings = |name| ["", ".gz"].map(|end| format!("{prefix}{name}{end}"));
        names.iter().flat_map(spellings).find(|name| folder.join(name).is_file()).ok_or_else(|| {
            Error::Unsupported(format!(
                "the folder has no {prefix}{}, plain or gzipped; name the .mtx file itself to read \
                 it without labels",
                names[0]
            ))
        })
    };
    let (matrix, features, barcodes) = (find(&[MATRIX])?, find(FEATURES)?, find(BARCODES)?);
    let within =
        |name: &str, cause| Error::Within { name: name.to_owned(), cause: Box::new(cause) };
    let contents = market::read(&folder.join(&matrix)).map_err(|cause| within(&matrix, cause))?;

    let (rows, columns) = contents.data.shape();
    let mut kinds = Vec::new();
    let gene = |fields: &[&str]| {
        if let Some(&kind) =
            fields.get(2).filter(|&kind| kinds.len() < 8 && !kinds.iter().any(|it| it == kind))
        {
            kinds.push(kind.to_owned());
        }
        fields.get(1).filter(|symbol| !symbol.is_empty()).unwrap_or(&fields[0]).to_string()
    };
    let mut genes =
        list(&folder.join(&features), rows, "rows", gene).map_err(|it| within(&features, it))?;
    let cells = list(&folder.join(&barcodes), columns, "columns", |fields| fields[0].to_owned())
        .map_err(|cause| within(&barcodes, cause))?;

    let mut notes =
        vec![format!("{features} names the rows"), format!("{barcodes} names the columns")];
    match number_repeats(&mut genes) {
        0 => {}
        repeats => {
            notes.push(format!("repeated gene symbols end in -1, -2 and so on ({repeats} of them)"))
        }
    }
    if kinds.len() > 1 {
        notes.push(format!("the features are of several kinds, all kept: {kinds:?}"));
    }
    let labels = Labels { features: Some(genes), samples: Some(cells), axis: None };
    let data = contents.data.with_labels(labels)?;
    Ok(Contents { data, format: Format::Tenx, notes, ..contents })
}

/// What comes before `matrix.mtx` in the names of the folder, such as `GSM123_` from GEO.
fn prefixes(folder: &Path) -> Result<Vec<String>, Error> {
    let mut prefixes = Vec::new();
    for entry in fs::read_dir(folder)? {
        let name = entry?.file_name().to_string_lossy().into_owned();
        let prefix = name.strip_suffix(".gz").unwrap_or(&name).strip_suffix(MATRIX);
        // macOS leaves `._matrix.mtx` beside a file that it copies.
        prefixes.extend(prefix.filter(|prefix| !prefix.starts_with('.')).map(str::to_owned));
    }
    prefixes.sort();
    prefixes.dedup();
    Ok(prefixes)
}

/// One label for each of the `count` lines of a file, from the fields between its tabs.
fn list(
    path: &Path,
    count: usize,
    side: &str,
    mut label: impl FnMut(&[&str]) -> String,
) -> Result<Vec<String>, Error> {
    let mut lines = Lines::open(path)?;
    let (mut labels, mut bytes) = (Vec::new(), 0);
    while let Some(line) = lines.next()? {
        let Ok(line) = str::from_utf8(line) else {
            return Err(lines.fault("the text is not UTF-8"));
        };
        if labels.is_empty() && !line.contains('\t') && line.contains([',', ';']) {
            return Err(lines.fault("fields must be divided by tabs, not by commas or semicolons"));
        }
        if !line.trim().is_empty() {
            labels.push(label(&line.split('\t').take(3).map(unquoted).collect::<Vec<_>>()));
        }
        bytes += (line.len() + BYTES_PER_NAME) as u64;
        check_inflated(bytes, lines.file_bytes())?;
        if labels.len() > count {
            let fault = format!(
                "there are more names than the matrix's {count} {side}; the list must have no header"
            );
            return Err(lines.fault(fault));
        }
    }
    if labels.len() < count {
        let reason = format!("it has {} names, but the matrix has {count} {side}", labels.len());
        return Err(Error::Damaged(reason));
    }
    Ok(labels)
}

/// R's `write.table` quotes every name unless told not to.
fn unquoted(field: &str) -> &str {
    let field = field.trim();
    field.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(field)
}

/// Makes the names distinct as Scanpy does, and returns how many it changed.
fn number_repeats(names: &mut [String]) -> usize {
    let mut taken: HashSet<String> = names.iter().cloned().collect();
    let (repeats, mut last) = (names.len() - taken.len(), HashMap::new());
    for name in names.iter_mut().filter(|_| repeats > 0) {
        let Some(number) = last.get_mut(name) else {
            last.insert(name.clone(), 0_usize);
            continue;
        };
        *name = loop {
            *number += 1;
            let numbered = format!("{name}-{number}");
            if taken.insert(numbered.clone()) {
                break numbered;
            }
        };
    }
    repeats
}
