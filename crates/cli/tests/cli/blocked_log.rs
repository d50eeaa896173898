//! A server whose standard error nobody reads.

use std::process::Stdio;

use a2ax_client::Client;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    time::timeout,
};

use crate::support::{HUNG, served::at_home};

#[tokio::test]
async fn the_server_and_its_programs_go_on_and_the_dropped_lines_are_counted() {
    let home = tempfile::tempdir().unwrap();
    let noisy = "yes noise | head -c 3000000 >&2; echo done";
    let arguments = ["serve", "-v", "--listen=127.0.0.1:0", "--no-auth", "--store=memory", "--", "sh", "-c", noisy];
    let mut server = at_home(home.path(), &arguments).stdout(Stdio::null()).spawn().unwrap();
    let mut log = BufReader::new(server.stderr.take().unwrap()).lines();
    let mut line_with = async |wanted: &str| loop {
        let line = timeout(HUNG, log.next_line()).await.unwrap().unwrap().unwrap();
        if line.contains(wanted) {
            break line;
        }
    };
    let greeting = line_with("Try: a2ax send -u ").await;
    let client = Client::new(greeting.split(' ').nth(4).unwrap()).unwrap();

    for _ in 0..3 {
        assert_eq!(timeout(HUNG, client.send("go")).await.unwrap().unwrap().answer().trim(), "done");
    }

    let report = line_with("because standard error was not being read").await;
    let dropped: usize = report.rsplit("lines=").next().unwrap().trim().parse().unwrap();
    assert!(dropped > 1_000_000, "{report}");
}
