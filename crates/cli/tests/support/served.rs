//! `a2ax serve` or `a2ax mock` in a process of its own, killed when dropped.

use std::{path::Path, process::Stdio, time::Duration};

use a2ax_client::{Client, Retry};
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
    task::JoinHandle,
};

use super::{BINARY, HUNG, Ran, command, run};

pub struct Served {
    pub url: String,
    pub process: Child,
    /// What it said on starting.
    pub greeting: String,
    /// The rest of its standard error, once it has ended.
    pub log: JoinHandle<String>,
}

/// a2ax with its state in this folder.
pub fn at_home(home: &Path, arguments: &[&str]) -> Command {
    let mut a2ax = command(BINARY);
    a2ax.env("A2AX_HOME", home).args(arguments);
    a2ax
}

impl Served {
    /// On a free port, unless the arguments name one.
    pub async fn start(home: &Path, arguments: &[&str]) -> Self {
        Self::spawn(&mut at_home(home, &[&arguments[..1], &["--listen", "127.0.0.1:0"], &arguments[1..]].concat()))
            .await
    }

    /// On a free port, with its address as its public URL.
    pub async fn start_public(home: &Path, arguments: &[&str]) -> Self {
        let address = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
        let public = ["--listen", &address, "--public-url", &format!("http://{address}")];
        Self::spawn(&mut at_home(home, &[&arguments[..1], &public, &arguments[1..]].concat())).await
    }

    pub async fn spawn(server: &mut Command) -> Self {
        let mut process = server.stdout(Stdio::null()).spawn().unwrap();
        let (mut lines, mut greeting) = (BufReader::new(process.stderr.take().unwrap()).lines(), String::new());
        let url = loop {
            let line = tokio::time::timeout(HUNG, lines.next_line()).await.unwrap().unwrap();
            let line = line.unwrap_or_else(|| panic!("it did not start: {greeting}"));
            greeting += &format!("{line}\n");
            // The flag is `-u`, or `--endpoint` if the server has a public URL.
            if let Some(rest) = line.strip_prefix("Try: a2ax send -") {
                break rest.split(' ').nth(1).unwrap().to_owned();
            }
        };
        let log = tokio::spawn(async move {
            let mut log = String::new();
            while let Ok(Some(line)) = lines.next_line().await {
                log += &format!("{line}\n");
            }
            log
        });
        Self { url, process, greeting, log }
    }

    pub fn address(&self) -> &str {
        self.url.split_once("://").unwrap().1
    }

    /// Its URL without the path of any agent.
    pub fn root(&self) -> &str {
        self.url.split("/agents/").next().unwrap()
    }

    /// A client that makes each call once.
    pub fn client(&self) -> Client {
        Client::builder(&self.url).retry(Retry::never()).build().unwrap()
    }

    /// Runs a2ax against it, as the user whose state is in `home`.
    pub async fn call(&self, home: &Path, arguments: &[&str]) -> Ran {
        run(at_home(home, arguments).args(["-u", &self.url]), b"").await
    }

    /// Waits until a hub's search finds this many tasks, since it indexes them in the background.
    pub async fn until_found(&self, home: &Path, arguments: &[&str], hits: usize) {
        let search = async || run(at_home(home, &["task", "search", "-u", self.root()]).args(arguments), b"").await;
        let poll = async {
            while search().await.exits(0).json()["hits"].as_array().unwrap().len() != hits {
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
        };
        tokio::time::timeout(HUNG, poll).await.unwrap_or_else(|_| panic!("{arguments:?} never found {hits}"));
    }

    pub async fn kill(&mut self) {
        self.process.kill().await.unwrap();
    }

    #[cfg(unix)]
    pub fn pid(&self) -> rustix::process::Pid {
        rustix::process::Pid::from_raw(self.process.id().unwrap().try_into().unwrap()).unwrap()
    }
}
