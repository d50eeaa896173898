//! Any page token gives the end of its caller's own list, or is refused as a parameter.
#![no_main]

use std::sync::LazyLock;

use a2ax_fuzz::RUNTIME;
use a2ax_proto::{Context, ErrorKind, ListTasks, Reply, Request, Response, Service};
use a2ax_server::{Agent, AgentCard, AgentError, Auth, Outcome, Principal, Run, Server};
use a2ax_store::Sqlite;
use tempfile::TempDir;

struct NamesCaller;

impl Agent for NamesCaller {
    fn card(&self) -> AgentCard {
        a2ax_server::card("names", "Answers with the caller's id")
    }

    async fn run(&self, run: Run) -> Result<Outcome, AgentError> {
        Ok(Outcome::answer(&*run.caller().id))
    }
}

static SERVERS: LazyLock<([Server; 2], TempDir)> = LazyLock::new(|| RUNTIME.block_on(filled()).expect("servers"));

async fn filled() -> Result<([Server; 2], TempDir), AgentError> {
    let (folder, builder) = (tempfile::tempdir()?, || Server::builder(NamesCaller, Auth::anonymous()));
    let servers = [builder().build()?, builder().store(Sqlite::open(folder.path().join("tasks.db")).await?).build()?];
    for (server, caller) in servers.iter().flat_map(|server| ["ana", "bo", "ana"].map(|caller| (server, caller))) {
        let send = Request::SendMessage("hello".into());
        server.service("default", Principal::new(caller)).call(Context::default(), send).await?;
    }
    Ok((servers, folder))
}

libfuzzer_sys::fuzz_target!(|token: &str| {
    for server in &SERVERS.0 {
        let list = ListTasks { page_token: Some(token.into()), include_artifacts: true, ..ListTasks::default() };
        let service = server.service("default", Principal::new("ana"));
        match RUNTIME.block_on(service.call(Context::default(), Request::ListTasks(list))) {
            Ok(Reply::Single(Response::Tasks(page))) => assert!(page.tasks.iter().all(|task| task.answer() == "ana")),
            Ok(_) => panic!("not a list"),
            Err(refusal) => assert_eq!(refusal.kind, ErrorKind::InvalidParams),
        }
    }
});
