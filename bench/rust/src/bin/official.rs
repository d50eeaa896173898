//! The scripted agent on the official Rust SDK, with its default settings: `PORT [rest]`.

use std::sync::Arc;

use a2a::{
    A2AError, Artifact, Message, Part, StreamResponse, TaskArtifactUpdateEvent, TaskState, TaskStatus,
    TaskStatusUpdateEvent,
};
use a2a_server::{AgentExecutor, DefaultRequestHandler, ExecutorContext, InMemoryTaskStore, jsonrpc, rest};
use a2ax_bench::{argument, script::Script, serve};
use futures::stream::{self, BoxStream, StreamExt};

type Event = Result<StreamResponse, A2AError>;
type Ids = (String, String);

fn status((task_id, context_id): Ids, state: TaskState) -> Event {
    let status = TaskStatus { state, message: None, timestamp: None };
    Ok(StreamResponse::StatusUpdate(TaskStatusUpdateEvent { task_id, context_id, status, metadata: None }))
}

fn chunk((task_id, context_id): Ids, parts: Vec<Part>, append: bool, last: bool) -> Event {
    let artifact_id = "out".into();
    Ok(StreamResponse::ArtifactUpdate(TaskArtifactUpdateEvent {
        task_id,
        context_id,
        artifact: Artifact { artifact_id, name: None, description: None, parts, metadata: None, extensions: None },
        append: Some(append),
        last_chunk: Some(last),
        metadata: None,
    }))
}

struct Scripted;

impl AgentExecutor for Scripted {
    fn execute(&self, context: ExecutorContext) -> BoxStream<'static, Event> {
        let ids = context.task_info();
        let first = stream::iter([status(ids.clone(), TaskState::Working)]);
        let last = stream::iter([status(ids.clone(), TaskState::Completed)]);
        let middle = match Script::parse(context.message.as_ref().and_then(Message::text).unwrap_or_default()) {
            Script::Echo => {
                let parts = context.message.map(|message| message.parts).unwrap_or_default();
                stream::iter([chunk(ids, parts, false, true)]).boxed()
            }
            Script::Slow(time) => stream::once(async move {
                tokio::time::sleep(time).await;
                chunk(ids, vec![Part::text("done")], false, true)
            })
            .boxed(),
            Script::Burst(burst) => stream::iter(0..burst.count)
                .then(move |index| {
                    let (ids, is_last) = (ids.clone(), index + 1 == burst.count);
                    async move { chunk(ids, vec![Part::text(burst.chunk(index).await)], index > 0, is_last) }
                })
                .boxed(),
        };
        first.chain(middle).chain(last).boxed()
    }

    fn cancel(&self, context: ExecutorContext) -> BoxStream<'static, Event> {
        stream::iter([status(context.task_info(), TaskState::Canceled)]).boxed()
    }
}

#[tokio::main]
async fn main() -> Result<(), a2ax_bench::Error> {
    let handler = Arc::new(DefaultRequestHandler::new(Scripted, InMemoryTaskStore::new()));
    // One binding at a time, since axum copies the routes for each connection.
    serve(if argument(2).is_ok() { rest::rest_router(handler) } else { jsonrpc::jsonrpc_router(handler) }).await
}
