//! A bearer token that the application gives anew for each request.

use std::{
    collections::VecDeque,
    fmt,
    sync::{Arc, Mutex},
};

use futures_util::future::BoxFuture;
use secrecy::{ExposeSecret, SecretString};

use crate::{Error, lock, net::BoxError};

/// A reply may quote a token that has been replaced since its request left.
const TOKENS_REDACTED: usize = 16;

#[derive(Clone)]
pub(super) struct TokenFunction(pub Arc<dyn Fn() -> BoxFuture<'static, Result<String, BoxError>> + Send + Sync>);

impl fmt::Debug for TokenFunction {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("TokenFunction")
    }
}

pub(super) struct TokenSource {
    function: TokenFunction,
    /// Oldest first.
    recent: Mutex<VecDeque<SecretString>>,
}

impl TokenSource {
    pub fn new(function: TokenFunction) -> Self {
        Self { function, recent: Mutex::default() }
    }

    pub async fn get(&self) -> Result<SecretString, Error> {
        let failed =
            |why| Error::Token { why: format!("the token function failed: {why}"), transient: true, cause: None };
        let token = super::secret((self.function.0)().await.map_err(failed)?);
        let mut recent = lock(&self.recent);
        recent.retain(|known| known.expose_secret() != token.expose_secret());
        if recent.len() == TOKENS_REDACTED {
            recent.pop_front();
        }
        recent.push_back(token.clone());
        Ok(token)
    }

    pub fn recent(&self) -> Vec<SecretString> {
        lock(&self.recent).iter().cloned().collect()
    }
}
