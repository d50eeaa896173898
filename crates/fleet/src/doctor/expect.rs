//! What to expect of an agent in each framework, with that framework's default settings.

use a2ax_proto::reading::Framework;
use serde::Serialize;

/// The framework that was recognized.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Recognized {
    /// Its name.
    pub name: &'static str,
    /// The package and version that the same shape was seen in. The agent's own version is not known.
    pub seen_in: &'static str,
    /// What to expect when a2ax calls it.
    pub expect: Expectations,
}

/// One sentence on each thing in which frameworks differ.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Expectations {
    /// Whether text shows while the model is still talking.
    pub live_text: &'static str,
    /// What `send --async` does.
    pub send_async: &'static str,
    /// What a cancel does.
    pub cancel: &'static str,
    /// What happens when the agent needs an approval or an answer.
    pub pauses: &'static str,
    /// Whether a message sees the earlier ones of its conversation.
    pub memory: &'static str,
    /// What changes behind a hub.
    pub hub: &'static str,
}

const USUAL: Expectations = Expectations {
    live_text: "Text shows as the model writes it.",
    send_async: "It gives the task's id at once.",
    cancel: "A cancel ends the task as canceled.",
    pauses: "A tool that needs approval pauses the task with a question.",
    memory: "It remembers the earlier turns of a conversation.",
    hub: "A hub keeps its tasks, and passes its text on as it comes.",
};
const NO_TOKENS: &str = "It sends no tokens, so the answer comes at the end.";
const BLOCKS: &str = "It answers only when it has finished, so --async waits.";
const FORGETS: &str = "Its server keeps no conversation, so each message stands alone.";
const NO_APPROVAL: &str = "It has no approval over A2A, so its tools run without a question.";
const HUB_MAKES_ARTIFACT: &str = "A hub gives its answer as an ordinary artifact, which any client finds.";
const HUB_POLLS: &str = "It aborts a run when its stream closes, so a hub polls it and has no live text.";
const HUB_DOES_NOT_WAIT: &str = "Through a hub, --async does not wait, and the answer is an ordinary artifact.";
const HUB_DROPS_THOUGHTS: &str = "A hub keeps its tasks, and gives the answer without thoughts and tool calls.";

impl Recognized {
    pub(super) fn of(framework: Framework) -> Option<Self> {
        Some(Self { name: framework.name(), seen_in: framework.seen_in(), expect: expectations(framework)? })
    }
}

fn expectations(framework: Framework) -> Option<Expectations> {
    Some(match framework {
        Framework::A2ax => Expectations {
            live_text: "Text shows as the program or agent behind it writes, unless a hub has to poll that agent.",
            cancel: "A cancel stops a program. A hub passes it on, and says so if its agent refuses.",
            pauses: "A question from the program or agent behind it pauses the task.",
            memory: "It keeps a conversation's tasks. What is remembered is up to the program or agent behind it.",
            hub: "If this is a hub, examine the agent at its own address to learn its framework.",
            ..USUAL
        },
        Framework::Adk => Expectations {
            live_text: "The answer comes at the end, unless the agent runs with StreamingMode.SSE.",
            hub: HUB_DROPS_THOUGHTS,
            ..USUAL
        },
        Framework::AdkTypeScript => Expectations {
            live_text: "Text shows as the model writes it, but a task that runs beside another can get it twice.",
            cancel: "It refuses every cancel, and the task runs on.",
            hub: HUB_DROPS_THOUGHTS,
            ..USUAL
        },
        Framework::Ag2 => Expectations {
            pauses: "It asks only a hook in its own process, and the task fails without one.",
            memory: FORGETS,
            ..USUAL
        },
        Framework::Agno => Expectations {
            pauses: "A run that waits for a person cannot be answered over A2A, so a2ax reports an error.",
            memory: "It remembers earlier turns if the agent has a db and add_history_to_context.",
            hub: HUB_POLLS,
            ..USUAL
        },
        Framework::BeeAi => Expectations {
            live_text: NO_TOKENS,
            cancel: "Do not cancel: the task stays working, and the server's later runs are aborted.",
            pauses: NO_APPROVAL,
            hub: HUB_MAKES_ARTIFACT,
            ..USUAL
        },
        Framework::CrewAi => Expectations {
            live_text: NO_TOKENS,
            send_async: BLOCKS,
            cancel: "It names its task only with the answer, which is too late for a cancel.",
            pauses: NO_APPROVAL,
            memory: FORGETS,
            hub: "A hub keeps its tasks, but --async waits there too.",
        },
        Framework::LangGraph => Expectations {
            send_async: BLOCKS,
            pauses: "An interrupt pauses the task with a question.",
            hub: HUB_DOES_NOT_WAIT,
            ..USUAL
        },
        Framework::Mastra => Expectations {
            memory: "It remembers the earlier turns of a conversation if the agent has a Memory.",
            hub: HUB_POLLS,
            ..USUAL
        },
        Framework::MicrosoftAgentFramework => Expectations {
            live_text: "The answer comes at the end, unless its A2AExecutor has stream=True.",
            pauses: "A tool that needs approval does not run, and the task completes without an answer.",
            memory: FORGETS,
            hub: HUB_MAKES_ARTIFACT,
            ..USUAL
        },
        Framework::PydanticAi => Expectations {
            cancel: "It does not act on a cancel while the model works.",
            pauses: "A tool that needs approval completes the task, with the pending call as its answer.",
            ..USUAL
        },
        Framework::Strands => USUAL,
        Framework::VoltAgent => Expectations {
            send_async: BLOCKS,
            cancel: "A cancel stops the model. The agent calls the task completed, and a2ax reads that as canceled.",
            pauses: "A tool that needs approval ends the task without an answer, so a2ax reports an error.",
            memory: FORGETS,
            hub: HUB_DOES_NOT_WAIT,
            ..USUAL
        },
        _ => return None,
    })
}
