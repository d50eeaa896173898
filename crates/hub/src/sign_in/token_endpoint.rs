//! The dashboard's requests for tokens, and to revoke one.

use std::borrow::Cow;

use a2ax_proto::{ErrorKind, Fields, ProtocolError};
use a2ax_server::host::IssuerClient;
use base64::{Engine, prelude::BASE64_STANDARD};
use futures_util::future::BoxFuture;
use http::header;
use oauth2::{
    AuthType, AuthorizationCode, EndpointNotSet, EndpointSet, HttpRequest, HttpResponse, PkceCodeVerifier, RedirectUrl,
    RefreshToken, RequestTokenError, TokenResponse, TokenUrl,
    basic::{BasicClient, BasicErrorResponse, BasicTokenResponse},
    url::{Url, form_urlencoded},
};
use serde::Serialize;
use serde_json::{Value, json};

use super::{RESOURCE, SingleSignOn, unavailable};

/// The codes of RFC 6749 and RFC 8707. An issuer's other words are not repeated, since they may quote a secret.
const ERROR_CODES: [&str; 7] = [
    "invalid_client",
    "invalid_grant",
    "invalid_request",
    "invalid_scope",
    "invalid_target",
    "unauthorized_client",
    "unsupported_grant_type",
];

type Client = BasicClient<EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointSet>;

/// What a page keeps of a sign-in.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Tokens {
    pub access_token: String,
    pub refresh_token: Option<String>,
    /// In seconds.
    pub expires_in: Option<u64>,
}

pub(super) struct TokenEndpoint<'a> {
    sso: &'a SingleSignOn,
    configuration: &'a Fields,
}

impl<'a> TokenEndpoint<'a> {
    pub fn new(sso: &'a SingleSignOn, configuration: &'a Fields) -> Self {
        Self { sso, configuration }
    }

    pub async fn redeem(
        &self,
        code: AuthorizationCode,
        verifier: PkceCodeVerifier,
        redirect: Url,
    ) -> Result<Tokens, ProtocolError> {
        let client = self.client()?;
        let mut request = client.exchange_code(code).set_pkce_verifier(verifier);
        request = request.set_redirect_uri(Cow::Owned(RedirectUrl::from_url(redirect)));
        if let Some(resource) = self.sso.resource() {
            request = request.add_extra_param(RESOURCE, resource);
        }
        tokens_in(request.request_async(self).await)
    }

    pub async fn renew(&self, token: &RefreshToken) -> Result<Tokens, ProtocolError> {
        let client = self.client()?;
        let mut request = client.exchange_refresh_token(token);
        if let Some(resource) = self.sso.resource() {
            request = request.add_extra_param(RESOURCE, resource);
        }
        tokens_in(request.request_async(self).await)
    }

    /// Does nothing at an issuer without revocation. The `oauth2` crate's own request refuses an issuer on loopback.
    pub async fn revoke(&self, token: &RefreshToken) -> Result<(), ProtocolError> {
        let Ok(endpoint) = IssuerClient::endpoint(self.configuration, "revocation_endpoint") else { return Ok(()) };
        let id = self.sso.client_id.as_str();
        let mut form = vec![("token", token.secret().as_str()), ("token_type_hint", "refresh_token")];
        let mut request = http::Request::post(endpoint.as_str());
        match &self.sso.client_secret {
            None => form.push(("client_id", id)),
            Some(secret) if self.takes_secret_only_in_body() => {
                form.extend([("client_id", id), ("client_secret", secret.secret().as_str())]);
            }
            Some(secret) => request = request.header(header::AUTHORIZATION, basic(id, secret.secret())),
        }
        let body = form_urlencoded::Serializer::new(String::new()).extend_pairs(form).finish();
        let request = request.header(header::CONTENT_TYPE, "application/x-www-form-urlencoded").body(body.into_bytes());
        let request = request.map_err(|_| ProtocolError::new(ErrorKind::Internal, "cannot ask the issuer"))?;
        self.send(request).await.map(drop)
    }

