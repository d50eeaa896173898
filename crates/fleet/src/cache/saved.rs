//! Carries a cache across a restart, or from a server to a client.

use std::{collections::HashSet, time::Duration};

use a2ax_client::rt;
use a2ax_proto::{AgentCard, Event, Task, Timestamp};
use serde::{Deserialize, Serialize};

use super::{Cache, Key, entry::TaskEntry, slot::Content};

/// How long changes are gathered before they are saved.
const SAVE_AFTER: Duration = Duration::from_millis(250);

/// A copy of a cache's entries, for `serde_json`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Saved {
    entries: Vec<SavedEntry>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct SavedEntry {
    key: Key,
    confirmed_at: Timestamp,
    invalidated: bool,
    card: Option<AgentCard>,
    task: Option<Task>,
    /// The artifacts that the task lists without their content.
    evicted: Vec<String>,
}

impl Cache {
    /// Copies every entry, with its age.
    pub fn dehydrate(&self) -> Saved {
        let now = Timestamp::now();
        let entries = self.slots().into_iter().filter_map(|(key, slot)| {
            let state = slot.state.lock();
            let confirmed_at = now.checked_sub(state.age()).unwrap_or_default();
            let entry = SavedEntry {
                key,
                confirmed_at,
                invalidated: state.invalidated,
                card: None,
                task: None,
                evicted: Vec::new(),
            };
            match &state.content {
                Content::Empty => None,
                Content::Card { card, .. } => Some(SavedEntry { card: Some(AgentCard::clone(card)), ..entry }),
                Content::Task(cached) => {
                    let evicted =
                        cached.task.artifacts.iter().zip(&cached.artifact_meta).filter(|(_, meta)| meta.evicted);
                    let evicted = evicted.map(|(artifact, _)| artifact.artifact_id.clone()).collect();
                    Some(SavedEntry { task: Some(cached.task.clone()), evicted, ..entry })
                }
            }
        });
        Saved { entries: entries.collect() }
    }

    /// Adds the saved entries that this cache lacks. They are as old as they were, plus the time since.
    pub fn hydrate(&self, saved: Saved) {
        for SavedEntry { key, confirmed_at, invalidated, card, task, evicted } in saved.entries {
            self.change(&self.slot(&key), |state| {
                match (&state.content, card, task) {
                    (Content::Empty, Some(card), _) => state.set_card(card.into()),
                    (Content::Empty, _, Some(task)) => {
                        let evicted: HashSet<_> = evicted.into_iter().collect();
                        let mut entry = Box::<TaskEntry>::default();
                        entry.write(Event::Task(task));
                        entry.evict(|artifact, _| evicted.contains(&artifact.artifact_id));
                        state.content = Content::Task(entry);
                    }
                    _ => return,
                }
                state.confirm(Timestamp::now().duration_since(confirmed_at).try_into().unwrap_or_default());
                state.invalidated = invalidated;
            });
        }
        self.sweep_if_due();
    }

    /// Gives `save` a copy a quarter of a second after each run of changes begins. Spawn it; it
    /// ends only if `save` fails.
    pub async fn persist<E, F: Future<Output = Result<(), E>>>(
        self,
        mut save: impl FnMut(Saved) -> F,
    ) -> Result<(), E> {
        let mut changed = self.inner.changed.subscribe();
        changed.mark_changed();
        while changed.changed().await.is_ok() {
            rt::sleep(SAVE_AFTER).await;
            changed.mark_unchanged();
            save(self.dehydrate()).await?;
        }
        Ok(())
    }
}
