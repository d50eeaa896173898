//! What to do when signing in fails, or when a sign-in no longer serves.

use a2ax_client::{Error, login::LoginError};

use super::foreign::Words;

pub const WRONG_TOKEN: &str = "ask the agent's operator what it wants, and sign in again with --resource URI, --audience AUDIENCE or --scope SCOPE";
pub(super) const CHECK_THE_ISSUER: &str = "check that the issuer is running, and try again";

/// The hint for any error of `a2ax login` itself.
pub fn while_signing_in(error: &Error) -> String {
    match error {
        Error::Token { .. } if error.tls_failure().is_none() => CHECK_THE_ISSUER.into(),
        _ => super::for_call(error),
    }
}

pub(super) fn for_error(error: &LoginError) -> &'static str {
    match error {
        LoginError::NoIssuer => "if it has an issuer, name it with --issuer URL; otherwise use --bearer or --api-key",
        LoginError::Metadata(_) => "name the issuer with --issuer URL",
        LoginError::OtherResource { .. } => "if you know that to be this agent's own name, give it as --resource URI",
        LoginError::Untrusted(_) => "if you trust that issuer, name it with --issuer URL",
        LoginError::NoDeviceFlow => "leave out --device; over SSH, forward the port of --redirect-uri",
        LoginError::NoClient(_) => {
            "have a public client registered for http://127.0.0.1/callback, and name it with --client-id ID"
        }
        LoginError::Refused { code, text } => for_refusal(code, text),
        LoginError::OtherHost { .. } => "if you trust that host, run `a2ax login` again with --allow-host HOST",
        LoginError::Storage(_) => "check the state folder; `a2ax logout` removes a damaged grant",
        _ => "sign in again with `a2ax login`",
    }
}

fn for_refusal(code: &str, text: &str) -> &'static str {
    match code {
        "invalid_scope" => "ask for a scope that the client has with --scope SCOPE",
        "invalid_client" | "unauthorized_client" => "check --client-id and --client-secret, and the client's flows",
        _ if code == "invalid_target" || Words::of(text).names_a_resource() => {
            "name the agent as the issuer knows it with --resource URI or --audience AUDIENCE, or add --no-resource"
        }
        _ => "sign in again with `a2ax login`",
    }
}
