//! Finds a chat's conversation, and notes where each reply leaves it.
//!
//! A bookmark is a record in the store, in its caller's scope, so every replica has it. It is kept under the digest of
//! the history that the chat's next request will have, or under the conversation's id if a header gives that.

use std::collections::VecDeque;

use a2ax_proto::{Json, Part, ProtocolError};
use a2ax_store::{ConversationUpdate, Exchange, Scope};
use http::StatusCode;
use serde::{Deserialize, Serialize};

use super::{
    digest::Digest,
    error::ChatError,
    question::ShownQuestion,
    request::{Chat, ChatMessage, Speaker},
    sender::Sender,
    unavailable,
};
use crate::{Hub, inbox::store_failure};

/// How many of a chat's last replies are tried. One that the person stopped has no bookmark.
const REPLIES_TRIED: usize = 4;

/// It is stored as JSON, so its keys never change.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
enum Bookmark {
    One {
        context_id: String,
        /// The question that the last reply put.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        question: Option<ShownQuestion>,
    },
    /// Several conversations have had this history.
    Several { has_question: bool },
}

/// Where a chat stands.
#[derive(Debug, Default)]
pub(super) struct Place {
    /// `None` for a chat that is not known, which opens a conversation.
    pub context_id: Option<String>,
    pub question: Option<ShownQuestion>,
    /// How many of the chat's earlier messages the conversation has had.
    pub known: usize,
    /// The conversation's newest task or direct reply.
    pub newest: Option<Exchange>,
}

/// The bookmarks of one request's chat.
pub(super) struct Bookmarks {
    hub: Hub,
    scope: Scope,
    /// The digest of the chat so far, if its history is what it is known by.
    history: Option<Digest>,
    had_question: bool,
}

impl Bookmarks {
    pub async fn open(hub: &Hub, scope: &Scope, sender: &Sender, chat: &Chat) -> Result<(Self, Place), ChatError> {
        let mut bookmarks = Self { hub: hub.clone(), scope: scope.clone(), history: None, had_question: false };
        let is_stranger = sender.caller.is_shared();
        let mut place = match &sender.conversation {
            // Among strangers only an id that the hub has issued leads anywhere, and anyone can make up a history.
            Some(id) if !is_stranger || uuid::Uuid::try_parse(id).is_ok() => bookmarks.find_by_id(id, chat).await?,
            _ if is_stranger => Place::default(),
            _ => bookmarks.find_by_history(sender, chat).await?,
        };
        if let Some(context_id) = &place.context_id {
            place.newest = hub.store().turns(scope, context_id, None, 1).await.map_err(unavailable)?.pop();
        }
        if let Some(newest) = &place.newest {
            place.known += bookmarks.delivered_among(&chat.earlier[place.known..], newest).await?;
        }
        // Replies that the conversation cannot account for came from elsewhere. An open question has its own check.
        let has_foreign_reply = place.known < through_last_reply(&chat.earlier);
        if bookmarks.history.is_some() && has_foreign_reply && place.question.is_none() {
            place = Place::default();
        }
        bookmarks.had_question = place.question.is_some();
        Ok((bookmarks, place))
    }

    /// How many of the messages after a bookmark the conversation has had all the same: those up to its newest one,
    /// and what came of that one's reply before it was stopped. An agent might act again on a message that it got again.
    async fn delivered_among(&self, later: &[ChatMessage], newest: &Exchange) -> Result<usize, ChatError> {
        if later.is_empty() {
            return Ok(0);
        }
        let reader = self.hub.server().reader(&self.scope.caller);
        let outline = reader.load_outline(&newest.key).await.map_err(unavailable)?;
        let Some(input) = outline.as_ref().and_then(|outline| outline.input.as_ref()) else { return Ok(0) };
        let Some(text) = input.message.parts.iter().rev().find_map(Part::as_text) else { return Ok(0) };
        let sent = ChatMessage { text: text.to_owned(), ..ChatMessage::default() };
        let words = sent.own_words();
        let is_that = |message: &ChatMessage| message.speaker == Speaker::User && message.own_words() == words;
        let Some(at) = later.iter().rposition(is_that) else { return Ok(0) };
        let has_reply = later.get(at + 1).is_some_and(ChatMessage::is_reply);
        Ok(at + 1 + usize::from(has_reply))
    }

    async fn find_by_id(&self, id: &str, chat: &Chat) -> Result<Place, ChatError> {
        let question = match self.read(key_of_conversation(id)).await? {
            Some(Bookmark::One { question, .. }) => question,
            _ => None,
        };
        let is_new =
            !chat.earlier.is_empty() && !self.hub.store().has_context(&self.scope, id).await.map_err(unavailable)?;
        let known = if is_new { 0 } else { through_last_reply(&chat.earlier) };
        Ok(Place { context_id: Some(id.to_owned()), question, known, newest: None })
    }

