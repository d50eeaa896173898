//! Runs the examples in the docs against a real agent.

use std::{env, fs, path::Path};

use crate::{
    peer::Peer,
    support::{BINARY, command, run},
};

/// Where the docs say that the sample agent listens.
const DOCUMENTED: &str = "127.0.0.1:9999";

fn read(path: &str) -> String {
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

/// Runs the `$` lines of each `console` block in one shell, and compares all that they print.
#[tokio::test]
async fn console_examples_print_what_they_show() {
    let peer = Peer::start("py10").await;
    let built = Path::new(BINARY).parent().unwrap();
    let path = format!("{}:{}", built.display(), env::var("PATH").unwrap());
    for name in ["README.md", "docs/cli.md", "docs/connecting.md", "docs/credentials.md", "docs/client.md"] {
        let page = read(name).replace(DOCUMENTED, &format!("127.0.0.1:{}", peer.port));
        let page = page.replace("cargo run -q --example watch --", &built.join("examples/watch").display().to_string());
        assert!(!blocks(&page, "console").is_empty(), "{name} has no example");
        for block in blocks(&page, "console") {
            let script: Vec<_> = block.lines().filter_map(|line| line.strip_prefix("$ ")).collect();
            let expected: String =
                block.lines().filter(|line| !line.starts_with("$ ")).flat_map(|line| [line, "\n"]).collect();
            let folder = tempfile::tempdir().unwrap();
            let script = format!("exec 2>&1\n{}", script.join("\n"));
            let ran = run(command("bash").args(["-c", &script]).env("PATH", &path).current_dir(&folder), b"").await;
            assert!(matches(&expected, &ran.stdout), "{name} shows\n{block}\nbut it printed\n{}", ran.stdout);
        }
    }
}

#[test]
fn the_client_page_shows_the_example_that_is_run() {
    assert!(
        matches!(blocks(&read("docs/client.md"), "rust")[..], [shown] if read("crates/client/examples/watch.rs").ends_with(shown))
    );
}
