//! What the tests of the registry, and of the commands that are built on it, share.

use serde_json::Value;

use crate::support::{Ran, a2ax, home, served::Served};

pub async fn add(name: &str, url: &str, flags: &[&str]) {
    a2ax(&[&["agent", "add", name, url], flags].concat()).await.exits(0);
}

/// The scripted agent, registered under each of these names.
pub async fn mock(names: &[&str]) -> Served {
    let served = Served::start(&home(), &["mock"]).await;
    for name in names {
        add(name, &served.url, &[]).await;
    }
    served
}

/// One text field of each item.
pub fn column(items: &Value, key: &str) -> Vec<String> {
    items.as_array().unwrap().iter().map(|item| item[key].as_str().unwrap_or_default().to_owned()).collect()
}

/// Runs the command at the end of a hint.
pub async fn follow_hint(stopped: &Ran, answer: &str) -> Ran {
    let words = shlex::split(stopped.stderr.rsplit_once("with: a2ax ").unwrap().1).unwrap();
    let words = words.iter().map(|word| if word == "TEXT" { answer } else { word });
    a2ax(&Vec::from_iter(words.chain(["-o", "text"]))).await
}
