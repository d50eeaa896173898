//! The current OAuth2 token, renewed early and once for all callers.

use std::{sync::Mutex, time::Duration};

use secrecy::{ExposeSecret, SecretString};
use url::Url;

use super::{
    ClientAuthMethod, ClientCredentials,
    grant::{EndpointSource, Grant},
    issuer::{Issued, Metadata, TokenEndpoint, TokenFailure},
};
use crate::{
    Error, address, lock,
    net::Http,
    rt::{Instant, timeout},
    single_flight::SingleFlight,
};

const ISSUER_TIMEOUT: Duration = Duration::from_secs(30);
/// Some platforms refuse a token that has only a minute left.
const RENEW_BEFORE_EXPIRY: Duration = Duration::from_secs(300);

/// Refuses an address that the credentials were not given for.
type HostCheck<'a> = &'a (dyn Fn(&Url) -> Result<(), Error> + Sync);

pub(super) struct TokenCache {
    client: ClientCredentials,
    token_url: Option<Url>,
    current: Mutex<Option<Token>>,
    renewal: SingleFlight<(Grant, Result<SecretString, TokenFailure>)>,
}

struct Token {
    value: SecretString,
    grant: Grant,
    auth_method: ClientAuthMethod,
    renew_at: Option<Instant>,
}

impl TokenCache {
    pub fn new(client: ClientCredentials) -> Result<Self, Error> {
        let token_url = client.token_url.as_deref().map(address::parse).transpose()?;
        Ok(Self { client, token_url, current: Mutex::new(None), renewal: SingleFlight::new() })
    }

    /// The token endpoint that the user gave.
    pub fn token_url(&self) -> Option<&Url> {
        self.token_url.as_ref()
    }

    /// The scopes that the user gave.
    pub fn scopes(&self) -> &[String] {
        &self.client.scopes
    }

    pub async fn get(
        &self,
        grant: &Grant,
        http: &dyn Http,
        check: HostCheck<'_>,
    ) -> Result<SecretString, TokenFailure> {
        loop {
            if let Some(token) = self.fresh(grant) {
                return Ok(token);
            }
            // Boxed so that every call's future does not carry room for a renewal.
            let renewal = self.renewal.run(async { (grant.clone(), self.renew(grant, http, check).await) });
            let (renewed, result) = Box::pin(renewal).await;
            // The renewal that this caller joined may have been for other scopes.
            if renewed.serves(grant) {
                return result;
            }
        }
    }

    /// Marks a refused token for renewal, unless another caller has renewed it already.
    pub fn forget(&self, refused: &SecretString) {
        if let Some(token) = lock(&self.current).as_mut()
            && token.value.expose_secret() == refused.expose_secret()
        {
            token.renew_at = Some(Instant::now());
        }
    }

    pub fn latest(&self) -> Option<SecretString> {
        lock(&self.current).as_ref().map(|token| token.value.clone())
    }

    fn fresh(&self, wanted: &Grant) -> Option<SecretString> {
        let current = lock(&self.current);
        let token = current.as_ref()?;
        let is_fresh = token.renew_at.is_none_or(|at| Instant::now() < at);
        (is_fresh && token.grant.serves(wanted)).then(|| token.value.clone())
    }

    async fn renew(&self, grant: &Grant, http: &dyn Http, check: HostCheck<'_>) -> Result<SecretString, TokenFailure> {
        if let Some(token) = self.fresh(grant) {
            return Ok(token);
        }
        let asked_at = Instant::now();
        let Ok(issued) = timeout(ISSUER_TIMEOUT, self.request(grant, http, check)).await else {
            let (EndpointSource::User(url) | EndpointSource::Card(url) | EndpointSource::Metadata(url)) = &grant.source;
            return Err(TokenFailure::no_reply(url, Error::TimedOut(ISSUER_TIMEOUT)));
        };
        let Issued { token, lifetime, auth_method } = issued?;
        let renew_at = lifetime.and_then(|lifetime| asked_at.checked_add(usable_for(lifetime)));
        *lock(&self.current) = Some(Token { value: token.clone(), grant: grant.clone(), auth_method, renew_at });
        Ok(token)
    }

    /// Asks the issuer for a token. The client secret is a credential too, so an address from the card,
    /// or from a document that the card points to, must pass the host check.
    async fn request(&self, grant: &Grant, http: &dyn Http, check: HostCheck<'_>) -> Result<Issued, TokenFailure> {
        let (url, first_guess) = match &grant.source {
            EndpointSource::User(url) => (url.clone(), ClientAuthMethod::Basic),
            EndpointSource::Card(url) => {
                check(url)?;
                (url.clone(), ClientAuthMethod::Basic)
            }
            EndpointSource::Metadata(url) => {
                check(url)?;
                let metadata = Metadata::fetch(url, http).await?;
                check(&metadata.token_endpoint)?;
                (metadata.token_endpoint, metadata.auth_method)
            }
        };
        let worked_before = lock(&self.current).as_ref().map(|token| token.auth_method);
        let endpoint = TokenEndpoint { url: &url, client: &self.client, http };
        endpoint.request(grant.scopes.as_deref().unwrap_or_default(), worked_before.unwrap_or(first_guess)).await
    }
}

fn usable_for(lifetime: Duration) -> Duration {
    lifetime.saturating_sub(RENEW_BEFORE_EXPIRY).max(lifetime / 4)
}
