//! An inbox that survives `kill -9`: `durable_inbox URL LEDGER [TEXT]`.
//!
//! It sends TEXT if given, prints each prompt as `ID QUESTION`, and takes `ID ANSWER` lines.

use a2ax_fleet::{Fleet, SqliteLedger};
use futures_util::StreamExt;
use tokio::io::{AsyncBufReadExt, BufReader, stdin};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [url, ledger, text @ ..] = &arguments[..] else { return Err("usage: durable_inbox URL LEDGER [TEXT]".into()) };
    let fleet = Fleet::builder().agent("agent", url).ledger(SqliteLedger::open(ledger).await?).build()?;
    fleet.recover().await?;
    let _sent = if text.is_empty() { None } else { Some(fleet.send("agent", text.join(" ")).await?) };

    let (mut prompts, mut lines) = (fleet.approvals().prompts(), BufReader::new(stdin()).lines());
    loop {
        tokio::select! {
            Some(prompt) = prompts.next() => prompt.map(|prompt| println!("{} {}", prompt.id, prompt.question))?,
            line = lines.next_line() => {
                let Some(line) = line? else { return Ok(()) };
                let (id, answer) = line.split_once(' ').ok_or("write an id and an answer")?;
                match fleet.approvals().approve(id, "operator", answer).await {
                    Ok(task) => println!("{}", task.settled().await?.answer()),
                    Err(error) => println!("{error}"),
                }
            }
        }
    }
}
