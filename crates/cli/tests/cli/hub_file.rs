//! `a2ax serve --check`.

use std::fs;

use tempfile::{TempDir, tempdir};

use crate::{
    stub::{Stub, done},
    support::{
        Ran, run,
        served::{Served, at_home},
    },
};

async fn check(file: &str, flags: &[&str]) -> Ran {
    let home = tempdir().unwrap();
    fs::write(home.path().join("a2ax.toml"), file).unwrap();
    let mut check = at_home(home.path(), &["serve", "--check", "--config", "a2ax.toml"]);
    let names = file.split("env = \"").skip(1).filter_map(|rest| rest.split('"').next());
    let secrets = names.filter(|name| *name != "UNSET").map(|name| (name, format!("hunter2-{name}")));
    let ran = run(check.args(flags).current_dir(home.path()).envs(secrets), b"").await;
    assert!(!ran.stderr.contains("hunter2"), "{ran:#?}");
    ran
}

#[tokio::test]
async fn the_manuals_files_are_right_however_they_are_saved() {
    let page = fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/hub-config.md")).unwrap();
    let files: Vec<_> = page.split("```toml\n").skip(1).filter_map(|rest| rest.split("```").next()).collect();
    assert!(!files.is_empty());
    // Each later block adds to the first.
    let whole = files.concat();
    for file in [files[0].to_owned(), format!("\u{feff}{}", whole.replace('\n', " \r\n")), whole] {
        check(&file, &[]).await.exits(0).says("No mistakes found");
    }
}

#[tokio::test]
async fn no_caller_can_have_the_name_of_a_chat_servers_user() {
    let file = |other: &str| {
        let server = "[callers.webui]\ntoken = { env = \"A\" }\nchat_server = true";
        format!("{server}\n[operators.{other:?}]\ntoken = {{ env = \"B\" }}\n[agents.echo]\ncommand = [\"cat\"]")
    };
    check(&file("olga"), &[]).await.exits(0);
    check(&file("chat:webui/olga"), &[]).await.exits(2).says("cannot name a caller");
}

