//! Runs the manual's examples that need more than the binary. `tests/manual` runs the others.

#[path = "../manual/console.rs"]
pub mod console;
#[path = "../manual/page.rs"]
pub mod page;

use std::path::Path;

use console::{AGENT, check};
use page::blocks;
pub use page::read;
use tempfile::tempdir;

use crate::{
    peer::Peer,
    replicas::cluster::Cluster,
    support::{BINARY, home, served::Served},
};

async fn check_each(name: &str, text: &str) {
    let examples = blocks(text, "console");
    assert!(!examples.is_empty(), "{name} has no example");
    for block in examples {
        check(name, block, tempdir().unwrap().path()).await;
    }
}

#[tokio::test]
async fn the_doctor_page_prints_what_it_shows() {
    let peer = Peer::start("py10").await;
    let text = read("docs/doctor.md").replace(AGENT, &format!("127.0.0.1:{}", peer.port));
    check_each("docs/doctor.md", &text).await;
}

#[tokio::test]
async fn the_client_page_prints_what_it_shows() {
    let mock = Served::start(&home(), &["mock"]).await;
    let example = Path::new(BINARY).with_file_name("examples/watch").display().to_string();
    let text = read("docs/client.md").replace(AGENT, mock.address());
    check_each("docs/client.md", &text.replace("cargo run -q --example watch --", &example)).await;
}

#[tokio::test]
async fn the_scaling_page_prints_what_it_shows() {
    let cluster = Cluster::start().await;
    let home = tempdir().unwrap();
    let text = read("docs/scaling.md").replace("postgres://localhost/a2ax", &cluster.url());
    let mut examples = blocks(&text, "console").concat();
    let mut servers = Vec::new();
    for line in blocks(&text, "sh")[0].lines().filter_map(|line| line.strip_prefix("a2ax ")?.strip_suffix(" &")) {
        let (arguments, documented) = line.split_once(" --listen ").unwrap();
        let served = Served::start(home.path(), &Vec::from_iter(arguments.split(' '))).await;
        examples = examples.replace(documented, served.address());
        servers.push(served);
    }
    assert_eq!(servers.len(), 2);
    assert!(!examples.is_empty());
    check("docs/scaling.md", &examples, home.path()).await;
}

#[tokio::test]
async fn the_backup_page_prints_what_it_shows_of_postgres() {
    let cluster = Cluster::start().await;
    let home = tempdir().unwrap();
    let mut served = Served::start(home.path(), &["mock", "--store", &cluster.url()]).await;
    served.client().send("hello").await.unwrap();
    served.kill().await;
    cluster.run("UPDATE a2ax.replicas SET seen = seen - interval '1 minute'").await;

    let text = read("docs/backup.md").replace("postgres://localhost/a2ax", &cluster.url());
    check("docs/backup.md", blocks(&text, "console").last().unwrap(), home.path()).await;
}
