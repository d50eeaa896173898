//! A real Open WebUI, set up as the manual says, in front of a hub and ADK. It is driven as its own page drives it.

use std::time::Duration;

use a2ax_proto::new_id;
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use super::{
    agents::Agent,
    model::{Target, http},
    route::{OPERATOR_TOKEN, hub_command},
    service::Service,
};
use crate::{
    docs::{page::blocks, read},
    peer::PEERS,
    support::{HUNG, served::Served},
};

const WEBUI_TOKEN: &str = "secret-3";

/// Someone's session with Open WebUI, or with the hub.
struct Session {
    url: String,
    token: String,
}

impl Session {
    async fn call(&self, path: &str, body: Option<Value>) -> Value {
        let url = format!("{}{path}", self.url);
        let request = match body {
            Some(body) => http().post(url).header("content-type", "application/json").body(body.to_string()),
            None => http().get(url),
        };
        let response = request.bearer_auth(&self.token).send().await.unwrap();
        let (status, text) = (response.status(), response.text().await.unwrap());
        assert!(status.is_success(), "{path}: {status} {text}");
        serde_json::from_str(&text).unwrap()
    }

    /// The first account is the administrator's, who adds the others. It gives the new account's id too.
    async fn account(&self, how: &str, name: &str) -> (Self, String) {
        let person =
            json!({"name": name, "email": format!("{name}@example.com"), "password": "Pw-12345", "role": "user"});
        let account = self.call(&format!("/api/v1/auths/{how}"), Some(person)).await;
        let text = |member: &str| account[member].as_str().unwrap().to_owned();
        (Self { url: self.url.clone(), token: text("token") }, text("id"))
    }
}

struct Chat<'a> {
    session: &'a Session,
    id: Value,
    last_reply: Value,
}

impl<'a> Chat<'a> {
    fn new(session: &'a Session) -> Self {
        Self { session, id: Value::Null, last_reply: Value::Null }
    }

    /// Gives the reply as Open WebUI has saved it, once that has also asked for a title, tags and suggestions.
    async fn say(&mut self, text: &str) -> Value {
        let reply = new_id();
        let message = json!({"id": new_id(), "parentId": self.last_reply, "role": "user", "content": text});
        let request = json!({
            "model": "agent", "stream": true, "messages": [{"role": "user", "content": text}],
            "session_id": "page", "chat_id": self.id, "id": reply, "parent_id": self.last_reply, "user_message": message,
            "background_tasks": {"title_generation": self.id.is_null(), "tags_generation": true, "follow_up_generation": true},
        });
        self.id = self.session.call("/api/chat/completions", Some(request)).await["chat_id"].clone();
        let running = format!("/api/tasks/chat/{}", self.id.as_str().unwrap());
        let finished = async {
            while self.session.call(&running, None).await["task_ids"] != json!([]) {
                sleep(Duration::from_millis(100)).await;
            }
        };
        timeout(HUNG, finished).await.unwrap();
        self.last_reply = json!(reply);
        self.saved().await["chat"]["history"]["messages"][reply].clone()
    }

    async fn saved(&self) -> Value {
        self.session.call(&format!("/api/v1/chats/{}", self.id.as_str().unwrap()), None).await
    }
}

/// The text of a saved reply's items of one type.
fn text_of(reply: &Value, kind: &str) -> String {
    let items = reply["output"].as_array().into_iter().flatten().filter(|item| item["type"] == kind);
    let parts = items.flat_map(|item| item["content"].as_array().unwrap());
    parts.map(|part| part["text"].as_str().unwrap()).collect()
}

#[tokio::test]
#[ignore = "slow to install: run `e2e/run open_webui`"]
async fn two_people_hold_a_conversation_with_a_question_in_it() {
    let page = read("docs/chat.md");
    let agent = Agent::named("adk-stream").url().await;
    let file = format!("{}[agents.agent]\nupstream = {agent:?}\n", blocks(&page, "toml")[0]);
    let hub = Served::spawn(hub_command(&file).env("WEBUI_TOKEN", WEBUI_TOKEN)).await;
    let root = hub.root().trim_end_matches('/');
    let variables = blocks(&page, "ini")[0].replace("http://127.0.0.1:8080", root).replace("$WEBUI_TOKEN", WEBUI_TOKEN);
    let variables: Vec<_> = variables.lines().map(|line| line.split_once('=').unwrap()).collect();
    let webui = Service::start("open-webui", &[PEERS, "serve", "openwebui"], &variables).await;

    let nobody = Session { url: format!("http://127.0.0.1:{}", webui.port), token: "none".into() };
    let (kim, kims_id) = nobody.account("signup", "kim").await;
    let (lee, lees_id) = kim.account("add", "lee").await;
    assert_eq!(kim.call("/api/models", None).await["data"][0]["id"], "agent");

    let target = Target::unused();
    let request = format!("confirm {}", target.name);
    let [mut kims, mut lees] = [Chat::new(&kim), Chat::new(&lee)];
    for chat in [&mut kims, &mut lees] {
        let thought = chat.say("think").await;
        assert_eq!(text_of(&thought, "message"), "the answer", "{thought:#}");
        assert_eq!(text_of(&thought, "reasoning").trim(), "SECRET THOUGHT");
        let asked = chat.say(&request).await;
        assert!(text_of(&asked, "message").contains("call: deploy"), "{asked:#}");
    }
    assert_eq!(text_of(&lees.say("no").await, "message"), "the tool did not run");
    assert_eq!(target.runs().await, 0);
    assert_eq!(text_of(&kims.say("yes").await, "message"), "deployed");
    assert_eq!(target.runs().await, 1);
    assert_eq!(text_of(&kims.say("recall").await, "message"), request);
    let failed = kims.say("fail").await;
    assert!(failed["error"].to_string().contains("failed"), "{failed:#}");
    assert_eq!(kims.saved().await["title"], "think");

    let operator = Session { url: root.to_owned(), token: OPERATOR_TOKEN.into() };
    let audit = operator.call("/api/audit", None).await;
    let deciders: Vec<_> = audit["entries"].as_array().unwrap().iter().map(|entry| entry["by"].clone()).collect();
    assert_eq!(deciders, [kims_id, lees_id].map(|id| json!(format!("chat:webui/{id}"))));
    // Open WebUI's own prompts have made no task.
    let metrics = http().get(format!("{root}/metrics")).bearer_auth(OPERATOR_TOKEN).send().await.unwrap();
    let metrics = metrics.text().await.unwrap();
    let counts = metrics.lines().filter_map(|line| line.strip_prefix("a2ax_tasks_total{")?.rsplit_once(' '));
    assert_eq!(counts.map(|(_, count)| count.parse::<u32>().unwrap()).sum::<u32>(), 6, "{metrics}");
}
