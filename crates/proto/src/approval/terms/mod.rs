//! The terms in which each framework asks and wants to be answered. Nothing else knows their shapes.

pub(super) mod adk;
pub(super) mod kagent;
pub(super) mod langgraph;
mod mastra;
mod strands;
pub(super) mod x402;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{Abilities, CannotDecide, DecisionKind, Question, ToolCall};
use crate::{Fields, Json, Message, Part};

/// Changed arguments, by call id.
pub(super) type Edits = BTreeMap<String, Json>;

/// How to say each decision about one pause.
pub(super) trait Terms {
    fn abilities(&self) -> Abilities;

    /// There are `edits` only if the abilities allow them.
    fn approve(&self, edits: &Edits) -> Result<Message, CannotDecide>;

    /// `None` if the framework defines no refusal. An author's own `if interrupt(…)` takes "no" for yes.
    fn decline(&self, _reason: &str) -> Option<Message> {
        None
    }

    /// What an answer decides, if it is in the framework's own shape already. It is `Denied` only if it
    /// surely lets nothing run.
    fn classify(&self, _answer: &Message) -> Result<Option<DecisionKind>, CannotDecide> {
        Ok(None)
    }

    /// Any other answer in the framework's shape, or `None` if the agent takes it as it is.
    fn answer(&self, _answer: &Message) -> Result<Option<Message>, CannotDecide> {
        Ok(None)
    }

    /// The calls that an answer changes, as they would then run. [`classify`](Self::classify) has accepted it.
    fn edited_calls(&self, _answer: &Message, _asked: &[ToolCall]) -> Vec<ToolCall> {
        Vec::new()
    }

    /// The ids of the calls whose tool the agent does not name.
    fn unnamed_calls(&self) -> Vec<&str> {
        Vec::new()
    }
}

/// The terms of one question. A ledger stores them, so a released name never changes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum AnyTerms {
    #[default]
    Plain,
    /// A framework's question that a2ax cannot read. Only an answer can be given, and it passes unchanged.
    Unknown,
    Adk(adk::Requests),
    Kagent(kagent::Request),
    LangGraph(langgraph::Interrupts),
    Mastra(mastra::Suspension),
    Strands(strands::Interrupts),
    X402(x402::Payment),
}

impl AnyTerms {
    pub fn get(&self) -> &dyn Terms {
        match self {
            Self::Plain => &Plain,
            Self::Unknown => &Unknown,
            Self::Adk(terms) => terms,
            Self::Kagent(terms) => terms,
            Self::LangGraph(terms) => terms,
            Self::Mastra(terms) => terms,
            Self::Strands(terms) => terms,
            Self::X402(terms) => terms,
        }
    }
}

struct Plain;

impl Terms for Plain {
    fn abilities(&self) -> Abilities {
        Abilities { approve: true, ..Abilities::default() }
    }

    fn approve(&self, _: &Edits) -> Result<Message, CannotDecide> {
        Ok(Message::user(YES))
    }
}

struct Unknown;

impl Terms for Unknown {
    fn abilities(&self) -> Abilities {
        Abilities::default()
    }

    fn approve(&self, _: &Edits) -> Result<Message, CannotDecide> {
        Err(CannotDecide::NoApproval)
    }
}

/// The question in an agent's message. A payment comes first, so that no other shape can hide it.
pub(super) fn read(message: &Message) -> Question {
    let readers = [x402::read, kagent::read, adk::read, strands::read, mastra::read];
    readers.iter().find_map(|read| read(message)).unwrap_or_else(|| Question::plain(message))
}

const YES: &str = "yes";
const YES_WORDS: [&str; 9] = ["y", YES, "approve", "approved", "ok", "okay", "confirm", "confirmed", "true"];
const NO_WORDS: [&str; 9] = ["n", "no", "deny", "denied", "decline", "declined", "reject", "rejected", "false"];

