//! Standard output and standard error. Neither panics when its reader has gone.

use std::fmt::Display;
use std::io::{self, Write};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use conefit::Progress;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::Failure;

/// In a log, the first line of progress comes after a second, and the others this far apart.
const SECONDS_BETWEEN_LINES: u64 = 10;

/// A longer cell pushes only its own row to the right.
const WIDEST_COLUMN: usize = 40;

/// Writes to standard output. A reader that stops early, such as `head`, is no failure.
pub(crate) fn print(text: &str) -> Result<(), Failure> {
    let mut output = io::stdout().lock();
    match output.write_all(text.as_bytes()).and_then(|()| output.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Failure::Refused(format!("standard output: {error}")))
        }
        _ => Ok(()),
    }
}

/// Writes a line to standard error, whose own failure cannot be reported anywhere.
pub(crate) fn tell(line: impl Display) {
    let _ = writeln!(io::stderr(), "{line}");
}

/// Names and values, one pair to a line.
pub(crate) fn table(rows: &[(&str, String)]) -> String {
    rows.iter().map(|(name, value)| format!("{name:<16}{}\n", printable(value))).collect()
}

/// Rows of cells, each column as wide as its widest.
pub(crate) fn columns<const N: usize>(rows: &[[String; N]]) -> String {
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
    let widths: [usize; N] = std::array::from_fn(|it| width(it).unwrap_or(0).min(WIDEST_COLUMN));
    let line = |row: &[String; N]| {
        let cells = row.iter().zip(widths).map(|(cell, width)| format!("{cell:<width$}  "));
        format!("{}\n", printable(cells.collect::<String>().trim_end()))
    };
    rows.iter().map(line).collect()
}

/// About four significant digits, and all those before the point.
pub(crate) fn rounded(value: f64) -> String {
    if (1e-3..1e7).contains(&value) {
        format!("{value:.*}", (3.0 - value.log10().floor()).max(0.0) as usize)
    } else {
        format!("{value:.3e}")
    }
}

/// A fraction as a percentage, which shows as zero only if it is.
pub(crate) fn percent(fraction: f64) -> String {
    let percent = 100.0 * fraction;
    if percent > 0.0 && percent < 1e-3 {
        format!("{percent:.1e}%")
    } else {
        format!("{percent:.4}%")
    }
}

/// A label must not start a line of its own, or send the terminal a command.
fn printable(text: &str) -> String {
    text.replace(char::is_control, "\u{fffd}")
}

/// A number and a regular noun: `1 atom`, `2 atoms`.
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Shows progress on standard error: as a bar in a terminal, and otherwise as a line now and then.
pub(crate) struct Meter {
    bar: ProgressBar,
    next_line: AtomicU64,
}

impl Meter {
    pub(crate) fn new() -> Self {
        let style = ProgressStyle::with_template("{msg} {wide_bar} {percent}% {elapsed}")
            .expect("the template is well formed");
        let bar = ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear);
        Self { bar, next_line: AtomicU64::new(1) }
    }

    pub(crate) fn show(&self, progress: Progress) {
        let Progress { stage, done, total, .. } = progress;
        let seconds = progress.elapsed.as_secs();
        let gap = progress.gap.map(|gap| format!(", gap {}", percent(gap))).unwrap_or_default();
        if !self.bar.is_hidden() {
            self.bar.update(|state| {
                state.set_len(total as u64);
                state.set_pos(done as u64);
            });
            self.bar.set_message(format!("{stage}{gap}"));
        } else if seconds >= self.next_line.load(Relaxed) {
            self.next_line.store(seconds + SECONDS_BETWEEN_LINES, Relaxed);
            tell(format_args!("{stage}: {done} of {total} after {seconds} s{gap}"));
        }
    }
}
