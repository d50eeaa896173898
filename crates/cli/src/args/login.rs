//! The arguments of `a2ax login` and `a2ax logout`.

use a2ax_client::login::Login;
use a2ax_config::{Error, OAuthConfig, Secret, text::filled};
use clap::Args;

use super::ConnectionFlags;

#[derive(Args)]
pub struct LoginFlags {
    /// Show a code to enter on any device, in place of a redirect to this machine
    #[arg(long)]
    device: bool,
    /// Only print the page to open
    #[arg(long)]
    pub no_browser: bool,
    /// A client that is registered at the issuer [default: register one]
    #[arg(long, value_name = "ID")]
    client_id: Option<String>,
    /// That client's secret, if it has one
    #[arg(long, value_name = "SECRET", allow_hyphen_values = true)]
    #[arg(env = "A2AX_LOGIN_CLIENT_SECRET", hide_env_values = true)]
    client_secret: Option<String>,
    /// Sign in at this issuer [default: the one that the agent names]
    #[arg(long, value_name = "URL")]
    issuer: Option<String>,
    /// Ask for a scope (repeatable) [default: those that the agent names]
    #[arg(long = "scope", value_name = "SCOPE")]
    scopes: Vec<String>,
    /// Ask for a token for this resource (RFC 8707) [default: the agent]
    #[arg(long, value_name = "URI")]
    resource: Option<String>,
    /// Name no resource, for an issuer that refuses one
    #[arg(long, conflicts_with = "resource")]
    no_resource: bool,
    /// Ask for a token for this audience, as Auth0 requires
    #[arg(long, value_name = "AUDIENCE")]
    audience: Option<String>,
    /// Where the browser comes back to [default: http://127.0.0.1:PORT/callback, on any free port]
    #[arg(long, value_name = "URI", conflicts_with = "device")]
    redirect_uri: Option<String>,
    /// List where you are signed in
    #[arg(long, conflicts_with_all = ["url", "agent", "endpoint"])]
    pub list: bool,
    #[command(flatten)]
    pub connection: ConnectionFlags,
}

#[derive(Args)]
pub struct LogoutFlags {
    /// Sign out of every agent
    #[arg(long, conflicts_with_all = ["url", "agent", "endpoint"])]
    pub all: bool,
    #[command(flatten)]
    pub connection: ConnectionFlags,
}

impl LoginFlags {
    /// The `--oauth` flags that were `typed` mean the same here. Without any setting, the `last` ones are used again.
    pub fn settings(&self, typed: &OAuthConfig, last: Option<Login>) -> Result<Login, Error> {
        let mut login = Login::default();
        login.client_id = either(&self.client_id, &typed.client_id);
        if login.client_id.is_some() {
            login.client_secret = typed.client_secret.as_ref().map(Secret::read).transpose()?;
        }
        login.issuer = filled(&self.issuer).map(str::to_owned);
        login.scopes = [&self.scopes[..], &typed.scopes].concat();
        login.resource = if self.no_resource { Some(String::new()) } else { either(&self.resource, &typed.resource) };
        login.audience = either(&self.audience, &typed.audience);
        login.redirect_uri = filled(&self.redirect_uri).map(str::to_owned);
        if login == Login::default() {
            login = last.unwrap_or_default();
        }
        if let Some(secret) = filled(&self.client_secret) {
            login.client_secret = Some(secret.to_owned());
        }
        login.device = self.device;
        Ok(login)
    }
}

fn either(own: &Option<String>, oauth: &Option<String>) -> Option<String> {
    filled(own).or(filled(oauth)).map(str::to_owned)
}