    fn client(&self) -> Result<Client, ProtocolError> {
        let endpoint = IssuerClient::endpoint(self.configuration, "token_endpoint").map_err(unavailable)?;
        let mut client = BasicClient::new(self.sso.client_id.clone()).set_token_uri(TokenUrl::from_url(endpoint));
        if let Some(secret) = &self.sso.client_secret {
            client = client.set_client_secret(secret.clone());
        }
        if self.takes_secret_only_in_body() {
            client = client.set_auth_type(AuthType::RequestBody);
        }
        Ok(client)
    }

    fn takes_secret_only_in_body(&self) -> bool {
        let methods: Vec<String> =
            self.configuration.parse("token_endpoint_auth_methods_supported").unwrap_or_default();
        let lists = |name: &str| methods.iter().any(|method| method == name);
        lists("client_secret_post") && !lists("client_secret_basic")
    }

    /// The body of a reply that grants the request. Only a refusal that ends the sign-in is `Unauthenticated`.
    async fn send(&self, request: HttpRequest) -> Result<Value, ProtocolError> {
        let reply = self.sso.issuer.send(request).await.map_err(unavailable)?;
        let status = reply.status();
        let body: Value = serde_json::from_slice(reply.body()).unwrap_or_default();
        if status.is_success() {
            return Ok(body);
        }
        let code = ERROR_CODES.into_iter().find(|code| body["error"] == *code);
        let why = match code.filter(|_| status.is_client_error()) {
            Some("invalid_grant") => "the issuer no longer takes this sign-in; sign in again".to_owned(),
            Some(code @ ("invalid_client" | "unauthorized_client")) => {
                format!("the issuer refuses the dashboard's client ({code}); check the client's settings at both")
            }
            // It may come from a proxy, or from a setting that will be put right, so the page keeps its grant.
            _ => {
                let cause = code.map_or_else(|| format!("HTTP {}", status.as_u16()), str::to_owned);
                let why = format!("the issuer gave no token ({cause}); try again, or check the dashboard's settings");
                return Err(ProtocolError::new(ErrorKind::Unavailable, why));
            }
        };
        Err(ProtocolError::new(ErrorKind::Unauthenticated, why))
    }
}

impl<'c> oauth2::AsyncHttpClient<'c> for TokenEndpoint<'_> {
    type Error = ProtocolError;
    type Future = BoxFuture<'c, Result<HttpResponse, ProtocolError>>;

    /// Keeps only the members that are used, since the `oauth2` crate refuses a reply with any that is out of shape.
    fn call(&'c self, request: HttpRequest) -> Self::Future {
        Box::pin(async {
            let reply = self.send(request).await?;
            // Microsoft's v1 issuer gives it as a string.
            let lifetime = &reply["expires_in"];
            let strict = json!({
                "token_type": "Bearer",
                "access_token": reply["access_token"],
                "refresh_token": reply["refresh_token"],
                "expires_in": lifetime.as_u64().or_else(|| lifetime.as_str()?.parse().ok()),
            });
            Ok(HttpResponse::new(strict.to_string().into_bytes()))
        })
    }
}

fn tokens_in(
    reply: Result<BasicTokenResponse, RequestTokenError<ProtocolError, BasicErrorResponse>>,
) -> Result<Tokens, ProtocolError> {
    match reply {
        Ok(reply) => Ok(Tokens {
            access_token: reply.access_token().secret().clone(),
            refresh_token: reply.refresh_token().map(|token| token.secret().clone()),
            expires_in: reply.expires_in().map(|lifetime| lifetime.as_secs()),
        }),
        Err(RequestTokenError::Request(error)) => Err(error),
        // The other errors may quote the reply.
        Err(_) => Err(ProtocolError::new(ErrorKind::Unavailable, "the issuer's reply is not a token")),
    }
}

/// RFC 6749 has both parts form-encoded first.
fn basic(id: &str, secret: &str) -> String {
    let encoded = |text: &str| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
    format!("Basic {}", BASE64_STANDARD.encode(format!("{}:{}", encoded(id), encoded(secret))))
}
