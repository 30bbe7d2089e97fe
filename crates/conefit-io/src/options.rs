//! What the user can say about a file, where the file does not say it.

/// How to read a file. The default lets the file decide.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ReadOptions {
    /// Whether a matrix has one sample per row.
    pub samples_in_rows: bool,
    /// How to read a table of text. Other formats ignore it.
    pub table: TableOptions,
}

/// What settles an ambiguous table. Each `None` is worked out from the file.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TableOptions {
    /// `--delimiter`: the byte between cells. A space stands for any run of spaces and tabs.
    pub delimiter: Option<u8>,
    /// `--decimal point|comma`: whether numbers have a decimal comma.
    pub decimal_comma: Option<bool>,
    /// `--skip-lines N`: the lines before the table and its header.
    pub skip_lines: Option<usize>,
    /// `--header yes|no`: whether the first row names the columns.
    pub header: Option<bool>,
    /// `--label-columns N`: the leading columns that name the rows.
    pub label_columns: Option<usize>,
    /// `--axis yes|no`: whether the first column of numbers gives the positions of the features,
    /// such as wavelengths. With samples in rows, whether the first row does.
    pub axis: Option<bool>,
}

impl TableOptions {
    /// These options, with those of `other` where they say nothing.
    #[must_use]
    pub fn or(self, other: Self) -> Self {
        Self {
            delimiter: self.delimiter.or(other.delimiter),
            decimal_comma: self.decimal_comma.or(other.decimal_comma),
            skip_lines: self.skip_lines.or(other.skip_lines),
            header: self.header.or(other.header),
            label_columns: self.label_columns.or(other.label_columns),
            axis: self.axis.or(other.axis),
        }
    }
}
