//! Text as people save it.

use std::{fs, io, path::Path};

/// UTF-8, without the byte-order mark that Windows puts first.
pub fn decode(bytes: &[u8]) -> io::Result<String> {
    io::read_to_string(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes))
}

pub fn read(path: &Path) -> io::Result<String> {
    decode(&fs::read(path)?)
}
