//! What an author implements.

use a2ax_proto::{AgentCard, AgentSkill, Fields, Json, Message, ProtocolError, Task, approval::AuditEntry};
use futures_util::future::BoxFuture;

use crate::{Outcome, Principal, Run};

/// Any error. It fails the task and goes to the server's log; the caller never sees it.
pub type AgentError = Box<dyn std::error::Error + Send + Sync>;

/// Something that works on tasks. The server does the rest.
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

    /// Decides whether a running or paused task may be canceled. An error goes to the caller and
    /// leaves the task alone. The run may be on another server, so go by what [`Cancel`] holds.
    fn cancel(&self, _cancel: Cancel) -> impl Future<Output = Result<(), ProtocolError>> + Send {
        async { Ok(()) }
    }

    /// Decides whether a message may answer a paused task, before anything is stored. An entry that
    /// it gives joins the store's audit, but only if this answer turns out to be the first.
    fn admit(&self, _answer: Answer<'_>) -> Result<Option<AuditEntry>, ProtocolError> {
        Ok(None)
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
    /// The tenants that callers may name. None by default.
    pub tenants: Tenants,
    /// Whether its card is only for the callers who may use it. Others then get one that says just
    /// where to call and with what credential. Off by default.
    pub private_card: bool,
}

impl Default for AgentOptions {
    fn default() -> Self {
        let tenants = Tenants::Only(Vec::new());
        Self {
            replies: false,
            resumes: false,
            timed: true,
            checks_media_types: true,
            max_runs: None,
            tenants,
            private_card: false,
        }
    }
}

/// The tenants of an agent. Each has its own tasks and contexts.
#[derive(Clone, Debug)]
pub enum Tenants {
    /// Whichever a caller names.
    Any,
    /// These.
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

/// A caller's wish to cancel a task.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Cancel {
    /// The task as it stands.
    pub task: Task,
    /// What its runs last gave to [`Run::save`].
    pub checkpoint: Option<Json>,
    /// Who asks. It is the task's owner.
    pub caller: Principal,
    /// What the caller attached.
    pub metadata: Fields,
}

/// A message for a paused task.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Answer<'a> {
    /// The task, in the very pause that the message would end.
    pub task: &'a Task,
    /// The message.
    pub message: &'a Message,
    /// The task's owner.
    pub caller: &'a Principal,
    /// The values of a call through [`Server::service`](crate::Server::service). No request from
    /// the network has any.
    pub values: &'a http::Extensions,
}

/// A card with one skill, for an agent that does one thing.
pub fn card(name: impl Into<String>, description: impl Into<String>) -> AgentCard {
    let (name, description) = (name.into(), description.into());
    let skill = AgentSkill {
        id: "default".into(),
        name: name.clone(),
        description: description.clone(),
        tags: vec!["default".into()],
        ..AgentSkill::default()
    };
    AgentCard { name, description, version: "1.0.0".into(), skills: vec![skill], ..AgentCard::default() }
}

/// [`Agent`], for agents of different types in one table.
pub(crate) trait DynAgent: Send + Sync {
    fn run(&self, run: Run) -> BoxFuture<'_, Result<Outcome, AgentError>>;
    fn extended_card<'a>(&'a self, caller: &'a Principal) -> BoxFuture<'a, Result<AgentCard, ProtocolError>>;
    fn cancel(&self, cancel: Cancel) -> BoxFuture<'_, Result<(), ProtocolError>>;
    fn admit<'a>(&'a self, answer: Answer<'a>) -> BoxFuture<'a, Result<Option<AuditEntry>, ProtocolError>>;
}

// Each call is inside its future, so that catching the future's panics catches them all.
impl<A: Agent> DynAgent for A {
    fn run(&self, run: Run) -> BoxFuture<'_, Result<Outcome, AgentError>> {
        Box::pin(async { Agent::run(self, run).await })
    }

    fn extended_card<'a>(&'a self, caller: &'a Principal) -> BoxFuture<'a, Result<AgentCard, ProtocolError>> {
        Box::pin(async { Agent::extended_card(self, caller).await })
    }

    fn cancel(&self, cancel: Cancel) -> BoxFuture<'_, Result<(), ProtocolError>> {
        Box::pin(async { Agent::cancel(self, cancel).await })
    }

    fn admit<'a>(&'a self, answer: Answer<'a>) -> BoxFuture<'a, Result<Option<AuditEntry>, ProtocolError>> {
        Box::pin(async move { Agent::admit(self, answer) })
    }
}
