//! A sample agent that asks for authorization before it moves money.

use a2ax_proto::{AgentCard, Message, Part, Role, approval::Decision};
use a2ax_server::{Agent, AgentError, AgentOptions, Outcome, Run};
use serde_json::json;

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
            let why = Part::text("A refund of **$249.00** needs authorization from the payments account.");
            let refund = Part::data(json!({ "amount": "249.00", "currency": "USD" }));
            return Ok(Outcome::need_auth(Message::new(Role::Agent, [why, refund])));
        }
        if matches!(Decision::of_answer(run.message()), Decision::Deny(_)) {
            return Ok(Outcome::done_saying("Nothing was refunded."));
        }
        step(&run, "Issuing the refund").await?;
        let receipt = format!("Sample receipt\nRefunded: $249.00\nReference: {}\n", run.task().id);
        run.artifact("Receipt").finish(Part::file(receipt, "receipt.txt", "text/plain")).await?;
        Ok(Outcome::done_saying("The refund is on its way."))
    }
}
