//! `FILE:NAME`, and the choice of a variable in a file that has several.

use std::fmt;
use std::path::{Path, PathBuf};

use crate::geometry::dimensions;
use crate::{Error, Format};

/// A file, and perhaps one variable in it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Source {
    /// The file.
    pub path: PathBuf,
    /// The variable. Without a name, the file's only matrix is taken.
    pub variable: Option<String>,
}

/// One entry in the table of contents of a file.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Variable {
    /// The name to put after `FILE:`.
    pub name: String,
    /// The sides of the array; empty if the file does not say.
    pub shape: Vec<usize>,
    /// The format's word for its kind, such as `double`, `sparse` or `struct`.
    pub class: String,
    /// Whether it holds numbers, even in a form that cannot be read.
    pub numeric: bool,
}

impl Source {
    /// Splits `FILE:NAME`. A colon counts only after a known extension, and not in the name of a
    /// file that exists.
    pub fn parse(text: impl AsRef<Path>) -> Self {
        let whole = text.as_ref();
        let extension = whole.extension().and_then(|extension| extension.to_str());
        match extension.and_then(|extension| extension.split_once(':')) {
            Some((extension, name))
                if Format::from_extension(extension).is_some() && !whole.exists() =>
            {
                Self { path: whole.with_extension(extension), variable: Some(name.to_owned()) }
            }
            _ => Self { path: whole.to_owned(), variable: None },
        }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}", self.path.display())?;
        self.variable.iter().try_for_each(|name| write!(formatter, ":{}", name.escape_debug()))
    }
}

impl fmt::Display for Variable {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = format!("{} {}", dimensions(&self.shape), self.class);
        write!(formatter, "{} ({})", self.name.escape_debug(), kind.trim_start())
    }
}

/// The index of the variable called `name`, or else of the only matrix.
///
/// Vectors count only in a file without a matrix, and scalars only in one without either.
pub(crate) fn choose(variables: &[Variable], name: Option<&str>) -> Result<usize, Error> {
    if let Some(name) = name {
        return variables.iter().rposition(|variable| variable.name == name).ok_or_else(|| {
            Error::NoSuchVariable { name: name.to_owned(), variables: variables.to_vec() }
        });
    }
    let standing = |variable: &Variable| {
        let long_sides = variable.shape.iter().filter(|&&side| side > 1).count();
        variable.numeric.then_some(if variable.shape.contains(&0) { 0 } else { long_sides.min(2) })
    };
    let Some(best) = variables.iter().filter_map(standing).max() else {
        return Err(Error::NoMatrix { variables: variables.to_vec() });
    };
    let mut candidates = (0..variables.len()).filter(|&at| standing(&variables[at]) == Some(best));
    match (candidates.next(), candidates.next()) {
        (Some(only), None) => Ok(only),
        _ => Err(Error::SeveralMatrices { variables: variables.to_vec() }),
    }
}

/// Refuses, by name, a variable that is not an array of numbers with up to three dimensions.
pub(crate) fn check_readable(variable: &Variable) -> Result<(), Error> {
    let fault = match variable.shape.len() {
        _ if !variable.numeric => "is not an array of numbers".to_owned(),
        0..=3 => return Ok(()),
        sides => format!("has {sides} dimensions, but must have 1, 2 or 3"),
    };
    Err(Error::Unsupported(format!("{variable} {fault}")))
}
