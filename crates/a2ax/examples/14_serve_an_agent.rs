//! Serves an agent of your own on loopback, and calls it with a token.
//!
//! ```text
//! HELLO, ADA
//! without a token: Some(Unauthenticated)
//! ```

use a2ax::{
    AgentCard, BoxError, Client, Credentials,
    server::{Agent, Auth, Listener, Outcome, Run, Server, card},
};

struct Shout;

impl Agent for Shout {
    fn card(&self) -> AgentCard {
        card("Shout", "Says it louder")
    }

    async fn run(&self, run: Run) -> Result<Outcome, BoxError> {
        let greeting = format!("{}, {}", run.text(), run.caller().id);
        Ok(Outcome::answer(greeting.to_uppercase()))
    }
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let token = a2ax::proto::new_id();
    // With `.store(a2ax::store::Sqlite::open("tasks.db").await?)` its tasks would survive a restart.
    let server = Server::builder(Shout, Auth::tokens([("ada", &token)])).build()?;
    let listener = Listener::bind("127.0.0.1:0").await?;
    let address = listener.address().to_string();
    tokio::spawn(async move { server.serve(listener, std::future::pending()).await });

    let client = Client::builder(&address).credentials(Credentials::new().bearer(token)).build()?;
    println!("{}", client.send("hello").await?.answer());

    if let Err(refusal) = Client::new(&address)?.send("hello").await {
        println!("without a token: {:?}", refusal.kind());
    }
    Ok(())
}
