//! One piece of content: text, a file or data.

use bytes::Bytes;

use crate::{Fields, Json};

/// One piece of a message or an artifact.
///
/// # Examples
///
/// ```
/// use a2ax_proto::{Content, Part};
///
/// assert_eq!(Part::text("hello").as_text(), Some("hello"));
///
/// let data = Part::data(serde_json::json!({"seats": 2}));
/// assert_eq!(data.as_data().map(|json| json.as_str()), Some(r#"{"seats":2}"#));
///
/// let file = Part::file(vec![1, 2, 3], "numbers.bin", "application/octet-stream");
/// assert!(matches!(file.content, Content::Raw(bytes) if bytes.len() == 3));
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Part {
    /// What it holds.
    pub content: Content,
    /// The name that the sender gave it. Never safe to use as a path.
    pub filename: Option<String>,
    /// Its media type, such as `image/png`.
    pub media_type: Option<String>,
    /// Anything else that the sender attached.
    pub metadata: Fields,
    /// Fields that a2ax does not know.
    pub extra: Fields,
}

/// What a [`Part`] holds.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Content {
    /// Text.
    Text(String),
    /// A file's bytes.
    Raw(Bytes),
    /// Where to fetch a file.
    Url(String),
    /// Any JSON value.
    Data(Json),
    /// A kind that a2ax does not know. Its fields are in [`Part::extra`].
    #[default]
    Unknown,
}

impl Part {
    /// A text part.
    pub fn text(text: impl Into<String>) -> Self {
        Content::Text(text.into()).into()
    }

    /// A file part that carries its bytes.
    pub fn file(bytes: impl Into<Bytes>, filename: impl Into<String>, media_type: impl Into<String>) -> Self {
        Self {
            filename: Some(filename.into()),
            media_type: Some(media_type.into()),
            ..Content::Raw(bytes.into()).into()
        }
    }

    /// A file part that points to a URL.
    pub fn url(url: impl Into<String>) -> Self {
        Content::Url(url.into()).into()
    }

    /// A data part.
    pub fn data(data: impl Into<Json>) -> Self {
        Content::Data(data.into()).into()
    }

    /// The text, if this is a text part.
    pub fn as_text(&self) -> Option<&str> {
        match &self.content {
            Content::Text(text) => Some(text),
            _ => None,
        }
    }

    /// The JSON, if this is a data part.
    pub fn as_data(&self) -> Option<&Json> {
        match &self.content {
            Content::Data(data) => Some(data),
            _ => None,
        }
    }

    /// The bytes that it carries, for limits. At least one, so that empty parts count too.
    pub fn size(&self) -> usize {
        let content = match &self.content {
            Content::Text(text) | Content::Url(text) => text.len(),
            Content::Raw(bytes) => bytes.len(),
            Content::Data(data) => data.as_str().len(),
            Content::Unknown => 0,
        };
        let labels: usize = self.filename.iter().chain(&self.media_type).map(String::len).sum();
        (content + labels + self.metadata.size() + self.extra.size()).max(1)
    }
}

impl From<Content> for Part {
    fn from(content: Content) -> Self {
        Self { content, ..Self::default() }
    }
}

impl From<&str> for Part {
    fn from(text: &str) -> Self {
        Self::text(text)
    }
}

impl From<String> for Part {
    fn from(text: String) -> Self {
        Self::text(text)
    }
}
