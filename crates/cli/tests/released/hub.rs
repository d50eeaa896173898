//! A hub's HTTP paths, the keys of their JSON, and its metrics.

use reqwest::{Method, Response, StatusCode};
use serde_json::{Value, json};

use crate::{
    has_keys, mock,
    support::{HUNG, home, served::Served},
};

/// A hub in front of a mock agent named `a`, called by an operator.
struct Hub {
    served: Served,
    _agent: Served,
}

impl Hub {
    async fn start() -> Self {
        let agent = mock().await;
        let upstream = format!("a={}", agent.url);
        let arguments = ["serve", "--upstream", &upstream, "--token", "olga=her-secret", "--operator", "olga"];
        Self { served: Served::start(&home(), &arguments).await, _agent: agent }
    }

    async fn request(&self, method: Method, path: &str, body: String) -> Response {
        let client = reqwest::Client::builder().no_proxy().build().unwrap();
        let request = client.request(method, format!("{}{path}", self.served.root())).bearer_auth("her-secret");
        request.header("content-type", "application/json").body(body).send().await.unwrap()
    }

    async fn get(&self, path: &str) -> Response {
        self.request(Method::GET, path, String::new()).await.error_for_status().unwrap()
    }

    async fn post(&self, path: &str, body: Value) -> Response {
        self.request(Method::POST, path, body.to_string()).await.error_for_status().unwrap()
    }

    /// Gives the id of the task, once it has ended or paused.
    async fn send(&self, text: &str) -> String {
        self.served.call(&home(), &["send", "--bearer", "her-secret", text]).await.id()
    }

    /// Starts a task that pauses, and gives the path of its approval.
    async fn open_approval(&self) -> String {
        self.send("ask").await;
        let page = json_of(self.get("/api/approvals?pageSize=1").await).await;
        has_keys(&page["prompts"][0], "approval caller contextId mayDecide");
        format!("/api/approvals/{}", page["prompts"][0]["approval"]["id"].as_str().unwrap())
    }
}

async fn json_of(response: Response) -> Value {
    serde_json::from_slice(&response.bytes().await.unwrap()).unwrap()
}

#[tokio::test]
async fn cards_probes_and_the_dashboard_are_at_their_paths() {
    let hub = Hub::start().await;
    let id = hub.send("hi").await;
    for agent in ["", "/agents/a"] {
        hub.get(&format!("{agent}/.well-known/agent-card.json")).await;
        hub.get(&format!("{agent}/.well-known/agent.json")).await;
        hub.get(&format!("{agent}/tasks/{id}")).await;
        hub.get(&format!("{agent}/v1/tasks/{id}")).await;
    }
    for path in ["/healthz", "/livez", "/readyz", "/dashboard/", "/dashboard/licenses.txt"] {
        hub.get(path).await;
    }
    for path in ["/gone", "/api/gone", "/dashboard/gone.txt"] {
        assert_eq!(hub.request(Method::GET, path, String::new()).await.status(), StatusCode::NOT_FOUND, "{path}");
    }
}

#[tokio::test]
async fn the_catalogue_the_inbox_and_the_audit_keep_their_routes_and_keys() {
    let hub = Hub::start().await;
    let catalogue = json_of(hub.get("/api/agents").await).await;
    has_keys(&catalogue["agents"][0], "name url title description skills reachable");

    let decisions = [
        ("approve", json!({"text": "yes"})),
        ("approve", json!({"parts": [{"text": "yes"}]})),
        ("deny", json!({"reason": "no"})),
    ];
    for (verb, body) in decisions {
        let approval = hub.open_approval().await;
        has_keys(&json_of(hub.post(&format!("{approval}/{verb}"), body).await).await, "id status");
    }
    let newest = json_of(hub.get("/api/audit?pageSize=1").await).await;
    let older = json_of(hub.get(&format!("/api/audit?before={}", newest["next"])).await).await;
    assert_eq!(older["entries"].as_array().unwrap().len(), 2);

    hub.send("ask").await;
    hub.send("ask").await;
    let first = json_of(hub.get("/api/approvals?pageSize=1").await).await;
    let token = first["nextPageToken"].as_str().unwrap();
    let rest = json_of(hub.get(&format!("/api/approvals?pageToken={token}")).await).await;
    assert_eq!(rest["prompts"].as_array().unwrap().len(), 1);
}

#[tokio::test]
async fn a_page_s_routes_and_topics_are_there() {
    let hub = Hub::start().await;
    hub.post("/api/agents/a/messages", json!({"messageId": "m", "role": "ROLE_USER", "parts": [{"text": "hi"}]})).await;
    let paused = hub.send("ask").await;
    hub.post(&format!("/api/agents/a/tasks/{paused}/cancel"), json!({})).await;
    let with_file = hub.send("file").await;
    let file = hub.get(&format!("/api/agents/a/tasks/{with_file}/files/artifacts/0/0")).await;
    assert_eq!(file.bytes().await.unwrap().len(), 256);

    let mut topics = vec![json!({"kind": "task", "agent": "a", "taskId": with_file})];
    for kind in ["session", "agents", "board", "approvals", "audit", "timeline"] {
        topics.push(json!({"kind": kind}));
    }
    let mut feed = hub.post("/api/feed", json!({"topics": topics})).await;
    let mut opening = Vec::new();
    while !opening.ends_with(b"\n\n") {
        opening.extend(feed.chunk().await.unwrap().unwrap());
    }
    let opening = String::from_utf8(opening).unwrap();
    assert!(opening.lines().any(|line| line == "event: snapshot"), "{opening}");
}

#[tokio::test]
async fn the_metrics_keep_their_names_and_labels() {
    let hub = Hub::start().await;
    hub.send("hi").await;
    hub.get("/agents/a/tasks").await;
    let samples = [
        r#"a2ax_http_requests_total{agent="a",status="200"} "#,
        r#"a2ax_http_request_seconds_count{agent="a"} "#,
        r#"a2ax_runs_total{agent="a",outcome="completed"} "#,
        r#"a2ax_run_seconds_count{agent="a"} "#,
        r#"a2ax_runs_active{agent="a"} "#,
        r#"a2ax_upstream_up{agent="a"} "#,
        "a2ax_tokio_tasks ",
    ];
    // A run may be counted just after its caller has the outcome.
    let mut metrics = String::new();
    let counted = tokio::time::timeout(HUNG, async {
        while !metrics.contains(r#"a2ax_runs_active{agent="a"} 0"#) {
            metrics = hub.get("/metrics").await.text().await.unwrap();
        }
    });
    assert!(counted.await.is_ok(), "the run was never counted: {metrics}");
    for sample in samples {
        assert!(metrics.lines().any(|line| line.starts_with(sample)), "no {sample} in {metrics}");
    }
}
