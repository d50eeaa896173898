//! The two ways in which a2ax reaches an agent.

use std::{env, fmt::Write, fs};

use a2ax_client::{Client, Credentials};
use tokio::process::Command;

use super::{agents::Agent, line::Line, manual, running::Running};
use crate::support::{BINARY, Ran, command, home, served::Served};

pub const TOKEN: &str = "secret-1";
pub const OPERATOR_TOKEN: &str = "secret-2";

pub fn a2ax() -> Command {
    command(env::var_os("BINARY_UNDER_TEST").unwrap_or(BINARY.into()))
}

/// Starts a hub on this test's store, with these `[agents]` tables.
pub async fn start_hub(agents: &str) -> Served {
    Served::spawn(&mut hub_command(agents)).await
}

pub fn hub_command(agents: &str) -> Command {
    let config = home().join("hub.toml");
    fs::write(&config, agents).unwrap();
    let mut serve = a2ax();
    serve.args(["serve", "--listen", "127.0.0.1:0", "--token", &format!("ana={TOKEN}")]);
    serve.args(["--token", &format!("olga={OPERATOR_TOKEN}"), "--operator", "olga"]);
    serve.arg("--store").arg(format!("sqlite:{}", home().join("hub.db").display()));
    serve.arg("--config").arg(config);
    serve
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Way {
    Direct,
    Hub,
}

pub struct Route {
    pub agent: &'static Agent,
    pub way: Way,
    /// Where a2ax, or the hub if there is one, calls the agent.
    override_host: Option<String>,
    /// The hub's rules for the agent's questions, as inline tables.
    pub rules: Vec<String>,
    /// Whether the hub is told not to stream from the agent.
    pub is_polled: bool,
    /// Started by the first command.
    hub: Option<Served>,
}

impl Route {
    pub fn new(agent: &'static Agent, way: Way) -> Self {
        Self { agent, way, override_host: None, rules: Vec::new(), is_polled: false, hub: None }
    }

    /// Puts a line that can be cut in front of the agent.
    pub async fn over_a_line(&mut self) -> Line {
        assert!(self.hub.is_none(), "the hub already knows another way");
        let line = Line::to(self.agent.port().await).await;
        self.override_host = Some(line.address.clone());
        line
    }

    /// Kills the hub with SIGKILL. The next command starts it again.
    pub async fn kill_hub(&mut self) {
        self.hub.take().unwrap().kill().await;
    }

    pub async fn start(&mut self, arguments: &[&str]) -> Running {
        let mut a2ax = a2ax();
        a2ax.args(arguments);
        match self.way {
            Way::Direct => {
                a2ax.args(["-u", &self.agent.url().await]);
                if let Some(host) = &self.override_host {
                    a2ax.args(["--override-host", host]);
                }
            }
            Way::Hub => {
                a2ax.args(["-u", &self.url_at_hub().await, "--bearer", TOKEN]);
            }
        }
        Running::start(a2ax)
    }

    pub async fn run(&mut self, arguments: &[&str]) -> Ran {
        self.start(arguments).await.finish().await
    }

    /// For a message that the command line cannot make.
    pub async fn client(&mut self) -> Client {
        let builder = match self.way {
            Way::Direct => Client::builder(self.agent.url().await),
            Way::Hub => Client::builder(self.url_at_hub().await).credentials(Credentials::new().bearer(TOKEN)),
        };
        builder.build().unwrap()
    }

    async fn url_at_hub(&mut self) -> String {
        format!("{}/agents/agent", self.hub_root().await)
    }

    /// The hub's own URL.
    pub async fn hub_root(&mut self) -> String {
        if self.hub.is_none() {
            let mut table = format!("[agents.agent]\nupstream = {:?}\n", self.agent.url().await);
            if let Some(host) = &self.override_host {
                writeln!(table, "override_host = {host:?}").unwrap();
            }
            if self.is_polled {
                table += "stream = false\n";
            }
            writeln!(table, "approvals.rules = [{}]", self.rules.join(", ")).unwrap();
            self.hub = Some(start_hub(&table).await);
        }
        self.hub.as_ref().unwrap().root().trim_end_matches('/').to_owned()
    }

    /// What the manual says of this check here, if the framework keeps it from its right result.
    pub fn limit(&self, check: &str) -> Option<manual::Outcome> {
        manual::limit(self.agent.name, check, self.way)
    }
}
