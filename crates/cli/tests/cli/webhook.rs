//! A webhook that goes along with a message.

use axum::response::IntoResponse;
use serde_json::json;
use tokio::sync::mpsc;

use crate::{
    stub::*,
    support::{BINARY, HUNG, command, home, run, served::Served},
};

#[tokio::test]
async fn the_agent_posts_to_it_with_its_secrets_which_are_never_printed() {
    let mock = Served::start(&home(), &["mock", "--allow-push-to", "127.0.0.1"]).await;
    for verb in
        [&["send", "ask"][..], &["task", "reply", "last", "blue"], &["stream", "ask"], &["send", "--async", "hi"]]
    {
        let (sender, mut pushes) = mpsc::unbounded_channel();
        let receiver = Stub::raw(move |seen| sender.send(seen.clone()).is_ok().to_string().into_response()).await;
        let url = format!("{}/hook?key=hush-0", receiver.url);
        let mut a2ax = command(BINARY);
        a2ax.args(verb).args(["-u", &mock.url, "-v", "-o", "text", "--push-url", &url, "--push-token", "hush-1"]);
        a2ax.args(["--push-auth-scheme", "Basic"]).env("A2AX_PUSH_CREDENTIALS", "hush-2");
        let ran = run(&mut a2ax, b"").await;
        assert!(matches!(ran.code, 0 | 9) && !format!("{ran:?}").contains("hush"), "{ran:#?}");

        let push = tokio::time::timeout(HUNG, pushes.recv()).await.unwrap().unwrap();
        assert_eq!(push.uri, "/hook?key=hush-0");
        assert_eq!(push.headers["x-a2a-notification-token"], "hush-1");
        assert_eq!(push.headers["authorization"], "Basic hush-2");
    }
}

#[tokio::test]
async fn an_agent_that_demands_one_gets_it_in_the_send_itself() {
    // A stand-in: ServiceNow cannot be run here.
    let agent = Stub::agent(|seen| {
        let refuse =
            |message: String| json!({"error": {"code": -32602, "message": message}}).to_string().into_response();
        let webhook = &seen.json()["params"]["configuration"]["taskPushNotificationConfig"];
        match webhook["id"].as_str() {
            Some("mine") => result(&done("taken")),
            Some(_) => refuse(format!("not valid: {webhook}")),
            None => refuse("A push notification URL is required".into()),
        }
    })
    .await;
    let in_environment =
        run(command(BINARY).env("A2AX_PUSH_TOKEN", "t").args(["send", "-u", &agent.url, "hi"]), b"").await;
    in_environment.exits(1).says("--push-url");

    let send =
        ["send", "hi", "--push-url", "https://hook.test/hush-0", "--push-auth-credentials", "hush-1", "--push-id"];
    agent.call(&[&send[..], &["mine"]].concat()).await.exits(0).says("offers no push notifications");
    assert_eq!(
        agent.last_params()["configuration"]["taskPushNotificationConfig"],
        json!({"id": "mine", "url": "https://hook.test/hush-0", "authentication": {"scheme": "Bearer", "credentials": "hush-1"}})
    );
    let quoted = agent.call(&[&send[..], &["other", "-v"]].concat()).await.exits(1).says("not valid");
    let mut refusals = quoted.stderr.lines().filter(|line| line.contains("not valid"));
    assert!(refusals.all(|line| !line.contains("hush")), "{quoted:#?}");

    agent.call(&["send", "hi", "--push-token", "t"]).await.exits(2).says("--push-url");
    agent.call(&["send", "hi", "--push-url", "hook.test"]).await.exits(2).says("not an http or https URL");
}
