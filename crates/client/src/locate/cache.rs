//! The locators that a client remembers.

use std::{
    collections::{HashMap, VecDeque},
    sync::{Arc, Mutex},
};

use super::{Locator, LocatorStore};
use crate::{lock, rt};

/// How many locators are kept in memory. A task and its conversation take one each.
const MAX_RECENT: usize = 20_000;
/// The agent chooses the ids, so their size is bounded as well as their number.
const MAX_ID_BYTES: usize = 1024;

/// The newest locators, in front of the application's store.
///
/// Calls to the store are spawned. An application may leave a watch unpolled while it uses the same
/// store, and would deadlock if that watch were holding or queueing for the store's lock.
pub(crate) struct LocatorCache {
    recent: Mutex<Recent>,
    store: Option<Arc<dyn LocatorStore>>,
}

#[derive(Default)]
struct Recent {
    by_key: HashMap<String, Locator>,
    oldest_first: VecDeque<String>,
}

impl Recent {
    fn insert(&mut self, key: &str, locator: &Locator) {
        if self.by_key.insert(key.to_owned(), locator.clone()).is_some() {
            return;
        }
        self.oldest_first.push_back(key.to_owned());
        if self.oldest_first.len() > MAX_RECENT
            && let Some(oldest) = self.oldest_first.pop_front()
        {
            self.by_key.remove(&oldest);
        }
    }
}

impl LocatorCache {
    pub fn new(store: Option<Arc<dyn LocatorStore>>) -> Self {
        Self { recent: Mutex::default(), store }
    }

    pub async fn find(&self, key: &str) -> Option<Locator> {
        let recent = lock(&self.recent).by_key.get(key).cloned();
        if recent.is_some() {
            return recent;
        }
        let store = self.store.clone()?;
        let wanted = key.to_owned();
        let stored = rt::spawn(async move { store.find(&wanted).await }).await.ok()??;
        lock(&self.recent).insert(key, &stored);
        Some(stored)
    }

    /// Keeps a locator unless a concurrent call was first, and gives the one that counts.
    pub async fn keep_first(&self, key: String, locator: Locator) -> Locator {
        if !fits(&key, &locator) {
            return locator;
        }
        {
            let mut recent = lock(&self.recent);
            if let Some(first) = recent.by_key.get(&key) {
                return first.clone();
            }
            recent.insert(&key, &locator);
        }
        self.save(vec![key], locator.clone()).await;
        locator
    }

    pub async fn keep(&self, mut keys: Vec<String>, locator: &Locator) {
        keys.retain(|key| fits(key, locator));
        for key in &keys {
            lock(&self.recent).insert(key, locator);
        }
        self.save(keys, locator.clone()).await;
    }

    async fn save(&self, keys: Vec<String>, locator: Locator) {
        if let Some(store) = self.store.clone()
            && !keys.is_empty()
        {
            rt::spawn(async move { store.keep(&keys, &locator).await }).await.ok();
        }
    }
}

fn fits(key: &str, locator: &Locator) -> bool {
    key.len() + locator.context_id.as_ref().map_or(0, String::len) <= MAX_ID_BYTES
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn only_the_newest_locators_and_no_huge_ones_are_remembered() {
        let cache = LocatorCache::new(None);
        let mut keys: Vec<_> = (0..=MAX_RECENT).map(|number| number.to_string()).collect();
        let huge = "x".repeat(MAX_ID_BYTES + 1);
        keys.push(huge.clone());
        cache.keep(keys, &Locator::default()).now_or_never();

        let is_known = |key: &str| cache.find(key).now_or_never().flatten().is_some();
        assert_eq!([is_known("0"), is_known("1"), is_known(&huge)], [false, true, false]);
    }
}
