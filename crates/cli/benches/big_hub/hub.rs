//! One hub on a filled store, and the requests that are timed.

use std::{
    fmt::Write,
    fs,
    time::{Duration, Instant},
};

use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::time::sleep;

use crate::{
    database::{Database, Model},
    process::{Server, cpu_time},
};

pub const TOKEN: &str = "bench-secret";
const PAUSED_PER_AGENT: usize = 200;
const FINISHED_PER_AGENT: usize = 2000;

#[derive(Clone, Copy, Debug)]
pub enum Request {
    /// A finished task, picked at random.
    Get,
    /// The newest 50 of the agent that has half of all tasks.
    List,
    /// The first 50 of all agents' approvals.
    Inbox,
    /// A message that pauses its task, and the reply that completes it.
    Turn,
}

pub const REQUESTS: [Request; 4] = [Request::Get, Request::List, Request::Inbox, Request::Turn];

/// In percent of one core.
pub struct CpuUse {
    pub hub: f64,
    pub database: Option<f64>,
}

pub struct BigHub {
    api: Api,
    pub database: Database,
    pub agents: usize,
    pub caught_up_in: Duration,
    /// The first agent's finished task.
    finished: Model,
    _home: TempDir,
}

impl BigHub {
    /// Serves two tasks for each agent, copies those while the hub is down, and starts it again.
    pub async fn start(database: Database, agents: usize, upstream: &str) -> Self {
        let home = tempfile::tempdir().unwrap();
        let config = home.path().join("hub.toml");
        fs::write(&config, settings(agents, upstream)).unwrap();
        let store = database.address();
        let arguments = ["serve", "--config", config.to_str().unwrap(), "--store", &store];

        let api = Api::new(Server::start(home.path(), &arguments).await);
        let mut models = Vec::new();
        for agent in 0..agents {
            // The first agent has half of all tasks, so that one agent's list grows with the hub too.
            let halves = if agent == 0 { agents + 1 } else { 1 };
            for (text, per_agent) in [("echo hi", FINISHED_PER_AGENT), ("ask", PAUSED_PER_AGENT)] {
                let id = api.send(agent, text, None).await["id"].as_str().unwrap().to_owned();
                models.push(Model { id, copies: per_agent * halves / 2 - 1 });
            }
        }
        api.server.stop().await;
        let finished = models[0].clone();
        database.fill(models).await;

        let api = Api::new(Server::start(home.path(), &arguments).await);
        let mut hub = Self { api, database, agents, caught_up_in: Duration::ZERO, finished, _home: home };
        let began = Instant::now();
        while hub.percent_of_a_core(Duration::from_secs(2)).await.hub > 1.0 && began.elapsed().as_secs() < 60 {
            hub.caught_up_in = began.elapsed();
        }
        let paused = hub.api.get("/agents/a0/tasks?status=TASK_STATE_INPUT_REQUIRED").await;
        assert_eq!(paused["totalSize"], PAUSED_PER_AGENT * (agents + 1) / 2);
        hub
    }

    pub async fn percent_of_a_core(&self, time: Duration) -> CpuUse {
        let measure = async |pid| {
            let before = cpu_time(pid);
            sleep(time).await;
            100.0 * cpu_time(pid).saturating_sub(before).div_duration_f64(time)
        };
        let database = async { Some(measure(self.database.pid()?).await) };
        let (hub, database) = tokio::join!(measure(self.api.server.pid()), database);
        CpuUse { hub, database }
    }

    /// Opens the feed of the dashboard's first page, which stays open until the response is dropped.
    pub async fn open_dashboard(&self) -> reqwest::Response {
        let topics = ["session", "agents", "approvals", "board", "queues"].map(|kind| json!({ "kind": kind }));
        let mut feed = self.api.request("/api/feed", Some(json!({ "topics": topics }))).await;
        assert!(feed.chunk().await.unwrap().is_some());
        feed
    }

    pub async fn time(&self, request: Request) -> Duration {
        let began = Instant::now();
        match request {
            Request::Get => {
                let id = self.finished.id_of_copy(fastrand::usize(1..=self.finished.copies));
                let task = self.api.get(&format!("/agents/a0/tasks/{id}")).await;
                assert_eq!(task["artifacts"][0]["parts"][0]["text"], "hi");
            }
            Request::List => assert!(self.api.get("/agents/a0/tasks").await["tasks"][49].is_object()),
            Request::Inbox => assert!(self.api.get("/api/approvals").await["prompts"][49].is_object()),
            Request::Turn => {
                let asked = self.api.send(0, "ask", None).await;
                let done = self.api.send(0, "large", asked["id"].as_str()).await;
                assert_eq!(done["status"]["state"], "TASK_STATE_COMPLETED");
            }
        }
        began.elapsed()
    }
}

/// Every agent's questions expire, and every fifth agent has a rule that leaves them to a person.
fn settings(agents: usize, upstream: &str) -> String {
    let mut file = "[operators.olga]\ntoken = { env = 'BENCH_TOKEN' }\n".to_owned();
    for agent in 0..agents {
        writeln!(file, "[agents.a{agent}]\nupstream = '{upstream}'\napprovals.expire_after = '30d'").unwrap();
        if agent % 5 == 1 {
            file += "approvals.rules = [{ contains = 'production', deny = 'not from here' }]\n";
        }
    }
    file
}

struct Api {
    server: Server,
    http: reqwest::Client,
}

impl Api {
    fn new(server: Server) -> Self {
        Self { server, http: reqwest::Client::builder().no_proxy().build().unwrap() }
    }

    async fn request(&self, path: &str, body: Option<Value>) -> reqwest::Response {
        let url = format!("{}{path}", self.server.url);
        let request = match body {
            Some(body) => self.http.post(url).header("content-type", "application/json").body(body.to_string()),
            None => self.http.get(url),
        };
        request.bearer_auth(TOKEN).send().await.unwrap().error_for_status().unwrap()
    }

    async fn get(&self, path: &str) -> Value {
        serde_json::from_slice(&self.request(path, None).await.bytes().await.unwrap()).unwrap()
    }

    async fn send(&self, agent: usize, text: &str, task_id: Option<&str>) -> Value {
        let id = a2ax_proto::new_id();
        let message = json!({"messageId": id, "taskId": task_id, "role": "ROLE_USER", "parts": [{"text": text}]});
        let reply = self.request(&format!("/agents/a{agent}/message:send"), Some(json!({ "message": message }))).await;
        serde_json::from_slice::<Value>(&reply.bytes().await.unwrap()).unwrap()["task"].take()
    }
}
