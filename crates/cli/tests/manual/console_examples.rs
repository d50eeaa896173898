//! Runs the `console` examples that need only the binary. `e2e/docs.rs` runs the others.

use tempfile::tempdir;

use crate::{
    console::{AGENT, check},
    page::{self, blocks},
    support::{home, served::Served},
};

/// The examples on these pages call the mock agent.
const CALLING: [&str; 7] = [
    "docs/answers.md",
    "docs/cli.md",
    "docs/codegen.md",
    "docs/connecting.md",
    "docs/credentials.md",
    "docs/from/a2acli.md",
    "docs/many-agents.md",
];

/// On these pages, each example calls the server that the `sh` block before it starts.
const SERVING: &[&str] = &[
    "README.md",
    "docs/catalogue.md",
    "docs/hub.md",
    "docs/mcp.md",
    "docs/queue.md",
    "docs/search.md",
    "docs/server.md",
    "docs/serving.md",
    "docs/testing.md",
    "docs/workers.md",
];

/// `backup.rs`, `tutorial.rs`, `e2e/docs.rs`, `e2e/signed_cards.rs` and `e2e/frameworks/workers.rs` run these.
const RUN_ELSEWHERE: [&str; 8] = [
    "docs/signed-cards.md",
    "docs/node.md",
    "docs/python.md",
    "docs/backup.md",
    "docs/tutorial.md",
    "docs/client.md",
    "docs/doctor.md",
    "docs/scaling.md",
];

/// `e2e/aws.rs` and `e2e/login.rs` run these.
const WITH_CREDENTIALS: [&str; 2] = ["docs/aws.md", "docs/login.md"];

#[tokio::test]
async fn calling_examples_print_what_they_show() {
    let mock = Served::start(&home(), &["mock"]).await;
    for name in CALLING {
        let text = page::read(name).replace(AGENT, mock.address());
        for block in blocks(&text, "console") {
            check(name, block, tempdir().unwrap().path()).await;
        }
    }
}

#[tokio::test]
async fn serving_examples_print_what_they_show() {
    let examples = page::path("examples/").display().to_string();
    let mock = Served::start(&home(), &["mock"]).await;
    for name in SERVING {
        let text = page::read(name).replace(AGENT, mock.address());
        let servers: Vec<_> = blocks(&text, "sh").into_iter().filter_map(|block| block.strip_prefix("a2ax ")).collect();
        let sessions = blocks(&text, "console");
        assert_eq!(servers.len(), sessions.len(), "{name} needs one server for each example");
        for (server, block) in servers.into_iter().zip(sessions) {
            let home = tempdir().unwrap();
            let words: Vec<_> = server.split_whitespace().map(|word| word.replace("examples/", &examples)).collect();
            let arguments: Vec<_> = words.iter().map(String::as_str).collect();
            let served = Served::start(home.path(), &arguments).await;
            check(name, &block.replace("127.0.0.1:8080", served.address()), home.path()).await;
        }
    }
}

#[test]
fn exactly_the_pages_with_examples_are_run() {
    let listed = [&CALLING[..], SERVING, &RUN_ELSEWHERE, &WITH_CREDENTIALS].concat();
    for name in page::all() {
        let has_examples = !blocks(&page::read(&name), "console").is_empty();
        assert_eq!(listed.contains(&name.as_str()), has_examples, "{name}");
    }
}