    /// Tries all the earlier messages, and then those up to each of the last replies.
    async fn find_by_history(&mut self, sender: &Sender, chat: &Chat) -> Result<Place, ChatError> {
        let replied = through_last_reply(&chat.earlier);
        let mut history = Digest::new("chat history");
        history.add(&sender.claimed_user);
        let mut candidates = VecDeque::new();
        for (length, message) in (1..).zip(&chat.earlier) {
            history.add_words(message);
            if message.is_reply() || length == chat.earlier.len() {
                candidates.push_front((length, history.clone()));
                candidates.truncate(REPLIES_TRIED + 1);
            }
        }
        history.add_words(&chat.last);
        self.history = Some(history);
        for (known, key) in candidates {
            match self.read(key).await? {
                Some(Bookmark::One { context_id, question }) => {
                    return Ok(Place { context_id: Some(context_id), question, known, newest: None });
                }
                Some(Bookmark::Several { has_question: true }) if known >= replied => return Err(asks_in_several()),
                Some(Bookmark::Several { .. }) => break,
                None => {}
            }
        }
        Ok(Place::default())
    }

    /// Notes a reply. It gives a line that must be added to it, if it would not be known by its words alone.
    pub async fn note(
        &self,
        context_id: &str,
        reply: &str,
        question: Option<ShownQuestion>,
    ) -> Result<Option<String>, ProtocolError> {
        let asks = question.is_some();
        let reference = question.as_ref().map(ShownQuestion::reference);
        let ours = Bookmark::One { context_id: context_id.to_owned(), question };
        if asks || self.had_question {
            self.write(key_of_conversation(context_id), ConversationUpdate::Set, &ours).await?;
        }
        let Some(history) = &self.history else { return Ok(None) };
        let key_after = |reply: &str| {
            let mut key = history.clone();
            key.add_words(&ChatMessage { speaker: Speaker::Assistant, text: reply.to_owned(), files: Vec::new() });
            key
        };
        let key = key_after(reply);
        let first = self.write(key.clone(), ConversationUpdate::SetIfUnset, &ours).await?;
        let first_question = match first {
            None => return Ok(None),
            Some(first) if first == ours => return Ok(None),
            Some(Bookmark::Several { .. }) if !asks => return Ok(None),
            Some(Bookmark::Several { .. }) => None,
            Some(Bookmark::One { question, .. }) => question,
        };
        // A chat that is held every day asks the same each time. Its question could otherwise be answered only once.
        if let Some(reference) = reference
            && !self.is_waiting(first_question.as_ref()).await?
        {
            self.write(key_after(&format!("{reply}{reference}")), ConversationUpdate::SetIfUnset, &ours).await?;
            return Ok(Some(reference));
        }
        let several = Bookmark::Several { has_question: asks || first_question.is_some() };
        self.write(key, ConversationUpdate::Set, &several).await?;
        Ok(None)
    }

    async fn is_waiting(&self, question: Option<&ShownQuestion>) -> Result<bool, ProtocolError> {
        let Some(question) = question else { return Ok(false) };
        let reader = self.hub.server().reader(&self.scope.caller);
        let outline = reader.load_outline(&self.scope.task(&*question.task_id)).await.map_err(store_failure)?;
        Ok(outline.is_some_and(|outline| question.is_asked_by(&outline.task)))
    }

    async fn read(&self, key: Digest) -> Result<Option<Bookmark>, ChatError> {
        let record = self.hub.store().conversation(&self.scope, &record_id(key)).await.map_err(unavailable)?;
        Ok(record.and_then(|record| record.state?.parse().ok()))
    }

    /// Gives the bookmark that is there afterwards.
    async fn write(
        &self,
        key: Digest,
        update: fn(Json) -> ConversationUpdate,
        bookmark: &Bookmark,
    ) -> Result<Option<Bookmark>, ProtocolError> {
        // Nothing in a bookmark can fail to be written as JSON.
        let update = update(Json::new(bookmark).unwrap_or_default());
        let state = self.hub.store().update_conversation(&self.scope, &record_id(key), update).await;
        Ok(state.map_err(store_failure)?.and_then(|state| state.parse().ok()))
    }
}

/// How many messages there are up to and including the last reply that has words.
fn through_last_reply(messages: &[ChatMessage]) -> usize {
    messages.iter().rposition(ChatMessage::is_reply).map_or(0, |at| at + 1)
}

fn key_of_conversation(id: &str) -> Digest {
    let mut key = Digest::new("chat conversation");
    key.add(id);
    key
}

/// No caller can give a context an id with a control character.
fn record_id(key: Digest) -> String {
    format!("\u{1f}chat:{}", key.hex())
}

fn asks_in_several() -> ChatError {
    let why = "this chat's messages fit several conversations, so it answers the question of none; \
               start a new chat, or answer in the dashboard. The header X-Conversation-Id prevents this";
    ChatError::new(StatusCode::CONFLICT, "ambiguous_history", why).about("messages")
}
