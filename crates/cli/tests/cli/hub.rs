//! `a2ax serve --upstream` and `--config`, in front of `a2ax mock`.

use std::{fs, process::Stdio};

use a2ax_client::{Client, Credentials, Retry, watch::WatchOptions};
use a2ax_hub::HubClient;
use a2ax_proto::{Content, ErrorKind, Message, Part, Role, TaskState};
use futures_util::TryStreamExt;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::tempdir;
use tokio::{
    io::{AsyncBufReadExt, BufReader, Lines},
    process::ChildStderr,
    time::timeout,
};

use crate::support::{
    HUNG, run,
    served::{Served, at_home},
};

fn client(url: &str, token: &str) -> Client {
    Client::builder(url).credentials(Credentials::new().bearer(token)).retry(Retry::never()).build().unwrap()
}

#[tokio::test]
async fn a_lone_upstream_answers_at_the_root_with_its_own_secret_and_takes_20_mb() {
    let home = tempdir().unwrap();
    let agent = Served::start(home.path(), &["mock", "--token", "hub=upstream-secret"]).await;
    let mut serve = at_home(home.path(), &["serve", "--listen", "0", "--upstream", &format!("mock={}", agent.url)]);
    let hub = Served::spawn(serve.env("A2AX_UPSTREAM_TOKENS", "mock=upstream-secret")).await;
    hub.call(home.path(), &["send", "-otext", "echo hi"]).await.prints("hi\n");

    let token = hub.greeting.split_once("token in ").unwrap().1.split(';').next().unwrap();
    let owner = client(&format!("{}/agents/mock", hub.url), fs::read_to_string(token).unwrap().trim());
    let file = Part::from(Content::Raw((0..20_000_000_u32).map(|n| (n % 251) as u8).collect()));
    let outcome = owner.send(Message::new(Role::User, [Part::text("echo"), file.clone()])).await.unwrap();
    assert!(outcome.task().unwrap().artifacts.iter().flat_map(|artifact| &artifact.parts).any(|part| *part == file));
}

/// A hub's log of JSON lines.
struct Log(Lines<BufReader<ChildStderr>>, String);

impl Log {
    /// The rest of the next message that starts so.
    async fn awaits(&mut self, start: &str) -> String {
        loop {
            let line = timeout(HUNG, self.0.next_line()).await.unwrap().unwrap().expect(&self.1);
            self.1 += &line;
            let event: Value = serde_json::from_str(&line).expect(&line);
            if let Some(rest) = event["message"].as_str().unwrap().strip_prefix(start) {
                return rest.to_owned();
            }
        }
    }
}

