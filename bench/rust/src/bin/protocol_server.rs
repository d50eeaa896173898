//! The scripted agent on a2a-protocol-server: `PORT [sqlite:FILE]`. The only default changed is its
//! cap of 1,024 streams.

use std::sync::Arc;

use a2a_protocol_server::{
    EventEmitter, JsonRpcDispatcher, RequestHandlerBuilder, SqliteTaskStore, agent_executor, serve,
};
use a2a_protocol_types::{AgentCapabilities, AgentCard, AgentInterface, AgentSkill, Part, TaskState};
use a2ax_bench::{Error, argument, script::Script};

struct Scripted;

agent_executor!(Scripted, |context, queue| async {
    let out = EventEmitter::new(context, queue);
    out.status(TaskState::Working).await?;
    match Script::parse(context.message.parts.iter().find_map(Part::text_content).unwrap_or_default()) {
        Script::Echo => out.artifact("out", context.message.parts.clone(), None, Some(true)).await?,
        Script::Slow(time) => tokio::time::sleep(time).await,
        Script::Burst(burst) => {
            for index in 0..burst.count {
                let parts = vec![Part::text(burst.chunk(index).await)];
                out.artifact("out", parts, Some(index > 0), Some(index + 1 == burst.count)).await?;
            }
        }
    }
    out.status(TaskState::Completed).await
});

#[tokio::main]
async fn main() -> Result<(), Error> {
    let address = format!("127.0.0.1:{}", argument(1)?);
    let mut card = AgentCard::new("echo", "0", AgentInterface::jsonrpc(format!("http://{address}")))
        .with_description("echo")
        .with_skill(AgentSkill::new("echo", "echo", "echo").with_tags(["echo"]));
    card.capabilities = AgentCapabilities::none().with_streaming(true);
    let mut builder = RequestHandlerBuilder::new(Scripted).with_agent_card(card).with_max_concurrent_streams(16_384);
    if let Ok(url) = argument(2) {
        builder = builder.with_task_store(SqliteTaskStore::new(&url).await?);
    }
    Ok(serve(address, JsonRpcDispatcher::new(Arc::new(builder.build()?))).await?)
}