/// Whether the answer is a yes or a no, if it is one word that says so and nothing else.
pub(super) fn yes_or_no(answer: &Message) -> Option<bool> {
    word_as_bool(&only_text(answer)?)
}

fn word_as_bool(text: &str) -> Option<bool> {
    let word = text.trim().trim_end_matches(['.', '!']);
    let is_among = |words: &[&str]| words.iter().any(|known| known.eq_ignore_ascii_case(word));
    if is_among(&YES_WORDS) {
        return Some(true);
    }
    is_among(&NO_WORDS).then_some(false)
}

fn only_text(answer: &Message) -> Option<String> {
    let is_all_text = !answer.parts.is_empty() && answer.parts.iter().all(|part| part.as_text().is_some());
    is_all_text.then(|| answer.text_as_lines())
}

/// The answer as one value, for a framework that takes no more: its text, or its one data part.
fn only_value(answer: &Message) -> Result<Json, CannotDecide> {
    if let [part] = &answer.parts[..]
        && let Some(data) = part.as_data()
    {
        return Ok(data.clone());
    }
    let text = only_text(answer).ok_or_else(|| wrong_shape("either text or one piece of data, and no files"))?;
    Ok(Json::of(&text))
}

/// What an answer to an author's own interrupt decides. Only its author knows what refuses it.
fn kind_of_own_answer(value: &Json) -> DecisionKind {
    let as_word = value.parse::<String>().ok().and_then(|word| word_as_bool(&word));
    if as_word.or_else(|| value.parse().ok()) == Some(true) { DecisionKind::Approved } else { DecisionKind::Answered }
}

/// What several decisions in one answer come to: the one that allows most.
fn most_allowing(kinds: &[DecisionKind]) -> Option<DecisionKind> {
    [DecisionKind::Approved, DecisionKind::Answered, DecisionKind::Denied].into_iter().find(|kind| kinds.contains(kind))
}

fn approved_or_denied(is_approved: bool) -> DecisionKind {
    if is_approved { DecisionKind::Approved } else { DecisionKind::Denied }
}

/// The value that says yes to an author who wants an answer of this JSON Schema, if that is beyond doubt.
fn yes_in(schema: Option<&Json>) -> Option<Json> {
    const FLAGS: [&str; 4] = ["approved", "approve", "confirmed", "confirm"];
    let Some(schema) = schema else { return Some(YES.into()) };
    let type_of = |schema: &Json| member::<String>(schema, "type");
    match type_of(schema)?.as_str() {
        "boolean" => Some(Json::of(&true)),
        "string" => {
            let choices = member::<Vec<String>>(schema, "enum");
            choices.is_none_or(|choices| choices.iter().any(|choice| choice == YES)).then(|| YES.into())
        }
        "object" => {
            let properties: Fields = member(schema, "properties")?;
            let is_flag = |name: &&str| properties.get(name).and_then(type_of).as_deref() == Some("boolean");
            let flag = FLAGS.into_iter().find(is_flag)?;
            let required: Vec<String> = member(schema, "required").unwrap_or_default();
            required.iter().all(|name| name == flag).then(|| object([(flag, Json::of(&true))]))
        }
        _ => None,
    }
}

/// One member of an object, if it is there and reads as a `T`.
fn member<T: DeserializeOwned>(object: &Json, key: &str) -> Option<T> {
    object.parse::<Fields>().ok()?.parse(key)
}

/// An object whose values stay as they were written, which `serde_json::json!` would not do.
fn object<'a>(members: impl IntoIterator<Item = (&'a str, Json)>) -> Json {
    Json::of(&members.into_iter().collect::<Fields>())
}

fn data_in(message: &Message) -> impl Iterator<Item = &Json> {
    message.parts.iter().filter_map(Part::as_data)
}

fn wrong_shape(wanted: impl Into<String>) -> CannotDecide {
    CannotDecide::WrongShape(wanted.into())
}
