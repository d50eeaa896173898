//! Checks that the manual's Rust examples work with the dependencies that the README gives.
//!
//! They run as doctests of the facade, which can use all of its dependencies, so compiling them does not prove that.

use crate::page::{self, blocks};

const DEPENDENCIES_IN_THE_README: [&str; 2] = ["a2ax", "tokio"];

/// Every other crate that the workspace builds, by its name in code.
fn other_crates() -> Vec<String> {
    let lock = page::read("Cargo.lock");
    let names = lock.lines().filter_map(|line| line.strip_prefix("name = \"")?.strip_suffix('"'));
    names.filter(|name| !DEPENDENCIES_IN_THE_README.contains(name)).map(|name| name.replace('-', "_")).collect()
}

/// Whether the code imports this crate, or has a path that starts with it.
fn names_crate(code: &str, name: &str) -> bool {
    let words: Vec<_> =
        code.split(|character: char| !character.is_alphanumeric() && !"_:".contains(character)).collect();
    let is_imported = words.windows(2).any(|pair| matches!(pair[0], "use" | "crate") && pair[1] == name);
    let starts_a_path =
        |word: &&str| word.trim_start_matches("::").split_once("::").is_some_and(|(root, _)| root == name);
    is_imported || words.iter().any(starts_a_path)
}

#[test]
fn no_example_names_another_crate() {
    let crates = other_crates();
    for name in page::all() {
        for example in blocks(&page::read(&name), "rust") {
            let named: Vec<_> = crates.iter().filter(|other| names_crate(example, other)).collect();
            assert!(named.is_empty(), "an example in {name} needs {named:?}; reach them through `a2ax::`");
        }
    }
}

#[test]
fn a_crate_is_found_in_imports_paths_and_hidden_lines() {
    assert!(other_crates().contains(&"a2ax_server".to_owned()));
    for code in ["use http::Uri;", "use http as web;", "# let uri = ::http::Uri::default();", "f(http::Uri::default())"]
    {
        assert!(names_crate(code, "http"), "{code}");
    }
    assert!(!names_crate("use a2ax::http::Uri; // see http://example.com", "http"));
}

#[test]
fn every_page_with_an_example_is_a_doctest() {
    let doctests = page::read("crates/a2ax/src/manual.rs");
    for name in page::all() {
        let has_examples = !blocks(&page::read(&name), "rust").is_empty();
        assert_eq!(doctests.contains(&format!("../{name}\"")), has_examples, "{name}");
    }
}

#[test]
fn the_client_page_shows_the_example_that_is_run() {
    let example = page::read("crates/client/examples/watch.rs").replace("a2ax_client", "a2ax::client");
    assert!(matches!(blocks(&page::read("docs/client.md"), "rust")[..], [shown] if example.ends_with(shown)));
}
