//! A person answers an agent's questions from an inbox, and the audit records each answer.
//!
//! ```text
//! deployer asks: Which region?
//! deployer asks: Are you sure?
//! deployed
//! ada answered "Are you sure?" with "yes"
//! ada answered "Which region?" with "eu-north"
//! ```

use a2ax::{BoxError, Fleet, StreamExt, testkit::Script};

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let agent = Script::new().ask("Which region?").ask("Are you sure?").chunk("deployed").in_process()?;
    // With `.ledger(SqliteLedger::open("ledger.db").await?)` the inbox would survive a restart.
    let fleet = Fleet::builder().client("deployer", agent.client_builder()).build()?;
    let sent = fleet.send("deployer", "deploy").await?;

    let inbox = fleet.approvals();
    let mut prompts = inbox.prompts();
    for answer in ["eu-north", "yes"] {
        let prompt = prompts.next().await.ok_or("closed")??;
        println!("{} asks: {}", prompt.agent, prompt.question);
        inbox.approve(&prompt.id, "ada", answer).await?;
    }
    println!("{}", sent.answer().await?);

    for entry in inbox.audit(None, 10).await? {
        let by = entry.by.unwrap_or_default();
        let answer = entry.detail.unwrap_or_default();
        println!("{by} {} {:?} with {answer:?}", entry.outcome, entry.question);
    }
    Ok(())
}
