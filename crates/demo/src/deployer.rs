//! A sample agent that asks before it touches production.

use a2ax_proto::{AgentCard, Part};
use a2ax_server::{Agent, AgentError, AgentOptions, Outcome, Run};
use serde_json::json;

use super::{card, skill, step};

pub const PRODUCTION: &str = "Deploy checkout 2.4.1 to production";
pub const STAGING: &str = "Deploy search 0.9.3 to staging";

const QUESTION: &str = "**Roll this release out to production?**\n\n\
    - It passed its checks on staging\n\
    - It replaces 12 instances, three at a time\n\n\
    Approve it, or answer `canary` to replace only one.";

pub struct Deployer;

impl Agent for Deployer {
    fn card(&self) -> AgentCard {
        let about = "Goes straight to staging, and waits for an answer before production.";
        let skills = vec![skill("deploy", "Deploy a release", about, "input-required", &[PRODUCTION, STAGING])];
        card("Deployer", "Pretends to roll out releases, and asks before it touches production.", skills)
    }

    fn traits(&self) -> AgentOptions {
        AgentOptions { resumes: true, ..AgentOptions::default() }
    }

    async fn run(&self, run: Run) -> Result<Outcome, AgentError> {
        let said = run.text().trim().to_lowercase();
        if !run.is_follow_up() {
            step(&run, "Checking the release").await?;
        }
        let (target, instances) = match (run.is_follow_up(), said.as_str()) {
            (false, wish) if wish.contains("staging") => ("staging", 2),
            (false, _) => return Ok(Outcome::ask(QUESTION)),
            (true, "approved" | "yes") => ("production", 12),
            (true, "canary") => ("production", 1),
            (true, "no") => return Ok(Outcome::done_saying("Nothing was rolled out.")),
            (true, _) => return Ok(Outcome::ask("I know only `yes`, `no` and `canary`. Which is it?")),
        };
        step(&run, "Replacing instances").await?;
        step(&run, "Watching the health checks").await?;
        run.artifact("Rollout").finish(Part::data(json!({ "target": target, "instances": instances }))).await?;
        Ok(Outcome::done_saying(format!("The release is live on {target}.")))
    }
}
