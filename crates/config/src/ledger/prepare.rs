//! Turns a person's choice into the message for one question, and claims that question in the ledger.

use std::time::Duration;

use a2ax_client::Client;
use a2ax_fleet::{Approval, ApprovalState, Error, Journal, Pause, SentFilter, SentTask};
use a2ax_proto::{
    Message, Task, Timestamp,
    approval::{PAUSE_KEY, Question},
};

use super::{Choice, Meant, meant::is_restamped};

/// A message that comes this soon after someone else's answer is taken to be meant for the same question.
const RACE_LASTS: Duration = Duration::from_secs(5);

/// A decision that is recorded, and has yet to be sent.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Prepared {
    /// What it decides. It is blank if the task asks nothing.
    pub question: Question,
    /// What to send. `None` for a denial that the agent has no word for.
    pub message: Option<Message>,
}

/// One decision about one task.
pub(super) struct Preparation<'a> {
    pub journal: &'a Journal,
    pub client: &'a Client,
    pub agent: &'a str,
    pub task_id: &'a str,
}

impl Preparation<'_> {
    /// `typed` is the answer, or has only the ids and the metadata for an approval or a denial.
    pub async fn run(&self, typed: Message, choice: Choice, meant: &Meant) -> Result<Prepared, Error> {
        // An agent that cannot read tasks may still resume them. If it is down, the journal says so.
        let task = self.client.get_task(self.task_id.to_owned()).await.ok();
        let record = self.journal.ledger().approval_of(self.agent, self.task_id).await?;
        let fits_pause = task.as_ref().is_none_or(|task| meant.fits_pause(task, record.as_ref()));
        if let Some(running) = task.as_ref().filter(|task| !task.status.state.is_settled()) {
            let is_being_answered = record.as_ref().is_some_and(is_being_answered);
            let was_overtaken = meant.was_overtaken(self.journal, self.agent, self.task_id).await?;
            if is_being_answered || was_overtaken || !matches!(meant, Meant::OpenAt(_)) {
                return Err(Error::NotOpen);
            }
            return follow_up(running, typed, &choice);
        }
        let question = match &task {
            Some(task) => recalled(task, record).or_else(|| Question::of(task)),
            None => record.map(|record| record.asked),
        };
        let question = question.unwrap_or_default();
        let is_answer = choice == Choice::Answer;
        let decision = choice.decision(&question, typed.clone())?;

        let claim = async |shown: Option<&Pause>| {
            if meant.was_overtaken(self.journal, self.agent, self.task_id).await? {
                return Err(Error::NotOpen);
            }
            if let Some(paused) = task.as_ref().filter(|task| task.status.state.is_paused()) {
                self.remember(paused).await?;
            }
            let by = super::user_name();
            self.journal.prepare_answer(self.agent, self.task_id, shown, decision.clone(), &by, self.client).await
        };
        let shown = match meant {
            Meant::Shown(pause) => Some(pause.clone()),
            _ => task.as_ref().filter(|task| task.status.state.is_paused()).map(Pause::of),
        };
        let mut claimed = if fits_pause { claim(shown.as_ref()).await } else { Err(Error::NotOpen) };
        if matches!(claimed, Err(Error::NotOpen))
            && task.as_ref().is_some_and(|task| meant.fits_question(task))
            && is_restamped(self.task_id, self.client).await
        {
            claimed = claim(None).await;
        }
        let message = claimed?.map(|message| if is_answer { message } else { with_envelope(message, typed) });
        Ok(Prepared { question, message })
    }

    /// Only a remembered task has an approval, on which two commands that answer it at once can agree.
    async fn remember(&self, task: &Task) -> Result<(), Error> {
        let agent = self.agent.to_owned();
        let filter = SentFilter { agent: Some(agent.clone()), id_prefix: Some(task.id.clone()), ..Default::default() };
        if self.journal.tasks(filter).await?.iter().any(|known| known.id == task.id) {
            return Ok(());
        }
        let sent = SentTask {
            agent,
            id: task.id.clone(),
            context_id: task.context_id.clone(),
            state: task.status.state,
            preview: String::new(),
            sent_at: Timestamp::now(),
        };
        Ok(self.journal.ledger().remember(sent).await?)
    }
}

fn is_being_answered(record: &Approval) -> bool {
    let is_recent = record.updated_at.checked_add(RACE_LASTS).is_ok_and(|end| Timestamp::now() < end);
    is_recent && matches!(record.state, ApprovalState::Resuming | ApprovalState::Answered)
}

/// A message to a running task. It does not go through the journal, which would read the task again and might
/// then answer a question that nobody has seen. Naming the present status lets an a2ax server refuse that too.
fn follow_up(running: &Task, mut message: Message, choice: &Choice) -> Result<Prepared, Error> {
    if *choice != Choice::Answer {
        return Err(Error::NotPaused(running.status.state));
    }
    if let Some(token) = Pause::of(running).token() {
        message.metadata.insert(PAUSE_KEY, token.as_str());
    }
    Ok(Prepared { question: Question::default(), message: Some(message) })
}

/// The ledger's question, if the paused task does not say what it asks. langgraph-api 0.16 says that only once,
/// in its reply to the send.
pub(super) fn recalled(task: &Task, record: Option<Approval>) -> Option<Question> {
    let is_mute = Question::of(task)?.is_inferred();
    let record = record.filter(|record| is_mute && record.pause.matches(&Pause::of(task)))?;
    Some(record.asked).filter(|asked| *asked != Question::default())
}

/// The encoded message with the context and the metadata that the user gave.
fn with_envelope(mut encoded: Message, mut typed: Message) -> Message {
    typed.metadata.merge(std::mem::take(&mut encoded.metadata));
    Message { context_id: typed.context_id.or(encoded.context_id.take()), metadata: typed.metadata, ..encoded }
}
