//! Runs each example, and compares what it prints with what its header shows.
#![allow(clippy::unwrap_used)]

use std::{env, fs, path::Path, process::Command};

#[test]
fn every_example_prints_what_it_says() {
    let built = env::current_exe().unwrap().ancestors().nth(2).unwrap().join("examples");
    let sources: Vec<_> = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("examples")).unwrap().collect();
    assert!(!sources.is_empty());
    for source in sources.into_iter().map(|entry| entry.unwrap().path()) {
        let name = source.file_stem().unwrap();
        let text = fs::read_to_string(&source).unwrap();
        let shown = text.split("```").nth(1).unwrap().lines().skip(1).filter_map(|line| line.strip_prefix("//! "));
        let expected: Vec<_> = shown.filter(|line| !line.is_empty()).collect();
        let ran = Command::new(built.join(name)).env("NO_PROXY", "*").output();
        let ran = ran.unwrap_or_else(|error| panic!("{name:?}: {error}; `cargo test -p a2ax` builds the examples"));
        assert!(ran.status.success(), "{name:?}: {}", String::from_utf8_lossy(&ran.stderr));
        assert_eq!(String::from_utf8_lossy(&ran.stdout).lines().collect::<Vec<_>>(), expected, "{name:?}");
    }
}

#[test]
fn the_first_example_is_at_most_twenty_lines() {
    assert!(include_str!("../examples/01_hello_task.rs").lines().count() <= 20);
}
