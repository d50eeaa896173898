//! Runs the examples in the docs against a real agent.

use std::{env, fs, path::Path};

use crate::{
    peer::Peer,
    replicas::cluster::Cluster,
    support::{BINARY, command, run, served::Served},
};

/// Where the docs say that the sample agent listens.
const DOCUMENTED: &str = "127.0.0.1:9999";

pub fn read(path: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)).unwrap()
}

fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    page.split("```").skip(1).step_by(2).filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).collect()
}

/// `…` stands for any text.
fn matches(expected: &str, actual: &str) -> bool {
    match expected.split_once('…') {
        None => expected == actual,
        Some((start, rest)) => actual
            .strip_prefix(start)
            .is_some_and(|after| (0..=after.len()).any(|at| after.get(at..).is_some_and(|tail| matches(rest, tail)))),
    }
}

/// Runs a `console` block's `$` lines in one shell, and compares all that they print.
async fn check(name: &str, block: &str, home: &Path) {
    let path = format!("{}:{}", Path::new(BINARY).parent().unwrap().display(), env::var("PATH").unwrap());
    let script: Vec<_> = block.lines().filter_map(|line| line.strip_prefix("$ ")).collect();
    let expected: String = block.lines().filter(|line| !line.starts_with("$ ")).flat_map(|line| [line, "\n"]).collect();
    let script = format!("exec 2>&1\n{}", script.join("\n"));
    let mut shell = command("bash");
    let ran = run(shell.args(["-c", &script]).env("PATH", &path).env("A2AX_HOME", home).current_dir(home), b"").await;
    let printed = ran.stdout.trim_end();
    assert!(matches(expected.trim_end(), printed), "{name} shows\n{block}\nbut it printed\n{printed}");
}

#[tokio::test]
async fn console_examples_print_what_they_show() {
    let peer = Peer::start("py10").await;
    let built = Path::new(BINARY).parent().unwrap();
    for name in [
        "docs/cli.md",
        "docs/answers.md",
        "docs/from/a2acli.md",
        "docs/connecting.md",
        "docs/credentials.md",
        "docs/client.md",
        "docs/many-agents.md",
        "docs/doctor.md",
        "docs/codegen.md",
    ] {
        let page = read(name).replace(DOCUMENTED, &format!("127.0.0.1:{}", peer.port));
        let page = page.replace("cargo run -q --example watch --", &built.join("examples/watch").display().to_string());
        assert!(!blocks(&page, "console").is_empty(), "{name} has no example");
        for block in blocks(&page, "console") {
            check(name, block, tempfile::tempdir().unwrap().path()).await;
        }
    }
}

/// On these pages, each `console` block calls the server that the `sh` block before it starts.
#[tokio::test]
async fn served_examples_print_what_they_show() {
    let examples = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/");
    let peer = Peer::start("py10").await;
    for name in ["README.md", "docs/serving.md", "docs/server.md", "docs/testing.md", "docs/hub.md"] {
        let page = read(name).replace(DOCUMENTED, &format!("127.0.0.1:{}", peer.port));
        let servers: Vec<_> = blocks(&page, "sh").into_iter().filter_map(|block| block.strip_prefix("a2ax ")).collect();
        assert!(!servers.is_empty() && servers.len() == blocks(&page, "console").len(), "{name}");
        for (server, block) in servers.into_iter().zip(blocks(&page, "console")) {
            let home = tempfile::tempdir().unwrap();
            let words: Vec<_> = server.split_whitespace().map(|word| word.replace("examples/", examples)).collect();
            let served = Served::start(home.path(), &Vec::from_iter(words.iter().map(String::as_str))).await;
            check(name, &block.replace("127.0.0.1:8080", served.address()), home.path()).await;
        }
    }
}

#[tokio::test]
async fn the_scaling_page_prints_what_it_shows() {
    let (cluster, home) = (Cluster::start().await, tempfile::tempdir().unwrap());
    let page = read("docs/scaling.md").replace("postgres://localhost/a2ax", &cluster.url());
    let (mut examples, mut servers) = (blocks(&page, "console").concat(), Vec::new());
    for line in blocks(&page, "sh")[0].lines().filter_map(|line| line.strip_prefix("a2ax ")?.strip_suffix(" &")) {
        let (arguments, documented) = line.split_once(" --listen ").unwrap();
        let served = Served::start(home.path(), &Vec::from_iter(arguments.split(' '))).await;
        examples = examples.replace(documented, served.address());
        servers.push(served);
    }
    assert!(servers.len() == 2 && !examples.is_empty());
    check("docs/scaling.md", &examples, home.path()).await;
}

#[test]
fn the_client_page_shows_the_example_that_is_run() {
    assert!(
        matches!(blocks(&read("docs/client.md"), "rust")[..], [shown] if read("crates/client/examples/watch.rs").ends_with(shown))
    );
}
