//! Records what `a2ax version` prints. Outside a checkout the git fields are empty.

use std::{env, process::Command};

fn output_of(program: &str, arguments: &[&str]) -> Option<String> {
    let output = Command::new(program).args(arguments).output().ok().filter(|output| output.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

fn main() {
    let git = |arguments: &[&str]| output_of("git", arguments);
    let tree_state = git(&["--no-optional-locks", "status", "--porcelain"])
        .map(|changes| if changes.is_empty() { "clean" } else { "dirty" });
    let reproducible = env::var("SOURCE_DATE_EPOCH").ok().and_then(|text| text.parse().ok());
    let built_at = jiff::Timestamp::from_second(reproducible.unwrap_or(jiff::Timestamp::now().as_second()));
    let facts = [
        ("BUILD_DATE", built_at.ok().map(|time| time.to_string())),
        ("GIT_COMMIT", git(&["rev-parse", "HEAD"])),
        ("GIT_TAG", git(&["describe", "--tags", "--exact-match"])),
        ("GIT_TREE_STATE", tree_state.map(str::to_owned)),
        ("RUST_VERSION", env::var("RUSTC").ok().and_then(|rustc| output_of(&rustc, &["--version"]))),
        ("PLATFORM", env::var("TARGET").ok()),
    ];
    for (name, value) in facts {
        println!("cargo::rustc-env=A2AX_{name}={}", value.unwrap_or_default());
    }
    println!("cargo::rerun-if-changed=src");
    if let Some(log) = git(&["rev-parse", "--git-path", "logs/HEAD"]) {
        println!("cargo::rerun-if-changed={log}");
    }
}
