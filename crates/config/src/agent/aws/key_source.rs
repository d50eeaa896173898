//! Finds AWS keys: in the usual variables, or by asking the AWS CLI, which knows every other source.

use std::{
    env, io,
    process::Stdio,
    time::{Duration, SystemTime},
};

use a2ax_client::aws::credentials::{
    Credentials,
    provider::{ProvideCredentials, error::CredentialsError, future},
};
use a2ax_proto::Timestamp;
use serde::Deserialize;
use tokio::{process::Command, time::timeout};

use crate::text::filled;

const UNSET: &str = "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY are not both set";
/// A send has no time limit of its own, and every request waits for the keys.
const CLI_TIMEOUT: Duration = Duration::from_secs(20);
const MOST_CHARACTERS_QUOTED: usize = 300;

#[derive(Debug)]
pub(super) enum KeySource {
    Variables,
    VariablesOrCli,
    Profile(String),
}

/// The format of AWS's `credential_process`.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Exported {
    access_key_id: String,
    secret_access_key: String,
    session_token: Option<String>,
    expiration: Option<String>,
}

impl KeySource {
    async fn find(&self) -> Result<Credentials, String> {
        match (self, in_variables()) {
            (Self::Profile(profile), _) => ask_cli(Some(profile)).await,
            (_, Some(keys)) => Ok(keys),
            (Self::Variables, None) => Err(format!("{UNSET}, and a project's file can use no other AWS keys")),
            (Self::VariablesOrCli, None) => ask_cli(None).await.map_err(|why| format!("{UNSET}, and {why}")),
        }
    }
}

impl ProvideCredentials for KeySource {
    fn provide_credentials<'a>(&'a self) -> future::ProvideCredentials<'a>
    where
        Self: 'a,
    {
        future::ProvideCredentials::new(async { self.find().await.map_err(CredentialsError::provider_error) })
    }
}

fn in_variables() -> Option<Credentials> {
    let read = |name: &str| filled(&env::var(name).ok()).map(str::to_owned);
    let (id, secret) = (read("AWS_ACCESS_KEY_ID")?, read("AWS_SECRET_ACCESS_KEY")?);
    Some(Credentials::new(id, secret, read("AWS_SESSION_TOKEN"), None, "variables"))
}

async fn ask_cli(profile: Option<&str>) -> Result<Credentials, String> {
    let mut cli = Command::new("aws");
    cli.args(["configure", "export-credentials", "--format", "process"]);
    // As one word, a name that starts with a dash cannot pass for a flag.
    cli.args(profile.map(|profile| format!("--profile={profile}")));
    let ended = timeout(CLI_TIMEOUT, cli.stdin(Stdio::null()).kill_on_drop(true).output()).await;
    let ended = ended.map_err(|_| format!("the AWS CLI gave no keys within {CLI_TIMEOUT:?}"))?;
    let output = ended.map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => "the AWS CLI is not installed".to_owned(),
        _ => format!("the AWS CLI did not start: {error}"),
    })?;
    if output.status.success() {
        // What it printed is not quoted, because it may hold a key.
        return parse(&output.stdout).ok_or_else(|| "the AWS CLI printed something other than keys".to_owned());
    }
    let said = String::from_utf8_lossy(&output.stderr).split_whitespace().collect::<Vec<_>>().join(" ");
    if said.to_lowercase().contains("invalid choice") {
        return Err("this AWS CLI cannot export keys; that takes a recent version 2".into());
    }
    let said: String = said.chars().take(MOST_CHARACTERS_QUOTED).collect();
    Err(format!("the AWS CLI gave no keys ({}): {said}", output.status))
}

fn parse(printed: &[u8]) -> Option<Credentials> {
    let exported: Exported = serde_json::from_slice(printed).ok()?;
    let expiry = match exported.expiration {
        Some(text) => Some(SystemTime::try_from(text.parse::<Timestamp>().ok()?).ok()?),
        None => None,
    };
    Some(Credentials::new(exported.access_key_id, exported.secret_access_key, exported.session_token, expiry, "CLI"))
}
