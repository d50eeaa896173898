use clap::{Arg, ArgGroup, Args, Subcommand};

use super::{Connection, Freshness, Shared};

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
        connection: Connection,
        #[command(flatten)]
        variables: SecretVariables,
    },
    /// List the agents, and check those whose cards are stale
    List {
        #[command(flatten)]
        freshness: Freshness,
        #[command(flatten)]
        shared: Shared,
    },
    /// Forget an agent and its credentials, or a gateway and its agents
    Remove {
        /// The agent's name, number or URL, or the gateway's URL
        name: String,
        #[command(flatten)]
        shared: Shared,
    },
    /// Ask each gateway for its agents again, and check every agent. None is ever removed
    Refresh(Shared),
    /// Register the agents that a gateway or a registry lists
    #[command(mut_args(hide_addressing))]
    Discover(Discover),
}

/// These commands take their address as an argument.
fn hide_addressing(arg: Arg) -> Arg {
    let is_addressing = ["url", "agent", "config"].contains(&arg.get_id().as_str());
    arg.hide(is_addressing)
}

#[derive(Args)]
#[command(group(ArgGroup::new("source").required(true).args(["hub", "litellm", "nacos"]).conflicts_with("endpoint")))]
pub struct Discover {
    /// An a2ax hub; its agents are called with the same credentials
    #[arg(long, value_name = "URL")]
    pub hub: Option<String>,
    /// A LiteLLM gateway; its agents are called through it
    #[arg(long, value_name = "URL")]
    pub litellm: Option<String>,
    /// The LiteLLM key: the same as --bearer
    #[arg(long, conflicts_with_all = ["hub", "nacos"], allow_hyphen_values = true)]
    pub key: Option<String>,
    /// A Nacos server; its agents are called directly, and without its login
    #[arg(long, value_name = "URL")]
    pub nacos: Option<String>,
    /// The Nacos user
    #[arg(long, default_value = "nacos", conflicts_with_all = ["hub", "litellm"])]
    pub username: String,
    /// The Nacos password [env: A2AX_NACOS_PASSWORD]
    #[arg(long, conflicts_with_all = ["hub", "litellm"], allow_hyphen_values = true)]
    pub password: Option<String>,
    /// Read the Nacos password from this variable each time, and store none
    #[arg(long, value_name = "VARIABLE", conflicts_with_all = ["hub", "litellm", "password"])]
    pub password_env: Option<String>,
    /// The Nacos namespace
    #[arg(long, default_value = "public", conflicts_with_all = ["hub", "litellm"])]
    pub namespace: String,
    /// Put this before each agent's name
    #[arg(long, default_value = "", hide_default_value = true)]
    pub prefix: String,
    #[command(flatten)]
    pub connection: Connection,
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
