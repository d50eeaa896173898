//! A policy answers routine questions and turns others down, so that no person has to.
//!
//! ```text
//! got: yes
//! the question "please sign in" was not answered: agents get no credentials; respond to the task or cancel it
//! ```

use a2ax::{Approval, BoxError, Decision, Fleet, Need, testkit::Script};

async fn policy(prompt: Approval) -> Decision {
    match prompt.need {
        Need::AuthRequired => Decision::deny("agents get no credentials"),
        _ if prompt.agent == "staging" => Decision::allow("yes"),
        _ => Decision::Ask,
    }
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let staging = Script::needs_input().in_process()?;
    let billing = Script::needs_auth().in_process()?;
    let fleet = Fleet::builder()
        .client("staging", staging.client_builder())
        .client("billing", billing.client_builder())
        .policy(policy)
        .build()?;

    for agent in ["staging", "billing"] {
        match fleet.send(agent, "go").await?.answer().await {
            Ok(answer) => println!("{answer}"),
            Err(error) => println!("{error}"),
        }
    }
    Ok(())
}
