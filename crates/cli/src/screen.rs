//! Keeps an agent's text from steering the terminal.

pub use a2ax_proto::plain_text::{excerpt, for_screen};
use console::{Alignment, measure_text_width, pad_str};

/// Aligned columns. A cell cannot start a row of its own, or widen every other without end.
pub fn table(rows: impl IntoIterator<Item = Vec<String>>) -> String {
    const WIDEST_COLUMN: usize = 60;
    let rows: Vec<Vec<_>> =
        rows.into_iter().map(|row| row.iter().map(|cell| excerpt(cell, usize::MAX)).collect()).collect();
    let width =
        |column| rows.iter().filter_map(|row| row.get(column)).map(|cell: &String| measure_text_width(cell)).max();
    let widths: Vec<usize> = (0..).map_while(width).map(|width| width.min(WIDEST_COLUMN)).collect();
    let line = |row: &Vec<String>| {
        let cells: Vec<_> =
            row.iter().zip(&widths).map(|(cell, width)| pad_str(cell, *width, Alignment::Left, None)).collect();
        format!("{}\n", cells.join("  ").trim_end())
    };
    rows.iter().map(line).collect()
}

/// A table with further lines below each row but its heading.
pub fn with_details(table: &str, details: impl Iterator<Item = Vec<String>>) -> String {
    let rows = table.lines().zip([Vec::new()].into_iter().chain(details));
    rows.flat_map(|(row, below)| [row.to_owned()].into_iter().chain(below)).map(|line| line + "\n").collect()
}
