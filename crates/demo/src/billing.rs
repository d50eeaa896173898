//! A sample agent that asks for authorization before it moves money.

use a2ax_proto::{AgentCard, Part};
use a2ax_server::{Agent, AgentError, AgentOptions, Outcome, Run};

use super::{card, skill, step};

pub const REFUND: &str = "Refund order 1042 in full";

pub struct Billing;

impl Agent for Billing {
    fn card(&self) -> AgentCard {
        let about = "Waits for authorization, and then gives a receipt.";
        let skills = vec![skill("refund", "Refund an order", about, "auth-required", &[REFUND])];
        card("Billing", "Pretends to refund orders, once somebody has authorized it.", skills)
    }

    fn traits(&self) -> AgentOptions {
        AgentOptions { resumes: true, ..AgentOptions::default() }
    }

    async fn run(&self, run: Run) -> Result<Outcome, AgentError> {
        if !run.is_follow_up() {
            step(&run, "Looking up the order").await?;
            return Ok(Outcome::need_auth("A refund of **$249.00** needs authorization from the payments account."));
        }
        step(&run, "Issuing the refund").await?;
        let receipt = format!("Sample receipt\nRefunded: $249.00\nReference: {}\n", run.task().id);
        run.artifact("Receipt").finish(Part::file(receipt, "receipt.txt", "text/plain")).await?;
        Ok(Outcome::done_saying("The refund is on its way."))
    }
}
