//! An agent that is written as a list of steps.

use std::{sync::Arc, time::Duration};

use a2ax_proto::{
    Json, Part,
    approval::{Accepts, Decision, Question, ToolCall},
};
use a2ax_server::{Agent, AgentCard, AgentError, AgentMessage, AgentOptions, Outcome, Run};
use tokio::sync::Semaphore;

use crate::{Harness, Setup, network::Disconnector};

const CALL_ID: &str = "call-1";

/// An agent that takes the same steps for every task, and completes it when they run out. After a
/// question it goes on from there with the answer.
///
/// # Examples
///
/// ```
/// use a2ax_proto::Message;
/// use a2ax_testkit::Script;
///
/// # #[tokio::main(flavor = "current_thread", start_paused = true)]
/// # async fn main() -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
/// let agent = Script::new().ask("Which size?").quote("Ordered: ").in_process()?;
///
/// let paused = agent.client().send("One pizza").await?;
/// let task_id = paused.task().map(|task| task.id.clone());
/// let done = agent.client().send(Message { task_id, ..Message::user("large") }).await?;
///
/// assert_eq!(done.answer(), "Ordered: large");
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
#[must_use]
pub struct Script {
    card: AgentCard,
    steps: Vec<Step>,
    replies: bool,
    disconnector: Disconnector,
}

#[derive(Clone)]
enum Step {
    Chunk(Part),
    Quote(String),
    Progress(AgentMessage),
    Sleep(Duration),
    Wait(Gate),
    DropConnections,
    Pause(Outcome),
    /// Ends the task unless the pause before it was approved.
    StopUnlessApproved,
    /// Writes the call that was approved, which had these arguments when it was asked about.
    ReportCall(String, Json),
    End(Outcome),
}

/// Holds runs at a step of their [`Script`] until the test lets them pass.
#[derive(Clone, Debug)]
pub struct Gate(Arc<Semaphore>);

impl Gate {
    /// A closed gate.
    pub fn new() -> Self {
        Self(Arc::new(Semaphore::new(0)))
    }

    /// Lets all runs pass, now and later.
    pub fn open(&self) {
        self.0.close();
    }

    /// Waits until it is open.
    pub async fn passed(&self) {
        self.0.acquire().await.ok();
    }
}

impl Default for Gate {
    fn default() -> Self {
        Self::new()
    }
}

impl Default for Script {
    fn default() -> Self {
        Self::new()
    }
}

impl Script {
    /// A script without steps.
    pub fn new() -> Self {
        let card = a2ax_server::card("script", "Follows a script");
        Self { card, steps: Vec::new(), replies: false, disconnector: Disconnector::default() }
    }

    /// Answers `echo: TEXT`.
    pub fn echo() -> Self {
        Self::new().quote("echo: ")
    }

    /// Asks for input, and then answers `got: TEXT`.
    pub fn needs_input() -> Self {
        Self::new().ask("what next?").quote("got: ")
    }

    /// Asks for authorization, and then answers `authed: TEXT`.
    pub fn needs_auth() -> Self {
        Self::new().need_auth("please sign in").quote("authed: ")
    }

    /// Streams these chunks with a pause before each.
    pub fn paced(chunks: impl IntoIterator<Item = impl Into<Part>>, pause: Duration) -> Self {
        let mut script = Self::new();
        for chunk in chunks {
            script = script.sleep(pause).chunk(chunk);
        }
        script
    }

    /// Names the agent in its card.
    pub fn named(mut self, name: impl Into<String>) -> Self {
        self.card.name = name.into();
        self
    }

    /// Replaces the card.
    pub fn with_card(self, card: AgentCard) -> Self {
        Self { card, ..self }
    }

    /// Adds a chunk to the artifact named `out`. Each turn has its own.
    pub fn chunk(self, part: impl Into<Part>) -> Self {
        self.step(Step::Chunk(part.into()))
    }

    /// Adds a chunk of this prefix and the text of the newest message.
    pub fn quote(self, prefix: impl Into<String>) -> Self {
        self.step(Step::Quote(prefix.into()))
    }

    /// Says how the work is going.
    pub fn progress(self, note: impl Into<AgentMessage>) -> Self {
        self.step(Step::Progress(note.into()))
    }

    /// Does nothing for a while.
    pub fn sleep(self, time: Duration) -> Self {
        self.step(Step::Sleep(time))
    }

    /// Waits until the gate is open.
    pub fn wait(self, gate: &Gate) -> Self {
        self.step(Step::Wait(gate.clone()))
    }

    /// Breaks every open connection, if the harness came from [`Script::setup`] or [`Script::in_process`].
    pub fn drop_connections(self) -> Self {
        self.step(Step::DropConnections)
    }

    /// Pauses for input.
    pub fn ask(self, question: impl Into<AgentMessage>) -> Self {
        self.step(Step::Pause(Outcome::ask(question)))
    }

