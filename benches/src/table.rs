//! The table of results, on the terminal and in docs/performance.md.

use std::fmt;

use crate::Result;
use crate::rows::{ROWS, Row};

pub const HEADER: &str = "| Work | Peer | Peer's time | Rust | Python | Ratio, Rust | Ratio, Python | Target |\n|---|---|--:|--:|--:|--:|--:|--:|";

pub struct Line {
    pub row: &'static Row,
    pub rust: f64,
    pub python: Option<f64>,
    pub peer: Option<f64>,
    /// Targets are set on the public data, and say nothing about stand-ins.
    pub has_target: bool,
}

impl fmt::Display for Line {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Row { name, peer, target, .. } = self.row;
        let (Some(theirs), Some(python)) = (self.peer, self.python) else {
            let python = self.python.map(time).unwrap_or_default();
            return write!(formatter, "| {name} | | | {} | {python} | | | |", time(self.rust));
        };
        let ratios = [theirs / self.rust, theirs / python];
        let verdict = if ratios.iter().any(|ratio| ratio < target) { ", missed" } else { "" };
        let target = if self.has_target {
            format!("{}x{verdict}", (target * 100.0).round() / 100.0)
        } else {
            String::new()
        };
        let times = [theirs, self.rust, python].map(time).join(" | ");
        write!(
            formatter,
            "| {name} | {} | {times} | {} | {} | {target} |",
            peer.name,
            ratio(ratios[0]),
            ratio(ratios[1])
        )
    }
}

fn ratio(ratio: f64) -> String {
    format!("{ratio:.*}x", (1.0 - ratio.log10().floor()).max(0.0) as usize)
}

/// To three digits.
fn time(seconds: f64) -> String {
    let (value, unit) = if seconds < 1e-4 { (seconds * 1e6, "µs") } else { (seconds * 1e3, "ms") };
    format!("{value:.*} {unit}", (2.0 - value.log10().floor()).max(0.0) as usize)
}

/// Replaces these lines in the table, and keeps the others that still have a row.
pub fn rewrite(lines: &[Line]) -> Result<()> {
    let path = crate::data::root().join("docs/performance.md");
    let text = std::fs::read_to_string(&path)?;
    let start = text.find("| Work | Peer |").ok_or("docs/performance.md has no table")?;
    let end = text[start..].find("\n\n").map_or(text.len(), |length| start + length);
    let mut table = HEADER.to_owned();
    for row in ROWS {
        let new = lines.iter().find(|line| line.row.name == row.name).map(Line::to_string);
        let old =
            text[start..end].lines().find(|line| line.starts_with(&format!("| {} |", row.name)));
        if let Some(line) = new.as_deref().or(old) {
            table = table + "\n" + line;
        }
    }
    Ok(std::fs::write(path, [&text[..start], &table, &text[end..]].concat())?)
}
