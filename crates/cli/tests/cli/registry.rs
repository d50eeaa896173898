//! Registered agents, their credentials and the settings.

use std::fs;

use axum::{http::StatusCode, response::IntoResponse};
use futures_util::future::join_all;

use crate::registered::{add, column, mock};
use crate::{
    stub::*,
    support::{BINARY, a2ax, command, home, run},
};

fn last_authorization(agent: &Stub) -> String {
    agent.seen().last().unwrap().headers.get("authorization").map_or("", |value| value.to_str().unwrap()).to_owned()
}

#[tokio::test]
async fn an_agent_is_found_by_name_number_or_url() {
    let (first, second) = (Stub::answering(done("first")).await, Stub::answering(done("second")).await);
    add("one", &first.url, &[]).await;
    add("Two", &second.url, &[]).await;
    for reference in ["two", "2", &format!("{}/", second.url)] {
        a2ax(&["send", "-a", reference, "-o", "text", "hi"]).await.prints("second\n");
    }
    for reference in ["three", "3", "0"] {
        a2ax(&["send", "-a", reference, "hi"]).await.exits(2).says("the agents are one, Two");
    }
    a2ax(&["agent", "add", "TWO", &first.url]).await.exits(2).says("--replace");
    a2ax(&["agent", "add", "7", &first.url]).await.exits(2).says("not a number");
    a2ax(&["agent", "remove", "1"]).await.exits(0);
    assert_eq!(column(&a2ax(&["agent", "list"]).await.json(), "name"), ["Two"]);
}

#[tokio::test]
async fn each_agent_gets_its_own_credential_and_none_is_printed() {
    let agents = join_all([0, 1, 2].map(|_| Stub::answering(done("ok")))).await;
    add("stored", &agents[0].url, &["--bearer", "stored-secret"]).await;
    add("named", &agents[1].url, &["--bearer-env", "NAMED"]).await;
    add("open", &agents[2].url, &[]).await;
    let with_variables = async |arguments: &[&str]| {
        let variables = [("NAMED", "named-secret\r\n"), ("A2AX_BEARER", "ambient-secret")];
        let ran = run(command(BINARY).envs(variables).args(arguments), b"").await.exits(0);
        assert!(!format!("{ran:?}").contains("-secret"), "{ran:#?}");
    };
    with_variables(&["broadcast", "--all", "-v", "hi"]).await;
    assert_eq!(
        Vec::from_iter(agents.iter().map(last_authorization)),
        ["Bearer stored-secret", "Bearer named-secret", ""]
    );
    with_variables(&["send", "-a", "stored", "hi"]).await;
    assert_eq!(last_authorization(&agents[0]), "Bearer stored-secret");
    with_variables(&["send", "-a", "stored", "--bearer", "typed-secret", "hi"]).await;
    assert_eq!(last_authorization(&agents[0]), "Bearer typed-secret");
    with_variables(&["send", "-a", "stored", "--bearer", "ambient-secret", "hi"]).await;
    assert_eq!(last_authorization(&agents[0]), "Bearer ambient-secret");
    with_variables(&["task", "--bearer", "ambient-secret", "get", "t1", "-a", "named"]).await;
    assert_eq!(last_authorization(&agents[1]), "Bearer ambient-secret");
    a2ax(&["send", "-a", "open", "hi"]).await.exits(0);
    with_variables(&["task", "get", "last"]).await;
    assert_eq!(last_authorization(&agents[2]), "");
    for listing in [&["agent", "refresh"][..], &["config", "show"], &["pending", "--all"]] {
        with_variables(listing).await;
    }

    let rows = a2ax(&["broadcast", "--all", "hi"]).await.exits(2).json();
    assert_eq!(
        (column(&rows, "text"), &rows[1]["error"]["code"]),
        (vec!["ok".into(), "".into(), "ok".into()], &"missing_credential".into())
    );
    assert!(!fs::read_to_string(home().join("agents.json")).unwrap().contains("named-secret"));
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&fs::metadata(home().join("agents.json")).unwrap()) & 0o77, 0);
}

#[tokio::test]
async fn a_reused_name_gets_neither_the_old_tasks_nor_gives_them_its_credential() {
    let (old, new) = (Stub::answering(done("old")).await, Stub::answering(done("new")).await);
    add("a", &old.url, &[]).await;
    a2ax(&["send", "-a", "a", "hi"]).await.exits(0);
    add("a", &new.url, &["--replace", "--bearer", "new-secret"]).await;
    a2ax(&["task", "get", "last"]).await.exits(0);
    assert_eq!((&old.last_params()["id"], last_authorization(&old)), (&"t1".into(), String::new()));
    assert!(new.seen().iter().all(|seen| seen.body.is_empty()));
}

#[tokio::test]
async fn an_outage_marks_an_agent_and_keeps_it() {
    let mut served = mock(&["a"]).await;
    let before = a2ax(&["agent", "refresh"]).await.json();
    served.kill().await;
    let after = a2ax(&["agent", "refresh", "--retries", "0"]).await.exits(0).json();
    assert_eq!((column(&before, "status"), column(&after, "status")), (vec!["up".into()], vec!["down".into()]));
    assert_eq!(before[0]["skills"], after[0]["skills"]);
}

#[tokio::test]
async fn processes_share_the_state() {
    let served = mock(&[]).await;
    let work = (0..8).map(async |number| {
        let name = format!("a{number}");
        add(&name, &served.url, &[]).await;
        a2ax(&["send", "-a", &name, "ask"]).await.exits(9);
    });
    join_all(work).await;
    for list in [&["agent", "list"][..], &["pending"], &["approvals", "list"]] {
        assert_eq!(a2ax(list).await.json().as_array().unwrap().len(), 8, "{list:?}");
    }
}

