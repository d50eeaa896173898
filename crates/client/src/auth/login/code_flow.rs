//! The authorization-code flow with PKCE, whose redirect comes back to a port on this machine (RFC 8252).

use std::{
    borrow::Cow,
    collections::HashMap,
    net::{IpAddr, Ipv4Addr},
    time::Duration,
};

use axum::Router;
use http::{StatusCode, Uri, header};
use oauth2::{AuthUrl, AuthorizationCode, CsrfToken, PkceCodeChallenge, RedirectUrl, TokenUrl};
use tokio::{net::TcpListener, sync::mpsc};
use url::{Host, Url, form_urlencoded};

use super::{
    Attempt, Login, LoginError,
    endpoints::Metadata,
    requests::{self, TokenReply},
};
use crate::{Error, rt};

const ANY_PORT: &str = "http://127.0.0.1:0/callback";
const TIME_TO_SIGN_IN: Duration = Duration::from_secs(600);

/// The parameters that the browser brings back.
type Answer = HashMap<String, String>;

pub(super) struct Callback {
    pub uri: RedirectUrl,
    listener: TcpListener,
}

impl Callback {
    pub async fn listen(login: &Login) -> Result<Self, Error> {
        // An issuer compares the text with the registered one, so it is not normalized.
        let given = RedirectUrl::new(login.redirect_uri.as_deref().unwrap_or(ANY_PORT).trim().to_owned()).ok();
        let Some(mut uri) = given.filter(|uri| uri.url().scheme() == "http" && requests::is_loopback(uri.url())) else {
            let why = "the redirect URI must be http on this machine, as in http://localhost:8400/callback";
            return Err(Error::Setting(why.into()));
        };
        let ip: IpAddr = match uri.url().host() {
            Some(Host::Ipv4(ip)) => ip.into(),
            Some(Host::Ipv6(ip)) => ip.into(),
            _ => Ipv4Addr::LOCALHOST.into(),
        };
        let port = uri.url().port().unwrap_or(0);
        let failed = |why: std::io::Error| {
            Error::Setting(format!("cannot listen on port {port} for the browser's redirect: {why}"))
        };
        let listener = TcpListener::bind((ip, port)).await.map_err(failed)?;
        if port == 0 {
            let mut url = uri.url().clone();
            // An http URL always takes a port.
            let _ = url.set_port(Some(listener.local_addr().map_err(failed)?.port()));
            uri = RedirectUrl::from_url(url);
        }
        Ok(Self { uri, listener })
    }

    /// Any page or program can call this port, so a request without the state is refused and ends nothing.
    async fn answer(self, state: CsrfToken) -> Result<Answer, LoginError> {
        let (sender, mut answers) = mpsc::channel(1);
        let until_answered = sender.clone();
        let path = self.uri.url().path().to_owned();
        let take = async move |uri: Uri| {
            let query = uri.query().unwrap_or_default();
            let answer: Answer = form_urlencoded::parse(query.as_bytes()).into_owned().collect();
            let has_the_state = answer.get("state").is_some_and(|given| CsrfToken::new(given.clone()) == state);
            let is_ours = uri.path() == path && has_the_state;
            let (status, text) = if is_ours && sender.try_send(answer).is_ok() {
                (StatusCode::OK, "a2ax has the issuer's answer. You can close this page and go back to the terminal.")
            } else {
                (StatusCode::BAD_REQUEST, "This is not the sign-in that a2ax is waiting for.")
            };
            (status, [(header::CACHE_CONTROL, "no-store"), (header::CONNECTION, "close")], text)
        };
        let server = axum::serve(self.listener, Router::new().fallback(take));
        let server = server.with_graceful_shutdown(async move { until_answered.closed().await });
        let server = rt::spawn(server.into_future());
        let answer = rt::timeout(TIME_TO_SIGN_IN, answers.recv()).await;
        drop(answers);
        // The browser should get its page even if the process is about to end.
        let _ = rt::timeout(Duration::from_secs(1), server).await;
        answer.ok().flatten().ok_or(LoginError::Expired)
    }
}

pub(super) async fn run(attempt: &Attempt<'_>, start: &Url, callback: Callback) -> Result<TokenReply, Error> {
    let redirect = callback.uri.clone();
    let client = attempt.registration.oauth_client().set_auth_uri(AuthUrl::from_url(start.clone()));
    let client = client.set_token_uri(TokenUrl::from_url(attempt.endpoints.token.clone()));
    let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();

    let request = client.authorize_url(CsrfToken::new_random).add_scopes(attempt.oauth_scopes());
    let mut request = request.set_pkce_challenge(challenge).set_redirect_uri(Cow::Borrowed(&redirect));
    for (name, value) in attempt.target() {
        request = request.add_extra_param(name, value);
    }
    if needs_consent(&attempt.scopes, start) {
        request = request.add_extra_param("prompt", "consent");
    }
    let (url, state) = request.url();
    attempt.prompt(url, None);
    let code = code_in(callback.answer(state).await?, &attempt.endpoints.metadata)?;

    let mut request = client.exchange_code(code).set_pkce_verifier(verifier).set_redirect_uri(Cow::Borrowed(&redirect));
    if let Some(resource) = &attempt.resource {
        request = request.add_extra_param("resource", resource);
    }
    request.request_async(&attempt.issuer_http()).await.map_err(requests::failure)
}

/// OpenID Connect ignores `offline_access` unless the person is asked. Microsoft Entra ID does not, and if it is made
/// to ask, it turns away everyone whose administrator consents for them.
fn needs_consent(scopes: &[String], start: &Url) -> bool {
    let is_entra = start.host_str().is_some_and(|host| host.starts_with("login.microsoftonline."));
    !is_entra && scopes.iter().any(|scope| scope == "offline_access")
}

fn code_in(mut answer: Answer, metadata: &Metadata) -> Result<AuthorizationCode, LoginError> {
    let is_from_the_issuer = match answer.get("iss") {
        // A card's flows do not say what the issuer is called.
        Some(issuer) => metadata.issuer.is_empty() || *issuer == metadata.issuer,
        None => metadata.authorization_response_iss_parameter_supported != Some(true),
    };
    if !is_from_the_issuer {
        return Err(LoginError::WrongIssuer(metadata.issuer.clone()));
    }
    if let Some(code) = answer.remove("error") {
        let text = answer.get("error_description").map_or_else(|| code.clone(), |why| format!("{code}: {why}"));
        return Err(LoginError::Refused { code, text });
    }
    let no_code = || LoginError::Refused { code: String::new(), text: "a redirect without a code".into() };
    answer.remove("code").map(AuthorizationCode::new).ok_or_else(no_code)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn consent_is_asked_for_a_refresh_token_except_at_entra() -> Result<(), url::ParseError> {
        let offline = ["offline_access".to_owned()];
        assert!(needs_consent(&offline, &Url::parse("https://issuer.example/auth")?));
        assert!(!needs_consent(&[], &Url::parse("https://issuer.example/auth")?));
        assert!(!needs_consent(&offline, &Url::parse("https://login.microsoftonline.com/t/oauth2/v2.0/authorize")?));
        Ok(())
    }
}
