//! Checks that the manual's links lead somewhere.

use std::fs;

use crate::page;

/// These are not part of the manual, but link into it.
const PROJECT_PAGES: [&str; 4] = ["ARCHITECTURE.md", "CHANGELOG.md", "CONTRIBUTING.md", "SECURITY.md"];

/// What is left of the text without everything between pairs of this delimiter.
fn outside(text: &str, delimiter: &str) -> String {
    text.split(delimiter).step_by(2).collect()
}

fn relative_links(text: &str) -> Vec<String> {
    let prose = outside(&outside(text, "```"), "`");
    let targets = prose.split("](").skip(1).map(|rest| rest.split_once(')').unwrap().0);
    targets.filter(|target| !target.contains("://")).map(str::to_owned).collect()
}

/// The anchors that GitHub gives to a page's headings.
fn anchors(text: &str) -> Vec<String> {
    let mut anchors = Vec::new();
    for heading in outside(text, "```").lines().filter(|line| line.starts_with('#')) {
        let mut anchor = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        anchor.retain(|character| character.is_alphanumeric() || matches!(character, '-' | '_'));
        anchors.push(anchor);
    }
    anchors
}

fn resolves(name: &str, link: &str) -> bool {
    let (file, anchor) = match link.split_once('#') {
        Some((file, anchor)) => (file, Some(anchor)),
        None => (link, None),
    };
    let target = if file.is_empty() { page::path(name) } else { page::path(name).with_file_name(file) };
    match anchor {
        Some(anchor) => fs::read_to_string(target).is_ok_and(|text| anchors(&text).iter().any(|found| found == anchor)),
        None => target.exists(),
    }
}

#[test]
fn every_relative_link_and_anchor_resolves() {
    let mut broken = Vec::new();
    for name in page::all().iter().map(String::as_str).chain(PROJECT_PAGES) {
        for link in relative_links(&page::read(name)) {
            if !resolves(name, &link) {
                broken.push(format!("{name}: {link}"));
            }
        }
    }
    assert!(broken.is_empty(), "these links are broken:\n{}", broken.join("\n"));
}

#[test]
fn a_missing_file_or_heading_is_noticed() {
    assert!(resolves("docs/hub.md", "server.md#limits"));
    assert!(!resolves("docs/hub.md", "server.md#no-such-heading"));
    assert!(!resolves("docs/hub.md", "#no-such-heading"));
    assert!(!resolves("docs/hub.md", "no-such-page.md"));
}

#[test]
fn the_readme_links_to_every_page() {
    let links = relative_links(&page::read("README.md"));
    for name in page::all().iter().filter(|name| *name != "README.md") {
        assert!(links.contains(name), "the README's index lacks {name}");
    }
}
