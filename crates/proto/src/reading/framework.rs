//! The frameworks that agents are written in, each known by a shape that its own code makes.
//!
//! A sign that any agent could show by chance counts only together with a second one.

use crate::{AgentCard, Artifact, Binding, DEDUPE_EXTENSION, Event, GRPC_EXTENSION, Task, TaskState};

/// A framework that an agent is written in. A bare SDK is none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Framework {
    /// An a2ax server or hub, whatever is behind it.
    A2ax,
    /// Google's Agent Development Kit.
    Adk,
    /// The same for TypeScript, which behaves differently.
    AdkTypeScript,
    /// AG2.
    Ag2,
    /// Agno.
    Agno,
    /// BeeAI Framework.
    BeeAi,
    /// CrewAI.
    CrewAi,
    /// LangGraph's server.
    LangGraph,
    /// Mastra.
    Mastra,
    /// Microsoft Agent Framework.
    MicrosoftAgentFramework,
    /// Pydantic AI, served by fasta2a.
    PydanticAi,
    /// Strands Agents.
    Strands,
    /// VoltAgent.
    VoltAgent,
}

/// What an agent has shown of itself beside its card.
#[derive(Clone, Debug, Default)]
pub struct Conduct {
    /// The HTTP error that it gave for a JSON-RPC method that does not exist.
    pub refusal: Option<HttpRefusal>,
    /// The first events of a watch on a task.
    pub first_events: Vec<Event>,
    /// That task as it was last seen.
    pub task: Option<Task>,
}

/// An HTTP error.
#[derive(Clone, Debug)]
pub struct HttpRefusal {
    /// Its status.
    pub status: u16,
    /// The start of its body.
    pub body: String,
}

impl HttpRefusal {
    /// Whether it is the bare HTTP 500 that fasta2a 0.6 and 2.1 give for an unknown method.
    pub fn is_like_fasta2a(&self) -> bool {
        self.status == 500 && !self.body.trim_start().starts_with('{')
    }
}

impl Framework {
    /// Its name, for people.
    pub fn name(self) -> &'static str {
        self.names().0
    }

    /// The package and version in which its behaviour was observed.
    pub fn seen_in(self) -> &'static str {
        self.names().1
    }

    fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::A2ax => ("a2ax server or hub", concat!("a2ax ", env!("CARGO_PKG_VERSION"))),
            Self::Adk => ("Google ADK", "google-adk 2.17.1"),
            Self::AdkTypeScript => ("ADK for TypeScript", "@google/adk 2.0.0"),
            Self::Ag2 => ("AG2", "ag2 1.2.1"),
            Self::Agno => ("Agno", "agno 3.1.10"),
            Self::BeeAi => ("BeeAI Framework", "beeai-framework 0.1.85"),
            Self::CrewAi => ("CrewAI", "crewai 1.15.44"),
            Self::LangGraph => ("LangGraph", "langgraph-api 0.16.7"),
            Self::Mastra => ("Mastra", "@mastra/core 1.85.0"),
            Self::MicrosoftAgentFramework => ("Microsoft Agent Framework", "agent-framework-a2a 1.0.0b261112"),
            Self::PydanticAi => ("Pydantic AI", "pydantic-ai 2.85.0"),
            Self::Strands => ("Strands Agents", "strands-agents 1.72.0"),
            Self::VoltAgent => ("VoltAgent", "@voltagent/a2a-server 2.0.3"),
        }
    }

    /// The framework that serves this card, if the card shows it.
    pub fn of_card(card: &AgentCard) -> Option<Self> {
        // A hub passes its agent's skills, provider and extensions on, so it is looked for first.
        if card.has_extension(DEDUPE_EXTENSION) || card.has_extension(GRPC_EXTENSION) {
            return Some(Self::A2ax);
        }
        if may_be_a_hub(card) {
            return None;
        }
        let url = card.supported_interfaces.first()?.url.as_str();
        let has_tag = |tag: &str| card.skills.iter().any(|skill| skill.tags.iter().any(|own| own == tag));
        if url.ends_with("/v1/message:stream") && has_tag("agno") {
            return Some(Self::Agno);
        }
        let has_own_path = |name: &str| url.ends_with(&format!("/a2a/{name}"));
        if card.skills.iter().any(|skill| skill.id.strip_suffix("-main").is_some_and(has_own_path)) {
            return Some(Self::LangGraph);
        }
        let is_by_mastra = card.provider.as_ref().is_some_and(|provider| provider.organization == "Mastra");
        if is_by_mastra && is_below_a2a(card) {
            return Some(Self::Mastra);
        }
        if card.capabilities.extensions.iter().any(|extension| extension.uri.starts_with("urn:ag2:")) {
            return Some(Self::Ag2);
        }
        // ADK lists the agent's model as a skill, under the agent's own name.
        let lists_model =
            card.skills.iter().any(|skill| skill.id == card.name && skill.name == "model" && skill.tags == ["llm"]);
        lists_model.then(|| adk_of(card))
    }

    /// The framework that the card shows, or else the one that the agent's conduct does.
    pub fn of_agent(card: &AgentCard, conduct: &Conduct) -> Option<Self> {
        if let Some(framework) = Self::of_card(card) {
            return Some(framework);
        }
        if may_be_a_hub(card) {
            return None;
        }
        if let Some(refusal) = &conduct.refusal
            && refusal.status == 400
            && refusal.body.contains(r#""code":-32601,"message":"Unknown method '"#)
            && is_below_a2a(card)
        {
            return Some(Self::VoltAgent);
        }
        Self::of_events(card, conduct, conduct.task.as_ref()?)
    }

    fn of_events(card: &AgentCard, conduct: &Conduct, task: &Task) -> Option<Self> {
        if let Some(framework) = Self::of_task(&task.id, &task.context_id) {
            return Some(framework);
        }
        if task.metadata.get("adk_app_name").is_some() {
            return Some(adk_of(card));
        }
        if task.history.iter().any(|message| message.metadata.get("agno_content_category").is_some()) {
            return Some(Self::Agno);
        }
        let artifact_named = |name: &str| task.artifacts.iter().find(|one| one.name.as_deref() == Some(name));
        if artifact_named(&format!("result_{}", task.id)).is_some() {
            return Some(Self::CrewAi);
        }
        if artifact_named("response.txt").is_some_and(|artifact| artifact.artifact_id.ends_with(":response:text")) {
            return Some(Self::Mastra);
        }
        let takes_plain_text = card.default_input_modes == ["text"] && card.default_output_modes == ["text"];
        if takes_plain_text && artifact_named("agent_response").is_some() {
            return Some(Self::Strands);
        }
        let is_fasta2a = conduct.refusal.as_ref().is_some_and(HttpRefusal::is_like_fasta2a);
        if is_fasta2a && artifact_named("result").is_some_and(|result| is_pydantic_result(result, conduct)) {
            return Some(Self::PydanticAi);
        }
        // BeeAI and Microsoft Agent Framework both send "submitted" as a separate update.
        let Some(Event::Status(first_update)) = conduct.first_events.get(1) else { return None };
        if first_update.status.state != TaskState::Submitted {
            return None;
        }
        if takes_plain_text && is_its_own_only_skill(card) && task.artifacts.is_empty() {
            return Some(Self::BeeAi);
        }
        conduct.first_events.iter().any(has_properties_of_a_model).then_some(Self::MicrosoftAgentFramework)
    }

    /// The framework that names its tasks so.
    pub fn of_task(task_id: &str, context_id: &str) -> Option<Self> {
        uuid::Uuid::try_parse(Self::run_in(task_id, context_id)?).is_ok().then_some(Self::LangGraph)
    }

    /// What follows the context's id in a task's id. LangGraph joins the ids of a thread and of a run.
    pub fn run_in<'a>(task_id: &'a str, context_id: &str) -> Option<&'a str> {
        task_id.strip_prefix(context_id)?.strip_prefix(':')
    }

    /// Whether it aborts a run when the connection that streams it closes.
    pub fn aborts_with_its_stream(self) -> bool {
        matches!(self, Self::Agno | Self::Mastra)
    }
}

