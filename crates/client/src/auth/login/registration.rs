//! The client that a2ax is at an issuer: one that the user names, or a new one (RFC 7591).

use http::header;
use oauth2::{AuthType, ClientId, ClientSecret};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{
    Login, LoginError,
    endpoints::Endpoints,
    requests::{self, OAuthClient},
};
use crate::{Error, auth::token_reply, net::Http};

const NO_SECRET: &str = "none";
const SECRET_IN_HEADER: &str = "client_secret_basic";
const SECRET_IN_BODY: &str = "client_secret_post";

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Registration {
    pub id: String,
    pub secret: Option<String>,
    /// Whether the secret goes in the body, and not in Basic authentication.
    pub posts_secret: bool,
}

impl Registration {
    /// Each sign-in registers anew. A client that the issuer has since forgotten would fail only in the browser,
    /// where a2ax cannot see it.
    pub async fn of(
        login: &Login,
        endpoints: &Endpoints,
        redirect: Option<&str>,
        http: &dyn Http,
    ) -> Result<Self, Error> {
        let methods = endpoints.metadata.token_endpoint_auth_methods_supported.as_deref().unwrap_or_default();
        let lists = |name: &str| methods.iter().any(|method| method == name);
        let posts_secret = lists(SECRET_IN_BODY) && !lists(SECRET_IN_HEADER);
        if let Some(id) = &login.client_id {
            return Ok(Self { id: id.clone(), secret: login.client_secret.clone(), posts_secret });
        }
        let url = endpoints.registration.as_ref();
        let url = url.ok_or_else(|| LoginError::NoClient("no registration endpoint is known".into()))?;
        let (grant_type, response_types) = match redirect {
            Some(_) => ("authorization_code", vec!["code"]),
            None => ("urn:ietf:params:oauth:grant-type:device_code", Vec::new()),
        };
        // oidc-provider-mock 0.4 registers a client without a secret, and then refuses it any token.
        let auth_method = match (lists(NO_SECRET), posts_secret) {
            (true, _) => NO_SECRET,
            (false, true) => SECRET_IN_BODY,
            (false, false) => SECRET_IN_HEADER,
        };
        let wanted = json!({
            "client_name": "a2ax",
            "application_type": "native",
            "token_endpoint_auth_method": auth_method,
            "grant_types": [grant_type, "refresh_token"],
            "response_types": response_types,
            "redirect_uris": Vec::from_iter(redirect),
        });
        let request = http::Request::post(url.as_str()).header(header::CONTENT_TYPE, "application/json");
        let (status, reply) = requests::send(url, request, wanted.to_string().into(), http).await?;
        let auth_method = reply["token_endpoint_auth_method"].as_str().unwrap_or(auth_method);
        let secret = reply["client_secret"].as_str().filter(|secret| !secret.is_empty());
        match reply["client_id"].as_str() {
            Some(id) if status.is_success() => Ok(Self {
                id: id.to_owned(),
                secret: secret.map(str::to_owned),
                posts_secret: auth_method == SECRET_IN_BODY,
            }),
            _ if status.is_success() => Err(LoginError::NoClient("its reply has no client_id".into()).into()),
            _ => Err(LoginError::NoClient(token_reply::refusal(status, &reply).text).into()),
        }
    }

    pub fn oauth_client(&self) -> OAuthClient {
        let auth_type = if self.posts_secret { AuthType::RequestBody } else { AuthType::BasicAuth };
        let client = OAuthClient::new(ClientId::new(self.id.clone())).set_auth_type(auth_type);
        match &self.secret {
            Some(secret) => client.set_client_secret(ClientSecret::new(secret.clone())),
            None => client,
        }
    }
}
