//! How many tokens an agent's model has used, where the agent reports that.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::{ArtifactUpdate, Fields, Message, StatusUpdate};

/// Under this key in the metadata of a message, an artifact or a final status, any agent can report its [`Tokens`]: the
/// total so far since the caller last spoke.
pub const TOKENS_KEY: &str = "urn:a2ax:tokens";

/// The keys of an event's id and of its model call's usage in google-adk 2.17, and in kagent.
const ADK_KEYS: [(&str, &str); 2] =
    [("adk_event_id", "adk_usage_metadata"), ("kagent_event_id", "kagent_usage_metadata")];
/// agno 3.1 has the totals of a run in its last message, under this key.
const AGNO_KEY: &str = "metrics";

/// The tokens that a model has read and written. Its reasoning counts as output.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tokens {
    /// The tokens of its prompts, cached ones included.
    pub input: u64,
    /// The tokens that it generated.
    pub output: u64,
}

impl Tokens {
    fn plus(self, other: Self) -> Self {
        Self { input: self.input.saturating_add(other.input), output: self.output.saturating_add(other.output) }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct AdkUsage {
    prompt_token_count: u64,
    tool_use_prompt_token_count: u64,
    candidates_token_count: u64,
    total_token_count: u64,
}

impl From<AdkUsage> for Tokens {
    fn from(usage: AdkUsage) -> Self {
        let input = usage.prompt_token_count.saturating_add(usage.tool_use_prompt_token_count);
        // Gemini counts thoughts beside the candidates, and LiteLLM within them. The total has them once.
        let output = usage.total_token_count.saturating_sub(input).max(usage.candidates_token_count);
        Self { input, output }
    }
}

#[derive(Deserialize)]
struct AgnoMetrics {
    input_tokens: u64,
    #[serde(default)]
    output_tokens: u64,
}

/// Adds up the tokens that a task's events report. A report that is repeated counts once.
///
/// # Examples
///
/// ```
/// use a2ax_proto::{Message, reading::{TokenMeter, Tokens}};
///
/// let said: Message = serde_json::from_str(
///     r#"{"parts": [{"text": "Lisbon"}], "metadata": {"metrics": {"input_tokens": 10, "output_tokens": 3}}}"#,
/// )?;
/// let mut meter = TokenMeter::default();
/// meter.read_message(&said);
/// assert_eq!(meter.total(), Some(Tokens { input: 10, output: 3 }));
/// # Ok::<(), serde_json::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct TokenMeter {
    /// The sum of the single model calls, and of the totals of earlier turns.
    sum: Option<Tokens>,
    /// The newest total of this turn.
    turn: Option<Tokens>,
    /// The id of each ADK event so far, and whether its usage is in the sum.
    events: HashMap<String, bool>,
    last_call: Option<Tokens>,
}

impl TokenMeter {
    /// All tokens so far, or `None` if the agent has reported none.
    pub fn total(&self) -> Option<Tokens> {
        self.sum.into_iter().chain(self.turn).reduce(Tokens::plus)
    }

    /// Notes that the caller has spoken, so that the agent's totals start again.
    pub fn begin_turn(&mut self) {
        self.sum = self.total();
        self.turn = None;
    }

    /// Reads one of the agent's messages.
    pub fn read_message(&mut self, message: &Message) {
        self.read_total(&message.metadata);
        self.read_call(&message.metadata);
    }

    /// Reads a status and its message.
    pub fn read_status(&mut self, update: &StatusUpdate) {
        if let Some(message) = &update.status.message {
            self.read_message(message);
        }
        if update.status.state.is_terminal() {
            self.read_total(&update.metadata);
        }
        // A snapshot's metadata is merged from all statuses, and has the last usage beside a later event's id.
        let is_stale = |(id, usage): (String, Option<Tokens>)| self.events.contains_key(&id) && usage == self.last_call;
        if !adk_event_in(&update.metadata).is_some_and(is_stale) {
            self.read_call(&update.metadata);
        }
    }

    /// Reads a chunk of an artifact.
    pub fn read_chunk(&mut self, chunk: &ArtifactUpdate) {
        self.read_total(&chunk.artifact.metadata);
        self.read_call(&chunk.artifact.metadata);
        self.read_call(&chunk.metadata);
    }

    fn read_total(&mut self, metadata: &Fields) {
        let of_agno = |metrics: AgnoMetrics| Tokens { input: metrics.input_tokens, output: metrics.output_tokens };
        let total = metadata.parse(TOKENS_KEY).or_else(|| metadata.parse(AGNO_KEY).map(of_agno));
        self.turn = total.or(self.turn);
    }

    fn read_call(&mut self, metadata: &Fields) {
        let Some((id, usage)) = adk_event_in(metadata) else { return };
        let is_counted = self.events.entry(id).or_default();
        if let Some(usage) = usage
            && !*is_counted
        {
            *is_counted = true;
            self.sum = Some(self.sum.unwrap_or_default().plus(usage));
            self.last_call = Some(usage);
        }
    }
}

fn adk_event_in(metadata: &Fields) -> Option<(String, Option<Tokens>)> {
    ADK_KEYS.iter().find_map(|(id_key, usage_key)| {
        Some((metadata.parse(id_key)?, metadata.parse::<AdkUsage>(usage_key).map(Tokens::from)))
    })
}

/// The members of `metadata` that report tokens, for a relay that does not pass on their artifact.
pub fn token_report(metadata: &Fields) -> Fields {
    let of_adk = ADK_KEYS.iter().filter(|(_, usage_key)| metadata.get(usage_key).is_some());
    let keys = of_adk.flat_map(|(id_key, usage_key)| [*id_key, *usage_key]).chain([TOKENS_KEY]);
    keys.filter_map(|key| Some((key, metadata.get(key)?.clone()))).collect()
}
