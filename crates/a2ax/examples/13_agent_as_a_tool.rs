//! Hands an agent to a language model as a tool. Here the model's two calls are scripted.
//!
//! ```text
//! ask_travel_desk: Books trips
//! question: Which day?
//! {"status":"answer","text":"booked for Friday"}
//! ```

use a2ax::{
    BoxError, Fleet, ToolResult,
    serde_json::{self, json},
    server::card,
    testkit::Script,
};

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let agent = Script::new()
        .with_card(card("Travel Desk", "Books trips"))
        .ask("Which day?")
        .quote("booked for ")
        .in_process()?;
    let fleet = Fleet::builder().client("travel", agent.client_builder()).build()?;

    // Give the model `tool.name`, `tool.description` and `tool.schema`.
    let tool = fleet.tool("travel").await?;
    println!("{}: {}", tool.name, tool.description);

    let result = tool.call(json!({"message": "Book a train to Oslo"})).await;
    if let ToolResult::Question { question, task_id } = result {
        println!("question: {question}");
        let result = tool.call(json!({"task_id": task_id, "message": "Friday"})).await;
        println!("{}", serde_json::to_string(&result)?);
    }
    Ok(())
}
