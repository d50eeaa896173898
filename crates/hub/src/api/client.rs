//! A client for a hub's catalogue, inbox, audit and search.

use a2ax_client::{Client, Error};
use a2ax_proto::{
    Part, Task,
    approval::{AuditEntry, Decision},
    codec,
};
use serde::{Serialize, de::DeserializeOwned};

use super::{Approve, Catalogue, Deny, Listing};
use crate::{AuditPage, Found, Prompt, PromptPage, Search};

const PAGE_SIZE: usize = 100;
/// So that a server that never ends its list cannot fill memory.
const MAX_PAGES: usize = 10_000;

/// Calls a hub's catalogue and inbox.
#[derive(Clone, Debug)]
pub struct HubClient(Client);

impl HubClient {
    /// The client's address is the hub's own, without `/agents/NAME`.
    pub fn new(client: Client) -> Self {
        Self(client)
    }

    /// The agents that these credentials may use, by name.
    pub async fn agents(&self) -> Result<Vec<Listing>, Error> {
        Ok(self.get::<Catalogue>("agents", &[]).await?.agents)
    }

    /// All that waits for a decision, the longest waiting first.
    pub async fn approvals(&self) -> Result<Vec<Prompt>, Error> {
        let mut prompts = Vec::new();
        let mut token = String::new();
        for _ in 0..MAX_PAGES {
            let page: PromptPage =
                self.get("approvals", &[("pageSize", PAGE_SIZE.to_string()), ("pageToken", token)]).await?;
            prompts.extend(page.prompts);
            let Some(next) = page.next_page_token else { return Ok(prompts) };
            token = next;
        }
        Err(Error::Malformed(codec::Malformed::Shape("its list of approvals has no end".into())))
    }

    /// Carries a decision out, as [`Inbox::decide`](crate::Inbox::decide) does. Of an answer, only the parts are sent.
    pub async fn decide(&self, id: &str, decision: Decision) -> Result<Task, Error> {
        match decision {
            Decision::Approve { arguments } => {
                self.post(id, "approve", &Approve { arguments, ..Approve::default() }).await
            }
            // The hub would take a body without parts for an approval.
            Decision::Allow(answer) if answer.parts.is_empty() => Err(Error::Setting("an answer needs a part".into())),
            Decision::Allow(answer) => self.approve(id, answer.parts).await,
            Decision::Deny(reason) => self.deny(id, &reason).await,
            _ => Err(Error::Setting("a hub's approval can only be approved, answered or denied".into())),
        }
    }

    /// Answers with these parts, or approves if there are none. Gives the task once its agent has taken the answer.
    pub async fn approve(&self, id: &str, parts: Vec<Part>) -> Result<Task, Error> {
        self.post(id, "approve", &Approve { parts, ..Approve::default() }).await
    }

    /// Declines the tool calls at the agent if it takes that, and otherwise cancels the task.
    pub async fn deny(&self, id: &str, reason: &str) -> Result<Task, Error> {
        self.post(id, "deny", &Deny { reason: reason.to_owned() }).await
    }

    /// The newest `limit` entries of the audit, newest first.
    pub async fn audit(&self, limit: usize) -> Result<Vec<AuditEntry>, Error> {
        let mut entries = Vec::new();
        let mut before = String::new();
        for _ in 0..MAX_PAGES {
            let page: AuditPage = self.get("audit", &[("pageSize", PAGE_SIZE.to_string()), ("before", before)]).await?;
            entries.extend(page.entries);
            match page.next {
                Some(next) if entries.len() < limit => before = next.to_string(),
                _ => break,
            }
        }
        entries.truncate(limit);
        Ok(entries)
    }

    /// A page of the tasks and direct replies that match, among those that these credentials may see.
    pub async fn search(&self, search: &Search) -> Result<Found, Error> {
        self.get("search", &search.query()).await
    }

    async fn get<T: DeserializeOwned>(&self, name: &str, query: &[(&str, String)]) -> Result<T, Error> {
        read(&self.0.request(&["api", name], query, None).await?)
    }

    async fn post(&self, id: &str, verb: &str, body: &impl Serialize) -> Result<Task, Error> {
        let body = serde_json::to_vec(body).map_err(|error| Error::Setting(error.to_string()))?;
        read(&self.0.request(&["api", "approvals", id, verb], &[], Some(body.into())).await?)
    }
}

fn read<T: DeserializeOwned>(body: &[u8]) -> Result<T, Error> {
    codec::Bounds::default().read(body).map_err(Error::Malformed)
}
