//! Reads text as people save and type it.

use std::{fs, io, path::Path};

/// Reads UTF-8, without the byte-order mark that Windows editors put first.
///
/// # Errors
///
/// Fails with [`io::ErrorKind::InvalidData`] if the bytes are not UTF-8.
pub fn decode(bytes: &[u8]) -> io::Result<String> {
    io::read_to_string(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes))
}

/// The trimmed text, unless it is absent or blank. A variable that is set but empty thus counts as unset.
pub fn filled(text: &Option<String>) -> Option<&str> {
    text.as_deref().map(str::trim).filter(|text| !text.is_empty())
}

pub(crate) fn read(path: &Path) -> io::Result<String> {
    decode(&fs::read(path)?)
}

/// The number of the line that has this byte, counted from 1.
pub(crate) fn line_at(text: &str, offset: usize) -> usize {
    text.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1
}
