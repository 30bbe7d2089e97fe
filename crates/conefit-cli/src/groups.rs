//! The file of `--groups`, which says to which group each atom belongs.

use std::collections::HashMap;

use conefit::io::{Format, Source};

use crate::Failure;
use crate::input::Input;
use crate::known::Known;
use crate::reading::Tables;

/// A first row that ends in one of these is a header.
const HEADINGS: [&str; 4] = ["group", "groups", "class", "material"];

/// The name of the group of each atom of the dictionary's file, if it has one.
type Membership = Vec<Option<String>>;

/// A label for each atom that takes part. An atom without a group gets a label of its own.
pub(crate) fn read(
    source: &Source,
    dictionary: &Known,
    tables: &Tables,
) -> Result<Vec<usize>, Failure> {
    let format = source.path.extension().and_then(|it| Format::from_extension(it.to_str()?));
    let membership = if format == Some(Format::Csv) && source.variable.is_none() {
        from_text(&std::fs::read(&source.path).map_err(Failure::at(&source.path))?, dictionary)
    } else {
        from_array(&Input::list(source, tables)?, dictionary.all.0)
    };
    let membership =
        membership.map_err(|reason| Failure::Refused(format!("--groups {source}: {reason}")))?;
    let mut first = HashMap::new();
    let label = |&atom: &usize| match &membership[atom] {
        Some(group) => *first.entry(group).or_insert(atom),
        None => atom,
    };
    Ok(dictionary.kept.iter().map(label).collect())
}

fn from_array(input: &Input, atoms: usize) -> Result<Membership, String> {
    let numbers = input.data.to_list(atoms, None);
    let numbers = numbers.map_err(|_| format!("{input} is not {atoms} values, one per atom"))?;
    // Adding zero makes -0 and 0 one group.
    Ok(numbers.iter().map(|it| (!it.is_nan()).then(|| (it + 0.0).to_string())).collect())
}

/// The readers of data take only numbers, and a group is mostly a word.
fn from_text(bytes: &[u8], dictionary: &Known) -> Result<Membership, String> {
    let (text, encoding, is_damaged) = encoding_rs::UTF_8.decode(bytes);
    if is_damaged {
        return Err(format!("the text is not {}; save it as \"CSV UTF-8\"", encoding.name()));
    }
    let first_line = text.trim_start_matches(['\r', '\n']).lines().next().unwrap_or_default();
    let delimiter = b"\t;".iter().copied().find(|&it| first_line.contains(char::from(it)));
    let reader = csv::ReaderBuilder::new()
        .delimiter(delimiter.unwrap_or(b','))
        .has_headers(false)
        .trim(csv::Trim::All)
        .from_reader(text.as_bytes());
    let rows: Result<Vec<_>, _> = reader.into_records().collect();
    let rows = rows.map_err(|error| error.to_string())?;

    let is_heading = |cell: &str| HEADINGS.iter().any(|it| it.eq_ignore_ascii_case(cell));
    let has_header = rows.first().and_then(|row| row.iter().next_back()).is_some_and(is_heading);
    let (rows, atoms) = (&rows[usize::from(has_header)..], dictionary.all.0);
    match rows.first().map_or(0, csv::StringRecord::len) {
        1 if rows.len() == atoms => Ok(rows.iter().map(|row| group(&row[0])).collect()),
        2 => by_name(rows, dictionary),
        width => Err(format!(
            "expected rows of ATOM,GROUP, or {atoms} rows with one group each, but the table is \
             {} x {width}; a header must end in \"group\"",
            rows.len()
        )),
    }
}

fn by_name(rows: &[csv::StringRecord], dictionary: &Known) -> Result<Membership, String> {
    let mut membership: Membership = vec![None; dictionary.all.0];
    let mut named = HashMap::<&str, Vec<usize>>::new();
    for (atom, name) in dictionary.all.1.iter().flatten().enumerate() {
        named.entry(name).or_default().push(atom);
    }
    for (index, row) in rows.iter().enumerate() {
        // A search takes a pass over all names, which is too slow for each row of a long list.
        let atoms = named.get(&row[0]).cloned();
        let atoms = atoms.map_or_else(|| dictionary.find(&[row[0].to_owned()]), Ok);
        let hint = if index == 0 { "; a header must end in \"group\"" } else { "" };
        let atoms = atoms.map_err(|error| format!("{error}{hint}"))?;
        let Some(group) = group(&row[1]) else { continue };
        for atom in atoms {
            if let Some(other) = membership[atom].replace(group.clone()).filter(|it| *it != group) {
                let name = dictionary.name(atom);
                return Err(format!("atom {name} is in two groups, {other:?} and {group:?}"));
            }
        }
    }
    Ok(membership)
}

fn group(cell: &str) -> Option<String> {
    (!["", "NA", "NaN", "nan"].contains(&cell)).then(|| cell.to_owned())
}
