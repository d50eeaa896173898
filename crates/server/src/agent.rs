//! The trait that an agent's author implements, and the options that it can set.

use std::sync::{Arc, OnceLock};

use a2ax_proto::{AgentCard, AgentSkill, Fields, Json, ProtocolError, Task};
use async_trait::async_trait;

use crate::{Outcome, Principal, Run, host::CancelReport};

/// Any error. It fails the task and goes to the server's log; the caller never sees it.
pub type AgentError = Box<dyn std::error::Error + Send + Sync>;

/// Something that works on tasks. The server does the rest.
///
/// # Examples
///
/// An agent that asks a question before it answers. `run` is called once for each message.
///
/// ```
/// use a2ax_server::{Agent, AgentCard, AgentError, Outcome, Run};
///
/// struct Pizza;
///
/// impl Agent for Pizza {
///     fn card(&self) -> AgentCard {
///         a2ax_server::card("Pizza", "Takes orders")
///     }
///
///     async fn run(&self, run: Run) -> Result<Outcome, AgentError> {
///         if !run.is_follow_up() {
///             return Ok(Outcome::ask("Which size?"));
///         }
///         Ok(Outcome::answer(format!("One {} pizza", run.text())))
///     }
/// }
///
/// # #[tokio::main]
/// # async fn main() -> Result<(), AgentError> {
/// let agent = a2ax_testkit::Harness::start(Pizza)?;
/// let asked = agent.client().send("A pizza, please").await?;
/// assert_eq!(asked.task().and_then(|task| task.question()).as_deref(), Some("Which size?"));
/// # Ok(())
/// # }
/// ```
pub trait Agent: Send + Sync + 'static {
    /// Its name, skills, media types and extensions, read when it is added to a server. The server
    /// fills in addresses, capabilities and security.
    fn card(&self) -> AgentCard;

    /// Works on one message: a task's first, or the answer to its question.
    fn run(&self, run: Run) -> impl Future<Output = Result<Outcome, AgentError>> + Send;

    /// How the server should treat it, read when it is added.
    fn traits(&self) -> AgentOptions {
        AgentOptions::default()
    }

    /// The fuller card for this caller. Asked only if [`Agent::card`] declares one.
    fn extended_card(&self, _caller: &Principal) -> impl Future<Output = Result<AgentCard, ProtocolError>> + Send {
        async { Ok(self.card()) }
    }

    /// Called when a running or paused task is canceled, so that the agent can release what it holds
    /// for it. The run may be on another server, so use only what [`Cancel`] holds.
    ///
    /// If [`Cancel::can_refuse`] is set, an error goes to the caller and leaves the task alone.
    fn cancel(&self, _cancel: Cancel) -> impl Future<Output = Result<(), ProtocolError>> + Send {
        async { Ok(()) }
    }
}

/// How the server treats an [`Agent`].
#[derive(Clone, Debug)]
pub struct AgentOptions {
    /// Whether it may [reply](Outcome::reply) without a task or [refuse](Outcome::refuse) a message.
    /// Callers then hear nothing until its run writes something or ends, so a slow run should begin
    /// with [`Run::accept`]. Off by default: callers get the task at once.
    pub replies: bool,
    /// Whether a run that was cut off by a restart is started again, with [`Run::is_resumed`].
    /// Off by default: its task fails with that reason.
    pub resumes: bool,
    /// Whether [`Limits::run_time`](crate::Limits::run_time) applies. On by default.
    pub timed: bool,
    /// Whether parts of a media type that its card does not list are refused. On by default; a
    /// card that lists none takes all.
    pub checks_media_types: bool,
    /// How many runs it can have at once, if fewer than the server.
    pub max_runs: Option<usize>,
    /// Whether a message waits until the runs of the earlier messages in its conversation are over, on whichever
    /// replica. A run that is stopped, as by a cancel or a limit, holds up the next one on its own server until it has
    /// cleaned up. Off by default.
    pub one_turn_at_a_time: bool,
    /// How often a message is attempted at most. An attempt fails if its run is cut off and the agent does not
    /// [resume](AgentOptions::resumes), or with [`Run::try_again`]. One by default, so that nothing runs twice.
    pub attempts: u32,
    /// The tenants that callers may name. None by default.
    pub tenants: Tenants,
    /// Whether its card is only for the callers who may use it. Others then get one that says just
    /// where to call and with what credential. Off by default.
    pub private_card: bool,
}

impl Default for AgentOptions {
    fn default() -> Self {
        Self {
            replies: false,
            resumes: false,
            timed: true,
            checks_media_types: true,
            max_runs: None,
            one_turn_at_a_time: false,
            attempts: 1,
            tenants: Tenants::Only(Vec::new()),
            private_card: false,
        }
    }
}

/// The tenants of an agent. Each has its own tasks and contexts.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Tenants {
    /// Whichever a caller names.
    Any,
    /// Only those with these names.
    Only(Vec<String>),
}

impl Tenants {
    pub(crate) fn contains(&self, tenant: &str) -> bool {
        match self {
            Self::Any => true,
            Self::Only(names) => names.iter().any(|name| name == tenant),
        }
    }
}

/// The cancellation of a task, as [`Agent::cancel`] gets it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Cancel {
    /// The task as it stood before the cancellation.
    pub task: Task,
    /// What its runs last gave to [`Run::save`].
    pub checkpoint: Option<Json>,
    /// The task's owner.
    pub caller: Principal,
    /// What the caller attached to the request.
    pub metadata: Fields,
    /// True if the caller asks, and the agent decides. False if the task's question was denied or
    /// has expired: the task has then ended already, and an error is only logged.
    pub can_refuse: bool,
    pub(crate) report: Arc<OnceLock<CancelReport>>,
}

/// A card with one skill, for an agent that does one thing.
pub fn card(name: impl Into<String>, description: impl Into<String>) -> AgentCard {
    let name = name.into();
    let description = description.into();
    let skill = AgentSkill {
        id: "default".into(),
        name: name.clone(),
        description: description.clone(),
        tags: vec!["default".into()],
        ..AgentSkill::default()
    };
    AgentCard { name, description, version: "1.0.0".into(), skills: vec![skill], ..AgentCard::default() }
}

/// [`Agent`] as a trait object, so that agents of different types fit into one table.
#[async_trait]
pub(crate) trait DynAgent: Send + Sync {
    fn card(&self) -> AgentCard;
    fn options(&self) -> AgentOptions;
    async fn run(&self, run: Run) -> Result<Outcome, AgentError>;
    async fn extended_card(&self, caller: &Principal) -> Result<AgentCard, ProtocolError>;
    async fn cancel(&self, cancel: Cancel) -> Result<(), ProtocolError>;
}

#[async_trait]
impl<A: Agent> DynAgent for A {
    fn card(&self) -> AgentCard {
        Agent::card(self)
    }

    fn options(&self) -> AgentOptions {
        Agent::traits(self)
    }

    async fn run(&self, run: Run) -> Result<Outcome, AgentError> {
        Agent::run(self, run).await
    }

    async fn extended_card(&self, caller: &Principal) -> Result<AgentCard, ProtocolError> {
        Agent::extended_card(self, caller).await
    }

    async fn cancel(&self, cancel: Cancel) -> Result<(), ProtocolError> {
        Agent::cancel(self, cancel).await
    }
}
