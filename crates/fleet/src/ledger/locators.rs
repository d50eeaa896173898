//! Keeps a client's locators in the ledger, where later processes find them.

use std::sync::Arc;

use a2ax_client::locate::{Locator, LocatorStore};
use futures_util::future::BoxFuture;

use crate::Ledger;

pub(crate) struct LedgerLocators {
    pub ledger: Arc<dyn Ledger>,
    pub agent: String,
}

impl LocatorStore for LedgerLocators {
    fn find<'a>(&'a self, key: &'a str) -> BoxFuture<'a, Option<Locator>> {
        Box::pin(async move {
            match self.ledger.locator(&self.agent, key).await {
                Ok(json) => serde_json::from_str(&json?).ok(),
                Err(error) => {
                    tracing::warn!("a conversation could not be looked up: {error}");
                    None
                }
            }
        })
    }

    fn keep<'a>(&'a self, keys: &'a [String], locator: &'a Locator) -> BoxFuture<'a, ()> {
        Box::pin(async move {
            let json = serde_json::json!(locator).to_string();
            if let Err(error) = self.ledger.keep_locator(&self.agent, keys, &json).await {
                tracing::warn!("a conversation could not be remembered: {error}");
            }
        })
    }
}
