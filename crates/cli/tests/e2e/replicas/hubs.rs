//! Hubs that act as one, the three agents behind them, and a webhook.

use std::{
    collections::HashMap,
    fs,
    sync::{Arc, Mutex},
    time::Duration,
};

use a2ax_client::{Client, Credentials, Retry};
use a2ax_hub::HubClient;
use a2ax_proto::Event;
use a2ax_server::{Agent, AgentCard, AgentError, Auth, Listener, Outcome, Run, Server};
use axum::{Router, body::Bytes, routing::post};
use tempfile::TempDir;
use tokio::{net::TcpListener, process::Command};

use super::link::Link;
use crate::support::{BINARY, command, served::Served};

/// Is forwarded to, and so can be reattached to.
pub const FORWARDED: &str = "forwarded";
/// Is a program, and so dies with its hub.
pub const LOCAL: &str = "local";
/// Is a program that is started again, up to [`ATTEMPTS`] times in all.
pub const RETRIED: &str = "retried";
pub const AGENTS: [&str; 3] = [FORWARDED, LOCAL, RETRIED];
pub const ATTEMPTS: usize = 3;
/// The runs that each program has at one time on one hub. It is few, so that there is a queue.
const SLOTS: usize = 2;
pub const CALLER: &str = "alice";
pub const CALLER_TOKEN: &str = "the-token-of-the-caller";
pub const OPERATOR_TOKEN: &str = "the-token-of-the-operator";

/// All agents take `KEY N`, note the key, and write the lines `KEY 0` to `KEY N-1`.
const PROGRAM: &str = r#"
read -r key lines
echo "$key" >>"$1"
for ((line = 0; line < lines; line++)); do echo "$key $line"; sleep 0.1; done
"#;

/// Given `ask KEY N`, it asks first. It does not ignore repeats, so a second send would show.
struct Upstream(Arc<Mutex<Vec<String>>>);

impl Agent for Upstream {
    fn card(&self) -> AgentCard {
        a2ax_server::card("upstream", "Counts")
    }

    async fn run(&self, run: Run) -> Result<Outcome, AgentError> {
        let text = run.history().next().unwrap_or(run.message()).text();
        let (key, lines) = text.trim_start_matches("ask ").split_once(' ').unwrap();
        self.0.lock().unwrap().push(if run.is_follow_up() { format!("{key} answered") } else { key.to_owned() });
        if text.starts_with("ask ") && !run.is_follow_up() {
            return Ok(Outcome::ask("Go on?"));
        }
        let mut out = run.artifact("out");
        for line in 0..lines.parse::<usize>()? {
            out.write(format!("{key} {line}\n")).await?;
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        Ok(Outcome::done())
    }
}

pub struct Surroundings {
    pub webhook: String,
    pub link: Link,
    pub folder: TempDir,
    upstream_runs: Arc<Mutex<Vec<String>>>,
    pushes: Arc<Mutex<HashMap<String, Vec<Event>>>>,
}

impl Surroundings {
    pub async fn start() -> Self {
        let (folder, upstream_runs) = (tempfile::tempdir().unwrap(), Arc::<Mutex<Vec<String>>>::default());
        let upstream =
            Server::builder(Upstream(upstream_runs.clone()), Auth::anonymous()).dedupe(None).build().unwrap();
        let listener = Listener::bind("127.0.0.1:0").await.unwrap();
        let link = Link::to(listener.address()).await;
        let address = link.address;
        tokio::spawn(async move { upstream.serve(listener, std::future::pending()).await });

        let pushes = Arc::<Mutex<HashMap<String, Vec<Event>>>>::default();
        let received = pushes.clone();
        let receive = async move |body: Bytes| {
            let event: Event = serde_json::from_slice(&body).unwrap();
            received.lock().unwrap().entry(event.task_id().unwrap().to_owned()).or_default().push(event);
        };
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let webhook = format!("http://{}/", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, Router::new().route("/", post(receive))).into_future());

        let file = |name: &str, content: &str| {
            fs::write(folder.path().join(name), content).unwrap();
            folder.path().join(name).display().to_string()
        };
        let (program, runs) = (file("count.sh", PROGRAM), file("runs", ""));
        let (caller, operator) = (file("caller", CALLER_TOKEN), file("operator", OPERATOR_TOKEN));
        file(
            "a2ax.toml",
            &format!(
                "[agents.{FORWARDED}]\nupstream = 'http://{address}'\n\
                 [agents.{LOCAL}]\ncommand = ['bash', '{program}', '{runs}']\nmax_runs = {SLOTS}\n\
                 [agents.{RETRIED}]\ncommand = ['bash', '{program}', '{runs}']\nmax_runs = {SLOTS}\n\
                 attempts = {ATTEMPTS}\n\
                 [callers.{CALLER}]\ntoken = {{ file = '{caller}' }}\n\
                 [operators.olive]\ntoken = {{ file = '{operator}' }}\n"
            ),
        );
        Self { webhook, link, folder, upstream_runs, pushes }
    }

    pub async fn hub(&self, store: &str) -> Served {
        self.hub_by(&mut command(BINARY), store).await
    }

    /// A hub that this command starts, given the arguments of `a2ax`.
    pub async fn hub_by(&self, a2ax: &mut Command, store: &str) -> Served {
        a2ax.args(["serve", "--listen", "127.0.0.1:0", "--store", store, "--allow-push-to", "127.0.0.1"]);
        a2ax.arg("--config").arg(self.folder.path().join("a2ax.toml")).env("A2AX_HOME", self.folder.path());
        Served::spawn(a2ax).await
    }

    /// A key for each time that an agent began on it.
    pub fn runs(&self) -> Vec<String> {
        let local = fs::read_to_string(self.folder.path().join("runs")).unwrap();
        local.lines().map(str::to_owned).chain(self.upstream_runs.lock().unwrap().clone()).collect()
    }

    pub fn pushes(&self, task: &str) -> Vec<Event> {
        self.pushes.lock().unwrap().get(task).cloned().unwrap_or_default()
    }
}

/// The ways into one hub. Each call is made once.
#[derive(Clone)]
pub struct Door {
    agents: HashMap<&'static str, Client>,
    pub operator: HubClient,
}

impl Door {
    pub fn to(hub: &Served) -> Self {
        let client = |path: &str, token| {
            let builder =
                Client::builder(format!("{}{path}", hub.root())).credentials(Credentials::new().bearer(token));
            builder.retry(Retry::never()).build().unwrap()
        };
        let agents = AGENTS.map(|agent| (agent, client(&format!("/agents/{agent}"), CALLER_TOKEN))).into();
        Self { agents, operator: HubClient::new(client("", OPERATOR_TOKEN)) }
    }

    pub fn agent(&self, name: &str) -> &Client {
        &self.agents[name]
    }
}
