//! A hint names what cures the failure. Where it can, each test goes on to take that cure.

use std::fs;

use axum::{http::StatusCode, response::IntoResponse};
use serde_json::{Value, json};

use crate::{
    stub::*,
    support::{BINARY, Ran, a2ax, command, home, run, served::Served},
};

async fn typed(line: &str) -> Ran {
    let words = shlex::split(line).unwrap();
    a2ax(&words.iter().map(String::as_str).collect::<Vec<_>>()).await
}

#[tokio::test]
async fn an_agent_needs_no_flag_where_the_word_can_be_nothing_else() {
    let mock = Served::start(&home(), &["mock"]).await;
    a2ax(&["agent", "add", "scout", &mock.url]).await.exits(0);
    let file = home().join("card.json");
    fs::write(&file, a2ax(&["card", mock.address()]).await.exits(0).stdout).unwrap();
    for agent in [mock.address(), &mock.url, "scout", file.to_str().unwrap()] {
        assert_eq!(a2ax(&["card", agent]).await.exits(0).json()["name"], "a2ax mock");
        assert_eq!(a2ax(&["-o", "json", "doctor", agent]).await.json()["name"], "a2ax mock");
    }
    let id = a2ax(&["send", "-a", "scout", "hi"]).await.exits(0).id();
    assert_eq!(a2ax(&["task", "list", mock.address()]).await.exits(0).json()["tasks"][0]["id"], id);
    assert_eq!(a2ax(&["task", "get", &id, &mock.url]).await.exits(0).id(), id);

    a2ax(&["send", "scout", "hi"]).await.exits(2).says("a2ax send -a scout TEXT");
    a2ax(&["send", mock.address(), "hi"]).await.exits(2).says(&format!("a2ax send -u {} TEXT", mock.address()));
    a2ax(&["card", "-a", "scout", &mock.url]).await.exits(2).says("unexpected argument");
}

#[tokio::test]
async fn a_program_needs_no_dashes_if_no_flag_is_in_doubt() {
    // Without `--listen` a server would take port 8080, so this names a program that cannot start.
    typed("serve no-such-program3 x.py").await.exits(2).says("no-such-program3").says("after --");
}

#[tokio::test]
async fn any_other_stray_word_gets_the_command_and_is_not_repeated() {
    let cases = [
        ("serve --listen 127.0.0.1:0 hush3 x.py", "a2ax serve [OPTIONS] -- PROGRAM"),
        ("serve hush3 x.py --token a=hush-1", "a2ax serve [OPTIONS] -- PROGRAM"),
        ("serve 0", "--listen HOST:PORT"),
        ("serve hush.toml", "a2ax serve --config FILE"),
        ("serve http://127.0.0.1:1/hush", "a2ax serve --upstream NAME=URL"),
        ("card http://me:hush@127.0.0.1:1", "a2ax card -u URL"),
        ("card --extension urn:a http://127.0.0.1:1/hush", "a2ax card -u URL"),
        ("doctor hush.hush.hush", "a2ax doctor -u URL"),
        ("card --bearer Bearer hush-1", "--bearer TOKEN"),
        ("http://127.0.0.1:1/hush", "a2ax card -u URL"),
        ("cancel hush-1", "a2ax task cancel"),
        ("approve hush-1", "a2ax approvals approve"),
        ("mock 127.0.0.1:0", "--listen HOST:PORT"),
        ("chain scout hush-1", "a2ax chain '"),
        ("agent discover http://127.0.0.1:1/hush", "--hub URL"),
    ];
    for (line, command) in cases {
        assert!(!typed(line).await.exits(2).says(command).stderr.contains("hush"), "{line}");
        let error: Value = serde_json::from_str(&typed(&format!("-o json {line}")).await.exits(2).stderr).unwrap();
        assert!(error["error"]["hint"].as_str().unwrap().contains(command), "{error}");
    }
}

