//! What a person or a policy decides, and what that means for a question.

use std::collections::{BTreeMap, HashMap};

use super::{
    Need, Question, Verdict,
    terms::{Edits, kagent, yes_or_no},
};
use crate::{Json, Message, Part};

/// What a person or a [`Policy`](super::Policy) decides. [`Question::resolve`] says what it means.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Decision {
    /// Approves the tool calls, or says `yes` to a plain question. It never pays.
    Approve {
        /// New arguments for some of the calls, by call id. Each replaces all of its call's arguments.
        arguments: BTreeMap<String, Json>,
    },
    /// Answers the task with this message. If tool calls wait, a plain yes or no approves or denies them.
    /// A policy that says yes to every question spends no money: a payment is left to a person.
    Allow(Message),
    /// Approves a payment, which only a fleet makes. For a question it means [`Ask`](Self::Ask).
    Pay,
    /// Denies, and records this reason in the audit. Tool calls are declined at the agent, if its framework
    /// defines a refusal. Otherwise no answer is sent: a fleet leaves the task paused, since the task is the
    /// agent's, and a hub, which owns its tasks, cancels it.
    Deny(String),
    /// Leaves it to a person.
    Ask,
}

/// What a [`Decision`] comes to for one question.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Resolution {
    /// What was decided.
    pub kind: DecisionKind,
    /// What to send, in the agent's terms. `None` for a denial that the agent has no word for.
    pub message: Option<Message>,
    /// The answer, the reason or the changed arguments, for the audit. Never a credential or a payment.
    pub detail: Option<String>,
}

/// What was decided, in short.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DecisionKind {
    /// The agent may go ahead, with at least one of its calls.
    Approved,
    /// The agent gets an answer, and makes of it what it will.
    Answered,
    /// The agent may not go ahead.
    Denied,
}

/// Who made a decision.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decider {
    /// A person, or the application for them.
    Person,
    /// A policy or a rule.
    Policy,
}

/// Why a decision cannot be said to the agent that asks. Nothing was sent, and the question is still open.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum CannotDecide {
    /// The agent has no way to be told "approved" that a2ax knows.
    #[error("a2ax cannot say \"approve\" in this agent's terms; answer with what it asks for, or deny")]
    NoApproval,
    /// The agent takes no changed arguments.
    #[error("this agent takes no changed arguments for this call; approve it as it is, or deny it with a reason")]
    NoEdits,
    /// Arguments were given for a call that does not wait.
    #[error("no call with the id {0:?} waits; use the id that is shown with the call")]
    NoSuchCall(String),
    /// Changed arguments are not an object.
    #[error("the arguments for the call {0:?} are not a JSON object; give all of them as one")]
    NotAnObject(String),
    /// Tool calls wait, and the answer decides nothing.
    #[error("the agent waits for a decision on a tool call, and takes no other answer; approve it or deny it")]
    NotADecision,
    /// The answer is not in a shape that the agent takes. This is the shape that it does take.
    #[error("the agent cannot take this answer; give it {0}")]
    WrongShape(String),
    /// The agent wants money.
    #[error("the agent asks for a payment, which a yes does not make; send a signed x402.payment.payload, or deny")]
    Unpaid,
    /// [`Decision::Ask`], or [`Decision::Pay`] for a question.
    #[error("that decides nothing about this question; approve, answer or deny")]
    Undecided,
}

impl Decision {
    /// Approves what is asked, as it is.
    pub fn approve() -> Self {
        Self::Approve { arguments: BTreeMap::new() }
    }

    /// Answers with this text or message.
    pub fn allow(reply: impl Into<Message>) -> Self {
        Self::Allow(reply.into())
    }

    /// Denies for this reason.
    pub fn deny(reason: impl Into<String>) -> Self {
        Self::Deny(reason.into())
    }

    /// Reads the reply to [`Question::asking`], on the agent's side. A plain yes or no counts, so that any
    /// client can decide. A reply that declines one call is a denial, and one that decides nothing is `Allow`.
    pub fn of_answer(answer: &Message) -> Self {
        if let Some(decision) = kagent::decision_in(answer) {
            return decision;
        }
        match yes_or_no(answer) {
            Some(true) => Self::approve(),
            Some(false) => Self::deny(""),
            None => Self::Allow(answer.clone()),
        }
    }

    /// As [`Decision::of_answer`], but held against the message that `asked`: an answer that it does not take,
    /// such as an approval of other calls, is a denial. `None` if it asked about no tool call.
    pub fn of_answer_to(asked: &Message, answer: &Message) -> Option<Self> {
        let question = kagent::read(asked).filter(|question| !question.calls.is_empty())?;
        Some(match question.resolve(Self::Allow(answer.clone())) {
            Ok(_) => Self::of_answer(answer),
            Err(why) => Self::Deny(why.to_string()),
        })
    }
}

