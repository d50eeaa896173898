//! The registry, remembered tasks and what is built on them.

mod discovery;
mod doctor;
mod registry;
mod tasks;

use serde_json::Value;

use crate::support::{a2ax, home, served::Served};

async fn add(name: &str, url: &str, flags: &[&str]) {
    a2ax(&[&["agent", "add", name, url], flags].concat()).await.exits(0);
}

/// The scripted agent, registered under each of these names.
async fn mock(names: &[&str]) -> Served {
    let served = Served::start(&home(), &["mock"]).await;
    for name in names {
        add(name, &served.url, &[]).await;
    }
    served
}

/// One text field of each item.
fn column(items: &Value, key: &str) -> Vec<String> {
    items.as_array().unwrap().iter().map(|item| item[key].as_str().unwrap_or_default().to_owned()).collect()
}
