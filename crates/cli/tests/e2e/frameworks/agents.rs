//! The frameworks' agents. Each starts when a test first needs it, and is shared from then on.

use tokio::sync::{Mutex, MutexGuard, OnceCell};

use super::{
    model,
    service::{FOLDER, Service},
};

pub const WELL_KNOWN: &str = "/.well-known/agent-card.json";

pub struct Agent {
    pub name: &'static str,
    /// What a user puts after the host and port.
    pub path: &'static str,
    shared: OnceCell<Service>,
    in_use: Mutex<()>,
}

pub static IN_CI: [Agent; 6] = [
    Agent::new("adk", ""),
    Agent::new("adk-stream", ""),
    Agent::new("langgraph", "/a2a/fe096781-5601-53d2-b2f6-0d3403f7e9ca"),
    Agent::new("strands", ""),
    Agent::new("strands-stream", ""),
    Agent::new("agno", "/a2a/agents/agno"),
];

pub static BY_NAME: [Agent; 9] = [
    Agent::new("maf", ""),
    Agent::new("maf-stream", ""),
    Agent::new("mastra", "/api/.well-known/mastra/agent-card.json"),
    Agent::new("pydantic", ""),
    Agent::new("ag2", ""),
    Agent::new("crewai", ""),
    Agent::new("adkjs", ""),
    Agent::new("beeai", ""),
    Agent::new("voltagent", "/.well-known/voltagent/agent-card.json"),
];

impl Agent {
    const fn new(name: &'static str, path: &'static str) -> Self {
        Self { name, path, shared: OnceCell::const_new(), in_use: Mutex::const_new(()) }
    }

    pub fn named(name: &str) -> &'static Self {
        let found = IN_CI.iter().chain(&BY_NAME).find(|agent| agent.name == name);
        found.unwrap_or_else(|| panic!("there is no agent named {name:?}"))
    }

    /// The same agent in a process that no other test uses.
    pub fn unshared(&self) -> &'static Self {
        Box::leak(Box::new(Self::new(self.name, self.path)))
    }

    /// ADK for TypeScript 2.0.0 mixes up the artifact ids of tasks that run at once, so tests take turns with it.
    pub async fn reserve(&self) -> Option<MutexGuard<'_, ()>> {
        if self.name == "adkjs" { Some(self.in_use.lock().await) } else { None }
    }

    /// CrewAI sends nothing at all until it has the answer.
    pub fn names_its_task_at_once(&self) -> bool {
        self.name != "crewai"
    }

    pub async fn port(&self) -> u16 {
        let start = async || {
            let model_url = format!("http://127.0.0.1:{}/v1", model::port().await);
            let serve = [&format!("{FOLDER}/frameworks"), "serve", self.name];
            let service = Service::start(self.name, &serve, &[("MODEL_URL", &model_url)]).await;
            // `langgraph dev` listens before it has loaded its graph, and keeps this request until then.
            self.read_card(service.port).await;
            service
        };
        self.shared.get_or_init(start).await.port
    }

    pub async fn url(&self) -> String {
        format!("http://127.0.0.1:{}{}", self.port().await, self.path)
    }

    pub async fn card_url(&self) -> String {
        self.card_url_at(self.port().await)
    }

    /// Returns once the agent has dealt with what reached it before, such as the end of a connection.
    pub async fn catch_up(&self) {
        self.read_card(self.port().await).await;
    }

    async fn read_card(&self, port: u16) {
        let card = model::http().get(self.card_url_at(port)).send().await.unwrap();
        card.error_for_status().unwrap();
    }

    fn card_url_at(&self, port: u16) -> String {
        let card = if self.path.ends_with(".json") { "" } else { WELL_KNOWN };
        format!("http://127.0.0.1:{port}{}{card}", self.path)
    }
}
