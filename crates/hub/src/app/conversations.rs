//! The topic that lists conversations, across the agents and callers that a user may see.

use std::collections::HashMap;

use a2ax_proto::ProtocolError;
use a2ax_store::{ConversationCursor, ConversationQuery, Exchange};

use super::{
    search::given,
    summaries::{Summaries, cut_to_page, invalid_cursor, page_size},
    wire::{self, ConversationFilter, ConversationSummary},
};
use crate::{Hub, HubUser, inbox::store_failure};

pub struct Conversations {
    filter: ConversationFilter,
    summaries: Summaries,
}

impl Conversations {
    pub fn new(filter: ConversationFilter) -> Self {
        Self { filter, summaries: Summaries::default() }
    }

    pub async fn page(&mut self, hub: &Hub, user: &HubUser) -> Result<wire::Conversations, ProtocolError> {
        let filter = &self.filter;
        let limit = page_size(filter.limit);
        let query = ConversationQuery {
            owners: user.owners(given(&filter.agent), given(&filter.caller), filter.mine),
            after: given(&filter.after)
                .map(|after| cursor_in(after).ok_or_else(|| invalid_cursor("after")))
                .transpose()?,
            limit: limit + 1,
        };
        let mut listed = hub.store().conversations(query).await.map_err(store_failure)?;
        let next =
            cut_to_page(&mut listed, limit).map(|last| format!("{}.{}", last.cursor.number, last.cursor.updated));

        // Most conversations have one turn, which is read only once.
        let mut ends = Vec::from_iter(listed.iter().flat_map(|listed| [listed.first.clone(), listed.latest.clone()]));
        ends.dedup();
        let rows = self.summaries.rows(hub, user, ends.clone()).await?;
        let rows = HashMap::<_, _>::from_iter(ends.into_iter().map(|end| end.key).zip(rows));
        let row_of = |end: &Exchange| Some(rows.get(&end.key)?.as_ref()?.task.clone());
        let mut conversations = Vec::new();
        for listed in listed {
            let (Some(first), Some(latest)) = (row_of(&listed.first), row_of(&listed.latest)) else { continue };
            conversations.push(ConversationSummary {
                id: listed.cursor.number.to_string(),
                agent: first.agent,
                tenant: first.tenant,
                caller: first.caller,
                context_id: listed.context_id.to_string(),
                title: first.title,
                turns: listed.turns,
                created_at: first.created_at,
                updated_at: latest.updated_at.clone(),
                latest,
            });
        }
        let indexing = hub.store().has_backlog().await.map_err(store_failure)?;
        Ok(wire::Conversations { conversations, next, indexing })
    }
}

fn cursor_in(text: &str) -> Option<ConversationCursor> {
    let (number, updated) = text.split_once('.')?;
    Some(ConversationCursor { updated: updated.parse().ok()?, number: number.parse().ok()? })
}