impl Resolution {
    /// What the audit calls it.
    pub fn verdict(&self, by: Decider) -> Verdict {
        match (by, self.kind) {
            (Decider::Person, DecisionKind::Approved) => Verdict::Approved,
            (Decider::Person, DecisionKind::Answered) => Verdict::Answered,
            (Decider::Person, DecisionKind::Denied) => Verdict::Denied,
            (Decider::Policy, DecisionKind::Approved | DecisionKind::Answered) => Verdict::AutoAllowed,
            (Decider::Policy, DecisionKind::Denied) => Verdict::AutoDenied,
        }
    }
}

impl Question {
    /// What a decision means for this question, and the message that says it to the agent.
    ///
    /// The message for an answer keeps that answer's ids and metadata. Resolving it again leaves it unchanged,
    /// so it can pass through a hub.
    ///
    /// # Errors
    ///
    /// [`CannotDecide`] if the agent would not understand it, rather than record a decision that does nothing.
    pub fn resolve(&self, decision: Decision) -> Result<Resolution, CannotDecide> {
        match decision {
            Decision::Approve { arguments } => self.approved(arguments),
            Decision::Allow(answer) => self.answered(answer),
            Decision::Deny(reason) => Ok(self.denied(reason)),
            Decision::Pay | Decision::Ask => Err(CannotDecide::Undecided),
        }
    }

    fn approved(&self, arguments: Edits) -> Result<Resolution, CannotDecide> {
        let edits = self.real_edits(arguments)?;
        let message = self.terms.get().approve(&edits)?;
        let detail =
            if edits.is_empty() { None } else { Some(format!("with changed arguments: {}", Json::of(&edits))) };
        Ok(Resolution { kind: DecisionKind::Approved, message: Some(message), detail })
    }

    /// Checks new arguments, and drops those that change nothing.
    fn real_edits(&self, arguments: Edits) -> Result<Edits, CannotDecide> {
        let asked: HashMap<_, _> = self.calls.iter().map(|call| (&call.id, &call.arguments)).collect();
        let mut edits = Edits::new();
        for (id, changed) in arguments {
            let Some(original) = asked.get(&id) else { return Err(CannotDecide::NoSuchCall(id)) };
            if !changed.is_object() {
                return Err(CannotDecide::NotAnObject(id));
            }
            if original.as_ref().map(Json::canonical) != Some(changed.canonical()) {
                edits.insert(id, changed);
            }
        }
        if edits.is_empty() || self.abilities().edit { Ok(edits) } else { Err(CannotDecide::NoEdits) }
    }

    fn denied(&self, reason: String) -> Resolution {
        let message = self.terms.get().decline(&reason);
        Resolution { kind: DecisionKind::Denied, message, detail: Some(reason).filter(|reason| !reason.is_empty()) }
    }

    fn answered(&self, answer: Message) -> Result<Resolution, CannotDecide> {
        let terms = self.terms.get();
        if let Some(kind) = terms.classify(&answer)? {
            return Ok(Resolution { kind, detail: self.audited(&answer), message: Some(answer) });
        }
        let abilities = terms.abilities();
        let is_yes_or_no_question = !self.calls.is_empty() && (abilities.approve || abilities.decline);
        let mut resolution = match yes_or_no(&answer) {
            Some(true) if is_yes_or_no_question => self.approved(Edits::new())?,
            Some(false) if is_yes_or_no_question => self.denied(String::new()),
            _ => Resolution { kind: DecisionKind::Answered, message: terms.answer(&answer)?, detail: None },
        };
        resolution.detail = self.audited(&answer);
        resolution.message = match resolution.message {
            Some(encoded) => Some(in_place_of(answer, encoded)),
            None if resolution.kind == DecisionKind::Answered => Some(answer),
            None => None,
        };
        Ok(resolution)
    }

    /// What the audit keeps of an answer.
    fn audited(&self, answer: &Message) -> Option<String> {
        if self.need() != Need::InputRequired {
            return None;
        }
        let mut lines = vec![answer.words().into_owned()];
        lines.extend(answer.parts.iter().filter_map(Part::as_data).map(Json::to_string));
        lines.extend(answer.parts.iter().filter_map(|part| part.filename.clone()));
        lines.extend(answer.metadata.get(kagent::EXTENSION).map(Json::to_string));
        lines.retain(|line| !line.is_empty());
        if lines.is_empty() { None } else { Some(lines.join("\n")) }
    }
}

/// The `encoded` message with the ids and metadata of the answer that it stands for.
fn in_place_of(mut answer: Message, encoded: Message) -> Message {
    answer.parts = encoded.parts;
    answer.metadata.merge(encoded.metadata);
    answer.extensions.retain(|uri| !encoded.extensions.contains(uri));
    answer.extensions.extend(encoded.extensions);
    answer
}
