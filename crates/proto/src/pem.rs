//! Cleans up PEM files, for the client, the server and Postgres alike.

/// PEM text without the byte-order marks and indentation that make a parser pass a block over.
/// Joining two files can put a mark on any line.
pub fn tidy_pem(pem: &[u8]) -> Vec<u8> {
    let lines = pem.split(|byte| *byte == b'\n');
    let lines = lines.map(|line| line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii());
    lines.collect::<Vec<_>>().join(&b'\n')
}
