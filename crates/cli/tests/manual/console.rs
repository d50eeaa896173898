//! Runs the manual's `console` blocks. In one, a line that starts with `$ ` is a command, and the rest is output.

use std::{env, path::Path};

use tokio::process::Command;

use crate::support::{BINARY, command, run};

/// Where the manual says that the agent of its examples listens.
pub const AGENT: &str = "127.0.0.1:9999";

pub fn commands(block: &str) -> impl Iterator<Item = &str> {
    block.lines().filter_map(|line| line.strip_prefix("$ "))
}

/// A shell that runs the script in `home`, with this build of a2ax and with standard error merged into standard output.
pub fn shell(script: &str, home: &Path) -> Command {
    let path = format!("{}:{}", Path::new(BINARY).parent().unwrap().display(), env::var("PATH").unwrap());
    let mut shell = command("bash");
    shell.args(["-c", &format!("exec 2>&1\n{script}")]);
    shell.env("PATH", path).env("A2AX_HOME", home).current_dir(home);
    shell
}

/// Runs a block's commands in one shell, and compares all that they print.
pub async fn check(page: &str, block: &str, home: &Path) {
    let script = commands(block).collect::<Vec<_>>().join("\n");
    let ran = run(&mut shell(&script, home), b"").await;
    assert_shows(page, block, &ran.stdout);
}

#[track_caller]
pub fn assert_shows(page: &str, block: &str, printed: &str) {
    let shown: Vec<_> = block.lines().filter(|line| !line.starts_with("$ ")).collect();
    assert!(
        matches(shown.join("\n").trim_end(), printed.trim_end()),
        "{page} shows\n{block}\nbut it printed\n{printed}"
    );
}

/// `…` stands for any text.
fn matches(shown: &str, printed: &str) -> bool {
    let Some((start, rest)) = shown.split_once('…') else {
        return shown == printed;
    };
    let Some(after) = printed.strip_prefix(start) else {
        return false;
    };
    (0..=after.len()).filter_map(|skipped| after.get(skipped..)).any(|tail| matches(rest, tail))
}
