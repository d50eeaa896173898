//! The arguments of `a2ax agent`.

use a2ax_config::{AgentConfig, Header, Secret};
use clap::{Arg, ArgGroup, Args, Subcommand};

use super::connection::{CommonFlags, ConnectionFlags, FreshnessFlags};
use crate::failure::Failure;

#[derive(Subcommand)]
pub enum AgentCommand {
    /// Register an agent, with the credentials and settings that are for it alone
    #[command(mut_args(hide_addressing))]
    Add {
        /// What to call it
        name: String,
        /// Its base URL, an endpoint, its card's URL, or host:port; - reads it from standard input
        #[arg(value_name = "URL", required_unless_present = "endpoint", conflicts_with = "endpoint")]
        address: Option<String>,
        /// Let it take the place of an agent of that name at another address
        #[arg(long)]
        replace: bool,
        #[command(flatten)]
        connection: ConnectionFlags,
        #[command(flatten)]
        variables: SecretVariables,
    },
    /// List the agents, and check those whose cards are stale
    List {
        #[command(flatten)]
        freshness: FreshnessFlags,
        #[command(flatten)]
        common: CommonFlags,
    },
    /// Forget an agent and its credentials, or a gateway and its agents
    Remove {
        /// The agent's name, number or URL, or the gateway's URL
        name: String,
        #[command(flatten)]
        common: CommonFlags,
    },
    /// Ask each gateway for its agents again, and check every agent. None is ever removed
    Refresh(CommonFlags),
    /// Register the agents that a gateway or a registry lists
    #[command(mut_args(hide_addressing))]
    Discover(Discover),
}

/// These commands take their address as an argument.
fn hide_addressing(arg: Arg) -> Arg {
    let is_addressing = ["url", "agent", "config"].contains(&arg.get_id().as_str());
    arg.hide(is_addressing)
}

const SOURCES: [&str; 4] = ["catalog", "hub", "litellm", "nacos"];

#[derive(Args)]
#[command(group(ArgGroup::new("source").required(true).args(SOURCES).conflicts_with("endpoint")))]
pub struct Discover {
    /// Any host with /.well-known/ai-catalog.json, or a catalogue's own URL; credentials go to that host alone
    #[arg(long, value_name = "URL", alias = "catalogue")]
    pub catalog: Option<String>,
    /// An a2ax hub; its agents are called with the same credentials
    #[arg(long, value_name = "URL")]
    pub hub: Option<String>,
    /// A LiteLLM gateway; its agents are called through it
    #[arg(long, value_name = "URL")]
    pub litellm: Option<String>,
    /// The LiteLLM key: the same as --bearer
    #[arg(long, conflicts_with_all = ["catalog", "hub", "nacos"], allow_hyphen_values = true)]
    pub key: Option<String>,
    /// A Nacos server; its agents are called directly, and without its login
    #[arg(long, value_name = "URL")]
    pub nacos: Option<String>,
    /// The Nacos user
    #[arg(long, default_value = "nacos", conflicts_with_all = ["catalog", "hub", "litellm"])]
    pub username: String,
    /// The Nacos password [env: A2AX_NACOS_PASSWORD]
    #[arg(long, conflicts_with_all = ["catalog", "hub", "litellm"], allow_hyphen_values = true)]
    pub password: Option<String>,
    /// Read the Nacos password from this variable each time, and store none
    #[arg(long, value_name = "VARIABLE", conflicts_with_all = ["catalog", "hub", "litellm", "password"])]
    pub password_env: Option<String>,
    /// The Nacos namespace
    #[arg(long, default_value = "public", conflicts_with_all = ["catalog", "hub", "litellm"])]
    pub namespace: String,
    /// Put this before each agent's name
    #[arg(long, default_value = "", hide_default_value = true)]
    pub prefix: String,
    #[command(flatten)]
    pub connection: ConnectionFlags,
    #[command(flatten)]
    pub variables: SecretVariables,
}

#[derive(Args)]
#[command(next_help_heading = "Credentials that are read from a variable each time, and not stored")]
pub struct SecretVariables {
    /// The bearer token
    #[arg(long, value_name = "VARIABLE", visible_alias = "key-env")]
    pub bearer_env: Option<String>,
    /// The API key
    #[arg(long, value_name = "VARIABLE")]
    pub api_key_env: Option<String>,
    /// A header's value (repeatable)
    #[arg(long, value_name = "NAME: VARIABLE")]
    pub header_env: Vec<String>,
    /// The OAuth2 client's secret
    #[arg(long, value_name = "VARIABLE")]
    pub oauth_client_secret_env: Option<String>,
}

impl SecretVariables {
    /// Puts each variable in the place of that credential's value.
    pub fn apply(self, config: &mut AgentConfig) -> Result<(), Failure> {
        let credentials = &mut config.credentials;
        credentials.bearer = self.bearer_env.map(Secret::Env).or(credentials.bearer.take());
        credentials.api_key = self.api_key_env.map(Secret::Env).or(credentials.api_key.take());
        let oauth = &mut credentials.oauth;
        oauth.client_secret = self.oauth_client_secret_env.map(Secret::Env).or(oauth.client_secret.take());
        for header in &self.header_env {
            let no_colon = || Failure::usage("--header-env has no colon", "write --header-env 'Name: VARIABLE'");
            let (name, variable) = header.split_once(':').ok_or_else(no_colon)?;
            credentials.headers.push(Header::new(name.trim(), Secret::Env(variable.trim().into())));
        }
        Ok(())
    }
}