#[tokio::test]
async fn settings_take_effect_and_keep_their_comments() {
    let busy = Stub::agent(|_| StatusCode::SERVICE_UNAVAILABLE.into_response()).await;
    add("busy", &busy.url, &[]).await;
    a2ax(&["agent", "refresh"]).await.exits(0);
    let requests = async |arguments: &[&str]| {
        let before = busy.seen().len();
        a2ax(arguments).await;
        busy.seen().len() - before
    };
    a2ax(&["config", "set", "retries", "1"]).await.exits(0);
    assert_eq!(requests(&["task", "get", "t", "-u", &busy.url]).await, 1 + 2);
    a2ax(&["config", "set", "agents.busy.retries", "0"]).await.exits(0);
    assert_eq!(requests(&["task", "get", "t", "-a", "busy"]).await, 1 + 1);
    assert_eq!(requests(&["agent", "list"]).await, 0);
    a2ax(&["config", "set", "card_ttl", "0"]).await.exits(0);
    assert_eq!(requests(&["agent", "list"]).await, 1);

    let silent = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    a2ax(&["config", "set", "timeout", "50ms"]).await.prints("0.05s\n");
    let failed = a2ax(&["card", "-u", &silent.local_addr().unwrap().to_string()]).await;
    // On a busy machine it may be the connecting that runs out of time.
    assert!(failed.stderr.contains("within 50ms") || failed.code == 3, "{failed:#?}");

    let path = home().join("config.toml");
    assert!(fs::read_to_string(&path).unwrap().contains("when that is safe.\nretries = 1\n"));
    a2ax(&["config", "set", "colour", "red"]).await.exits(2).says("unknown key");
    a2ax(&["config", "set", "retries", "many"]).await.exits(2).says("whole number");
    fs::write(&path, "\u{feff}timeout = 7\r\n").unwrap();
    a2ax(&["config", "get", "timeout"]).await.prints("7s\n");
    fs::write(&path, "retries = 1\ntimout = 7\n").unwrap();
    a2ax(&["agent", "list"]).await.exits(2).says("config.toml:2: unknown key `timout`");
}

#[tokio::test]
async fn a_project_adds_agents_but_holds_and_inherits_no_secret() {
    let agent = Stub::answering(done("ok")).await;
    add("a", &agent.url, &["--bearer", "mine"]).await;
    let file = home().join("project.toml").display().to_string();
    fs::write(&file, format!("[agents.a]\r\nurl = '{}'\r\n", agent.url)).unwrap();
    a2ax(&["--config", &file, "send", "-a", "a", "hi"]).await.exits(0);
    assert_eq!(last_authorization(&agent), "");

    fs::write(&file, format!("[agents.b]\nurl = '{}'\nbearer = 'hush-hush'\n", agent.url)).unwrap();
    assert!(!a2ax(&["agent", "list", "--config", &file]).await.exits(2).says("bearer_env").stderr.contains("hush"));
}

#[tokio::test]
async fn the_version_touches_no_state() {
    a2ax(&["version"]).await.exits(0);
    assert_eq!(fs::read_dir(home()).unwrap().count(), 0);
}

#[tokio::test]
async fn a_credential_is_replaced_for_one_agent_and_cannot_be_read_back() {
    let agent = Stub::answering(done("ok")).await;
    add("mine", &agent.url, &["--bearer", "old-secret"]).await;
    add("other", &agent.url, &[]).await;
    let sent_to = async |name| {
        a2ax(&["send", "-a", name, "hi"]).await.exits(0);
        last_authorization(&agent)
    };
    let mut set = command(BINARY);
    run(set.args(["config", "set", "agents.mine.bearer", "-"]), b"new-secret\r\n").await.prints("bearer is set\n");
    assert_eq!([sent_to("mine").await, sent_to("other").await], ["Bearer new-secret", ""]);
    a2ax(&["config", "get", "agents.mine.bearer"]).await.exits(2).says("never shown");
    a2ax(&["config", "set", "bearer", "for-all"]).await.exits(2).says("unknown key");
    a2ax(&["config", "set", "agents.mine.bearer", ""]).await.exits(0);
    assert_eq!(sent_to("mine").await, "");
}

#[tokio::test]
async fn a_dry_run_of_a_chain_names_the_agents_and_calls_none() {
    let agent = Stub::answering(done("ok")).await;
    add("scout", &agent.url, &[]).await;
    let before = agent.seen().len();
    let steps = a2ax(&["chain", "--dry-run", r#"1 "a | b" | SCOUT"#]).await.exits(0).json();
    assert_eq!(column(&steps, "agent"), ["scout", "scout"]);
    assert_eq!(column(&steps, "text"), ["a | b", "{previous}"]);
    assert_eq!(agent.seen().len(), before);
}

#[tokio::test]
async fn an_empty_flag_clears_a_stored_tenant() {
    let agent = Stub::answering(done("ok")).await;
    add("shop", &agent.url, &["--tenant", "acme"]).await;

    a2ax(&["send", "-a", "shop", "hi"]).await.exits(0);
    assert_eq!(agent.last_params()["tenant"], "acme");
    a2ax(&["send", "-a", "shop", "--tenant", "", "hi"]).await.exits(0);
    assert_eq!(agent.last_params().get("tenant"), None);
}
