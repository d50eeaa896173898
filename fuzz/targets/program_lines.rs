//! Whatever a program prints in JSON-lines mode, its task settles.
#![no_main]
#![allow(dead_code, unused_imports, reason = "the reader is private to its crate, so its modules are compiled in here")]

#[path = "../../crates/program/src/attachments.rs"]
mod attachments;
#[path = "../../crates/program/src/protocol/mod.rs"]
mod protocol;

use std::{path::Path, sync::LazyLock};

use a2ax_fuzz::RUNTIME;
use a2ax_proto::{Content, Context, Message, Part, Reply, Request, Response, Service};
use a2ax_server::{Agent, AgentCard, AgentError, Auth, Outcome, Principal, Run, Server};

struct PrintsItsFile;

impl Agent for PrintsItsFile {
    fn card(&self) -> AgentCard {
        a2ax_server::card("program", "Takes its file for a program's output")
    }

    async fn run(&self, run: Run) -> Result<Outcome, AgentError> {
        let Content::Raw(output) = &run.message().parts[0].content else { return Err("no file".into()) };
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("seeds/program_lines");
        let artifacts = run.roll_back().await?;
        let relayed = protocol::Mode::JsonLines.relay(&output[..], &run, artifacts, &folder).await?;
        relayed.conclude(&run, protocol::Exit::Clean, 1).await
    }
}

static SERVER: LazyLock<Server> = LazyLock::new(|| {
    RUNTIME.block_on(async { Server::builder(PrintsItsFile, Auth::anonymous()).build() }).expect("a server")
});

libfuzzer_sys::fuzz_target!(|output: &[u8]| {
    // A program may name any file, and the fuzzer should stay in its folder.
    if output.contains(&b'/') || output.windows(4).any(|four| four == br"\u00") {
        return;
    }
    let send = Request::SendMessage(Message::user(Part::from(Content::Raw(output.to_vec().into()))).into());
    match RUNTIME.block_on(SERVER.service("default", Principal::new("ana")).call(Context::default(), send)) {
        Ok(Reply::Single(Response::Task(task))) => assert!(task.status.state.is_settled()),
        _ => panic!("no task"),
    }
});
