//! A sample agent on a server of its own, which the hub reaches over connections that keep breaking.

use std::sync::Arc;

use a2ax_hub::{Forwarder, Member};
use a2ax_proto::{AgentCard, Operation};
use a2ax_server::{Agent, AgentError, Outcome, Run};
use a2ax_testkit::{Fault, Harness};
use tokio::sync::Notify;

use super::{card, skill, sleep};

pub const PASSING: &str = "Run the integration tests";
pub const FAILING: &str = "Run the nightly tests";

const SUITES: [&str; 8] = ["accounts", "cart", "catalogue", "checkout", "mail", "payments", "search", "shipping"];

struct Runner {
    outage: Arc<Notify>,
}

pub fn on_a_flaky_network() -> Result<Member, AgentError> {
    let outage = Arc::new(Notify::new());
    let server = Harness::start(Runner { outage: outage.clone() })?;
    let forwarder = Forwarder::tapped("runner", server.client_builder())?;
    tokio::spawn(async move {
        loop {
            outage.notified().await;
            server.heal();
            server.inject(Fault::unreachable().times(2).on([Operation::GetTask, Operation::SubscribeToTask]));
            server.drop_connections();
        }
    });
    Ok(Member::upstream(forwarder))
}

impl Agent for Runner {
    fn card(&self) -> AgentCard {
        let about = "Streams a line for each suite. The nightly ones fail.";
        let skills = vec![skill("run-tests", "Run tests", about, "flaky", &[PASSING, FAILING])];
        card("Runner", "Pretends to run tests, over a network that keeps dropping. See the wire log.", skills)
    }

    async fn run(&self, run: Run) -> Result<Outcome, AgentError> {
        let mut log = run.artifact("Test log");
        let is_nightly = run.text().to_lowercase().contains("nightly");
        for suite in SUITES {
            sleep(&run, 700).await?;
            if is_nightly && suite == "checkout" {
                log.finish(format!("- `{suite}` **failed**\n")).await?;
                return Ok(Outcome::fail(format!("The {suite} suite failed.")));
            }
            log.write(format!("- `{suite}` passed\n")).await?;
            if matches!(suite, "cart" | "mail") {
                self.outage.notify_one();
            }
        }
        Ok(Outcome::done_saying(format!("All {} suites passed.", SUITES.len())))
    }
}
