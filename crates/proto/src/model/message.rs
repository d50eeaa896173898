//! A message and its sender.

use serde::{Deserialize, Deserializer, Serializer, ser::SerializeMap};

use crate::{
    Fields, Json, Part, new_id,
    wire::{Dialect, Members, Read, Write, WriteObject, reads},
};

/// One turn of a conversation.
///
/// # Examples
///
/// ```
/// use a2ax_proto::{Message, Part, Role};
///
/// let mut message = Message::user("Summarize this file");
/// message.parts.push(Part::file("one, two", "notes.txt", "text/plain"));
/// // With a task's id, a message answers that task's question.
/// message.task_id = Some("t1".into());
///
/// assert_eq!(message.role, Role::User);
/// assert_eq!(message.text(), "Summarize this file");
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Message {
    /// Chosen by the sender.
    pub message_id: String,
    /// The conversation that it belongs to.
    pub context_id: Option<String>,
    /// The task that it belongs to or answers.
    pub task_id: Option<String>,
    /// Who sent it.
    pub role: Role,
    /// Its content.
    pub parts: Vec<Part>,
    /// Anything else that the sender attached.
    pub metadata: Fields,
    /// The URIs of the extensions that contributed to it.
    pub extensions: Vec<String>,
    /// Other tasks that it refers to.
    pub reference_task_ids: Vec<String>,
    /// Fields that a2ax does not know.
    pub extra: Fields,
}

/// Who sent a [`Message`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    /// Missing, or a role that a2ax does not know.
    #[default]
    Unspecified,
    /// The caller.
    User,
    /// The agent.
    Agent,
}

impl Message {
    /// A message with a new id.
    pub fn new(role: Role, parts: impl IntoIterator<Item = Part>) -> Self {
        Self { message_id: new_id(), role, parts: parts.into_iter().collect(), ..Self::default() }
    }

    /// A caller's message of one part, with a new id.
    pub fn user(part: impl Into<Part>) -> Self {
        Self::new(Role::User, [part.into()])
    }

    /// An agent's message of one part, with a new id.
    pub fn agent(part: impl Into<Part>) -> Self {
        Self::new(Role::Agent, [part.into()])
    }

    /// Its text parts, with a line break between them.
    pub fn text_as_lines(&self) -> String {
        self.parts.iter().filter_map(Part::as_text).collect::<Vec<_>>().join("\n")
    }

    pub(crate) fn for_each_part(&mut self, visit: &mut impl FnMut(&mut Part)) {
        for part in &mut self.parts {
            visit(part);
        }
    }

    /// The bytes that it carries, for limits.
    pub fn size(&self) -> usize {
        let ids = self.extensions.iter().chain(&self.reference_task_ids).chain([&self.message_id]);
        self.parts.iter().map(Part::size).chain(ids.map(String::len)).sum::<usize>()
            + self.metadata.size()
            + self.extra.size()
    }
}

/// A caller's message holding this text.
impl From<&str> for Message {
    fn from(text: &str) -> Self {
        Self::user(text)
    }
}

/// A caller's message holding this text.
impl From<String> for Message {
    fn from(text: String) -> Self {
        Self::user(text)
    }
}

reads!(Message, "a message" {
    message_id: "messageId" | "message_id",
    context_id: "contextId" | "context_id",
    task_id: "taskId" | "task_id",
    role: "role",
    parts: "parts" | "content",
    metadata: "metadata",
    extensions: "extensions",
    reference_task_ids: "referenceTaskIds" | "reference_task_ids",
    _: "kind",
    ..extra
});

impl WriteObject for Message {
    fn write_members<M: SerializeMap>(&self, out: &mut Members<M>) -> Result<(), M::Error> {
        out.kind("message")?;
        out.required("messageId", &self.message_id)?;
        out.optional("contextId", &self.context_id)?;
        out.optional("taskId", &self.task_id)?;
        out.required("role", &self.role)?;
        out.required(if out.dialect == Dialect::Rest03 { "content" } else { "parts" }, &self.parts)?;
        out.optional("metadata", &self.metadata)?;
        out.optional("extensions", &self.extensions)?;
        out.optional("referenceTaskIds", &self.reference_task_ids)?;
        out.extra(&self.extra)
    }
}

impl Read for Role {
    fn read<'de, D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let value = Json::deserialize(input)?;
        let name = value.as_str().trim_matches('"');
        let is = |names: &[&str]| names.iter().any(|known| known.eq_ignore_ascii_case(name));
        Ok(if is(&["ROLE_USER", "user", "1"]) {
            Self::User
        } else if is(&["ROLE_AGENT", "agent", "assistant", "2"]) {
            Self::Agent
        } else {
            Self::Unspecified
        })
    }
}

impl Write for Role {
    fn write<S: Serializer>(&self, dialect: Dialect, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_str(match (self, dialect) {
            (Self::User, Dialect::Rpc03) => "user",
            // 0.3 has no third role, and its clients refuse a task that holds one.
            (_, Dialect::Rpc03) => "agent",
            (Self::User, _) => "ROLE_USER",
            (Self::Agent, _) => "ROLE_AGENT",
            (Self::Unspecified, _) => "ROLE_UNSPECIFIED",
        })
    }
}
