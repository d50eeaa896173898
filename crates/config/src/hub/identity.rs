//! An upstream's `identity`, and the hub's key for it.

use std::{fs, path::Path};

use a2ax_hub::Identity;
use a2ax_server::{SigningKeys, host::caller_token};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Hosting, ServeError};
use crate::{
    AgentConfig, Error,
    files::{Document, KeyPath},
};

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
pub(super) enum IdentityForm {
    Jwt,
    Header,
}

pub(super) fn read_keys(path: &Path) -> Result<SigningKeys, Error> {
    let pem = fs::read(path).map_err(Error::read(path))?;
    Ok(SigningKeys::from_pem(&pem).map_err(|source| ServeError::IdentityKey { path: path.to_owned(), source })?)
}

/// What a hub has with which to vouch for its callers.
#[derive(Clone, Copy)]
pub(super) struct Vouching<'a> {
    pub hosting: &'a Hosting,
    pub keys: Option<&'a SigningKeys>,
}

impl Vouching<'_> {
    /// `None` means that a mistake was noted, here or at the key's file.
    pub fn identity(
        self,
        form: IdentityForm,
        agent: &str,
        config: &AgentConfig,
        table: &KeyPath,
        document: &mut Document<'_>,
    ) -> Option<Identity> {
        let at = table.join("identity");
        let server = &self.hosting.server;
        if server.no_auth {
            document.note(&at, "with no_auth all callers are one, and the agent would take them for one user");
        }
        let header = match form {
            IdentityForm::Jwt => caller_token::HEADER,
            IdentityForm::Header => Identity::USER_HEADER,
        };
        let fixed =
            config.credentials.headers.iter().map(|header| &header.name).chain(&config.credentials.api_key_header);
        if fixed.chain(&config.session_header).any(|name| name.trim().eq_ignore_ascii_case(header.as_str())) {
            document.note(&at, format_args!("this sets the header {header}, so no other key of the agent may"));
        }
        if let IdentityForm::Header = form {
            return Some(Identity::header());
        }
        if server.identity_key.is_none() {
            document.note(&at, "the hub needs a key to sign with: set server.identity_key, or give --identity-key");
        }
        if server.public_url.is_none() {
            document.note(&at, "a token names the hub as its issuer: set server.public_url, or give --public-url");
        }
        Some(Identity::jwt(self.keys?.clone(), server.public_url.as_ref()?, agent))
    }
}
