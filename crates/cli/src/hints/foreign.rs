//! Recognizes a failure by the words in its message. No other file does that.
//!
//! The words are a third party's, and are all that there is to go by: hyper keeps the kinds of its
//! errors private, an OAuth2 issuer gives its reason as text, and many agents use one error code for everything.
//! If the words change, a user only gets a more general hint.

use std::{error::Error, iter};

/// The message of a library below the client, of an issuer, or of an agent.
pub struct Words(String);

impl Words {
    pub fn of(message: &str) -> Self {
        Self(message.to_lowercase())
    }

    /// The innermost cause has the library's own message.
    pub fn of_cause(cause: &(dyn Error + 'static)) -> Self {
        let innermost = iter::successors(Some(cause), |&error| error.source()).last().unwrap_or(cause);
        Self::of(&innermost.to_string())
    }

    fn has_any(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.0.contains(phrase))
    }

    /// hyper says this of a reply that is not HTTP/1.
    pub fn is_not_http(&self) -> bool {
        self.has_any(&["invalid http version"])
    }

    /// These come only after a reply has begun, so the port does speak the protocol.
    pub fn broke_within_a_reply(&self) -> bool {
        self.has_any(&["the stream ended", "eof during chunk", "before message length"])
    }

    /// The cure for an issuer's refusal, by the codes of RFC 6749 and RFC 8707 and by Auth0's words.
    pub fn token_cure(&self) -> &'static str {
        if self.has_any(&["invalid_scope"]) {
            "ask for a scope that the client has with --oauth-scope SCOPE"
        } else if self.has_any(&["invalid_target"]) {
            "name the agent as the issuer knows it, with --oauth-resource URI or --oauth-audience AUDIENCE"
        } else if self.has_any(&["audience"]) {
            "name the agent as the issuer knows it, with --oauth-audience AUDIENCE"
        } else {
            "check --oauth-client-id, --oauth-client-secret and --oauth-token-url"
        }
    }

    pub fn demands_a_webhook(&self) -> bool {
        let is_about_one = self.has_any(&["webhook"]) || (self.has_any(&["push"]) && self.has_any(&["notification"]));
        is_about_one && self.has_any(&["required", "requires", "missing", "must be provided"])
    }

    /// Issuers without RFC 8707 have no code for refusing its parameter.
    pub fn names_a_resource(&self) -> bool {
        self.has_any(&["'resource'", "resource parameter", "audience"])
    }

    pub fn names_a_scope(&self) -> bool {
        self.has_any(&["scope"])
    }

    /// The cure for a refusal whose error code says nothing.
    pub fn refusal_cure(&self) -> Option<&'static str> {
        if self.has_any(&["pushes only to public addresses"]) {
            Some("give a public webhook, or start the agent with --allow-push-to HOST")
        } else if self.has_any(&["tenant"]) {
            Some("name a tenant that the agent has with --tenant NAME, or leave that flag out")
        } else if self.has_any(&["https"]) && self.has_any(&["http request"]) {
            Some("write https:// before the address")
        } else {
            None
        }
    }
}
