//! A decision as a person types it, who knows a tool call by its place in the question and not by its id.

use std::collections::BTreeMap;

use a2ax_fleet::Error;
use a2ax_proto::{
    Json, Message,
    approval::{Decision, Question},
};

const UNCLEAR_EDIT: &str = "the changed arguments fit no one tool call; among several, write N=JSON with the number \
                            that is shown beside the call, once for each";

/// What a person has chosen to do about a question.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Choice {
    /// Answers with the message that goes with the choice.
    Answer,
    /// Approves, with these changes.
    Approve(Vec<Edit>),
    /// Denies for this reason.
    Deny(String),
}

/// New arguments for one tool call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Edit {
    /// The call's place, counted from 1. It is needed only if the question has several calls.
    pub call: Option<usize>,
    /// All of its arguments.
    pub arguments: Json,
}

impl Choice {
    /// The decision about this question. `message` counts only for an answer.
    ///
    /// # Errors
    ///
    /// [`Error::Setting`] unless each edit names one call of its own.
    pub fn decision(self, question: &Question, message: Message) -> Result<Decision, Error> {
        let edits = match self {
            Self::Answer => return Ok(Decision::Allow(message)),
            Self::Deny(reason) => return Ok(Decision::Deny(reason)),
            Self::Approve(edits) => edits,
        };
        let unclear = || Error::Setting(UNCLEAR_EDIT);
        let mut arguments = BTreeMap::new();
        for edit in edits {
            let call = match (edit.call, &question.calls[..]) {
                (None, [only]) => Some(only),
                (None, _) => None,
                (Some(place), calls) => place.checked_sub(1).and_then(|at| calls.get(at)),
            };
            if arguments.insert(call.ok_or_else(unclear)?.id.clone(), edit.arguments).is_some() {
                return Err(unclear());
            }
        }
        Ok(Decision::Approve { arguments })
    }
}
