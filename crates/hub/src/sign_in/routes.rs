//! The steps of a sign-in as routes. They need no credential, since they are how a page gets one.

use std::time::Duration;

use a2ax_proto::{ErrorKind, ProtocolError};
use axum::{
    Router,
    body::{Body, to_bytes},
    extract::{FromRequestParts, State},
    response::Response,
    routing::{get, post},
};
use http::{HeaderMap, HeaderValue, header, request::Parts};
use oauth2::{AuthorizationCode, PkceCodeVerifier, RefreshToken, url::Url};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::json;
use tokio::time::timeout;

use super::SingleSignOn;
use crate::{ApiError, Hub, api::json};

/// The longest refresh tokens have a few kilobytes.
const MAX_BODY_BYTES: usize = 16 << 10;
const BODY_TIME: Duration = Duration::from_secs(10);

pub(crate) fn routes() -> Router<Hub> {
    Router::new()
        .route("/api/sign-in", get(offer))
        .route("/api/sign-in/start", post(start))
        .route("/api/sign-in/finish", post(finish))
        .route("/api/sign-in/renew", post(renew))
        .route("/api/sign-in/end", post(end))
}

#[derive(Deserialize)]
struct Finish {
    code: AuthorizationCode,
    verifier: PkceCodeVerifier,
    iss: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Held {
    refresh_token: RefreshToken,
}

/// A request from one of the hub's own pages, to a hub that has single sign-on.
struct Step {
    sso: SingleSignOn,
    /// The dashboard's address.
    redirect: Url,
}

impl FromRequestParts<Hub> for Step {
    type Rejection = ApiError;

    async fn from_request_parts(request: &mut Parts, hub: &Hub) -> Result<Self, ApiError> {
        hub.server().check_origin(request)?;
        let absent = || ProtocolError::new(ErrorKind::Unauthenticated, "this hub has no single sign-on");
        let sso = hub.roster().access.single_sign_on.clone().ok_or_else(absent)?;
        let mut redirect = hub.server().address(request)?;
        let path = format!("{}/dashboard/", redirect.path().trim_end_matches('/'));
        redirect.set_path(&path);
        Ok(Self { sso, redirect })
    }
}

/// Names the issuer, if there is single sign-on. The cards name it too.
async fn offer(State(hub): State<Hub>) -> Result<Response, ApiError> {
    let roster = hub.roster();
    json(&json!({"issuer": roster.access.single_sign_on.as_ref().map(|sso| sso.jwt.issuer())}))
}

async fn start(Step { sso, redirect }: Step) -> Result<Response, ApiError> {
    let _step = sso.begin_step()?;
    json(&sso.start(redirect).await?)
}

async fn finish(State(hub): State<Hub>, Step { sso, redirect }: Step, body: Body) -> Result<Response, ApiError> {
    let Finish { code, verifier, iss } = read(body).await?;
    let _step = sso.begin_step()?;
    let tokens = sso.redeem(code, verifier, iss.as_deref(), redirect).await?;
    check_access(&hub, &tokens.access_token).await?;
    json(&tokens)
}

/// The new tokens are not checked. The old refresh token may be spent, so the page must get the new one whatever else.
async fn renew(Step { sso, .. }: Step, body: Body) -> Result<Response, ApiError> {
    let Held { refresh_token } = read(body).await?;
    let _step = sso.begin_step()?;
    json(&sso.renew(&refresh_token).await?)
}

async fn end(Step { sso, .. }: Step, body: Body) -> Result<Response, ApiError> {
    let Held { refresh_token } = read(body).await?;
    let _step = sso.begin_step()?;
    sso.revoke(&refresh_token).await?;
    json(&json!({}))
}

/// Says at once, and with the cause, that the issuer's token is of no use here.
async fn check_access(hub: &Hub, token: &str) -> Result<(), ProtocolError> {
    let bearer = HeaderValue::try_from(format!("Bearer {token}"));
    let headers = HeaderMap::from_iter(bearer.map(|bearer| (header::AUTHORIZATION, bearer)));
    let roster = hub.roster();
    let mut refusal = match roster.access.auth.verify(&headers).await {
        Ok(caller) => {
            tracing::info!(caller = &*caller.id, "signed in to the dashboard");
            return Ok(());
        }
        Err(refusal) => refusal,
    };
    if token.split('.').count() != 3 {
        refusal.message = "it is not a JWT; have the issuer make JWT access tokens for the hub's audience".into();
    }
    refusal.message = format!("the issuer gave a token that the hub cannot use: {}", refusal.message);
    tracing::warn!(cause = refusal.message, "a sign-in failed");
    Err(refusal)
}

/// The parser's error is left out, since it may quote a token.
async fn read<T: DeserializeOwned>(body: Body) -> Result<T, ProtocolError> {
    let Ok(Ok(bytes)) = timeout(BODY_TIME, to_bytes(body, MAX_BODY_BYTES)).await else {
        let why = format!("a step of a sign-in must come at once, and have {MAX_BODY_BYTES} bytes at most");
        return Err(ProtocolError::new(ErrorKind::TooLarge, why));
    };
    serde_json::from_slice(&bytes).map_err(|_| ProtocolError::invalid_params("this is not a step of a sign-in"))
}
