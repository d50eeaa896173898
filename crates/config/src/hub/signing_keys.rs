//! Reads a server's private keys from their file.

use std::{fs::File, io::Read, path::Path};

use a2ax_server::SigningKeys;

use super::ServeError;
use crate::Error;

/// Far more than the most keys that a file may hold take.
const MAX_BYTES: u64 = 1 << 20;

/// Reads the private keys in a PEM file.
///
/// # Errors
///
/// Fails if the file cannot be read, or holds no key that can sign.
pub fn read_signing_keys(path: &Path) -> Result<SigningKeys, Error> {
    let mut pem = Vec::new();
    File::open(path).and_then(|file| file.take(MAX_BYTES).read_to_end(&mut pem)).map_err(Error::read(path))?;
    Ok(SigningKeys::from_pem(&pem).map_err(|source| ServeError::SigningKey { path: path.to_owned(), source })?)
}
