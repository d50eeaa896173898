//! A client that calls for other parties.

use std::sync::Arc;

use a2ax_client::{Client, Credentials, Error, net::Voucher, proto::Request};
use http::HeaderMap;
use serde_json::json;

use crate::fake::*;

struct For(&'static str);

impl Voucher for For {
    fn vouch(&self, _: Option<&Request>, headers: &mut HeaderMap) -> Result<(), Error> {
        headers.insert("x-user", self.0.parse().unwrap());
        Ok(())
    }

    fn redact(&self, _: &mut String) {}
}

fn calling_for(user: &'static str, client: &Client) -> Client {
    client.vouched_by(Arc::new(For(user)))
}

#[tokio::test(start_paused = true)]
async fn neither_a_card_nor_a_redirect_takes_a_voucher_to_another_host_or_down_to_http() {
    for (url, is_allowed) in
        [("https://other.test/x", false), ("http://agent.test/x", false), ("https://ok.test/x", true)]
    {
        let by_card = Fake::agent(json!({"name": "a", "url": url}), |_| result(snapshot("working", &[])));
        let by_redirect = Fake::agent(card(false), move |seen| {
            if seen.url == url { result(snapshot("working", &[])) } else { reply(307, "").with("location", url) }
        });
        for fake in [by_card, by_redirect] {
            let client = fake.at(AGENT).credentials(Credentials::new().allow_host("ok.test")).build().unwrap();
            let read = calling_for("ana", &client).get_task("t1").await;
            assert_eq!(read.is_ok(), is_allowed, "{url}: {read:?}");
            let has_arrived = fake.calls().iter().any(|seen| seen.url == url && seen.header("x-user").is_some());
            assert_eq!(has_arrived, is_allowed, "{url}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_task_is_read_back_in_the_name_of_its_own_party() {
    let fake = Fake::agent(card(false), |seen| match (seen.what().as_str(), seen.header("x-user")) {
        ("GetTask", Some("ana")) => result(snapshot("completed", &["hi"])),
        ("GetTask", _) => error(-32001),
        _ => result(task("completed", &["hi"])),
    });
    let client = fake.client();
    calling_for("ana", &client).send("hi").await.unwrap();
    calling_for("bob", &client).send("hi").await.unwrap();

    let last_send = fake.calls().into_iter().rfind(|seen| seen.what() == "SendMessage").unwrap();
    assert_eq!(last_send.header("x-user"), Some("bob"));
    assert_eq!(last_send.json()["params"]["configuration"]["returnImmediately"], true);
}

#[tokio::test(start_paused = true)]
async fn langgraph_s_thread_is_read_in_the_party_s_name() {
    const THREAD: &str = "0199c1f0-7c1e-7000-8000-000000000001";
    let id = format!("{THREAD}:0199c1f0-7c1e-7000-8000-000000000002");
    let mut card = card(false);
    card["supportedInterfaces"][0]["url"] = format!("{AGENT}/a2a/graph").into();
    let mut states = ["working"].into_iter();
    let task_id = id.clone();
    let fake = Fake::agent(card, move |seen| {
        if seen.url.ends_with("/state") {
            return reply(200, json!({"interrupts": [{"value": "Deploy?"}]}));
        }
        let state = states.next().unwrap_or("input-required");
        result(json!({"id": task_id, "contextId": THREAD, "status": {"state": state}}))
    });
    calling_for("ana", &fake.client()).watch_task(id).outcome().await.unwrap();

    let read = fake.calls().into_iter().find(|seen| seen.url.ends_with("/state")).unwrap();
    assert_eq!(read.header("x-user"), Some("ana"));
}
