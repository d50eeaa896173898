//! The device flow (RFC 8628): the person enters a code in any browser while a2ax polls the issuer.

use oauth2::{DeviceAuthorizationUrl, StandardDeviceAuthorizationResponse, TokenUrl};
use url::Url;

use super::{
    Attempt, LoginError,
    requests::{self, TokenReply},
};
use crate::{Error, address, rt};

pub(super) async fn run(attempt: &Attempt<'_>, start: &Url) -> Result<TokenReply, Error> {
    let http = attempt.issuer_http();
    let client = attempt.registration.oauth_client().set_token_uri(TokenUrl::from_url(attempt.endpoints.token.clone()));
    let client = client.set_device_authorization_url(DeviceAuthorizationUrl::from_url(start.clone()));

    let mut request = client.exchange_device_code().add_scopes(attempt.oauth_scopes());
    for (name, value) in attempt.target() {
        request = request.add_extra_param(name, value);
    }
    let code: StandardDeviceAuthorizationResponse = request.request_async(&http).await.map_err(requests::failure)?;
    let complete = code.verification_uri_complete().and_then(|page| Url::parse(page.secret()).ok());
    let page = complete.unwrap_or_else(|| code.verification_uri().url().clone());
    // The caller may hand this to a browser, or to whatever opens its scheme.
    if !address::is_web(&page) {
        return Err(LoginError::Metadata("the issuer's page for the code is not http or https".into()).into());
    }
    attempt.prompt(page, Some(code.user_code().secret().clone()));

    let mut request = client.exchange_device_access_token(&code);
    if let Some(resource) = &attempt.resource {
        request = request.add_extra_param("resource", resource);
    }
    request.request_async(&http, rt::sleep, None).await.map_err(requests::failure)
}
