//! Whatever a program prints in JSON-lines mode, or a worker on its channel, its task settles.
#![no_main]
#![allow(dead_code, unused_imports, reason = "the reader is private to its crate, so its modules are compiled in here")]

#[path = "../../crates/program/src/attachments.rs"]
mod attachments;
#[path = "../../crates/program/src/workers/hello.rs"]
mod hello;
#[path = "../../crates/program/src/workers/link.rs"]
mod link;
#[path = "../../crates/program/src/protocol/mod.rs"]
mod protocol;

use std::{
    collections::HashSet,
    path::Path,
    sync::{Arc, LazyLock},
};

use a2ax_fuzz::RUNTIME;
use a2ax_proto::{Content, Context, Message, Part, Reply, Request, Response, Service};
use a2ax_server::{Agent, AgentCard, AgentError, Auth, Outcome, Principal, Run, Server};
use hello::Hello;
use link::{Assignment, Link};
use protocol::{
    Exit, Mode, Relayed,
    input::MAX_TURNS,
    json_lines::{BadLine, Line, LineWriter},
};

struct PrintsItsFile;

impl Agent for PrintsItsFile {
    fn card(&self) -> AgentCard {
        a2ax_server::card("program", "Takes its file for a program's output")
    }

    async fn run(&self, run: Run) -> Result<Outcome, AgentError> {
        let Content::Raw(output) = &run.message().parts[0].content else { return Err("no file".into()) };
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("seeds/program_lines");
        let relayed = match after_hello(output) {
            Some(lines) => relay_worker(lines, &run, &folder).await?,
            None => Mode::JsonLines.relay(&output[..], &run, run.roll_back().await?, &folder).await?,
        };
        relayed.conclude(&run, Exit::Clean, 1).await
    }
}

/// The lines after the first, if that is a worker's hello.
fn after_hello(output: &[u8]) -> Option<&[u8]> {
    let (first, rest) = output.split_at(output.iter().position(|byte| *byte == b'\n')?);
    let hello = Hello::parse(first).ok()?;
    let card = hello.introduction.card(&PrintsItsFile.card());
    let mut ids = HashSet::new();
    assert!(card.skills.iter().all(|skill| !skill.tags.is_empty() && ids.insert(&skill.id)));
    assert!(!card.name.trim().is_empty() && hello.turns.is_none_or(|turns| turns <= MAX_TURNS));
    Some(rest)
}

/// The worker has the runs 1 and 2, and the task gets the first one's lines.
async fn relay_worker(lines: &[u8], run: &Run, folder: &Path) -> Result<Relayed, AgentError> {
    let (link, _outbox) = Link::new(2, Arc::default());
    let first = link.try_assign().expect("a place");
    let second = link.try_assign().expect("a place");
    let reading = async {
        link.read_from(lines).await;
        link.cut_off();
    };
    let ((), own, _) = tokio::join!(reading, lines_of(first), lines_of(second));
    let mut writer = LineWriter::new(run, run.roll_back().await?, folder);
    for line in own {
        writer.write(line).await?;
    }
    Ok(writer.finish())
}

/// A run gets only its own lines, and none after its end.
async fn lines_of(mut assignment: Assignment) -> Vec<Result<Line, BadLine>> {
    let mut lines = Vec::new();
    while let Some(delivery) = assignment.next().await {
        if let Ok(line) = &*delivery.line {
            assert_eq!(line.run, Some(assignment.number()));
            assert_eq!(line.end == Some(true), assignment.has_ended());
        }
        lines.push(*delivery.line);
    }
    lines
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
