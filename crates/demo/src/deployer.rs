//! A sample agent that asks before it touches production.

use a2ax_proto::{
    AgentCard, Part,
    approval::{Accepts, Decision, Question, ToolCall},
};
use a2ax_server::{Agent, AgentError, AgentOptions, Outcome, Run};
use serde_json::{Value, json};

use super::{card, skill, step};

pub const PRODUCTION: &str = "Deploy checkout 2.4.1 to production";
pub const STAGING: &str = "Deploy search 0.9.3 to staging";

const CALL_ID: &str = "rollout";
const QUESTION: &str = "Roll this release out to production?\n\n\
    - It passed its checks on staging\n\
    - It replaces 12 instances, three at a time\n\n\
    Approve it, or answer “canary” to replace only one.";
const QUESTION_AGAIN: &str = "I know only `yes`, `no` and `canary`. Which is it?";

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
        let request = run.history().next().unwrap_or(run.message()).text().to_lowercase();
        let in_full = rollout(&request, "production", 12);
        if !run.is_follow_up() {
            step(&run, "Checking the release").await?;
        }
        let decided = match run.decision() {
            None if request.contains("staging") => rollout(&request, "staging", 2),
            None => return Ok(ask(QUESTION, in_full)),
            Some(Decision::Approve { arguments }) => match arguments.get(CALL_ID) {
                Some(changed) => changed.parse()?,
                None => in_full,
            },
            Some(Decision::Allow(_)) if run.text().trim().eq_ignore_ascii_case("canary") => {
                rollout(&request, "production", 1)
            }
            Some(Decision::Allow(_)) => return Ok(ask(QUESTION_AGAIN, in_full)),
            Some(_) => return Ok(Outcome::done_saying("Nothing was rolled out.")),
        };
        step(&run, "Replacing instances").await?;
        step(&run, "Watching the health checks").await?;
        let closing = format!("The release is live on {}.", decided["target"].as_str().unwrap_or("production"));
        run.artifact("Rollout").finish(Part::data(decided)).await?;
        Ok(Outcome::done_saying(closing))
    }
}

fn ask(text: &str, rollout: Value) -> Outcome {
    let call = ToolCall::new(CALL_ID, "deploy", rollout.into());
    Outcome::ask(Question::asking_with(text, [call], Accepts { edits: true, answers: true }))
}

/// The call's arguments, with the `checkout 2.4.1` of `deploy checkout 2.4.1 to production`.
fn rollout(request: &str, target: &str, instances: u32) -> Value {
    let named = request.strip_prefix("deploy ").and_then(|rest| rest.split(" to ").next());
    json!({ "release": named.unwrap_or("latest"), "target": target, "instances": instances })
}