    /// Asks whether it may call this tool; the call's id is `call-1`. If that is approved the script goes on,
    /// and otherwise the task completes with the text `declined`.
    pub fn confirm(self, name: impl Into<String>, arguments: Json) -> Self {
        self.ask_about(ToolCall::new(CALL_ID, name, arguments), Accepts::default())
    }

    /// As [`Script::confirm`], but an approval may change the arguments. It then adds the chunk
    /// `ran NAME with ARGUMENTS`.
    pub fn confirm_editable(self, name: impl Into<String>, arguments: Json) -> Self {
        let name = name.into();
        let call = ToolCall::new(CALL_ID, name.clone(), arguments.clone());
        self.ask_about(call, Accepts { edits: true, ..Accepts::default() }).step(Step::ReportCall(name, arguments))
    }

    /// Pauses for authorization.
    pub fn need_auth(self, why: impl Into<AgentMessage>) -> Self {
        self.step(Step::Pause(Outcome::need_auth(why)))
    }

    /// Fails the task.
    pub fn fail(self, reason: impl Into<AgentMessage>) -> Self {
        self.step(Step::End(Outcome::fail(reason)))
    }

    /// Rejects the task.
    pub fn reject(self, reason: impl Into<AgentMessage>) -> Self {
        self.step(Step::End(Outcome::reject(reason)))
    }

    /// Answers with a message and no task, if nothing was written before.
    pub fn reply(self, message: impl Into<AgentMessage>) -> Self {
        Self { replies: true, ..self.step(Step::End(Outcome::reply(message))) }
    }

    /// Begins the settings for serving it.
    pub fn setup(self) -> Setup {
        let disconnector = self.disconnector.clone();
        let mut setup = Harness::setup(self);
        setup.disconnector = disconnector;
        setup
    }

    /// Serves it with default settings.
    ///
    /// # Errors
    ///
    /// Fails as [`Setup::start`] does.
    pub fn in_process(self) -> Result<Harness, AgentError> {
        self.setup().start()
    }

    fn ask_about(self, call: ToolCall, more: Accepts) -> Self {
        self.ask(Question::asking_with("", [call], more)).step(Step::StopUnlessApproved)
    }

    fn step(mut self, step: Step) -> Self {
        self.steps.push(step);
        self
    }
}

impl Agent for Script {
    fn card(&self) -> AgentCard {
        self.card.clone()
    }

    fn traits(&self) -> AgentOptions {
        AgentOptions { replies: self.replies, ..AgentOptions::default() }
    }

    async fn run(&self, run: Run) -> Result<Outcome, AgentError> {
        run.unless_stopped(self.play(&run)).await?
    }
}

impl Script {
    /// Whether another chunk follows the step at `index` before the task pauses or ends.
    fn writes_more_after(&self, index: usize) -> bool {
        let later = self.steps[index + 1..].iter();
        let mut rest_of_turn = later.take_while(|step| !matches!(step, Step::Pause(_) | Step::End(_)));
        rest_of_turn.any(|step| matches!(step, Step::Chunk(_) | Step::Quote(_) | Step::ReportCall(..)))
    }

    /// Takes the steps of one turn. The task's checkpoint is the index of the turn's first step.
    async fn play(&self, run: &Run) -> Result<Outcome, AgentError> {
        let first = run.checkpoint().map_or(Ok(0), Json::parse)?;
        let mut out = run.artifact("out");
        for (index, step) in self.steps.iter().enumerate().skip(first) {
            let mut write = async |part: Part| {
                if self.writes_more_after(index) {
                    out.write(part).await
                } else {
                    std::mem::replace(&mut out, run.artifact("out")).finish(part).await
                }
            };
            match step {
                Step::Chunk(part) => write(part.clone()).await?,
                Step::Quote(prefix) => write(Part::text(format!("{prefix}{}", run.text()))).await?,
                Step::Progress(note) => run.progress(note.clone()).await?,
                Step::Sleep(time) => tokio::time::sleep(*time).await,
                Step::Wait(gate) => gate.passed().await,
                Step::DropConnections => {
                    run.flush().await?;
                    // Lets a client on the same thread read what was written before the cut.
                    tokio::time::sleep(Duration::from_millis(1)).await;
                    self.disconnector.disconnect_all();
                }
                Step::Pause(outcome) => {
                    run.save(Json::new(&(index + 1))?).await?;
                    return Ok(outcome.clone());
                }
                Step::StopUnlessApproved => {
                    if !matches!(run.decision(), Some(Decision::Approve { .. })) {
                        return Ok(Outcome::answer("declined"));
                    }
                }
                Step::ReportCall(name, asked) => {
                    let changed = match run.decision() {
                        Some(Decision::Approve { mut arguments }) => arguments.remove(CALL_ID),
                        _ => None,
                    };
                    write(Part::text(format!("ran {name} with {}", changed.as_ref().unwrap_or(asked)))).await?;
                }
                Step::End(outcome) => return Ok(outcome.clone()),
            }
        }
        Ok(Outcome::done())
    }
}