#[tokio::test]
async fn sighup_changes_agents_and_callers_under_an_open_stream_and_the_log_holds_no_secret() {
    let home = tempdir().unwrap();
    let agent = Served::start(home.path(), &["mock", "--token", "hub=hush-upstream"]).await;
    let path = home.path().join("a2ax.toml");
    fs::write(home.path().join("upstream.token"), "\u{feff}hush-upstream\r\n").unwrap();
    let first = format!(
        r#"server = {{ listen = "127.0.0.1:0", store = "sqlite:hub.db", log_format = "json" }}
        callers.ana.token = {{ env = "ANA" }}
        operators.olga.token = {{ env = "OLGA" }}
        agents.mock = {{ upstream = "{}", bearer = {{ file = "upstream.token" }}, approvals.operator_only = true }}
        "#,
        agent.url
    );
    fs::write(&path, &first).unwrap();
    let mut serve = at_home(home.path(), &["serve", "-v", "--config", path.to_str().unwrap()]);
    serve.envs([("ANA", "hush-ana"), ("OLGA", "hush-olga"), ("BOB", "hush-bob")]).stdout(Stdio::null());
    let mut hub = serve.spawn().unwrap();
    let pid = Pid::from_raw(hub.id().unwrap().try_into().unwrap()).unwrap();
    let mut log = Log(BufReader::new(hub.stderr.take().unwrap()).lines(), String::new());
    let url = log.awaits("Serving mock at ").await;
    let ana = client(&format!("{url}/agents/mock"), "hush-ana");
    let follow_a_pause = async |caller: &a2ax_client::Client| {
        let paused = caller.send("ask").await.unwrap().task().unwrap().id.clone();
        caller.subscribe_to_task(&paused).await.unwrap()
    };
    let stream = follow_a_pause(&client(&format!("{url}/agents/mock"), "hush-olga")).await;
    let anas_stream = follow_a_pause(&ana).await;

    fs::write(&path, "[agents").unwrap();
    kill_process(pid, Signal::HUP).unwrap();
    log.awaits("cannot reload").await;
    assert_eq!(ana.send("echo hush-words").await.unwrap().answer(), "hush-words");

    let second = first.replace(r#"ana.token = { env = "ANA" }"#, r#"bob.token = { env = "BOB" }"#);
    fs::write(&path, second + r#"agents.shout.command = ["tr", "a-z", "A-Z"]"#).unwrap();
    kill_process(pid, Signal::HUP).unwrap();
    assert_eq!(log.awaits("reloaded the agents and callers").await, "");
    assert_eq!(client(&format!("{url}/agents/shout"), "hush-bob").send("hi").await.unwrap().answer(), "HI");
    assert_eq!(ana.send("hi").await.unwrap_err().kind(), Some(ErrorKind::Unauthenticated));
    assert!(anas_stream.try_collect::<Vec<_>>().await.unwrap_err().to_string().contains("no longer valid"));

    let olga = HubClient::new(client(&url, "hush-olga"));
    olga.approve(&olga.approvals().await.unwrap()[0].approval.id, vec![Part::text("hush-answer")]).await.unwrap();
    let events: Vec<_> = stream.try_collect().await.unwrap();
    assert_eq!(events.last().unwrap().status().unwrap().state, TaskState::Completed);

    kill_process(pid, Signal::TERM).unwrap();
    log.awaits("Stopping").await;
    assert!(hub.wait().await.unwrap().success() && home.path().join("hub.db").exists());
    assert!(log.1.contains("run ended") && !log.1.contains("hush"), "{}", log.1);
}

#[tokio::test]
async fn a_files_rules_answer_and_deny() {
    let home = tempdir().unwrap();
    let agent = Served::start(home.path(), &["mock"]).await;
    let path = home.path().join("a2ax.toml");
    let file = format!(
        r#"callers.ana.token = {{ env = "ANA" }}
        [agents.mock]
        upstream = "{}"
        approvals.rules = [
            {{ question = "what", deny = "only a part of the question" }},
            {{ contains = "WHAT NEXT", answer = "onward" }},
            {{ need = "auth-required", deny = "not here" }},
        ]"#,
        agent.url
    );
    fs::write(&path, file).unwrap();
    let mut serve = at_home(home.path(), &["serve", "--listen", "0", "--config", path.to_str().unwrap()]);
    let hub = Served::spawn(serve.env("ANA", "secret-1")).await;
    let ana = client(&hub.url, "secret-1");
    let to_the_end = WatchOptions { through_pauses: true, ..Default::default() };

    let answered = to_the_end.clone().send(&ana, "ask".into()).outcome().await.unwrap();
    assert_eq!(answered.answer(), "got onward");
    let denied = to_the_end.send(&ana, "auth".into()).outcome().await.unwrap().task().unwrap().clone();
    assert_eq!(denied.status.message.unwrap().text(), "denied by policy: not here");
}

#[tokio::test]
async fn a_short_id_from_the_inbox_never_approves_the_next_question() {
    let home = tempdir().unwrap();
    let file = home.path().join("a2ax.toml");
    fs::write(&file, "[agents.asks]\njson_lines = true\ncommand = ['echo', '{\"ask\": \"More?\"}']").unwrap();
    let hub = Served::start(home.path(), &["serve", "--config", file.to_str().unwrap()]).await;
    let call = async |words: &[&str]| run(at_home(home.path(), words).args(["-u", hub.root()]), b"").await;
    let listed = async || {
        let table = call(&["approvals", "list", "-otext"]).await.exits(0).stdout;
        table.lines().nth(1).unwrap().split(' ').next().unwrap().to_owned()
    };
    let task = call(&["send", "go"]).await.exits(9).id();

    let first = listed().await;
    call(&["approvals", "approve", &first]).await.exits(0);
    call(&["task", "get", "--wait", &task]).await.exits(9);
    for stale in [&first, &task] {
        call(&["approvals", "approve", stale]).await.exits(1).says("may have been decided");
    }
    call(&["approvals", "deny", &listed().await]).await.exits(0);
}
