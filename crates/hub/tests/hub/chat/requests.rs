//! What reaches an agent, what is refused, and what the hub answers itself.

use a2ax_proto::Content;
use a2ax_server::{Auth, Limits, Principal};

use super::*;

#[tokio::test]
async fn each_caller_sees_their_own_agents_as_models() {
    let member = || Member::local(Heard::default().agent(greet));
    let rig = hub_with(Roster::new(access()).agent("agent", member()).agent("other", member()), |server| server).await;
    for (caller, expected) in [("ana", &["agent", "other"][..]), ("nina", &["other"])] {
        let list: Value = serde_json::from_str(&rig.get(Some(caller), "/v1/models").await.1).unwrap();
        let ids: Vec<_> = list["data"].as_array().unwrap().iter().map(|model| model["id"].as_str().unwrap()).collect();
        assert_eq!(ids, expected);
    }
    assert_eq!(rig.get(Some("nina"), "/v1/models/other").await.0, StatusCode::OK);
    assert_eq!(rig.get(Some("nina"), "/v1/models/agent").await.0, StatusCode::NOT_FOUND);
    assert_eq!(rig.get(None, "/v1/models").await.0, StatusCode::UNAUTHORIZED);
    Chat::of(&rig, "nina").say("hi").await.error("model_not_found");
    Chat::of(&rig, "mallory").say("hi").await.error("unauthenticated");
    let (status, body) = rig.get(Some("ana"), "/v1/responses").await;
    assert!(status == StatusCode::NOT_FOUND && body.contains("/v1/responses is not supported"), "{body}");
}

#[tokio::test]
async fn images_files_and_audio_become_parts() {
    let (rig, heard) = hearing(greet).await;
    let content = json!([
        {"type": "text", "text": "look"},
        {"type": "image_url", "image_url": {"url": "data:image/PNG;base64,AAEC", "detail": "low"}},
        {"type": "image_url", "image_url": {"url": "https://images.example/cat.jpg?size=2"}},
        {"type": "file", "file": {"filename": "a.pdf", "file_data": "aGk=\r\n"}},
        {"type": "file", "file": {"filename": "b", "file_data": "data:text/csv,a%2Cb"}},
        {"type": "input_audio", "input_audio": {"format": "mp3", "data": "aGk"}},
    ]);
    Chat::of(&rig, "ana").say(content).await.content();

    let parts = heard.last().1.parts;
    let parts = parts.iter().map(|part| (part.content.clone(), part.filename.as_deref(), part.media_type.as_deref()));
    let raw = |bytes: &'static [u8]| Content::Raw(bytes.into());
    let expected = [
        (Content::Text("look".into()), None, None),
        (raw(&[0, 1, 2]), None, Some("image/png")),
        (Content::Url("https://images.example/cat.jpg?size=2".into()), None, Some("image/jpeg")),
        (raw(b"hi"), Some("a.pdf"), Some("application/pdf")),
        (raw(b"a,b"), Some("b"), Some("text/csv")),
        (raw(b"hi"), None, Some("audio/mpeg")),
    ];
    assert_eq!(Vec::from_iter(parts), expected);
}

#[tokio::test]
async fn what_cannot_be_honoured_is_refused_by_name() {
    let (rig, heard) = hearing(greet).await;
    let user = |content: Value| json!([{"role": "user", "content": content}]);
    let after_hi = |role: &str| json!([{"role": "user", "content": "hi"}, {"role": role, "content": "so"}]);
    let cases = [
        ("n", json!(2), "n"),
        ("response_format", json!({"type": "json_object"}), "response_format"),
        ("tool_choice", json!("required"), "tool_choice"),
        ("function_call", json!({"name": "f"}), "function_call"),
        ("logprobs", json!(true), "logprobs"),
        ("stop", json!(["\n"]), "stop"),
        ("modalities", json!(["text", "audio"]), "modalities"),
        ("stream", json!("yes"), "stream"),
        ("model", Value::Null, "model"),
        ("messages", json!([]), "messages"),
        ("messages", json!("hi"), "messages"),
        ("messages", after_hi("assistant"), "messages[1].role"),
        ("messages", after_hi("tool"), "messages[1].role"),
        ("messages", after_hi("narrator"), "messages[1].role"),
        ("messages", user(json!(" ")), "messages[0].content"),
        ("messages", user(json!([{"type": "video"}])), "messages[0].content[0].type"),
        ("messages", user(json!([{"type": "file", "file": {"file_id": "f"}}])), "messages[0].content[0].file.file_id"),
        (
            "messages",
            user(json!([{"type": "image_url", "image_url": {"url": "file:///cat.png"}}])),
            "messages[0].content[0].image_url.url",
        ),
    ];
    for (member, value, param) in cases {
        let refused = Chat::of(&rig, "ana").with("messages", user(json!("hi"))).with(member, value).post().await;
        let error = &refused.values[0]["error"];
        assert_eq!((refused.status, error["param"].as_str()), (StatusCode::BAD_REQUEST, Some(param)));
        assert!(error["message"].as_str().unwrap().starts_with(param), "{error}");
        assert_eq!(refused.headers["x-should-retry"], "false");
    }
    assert_eq!(heard.texts(), [""; 0]);
}

