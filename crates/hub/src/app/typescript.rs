//! Keeps the client package's types in step with [`super::wire`].

use std::{env, fs};

use ts_rs::{Config, TS};

use super::{patch::*, wire::*};

const FILE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../packages/client/src/wire.ts");

macro_rules! declarations {
    ($config:expr; $($type:ty),+) => {
        [$(format!("\n{}export {}\n", <$type>::docs().unwrap_or_default(), <$type>::decl($config))),+].concat()
    };
}

#[test]
fn the_clients_types_are_generated_from_these() {
    let types = declarations!(&Config::new().with_large_int("number");
        Topic, BoardFilter, Entry<()>, Problem, Session, Agent, Queue, PeerStatus, PeerState, AgentCard, Skill, Board, Count,
        TaskSummary, TaskState, Task, Message, Decided, Artifact, Part, FileSource, Step, Approvals, Prompt, Question,
        ToolCall, Abilities, Need, Audit, AuditEntry, Verdict, TimelineEntry, TimelineEvent, Sent, Patch, Piece,
        SearchFilter, Found, Hit, Stretch, ConversationFilter, Conversations, ConversationSummary, ThreadName, Thread,
        FiguresFilter, FiguresWindow, AgentFigures, Bucket, CallerFigures, Figures, Spread, Tokens, Activity, Period,
        PeriodKind, ToolUse
    );
    let lines = types.lines().flat_map(|line| [line.trim_end(), "\n"]).collect::<String>();
    let generated = format!("// @generated from crates/hub/src/app/wire.rs; do not edit.\n{lines}");
    if env::var_os("A2AX_WRITE_TYPES").is_some() {
        fs::write(FILE, &generated).unwrap();
    }
    let committed = fs::read_to_string(FILE).unwrap().replace("\r\n", "\n");
    assert!(committed == generated, "{FILE} is stale; run this test with A2AX_WRITE_TYPES=1");
}