#[tokio::test]
async fn all_mistakes_are_reported_at_once_with_their_lines_and_without_secrets() {
    let lines = [
        (r#"server.listen = "localhost""#, "expected HOST:PORT"),
        (r#"server.store = "postgres://hub:hunter2@127.0.0.1/hub""#, "keep the password out"),
        (r#"server.retention = "soon""#, "expected a duration"),
        (r#"callers.ana.token = "hunter2""#, "a secret must be"),
        (r#"callers.ana.agents = ["wether"]"#, r#"there is no agent "wether""#),
        (r#"callers.bob.token = { env = "UNSET" }"#, "the variable UNSET is not set"),
        (r#"callers.cy.token = { file = "absent" }"#, "cannot read absent"),
        (r#"callers.di.subject = "di""#, "a subject needs a [jwt] section"),
        (r#"agents.a.upstream = "http://hub:hunter2@127.0.0.1:1""#, "keep the password out"),
        (r#"agents.a.json_lines = true"#, "this setting is only for a command"),
        (r#"agents.a.approvals.operator_only = true"#, "nobody could answer"),
        (r#"agents.b.command = []"#, "name the program"),
        (r#"agents.c.max_runs = 1"#, "c needs either an upstream or a command"),
        (r#"agents.f.url = "http://127.0.0.1:1""#, "f needs either an upstream or a command; an agent's address"),
        (r#"agents.a.max_body = 0"#, "this limit must be at least 1"),
        (r#"agents."d/e".command = ["cat"]"#, r#""d/e" cannot name an agent"#),
    ];
    let ran = check(&lines.map(|(line, _)| line).join("\n"), &[]).await.exits(2);
    lines.iter().zip(1..).fold(ran, |ran, ((_, cause), line)| ran.says(&format!("a2ax.toml:{line}: {cause}")));
}

async fn serve(home: &TempDir, file: &str) -> Served {
    let path = home.path().join("a2ax.toml");
    fs::write(&path, file).unwrap();
    Served::start(home.path(), &["serve", "--config", path.to_str().unwrap()]).await
}

#[tokio::test]
async fn the_card_lists_grpc_only_if_the_file_says_so() {
    let agent = Stub::answering(done("hi")).await;
    for list_grpc in [false, true] {
        let home = tempdir().unwrap();
        let hub = serve(&home, &format!("server.list_grpc = {list_grpc}\nagents.a.upstream = {:?}", agent.url)).await;
        let card = hub.call(home.path(), &["card", "-ojson"]).await.exits(0).json();
        let interfaces = card["supportedInterfaces"].as_array().unwrap();
        assert_eq!(interfaces.iter().any(|interface| interface["protocolBinding"] == "GRPC"), list_grpc);
    }
}

#[tokio::test]
async fn the_file_decides_whether_an_upstream_is_streamed() {
    let cases =
        [("", "SendStreamingMessage"), ("stream = true", "SendStreamingMessage"), ("stream = false", "SendMessage")];
    for (setting, method) in cases {
        let (agent, home) = (Stub::answering(done("hi")).await, tempdir().unwrap());
        let hub = serve(&home, &format!("[agents.a]\nupstream = {:?}\n{setting}", agent.url)).await;
        hub.call(home.path(), &["send", "-otext", "hi"]).await.prints("hi\n");
        let sent = agent.seen().into_iter().find(|seen| !seen.body.is_empty()).unwrap();
        assert_eq!(sent.json()["method"], method);
    }
}

#[tokio::test]
async fn an_upstream_can_have_several_addresses_and_each_gets_its_credentials() {
    let agents = [Stub::answering(done("one")).await, Stub::answering(done("two")).await];
    let home = tempdir().unwrap();
    fs::write(home.path().join("token"), "sesame").unwrap();
    let urls = [&agents[0].url, &agents[1].url];
    let hub = serve(&home, &format!("[agents.a]\nupstream = {urls:?}\nbearer = {{ file = 'token' }}")).await;

    for answer in ["one\n", "two\n"] {
        hub.call(home.path(), &["send", "-otext", "hi"]).await.prints(answer);
    }

    for agent in agents {
        let sent = agent.seen().into_iter().find(|seen| !seen.body.is_empty()).unwrap();
        assert_eq!(sent.headers["authorization"], "Bearer sesame");
    }
}

#[tokio::test]
async fn a_list_of_addresses_is_checked() {
    let cases = [
        ("upstream = []", "at least one address"),
        ("upstream = [1]", "a list of addresses"),
        ("upstream = ['localhost:1', 'http://localhost:1/']", "is listed twice"),
        ("upstream = ['localhost:1', 'http://hub:hunter2@localhost:2']", "keep the password out"),
        ("upstream = ['localhost:1', 'localhost:2']\noverride_host = 'localhost:3'", "leave this out"),
    ];
    for (keys, cause) in cases {
        check(&format!("[agents.a]\n{keys}"), &[]).await.exits(2).says(cause);
    }
}

#[tokio::test]
async fn a_file_of_the_wrong_shape_and_wrong_flags_are_reported() {
    let good = "agents.a.command = [\"cat\"]\n";
    let cases: [(&str, &[&str], &str); 9] = [
        ("agents.a.upstrem = \"x\"", &[], "a2ax.toml:2: unknown key `upstrem`; did you mean `upstream`?"),
        ("callers.ana = \"hunter2\"", &[], "a2ax.toml:2: invalid type"),
        ("callers.ana.token = hunter2", &[], "a2ax.toml:2: "),
        ("limits.max_runs = 0", &[], "a2ax.toml:2: "),
        ("", &["--upstream", "a=127.0.0.1:1"], "a2ax.toml:1: --upstream names this agent too"),
        ("", &["--upstream", "http://hub:hunter2@127.0.0.1:1/?a=b"], "write --upstream NAME=URL"),
        ("", &["--upstream", "b=ftp://127.0.0.1:1"], "the upstream b: "),
        ("", &["--max-runs", "0"], "above 0"),
        ("", &["--tls-cert", "absent.pem"], "cannot read absent.pem"),
    ];
    for (line, flags, cause) in cases {
        check(&format!("{good}{line}"), flags).await.exits(2).says(cause);
    }
    check("", &[]).await.exits(2).says("no agent to serve");
}