#[tokio::test]
async fn each_mistake_about_tls_has_its_own_cure() {
    let identity = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    let file = home().join("identity.pem").display().to_string();
    fs::write(&file, identity.cert.pem() + &identity.signing_key.serialize_pem()).unwrap();
    let secure = Served::start(&home(), &["mock", "--tls-cert", &file]).await;
    let port = secure.address().rsplit_once(':').unwrap().1;
    let send = async |flags: String| typed(&format!("send --retries 0 -o text {flags} echo hi")).await;

    for flags in ["-u", "--endpoint", "-p grpc --endpoint"] {
        send(format!("{flags} http://localhost:{port}")).await.exits(1).says("write https:// before the address");
        send(format!("{flags} https://localhost:{port}")).await.exits(3).says("--cacert");
        send(format!("{flags} https://localhost:{port} --cacert {file}")).await.prints("hi\n");
    }
    send(format!("-u https://127.0.0.1:{port} --cacert {file}")).await.exits(3).says("a name that its certificate has");

    let plain = Served::start(&home(), &["mock"]).await;
    let wrong = format!("https://{}", plain.address());
    assert!(!send(format!("-u {wrong}")).await.exits(3).says("write http://").stderr.contains("--plaintext"));
    send(format!("-p grpc --endpoint {wrong}")).await.exits(3).says("add --plaintext");
    send(format!("-p grpc --endpoint {} --plaintext", plain.address())).await.prints("hi\n");
}

#[tokio::test]
async fn a_bare_500_is_explained_by_the_card_or_the_lack_of_one() {
    // As fasta2a 0.6 does, which the end-to-end suite calls itself.
    let agent = Stub::raw(|seen| match seen.json()["method"].as_str() {
        Some("message/send") => result(&done("old")),
        Some(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
        None => json!({"name": "old", "url": "/", "protocolVersion": "0.3.0"}).to_string().into_response(),
    })
    .await;
    let call = async |line: &str| typed(&format!("--retries 0 -o text {line} {}", agent.url)).await;
    assert!(!call("send hi --endpoint").await.exits(1).says("add --a2a-version 0.3").stderr.contains("task list"));
    call("task get t1 --endpoint").await.exits(1).says("add --a2a-version 0.3");
    call("stream hi --a2a-version 0.3 --endpoint").await.exits(1).says("does not stream use `send`");
    call("send hi --a2a-version 0.3 --endpoint").await.prints("old\n");
    call("send hi --a2a-version 1.0 -u").await.exits(1).says("leave out --a2a-version");
    call("card --extended -u").await.exits(1).says("leave out --extended");
    call("task push list t1 -u").await.exits(1).says("calls no webhook");
    call("task list -u").await.exits(1).says("a2ax pending --all");
    assert!(!call("send hi -p grpc -u").await.exits(1).says("-p jsonrpc").stderr.contains("-p rest"));
}

#[tokio::test]
async fn the_size_of_an_answer_is_bounded_by_max_output_and_not_by_max_body() {
    let mock = Served::start(&home(), &["mock"]).await;
    let send = async |flag| mock.call(&home(), &["send", "-o", "text", flag, "1", "burst 200 10000"]).await;
    assert_eq!(send("--max-body").await.exits(0).stdout.len(), 2_000_001);
    send("--max-output").await.exits(1).says("hint: raise --max-output\n");
}

#[tokio::test]
async fn another_host_is_offered_only_once_a_card_was_read() {
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let closed = format!("http://{}", socket.local_addr().unwrap());
    for flag in ["-u", "--endpoint"] {
        let refused = a2ax(&["send", "--retries", "0", flag, &closed, "hi"]).await.exits(3);
        assert!(!refused.stderr.contains("--override-host"), "{refused:#?}");
    }
    let moved = Stub::raw(move |_| json!({"name": "moved", "url": closed}).to_string().into_response()).await;
    moved.call(&["send", "--retries", "0", "hi"]).await.exits(3).says("--override-host");
}

#[tokio::test]
async fn a_stray_address_does_not_take_the_place_of_the_default_agent() {
    let other = Stub::answering(done("hi")).await;
    let mut a2ax = command(BINARY);
    a2ax.env("A2A_SERVER", "127.0.0.1:1").args(["task", "push", "create", "t1", "https://hook.test", &other.url]);
    run(&mut a2ax, b"").await.exits(2);
    assert!(other.seen().is_empty());
}
