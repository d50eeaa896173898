//! The shared locator of one conversation. Calls carry it, and their replies update it.

use std::sync::{Arc, Mutex};

use http::{HeaderMap, HeaderName};
use url::Url;

use super::{Locator, Session, session::KNOWN_HEADERS};
use crate::{Client, Error, lock, net::redact_with};

/// One conversation's [`Locator`], for [`Client::within`]. Clones share it.
#[derive(Clone, Debug, Default)]
pub struct Conversation(Arc<Mutex<Locator>>);

impl Conversation {
    /// Goes on from a stored locator.
    pub fn new(locator: Locator) -> Self {
        Self(Arc::new(Mutex::new(locator)))
    }

    /// The locator as it is now.
    pub fn locator(&self) -> Locator {
        lock(&self.0).clone()
    }

    pub(crate) fn has_session(&self) -> bool {
        lock(&self.0).session.is_some()
    }

    pub(crate) fn set_context_id(&self, context_id: &str) {
        lock(&self.0).context_id = Some(context_id.to_owned());
    }

    pub(crate) fn ensure_session(&self, header: &HeaderName, url: &Url) {
        let session = &mut lock(&self.0).session;
        if !session.as_ref().is_some_and(|session| session.is_reached_from(url)) {
            *session = Some(Session::new(header, url));
        }
    }

    /// Adds the session to a request's headers, unless the user has fixed that header. Gives the
    /// headers in which the reply may name the session.
    pub(crate) fn attach(&self, url: &Url, headers: &mut HeaderMap) -> Vec<HeaderName> {
        let mut locator = lock(&self.0);
        let session = locator.session.as_ref().filter(|session| session.is_at(url));
        let Some((name, value)) = session.and_then(Session::to_header) else {
            return KNOWN_HEADERS.iter().filter(|name| !headers.contains_key(*name)).cloned().collect();
        };
        if headers.contains_key(&name) {
            locator.session = None;
            return Vec::new();
        }
        headers.insert(&name, value);
        vec![name]
    }

    /// Takes the session id out of what a host said in an error.
    pub(crate) fn redact(&self, mut error: Error) -> Error {
        if let Some(session) = &lock(&self.0).session {
            redact_with(&mut error, |text| session.redact(text));
        }
        error
    }

    /// Takes the session that a reply names. A refusal counts too, so that a retry stays in its session.
    pub(crate) fn take_session(&self, url: &Url, via: Option<&Url>, names: &[HeaderName], reply: &HeaderMap) {
        let named = names.iter().find_map(|name| Session::from_reply(name, reply.get(name)?, url, via));
        if named.is_some() {
            lock(&self.0).session = named;
        }
    }
}

impl Client {
    /// The same client, with all its calls in this conversation. It neither uses nor adds to the
    /// locators that the client remembers, so ids that an agent repeats cannot mix two conversations.
    #[must_use]
    pub fn within(&self, conversation: &Conversation) -> Self {
        let mut client = self.with_context(|context| {
            context.values.insert(conversation.clone());
        });
        if conversation.has_session() {
            // Tasks of other sessions cannot be read from this one, so they tell nothing about polling.
            client.retention = Arc::default();
        }
        client
    }

    /// A new session, if the agent's host is known to route by one. A send makes its own, so this
    /// is only for storing a session before its first message leaves.
    pub async fn new_session(&self) -> Result<Option<Session>, Error> {
        let route = self.transport.route().await?;
        Ok(self.transport.session_header(&route).map(|header| Session::new(&header, &route.endpoint().url)))
    }
}
