//! `a2ax task search`, against a hub on a SQLite file.

use serde_json::Value;
use tempfile::tempdir;

use crate::support::{
    run,
    served::{Served, at_home},
};

fn titles(found: &Value) -> Vec<&str> {
    found["hits"].as_array().unwrap().iter().map(|hit| hit["title"].as_str().unwrap()).collect()
}

#[tokio::test]
async fn a_hubs_tasks_are_found_by_their_words_and_filters_even_after_a_crash() {
    let home = tempdir().unwrap();
    let home = home.path();
    let agent = Served::start(home, &["mock"]).await;
    let store = format!("sqlite:{}", home.join("hub.db").display());
    let flags = format!("serve --upstream mock={} --token ana=a --token bo=b --operator bo --store", agent.url);
    let flags = Vec::from_iter(flags.split(' ').chain([&*store]));
    let mut hub = Served::start(home, &flags).await;
    for (token, text) in [("a", "echo Grüße aus Zürich"), ("a", "fail"), ("b", "say zurich is \u{1b}[31mfar")] {
        hub.call(home, &["send", "--bearer", token, text]).await;
    }
    hub.kill().await;
    let hub = Served::start(home, &flags).await;
    hub.until_found(home, &["--bearer", "b"], 3).await;
    let search = async |arguments: &str| {
        run(at_home(home, &["task", "search", "-u", hub.root()]).args(arguments.split(' ')), b"").await
    };

    for (arguments, expected) in [
        ("--bearer a ZURICH", &["echo Grüße aus Zürich"][..]),
        ("--bearer b zurich grusse", &["echo Grüße aus Zürich"]),
        ("--bearer b --status failed,rejected --since 1h", &["fail"]),
        ("--bearer b --caller ana --hub-agent mock --page-size 1 --all", &["fail", "echo Grüße aus Zürich"]),
        ("--bearer b --until yesterday", &[]),
        ("--bearer a --caller bo", &[]),
    ] {
        assert_eq!(titles(&search(arguments).await.exits(0).json()), expected, "{arguments}");
    }

    let shown = search("--bearer b -o pretty --page-size 1 zurich").await.exits(0);
    assert!(shown.stdout.contains("replied") && !shown.stdout.contains("\u{1b}[31m"), "{}", shown.stdout);
    assert!(shown.stderr.contains("--page-token"), "{}", shown.stderr);

    let refused = agent.call(home, &["task", "search", "zurich"]).await;
    assert!(refused.stderr.contains("only a hub searches"), "{}", refused.stderr);
}
