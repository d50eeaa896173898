//! Puts the ending of a forwarded run into words, for the caller and for the log.

use std::time::Duration;

use a2ax_client::Error;
use a2ax_proto::{ProtocolError, Timestamp};
use a2ax_server::{AgentError, Outcome, relay::RelayRun};

use super::ForwardedRun;
use crate::forward::{
    machine::{BusyAgent, ForwardEnding},
    outgoing::MAX_REFERENCES,
    refusal::{for_caller_of_task, for_log},
};

const TASK_NOT_FOUND: &str = "the agent no longer knows this task; it may have restarted";
const LOST_CONTACT: &str = "the hub could not follow the agent's task to its end, so it may still be running";
const ANSWER_LOST: &str = "the hub missed part of the answer while it restarted, and the agent has not kept it";
const IN_DOUBT: &str = "the hub cannot know whether the agent got the message, so it may have run";

impl ForwardedRun<'_> {
    pub(super) fn outcome(&self, ending: ForwardEnding) -> Result<Outcome, AgentError> {
        Ok(match ending {
            ForwardEnding::Settled(outcome) => *outcome,
            ForwardEnding::Reply(reply) => Outcome::reply(reply),
            ForwardEnding::Ask(question) => Outcome::ask(question),
            ForwardEnding::NeedAuth(why) => Outcome::need_auth(why),
            ForwardEnding::StillNeedAuth => Outcome::still_need_auth(),
            ForwardEnding::TooManyReferences => {
                let why = format!("a message can refer to at most {MAX_REFERENCES} tasks");
                Outcome::refuse(ProtocolError::invalid_params(why))
            }
            ForwardEnding::NotSent(cause) => Outcome::refuse(self.refusal(&cause).with_nothing_ran()),
            ForwardEnding::Busy(cause) => self.wait_or_refuse(&cause),
            ForwardEnding::Refused(cause) => Outcome::refuse(self.refusal(&cause)),
            ForwardEnding::InDoubt(cause) => self.failure(IN_DOUBT, &cause),
            ForwardEnding::CutOffWhileSending => {
                Outcome::fail(format!("{IN_DOUBT}: the hub stopped while it was sending"))
            }
            ForwardEnding::TaskNotFound => Outcome::fail(TASK_NOT_FOUND),
            ForwardEnding::LostContact(cause) => self.failure(LOST_CONTACT, &cause),
            ForwardEnding::AnswerLost => Outcome::fail(ANSWER_LOST),
            ForwardEnding::Error(error) => return Err(error),
        })
    }

    /// Gives the message back to the queue, unless the agent has been busy for too long.
    fn wait_or_refuse(&self, cause: &Error) -> Outcome {
        let given_back = self.run.given_back();
        let waited = given_back.and_then(|given| Duration::try_from(Timestamp::now().duration_since(given.since)).ok());
        let agent = BusyAgent {
            retry_after: cause.retry_after(),
            earlier_refusals: given_back.map_or(0, |given| given.times),
            waited: waited.unwrap_or_default(),
            last_took_one: self.forwarder.addresses.all().iter().filter_map(|one| one.last_took_a_message()).min(),
        };
        match agent.wait(self.forwarder.patience) {
            Some(wait) => self.run.give_back(wait, self.for_caller(cause).with_nothing_ran()),
            None => Outcome::refuse(self.refusal(cause).with_nothing_ran()),
        }
    }

    fn refusal(&self, cause: &Error) -> ProtocolError {
        if !matches!(cause, Error::Refused(_)) {
            tracing::warn!(cause = for_log(cause), "a message did not reach the agent");
        }
        self.for_caller(cause)
    }

    fn failure(&self, what: &str, cause: &Error) -> Outcome {
        tracing::warn!(cause = for_log(cause), "{what}");
        Outcome::fail(format!("{what}: {}", self.for_caller(cause)))
    }

    fn for_caller(&self, cause: &Error) -> ProtocolError {
        for_caller_of_task(cause, self.delivery.checkpoint.task_id.as_deref(), &self.run.task().id)
    }
}