/// Whether the card offers what every a2ax server does. One can be set to declare no extension.
fn may_be_a_hub(card: &AgentCard) -> bool {
    let [first, second, ..] = &card.supported_interfaces[..] else { return false };
    let bindings = (first.binding(), second.binding());
    bindings == (Some(Binding::JsonRpc), Some(Binding::Rest))
        && first.url == second.url
        && card.capabilities.push_notifications
}

/// Whether the agent's address ends in `/a2a/ID`.
fn is_below_a2a(card: &AgentCard) -> bool {
    card.supported_interfaces.first().is_some_and(|first| first.url.rsplit('/').nth(1) == Some("a2a"))
}

/// ADK's ports share their skills and their metadata, but not their paths.
fn adk_of(card: &AgentCard) -> Framework {
    let serves = |path: &str| card.supported_interfaces.iter().any(|interface| interface.url.ends_with(path));
    if serves("/jsonrpc") && serves("/rest") { Framework::AdkTypeScript } else { Framework::Adk }
}

/// BeeAI makes one skill out of the agent's name and description.
fn is_its_own_only_skill(card: &AgentCard) -> bool {
    let [skill] = &card.skills[..] else { return false };
    skill.id == card.name && skill.name == card.name && skill.description == card.description && skill.tags.is_empty()
}

/// Pydantic AI names an artifact only when it replaces its chunks, and sends data with its schema.
fn is_pydantic_result(result: &Artifact, conduct: &Conduct) -> bool {
    let is_unnamed_chunk = |event: &Event| match event {
        Event::Artifact(chunk) => chunk.artifact.artifact_id == result.artifact_id && chunk.artifact.name.is_none(),
        _ => false,
    };
    conduct.first_events.iter().any(is_unnamed_chunk)
        || result.parts.iter().any(|part| part.metadata.get("json_schema").is_some())
}

/// Microsoft Agent Framework passes on the properties of the model's message, even if there are none.
fn has_properties_of_a_model(event: &Event) -> bool {
    if let Event::Artifact(chunk) = event {
        return chunk.artifact.metadata.iter().any(|(key, _)| key == "system_fingerprint");
    }
    let message = event.status().and_then(|status| status.message.as_ref());
    message.is_some_and(|message| message.metadata.is_given() && message.metadata.is_empty())
}
