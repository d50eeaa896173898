//! Runs the page on backups, as far as it needs no Postgres. `e2e/docs.rs` runs the rest.

use tempfile::tempdir;

use crate::{
    console::check,
    page::{self, blocks},
    support::served::{Served, at_home},
};

const PAGE: &str = "docs/backup.md";

#[tokio::test]
async fn a_live_store_is_backed_up_and_restored_after_a_crash() {
    let home = tempdir().unwrap();
    let home = home.path();
    let text = page::read(PAGE);
    let command = blocks(&text, "sh")[0].strip_prefix("a2ax ").unwrap();
    let arguments: Vec<_> = command.split_whitespace().chain(["--listen", "0"]).collect();
    let serve = async || Served::spawn(at_home(home, &arguments).current_dir(home)).await;
    let [backing_up, restoring, _postgres] = blocks(&text, "console")[..] else { panic!("an example is not run") };

    let mut served = serve().await;
    check(PAGE, &backing_up.replace("127.0.0.1:8080", served.address()), home).await;
    served.client().send("after the backup").await.unwrap();
    served.kill().await;
    check(PAGE, restoring, home).await;

    let tasks = serve().await.call(home, &["task", "list"]).await.exits(0).json();
    assert_eq!(tasks["totalSize"], 1);
}
