//! A stored hub that was stopped in the middle of its work: one run was under way, and three messages were queued.
//!
//! Its agent `helper` was a program. Here that is one which answers with all that it is given.

use std::{fs, time::Duration};

use a2ax_client::{Client, Credentials};
use a2ax_proto::{ListTasks, Part, Task, TaskState};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::time::{sleep, timeout};

use super::{
    HUNG,
    notified::Receiver,
    served::{Served, at_home},
    stored::Stored,
};

const PROGRAM: &str = r#"read -r input
printf '{"text":"done","data":{"input":%s,"traceparent":"%s"}}\n' "$input" "$TRACEPARENT"
"#;

const HUB_FILE: &str = r#"
notifications = { webhook = { env = "WEBHOOK" }, dashboard_url = "https://hub.example/dashboard/" }
agents.helper = { command = ["sh", "helper.sh"], json_lines = true, attempts = 2 }
"#;

pub struct StoredWork {
    pub hub: Served,
    stored: Stored,
    receiver: Receiver,
    home: TempDir,
}

impl StoredWork {
    pub async fn start(stored: &Stored, store: &str) -> Self {
        let home = tempfile::tempdir().unwrap();
        fs::write(home.path().join("helper.sh"), PROGRAM).unwrap();
        fs::write(home.path().join("a2ax.toml"), HUB_FILE).unwrap();
        let receiver = Receiver::start().await;
        let flags = "serve --listen 127.0.0.1:0 --config a2ax.toml --token ana=a --token bo=b --operator bo --store";
        let mut command = at_home(home.path(), &Vec::from_iter(flags.split(' ').chain([store])));
        let hub = Served::spawn(command.current_dir(home.path()).env("WEBHOOK", &receiver.url)).await;
        Self { hub, stored: stored.clone(), receiver, home }
    }

    /// `shown` is the file with what the release showed of this store.
    pub async fn goes_on(mut self, shown: &str) {
        let home = self.home.path();
        self.hub.until_found(home, &["--bearer", "b", "zurich"], 1).await;
        self.stored.shows_as_before(shown, home, &["-u", self.hub.root()]).await;
        self.owed_posts_are_made().await;
        self.the_cut_off_run_goes_on_from_its_state().await;
        self.queued_messages_run_in_their_order().await;
        self.a_conversation_has_its_state().await;
        self.chats_go_on().await;
        self.figures_count_each_task_once().await;
    }

    /// The tasks of a conversation, the oldest first, once they have all completed.
    pub async fn completed_in(&self, context: &str) -> Vec<Task> {
        let filter = ListTasks { context_id: Some(context.into()), include_artifacts: true, ..ListTasks::default() };
        let mut tasks = self.client().list_tasks(filter).await.unwrap().tasks;
        tasks.sort_by(|one, other| one.id.cmp(&other.id));
        for task in &mut tasks {
            let wait = ["task", "get", "--wait", "--bearer", "a", &task.id];
            let ended = self.hub.call(self.home.path(), &wait).await.exits(0);
            *task = serde_json::from_value(ended.json()).unwrap();
            assert_eq!(task.status.state, TaskState::Completed);
        }
        tasks
    }

    fn client(&self) -> Client {
        Client::builder(&self.hub.url).credentials(Credentials::new().bearer("a")).build().unwrap()
    }

    async fn owed_posts_are_made(&mut self) {
        let open = self.hub.call(self.home.path(), &["approvals", "list", "--bearer", "b"]).await.exits(0).json();
        let mut owed = Vec::from_iter(open.as_array().unwrap().iter().map(|approval| &approval["taskId"]));
        assert!(!owed.is_empty());
        while !owed.is_empty() {
            let posted = self.receiver.taken().await;
            owed.retain(|task| **task != posted);
        }
    }

    async fn the_cut_off_run_goes_on_from_its_state(&self) {
        let [task] = self.completed_in("held").await.try_into().unwrap();
        let input = &given_to(&task)["input"];
        assert_eq!((&input["attempt"], &input["state"]), (&json!(2), &json!("halfway")));
        assert_eq!(task.answer(), "begun, done");
    }

    async fn queued_messages_run_in_their_order(&self) {
        let [first, second] = self.completed_in("queued").await.try_into().unwrap();
        // Only its ticket has a queued message's trace headers.
        let traceparent = given_to(&first)["traceparent"].take();
        assert!(traceparent.as_str().unwrap().contains("0af7651916cd43dd8448eb211c80319c"), "{traceparent}");
        let turn = json!([{"role": "user", "text": "first"}, {"role": "agent", "text": "done"}]);
        assert_eq!(given_to(&second)["input"]["conversation"], turn);

        let [answered] = self.completed_in("answered").await.try_into().unwrap();
        let input = &given_to(&answered)["input"];
        assert_eq!(input["decision"], json!({"kind": "approved", "arguments": {"1": {"target": "test"}}}));
        assert_eq!(input["state"], "asked");
    }

    async fn a_conversation_has_its_state(&self) {
        self.hub.call(self.home.path(), &["send", "--bearer", "a", "--context-id", "notes", "more"]).await.exits(0);
        let [_, next] = self.completed_in("notes").await.try_into().unwrap();
        assert_eq!(given_to(&next)["input"]["conversationState"], json!({"noted": "plums from Zürich"}));
    }

    /// Only a bookmark leads from a chat's words to its conversation, and to the question that it was shown.
    async fn chats_go_on(&self) {
        assert_eq!(self.chat("answered", "more").await["conversationState"], json!({"noted": "pears"}));
        assert_eq!(self.chat("asked", "yes").await["decision"]["kind"], "approved");
    }

    /// Adds a message to one of the stored chats, and gives the program's input.
    async fn chat(&self, name: &str, text: &str) -> Value {
        let mut messages = serde_json::from_str::<Value>(&self.stored.text("chats.json")).unwrap()[name].take();
        messages.as_array_mut().unwrap().push(json!({"role": "user", "content": text}));
        let request = http_client().post(format!("{}/v1/chat/completions", self.hub.root())).bearer_auth("a");
        let body = json!({"model": "helper", "messages": messages}).to_string();
        let reply = request.header("content-type", "application/json").body(body).send().await.unwrap();
        let reply = reply.error_for_status().unwrap();
        let task = self.client().get_task(reply.headers()["x-a2a-task-id"].to_str().unwrap()).await.unwrap();
        given_to(&task)["input"].take()
    }

    /// The totals are read because they stay, where the charts' windows move with the date.
    async fn figures_count_each_task_once(&self) {
        let completed = ListTasks { status: Some(TaskState::Completed), ..ListTasks::default() };
        let completed = self.client().list_tasks(completed).await.unwrap().tasks.len();
        let total = format!("a2ax_tasks_total{{agent=\"helper\"}} {completed}\n");
        let metrics = async || {
            let request = http_client().get(format!("{}/metrics", self.hub.root())).bearer_auth("b");
            request.send().await.unwrap().text().await.unwrap()
        };
        // They are summed in the background.
        let poll = async {
            while !metrics().await.contains(&total) {
                sleep(Duration::from_millis(50)).await;
            }
        };
        timeout(HUNG, poll).await.unwrap_or_else(|_| panic!("the metrics never had {total}"));
    }
}

/// What the program was given in the task's last run.
pub fn given_to(task: &Task) -> Value {
    let mut parts = task.artifacts.iter().flat_map(|artifact| &artifact.parts);
    parts.find_map(Part::as_data).unwrap().parse().unwrap()
}

fn http_client() -> reqwest::Client {
    reqwest::Client::builder().no_proxy().build().unwrap()
}