#[tokio::test]
async fn what_apps_send_by_default_is_taken() {
    let (rig, heard) = hearing(greet).await;
    let defaults = json!({"n": 1, "temperature": 0.2, "max_tokens": 100, "stop": null, "logprobs": false, "novel": {},
        "response_format": {"type": "text"}, "tool_choice": "auto", "tools": [{"type": "function"}]});
    let mut chat = Chat::of(&rig, "ana");
    for (member, value) in defaults.as_object().unwrap() {
        chat = chat.with(member, value.clone());
    }
    // A part that was refused stays in an app's history.
    chat.push("system", "Be brief.").push("user", json!([{"type": "video"}]));
    assert_eq!(chat.say("hi").await.content(), "hello");
    assert_eq!(heard.texts(), ["Instructions for this chat:\nBe brief.\n\nhi"]);
}

#[tokio::test]
async fn an_apps_own_prompts_neither_run_the_agent_nor_answer_its_question() {
    let (rig, heard) = hearing(ask_where).await;
    let app = || Chat::of(&rig, "ana").header("x-openwebui-chat-id", "chat-1");
    let mut chat = app();
    chat.say("Book a flight").await;

    let task = |wish: &str| format!("### Task:\n{wish}\n<chat_history>\nUSER: Book a flight\nASSISTANT: Where to?");
    let title = "Provide a concise, 5-word-or-less title for the conversation.\n\nConversation:\nUser: Book a flight";
    for (prompt, reply) in [
        (task(r#"JSON format: { "title": "…" }"#), r#"{"title":"Book a flight"}"#),
        (task(r#"JSON format: { "tags": [] }"#), r#"{"tags":[]}"#),
        (task(r#"JSON format: { "follow_ups": [] }"#), r#"{"follow_ups":[]}"#),
        (title.to_owned(), "Book a flight"),
    ] {
        assert_eq!(app().say(prompt.as_str()).await.content(), reply);
        assert_eq!(app().streamed(true).say(prompt).await.content(), reply);
    }
    app().say(task("Complete the text")).await.error("app_prompt");
    let marked = app().header("x-chat-task", "tags_generation").say("A changed prompt").await;
    assert_eq!(marked.content(), r#"{"tags":[]}"#);

    assert_eq!(chat.header("x-chat-task", "").say("Oslo").await.content(), "booked Oslo");
    assert_eq!(heard.texts(), ["Book a flight", "Oslo"]);
}

#[tokio::test]
async fn a_chat_servers_users_are_callers_of_their_own() {
    let heard = Heard::default();
    let access = access().chat_servers(|caller| &*caller.id == "bob");
    let rig =
        hub_with(Roster::new(access).agent("agent", Member::local(heard.agent(ask_where))), |server| server).await;
    let as_user = |user| Chat::of(&rig, "bob").header("x-conversation-id", "same").header("x-chat-user", user);
    let mut kim = as_user("kim");
    kim.say("Book").await;
    assert_eq!(heard.last().0, "chat:bob/kim");

    let mut olga = Chat { body: kim.body.clone(), ..as_user("olga") };
    assert_eq!(olga.say("Rome").await.content(), "Where to?");
    assert_eq!(heard.last().0, "chat:bob/olga");
    assert_eq!(kim.say("Oslo").await.content(), "booked Oslo");
    assert_eq!(rig.verdicts().await[0].1, "chat:bob/kim");

    Chat::of(&rig, "bob").with("user", json!("lee")).say("Book").await;
    assert_eq!(heard.last().0, "chat:bob/lee");
    as_user("{{USER}}").say("Book").await.error("invalid_value");
    Chat::of(&rig, "ana").header("x-chat-user", "kim").say("Book").await.error("permission_denied");
    Chat::of(&rig, "ana").header("x-openwebui-user-id", "kim").with("user", json!("kim")).say("Book").await;
    assert_eq!(heard.last().0, "ana");
}

#[tokio::test]
async fn no_two_callers_can_name_the_same_user() {
    let (rig, _) = hearing(greet).await;
    let id_of = |server: &str, user: &str| {
        rig.hub.server().vouch_for(Principal::new(server)).unwrap().for_user(user).principal().id.clone()
    };
    let ids = [id_of("a", "b/c"), id_of("a/b", "c"), id_of("a%2Fb", "c")];
    assert!(ids[0] != ids[1] && ids[1] != ids[2], "{ids:?}");
    assert!(Builder::new(Auth::tokens([(&*ids[0], "secret")])).check().is_err());
}

#[tokio::test(start_paused = true)]
async fn the_servers_limits_apply() {
    let roster = Roster::new(access()).agent("agent", Member::local(Heard::default().agent(greet)));
    let limits = Limits { request_bytes: 500, text_bytes: 10, requests_per_second: Some(2), ..Limits::default() };
    let rig = hub_with(roster, |server| server.limits(limits)).await;
    Chat::of(&rig, "ana").say("x".repeat(11)).await.error("too_large");
    Chat::of(&rig, "ana").say("x".repeat(500)).await.error("too_large");
    let limited = Chat::of(&rig, "ana").say("hi").await;
    limited.error("rate_limited");
    assert_eq!(limited.headers["x-should-retry"], "true");
}

#[tokio::test]
async fn the_trace_reaches_the_agent_and_no_other_header_does() {
    let (rig, _) = hearing(|run| Outcome::answer(format!("{:?}", run.trace_headers()))).await;
    let parent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";
    let answered = Chat::of(&rig, "ana").header("traceparent", parent).say("hi").await;
    assert_eq!(answered.content(), format!(r#"{{"traceparent": "{parent}"}}"#));
}
