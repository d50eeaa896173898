//! Reads and writes a part in each JSON dialect.

use std::fmt;

use bytes::Bytes;
use serde::{
    Deserialize, Deserializer,
    de::{Error, MapAccess, SeqAccess, Visitor},
    ser::SerializeMap,
};

use crate::{
    Content, Fields, Json, Part,
    wire::{Dialect, InDialect, Lenient, Members, Read, ReadObject, WriteObject, read_value, reads},
};

/// In 0.3 data must be an object. Other values travel as `{"value": …}` with this metadata flag,
/// which is how a2a-sdk 1.x for Python does it.
const BOXED_DATA: &str = "data_part_compat";

impl Part {
    /// Undoes the `{"data": …}` that 0.3 HTTP+JSON puts around data. The reader cannot: only the
    /// binding tells that wrapper from data that has such a key.
    pub(crate) fn unwrap_rest03_data(&mut self) {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Wrapper {
            data: Json,
        }
        if let Content::Data(data) = &mut self.content
            && data.is_object()
            && let Ok(Wrapper { data: inner }) = serde_json::from_str(data.as_str())
        {
            *data = inner;
        }
    }

    /// Undoes the boxing of data that is not an object.
    pub(crate) fn unbox_03_data(&mut self) {
        #[derive(Deserialize)]
        struct Boxed {
            value: Json,
        }
        if let Content::Data(data) = &mut self.content
            && self.metadata.parse(BOXED_DATA) == Some(true)
            && data.is_object()
            && let Ok(Boxed { value }) = serde_json::from_str(data.as_str())
        {
            *data = value;
            self.metadata.remove(BOXED_DATA);
        }
    }
}

#[derive(Default)]
struct PartMembers {
    part: Part,
    /// Contents after the first. Some writers fill in every member, empty or not.
    more: Vec<Content>,
    /// Whether a content is of the kind that the part names.
    is_named: Option<fn(&Content) -> bool>,
    unknown_kind: bool,
    null_data: bool,
}

#[derive(Default)]
struct File03 {
    bytes: Option<Bytes>,
    uri: Option<String>,
    name: Option<String>,
    mime_type: Option<String>,
    extra: Fields,
}

reads!(File03, "a file" {
    bytes: "bytes" | "fileWithBytes" | "file_with_bytes",
    uri: "uri" | "fileWithUri" | "file_with_uri",
    name: "name" | "filename",
    mime_type: "mimeType" | "mime_type" | "mediaType",
    // A file's unknown fields move up into the part, where these names would clash with the part's own.
    _: "text" | "raw" | "url" | "data" | "file" | "kind" | "metadata" | "media_type",
    ..extra
});

impl ReadObject for PartMembers {
    const WHAT: &'static str = "a part";

    fn read_member<'de, A: MapAccess<'de>>(&mut self, key: &str, map: &mut A) -> Result<(), A::Error> {
        let part = &mut self.part;
        let mut content = None;
        match key {
            "metadata" => read_value(map, &mut part.metadata)?,
            "filename" => read_value(map, &mut part.filename)?,
            "mediaType" | "media_type" => read_value(map, &mut part.media_type)?,
            // After an unknown kind, members are kept unparsed. A second `kind` must not replace it, or the
            // next reader would take them for real content.
            "kind" if self.unknown_kind => drop(map.next_value::<Json>()?),
            _ if self.unknown_kind => part.extra.insert(key, map.next_value::<Json>()?),
            "text" => content = map.next_value::<Option<_>>()?.map(Content::Text),
            "url" => content = map.next_value::<Option<_>>()?.map(Content::Url),
            "raw" => {
                let mut bytes = None;
                read_value(map, &mut bytes)?;
                content = bytes.map(Content::Raw);
            }
            "data" => {
                content = map.next_value::<Option<_>>()?.map(Content::Data);
                self.null_data = content.is_none();
            }
            "file" => {
                let mut file = File03::default();
                read_value(map, &mut file)?;
                let bytes =
                    file.bytes.filter(|bytes| !bytes.is_empty() || file.uri.as_ref().is_none_or(String::is_empty));
                content = bytes.map(Content::Raw).or(file.uri.map(Content::Url));
                part.filename = file.name.or(part.filename.take());
                part.media_type = file.mime_type.or(part.media_type.take());
                part.extra.merge(file.extra);
            }
            "kind" => {
                let kind: Json = map.next_value()?;
                match kind.as_str() {
                    r#""text""# => self.is_named = Some(|content| matches!(content, Content::Text(_))),
                    r#""file""# => self.is_named = Some(|content| matches!(content, Content::Raw(_) | Content::Url(_))),
                    r#""data""# => self.is_named = Some(|content| matches!(content, Content::Data(_))),
                    "null" => {}
                    _ => {
                        self.unknown_kind = true;
                        part.extra.insert(key, kind);
                    }
                }
            }
            _ => part.extra.insert(key, map.next_value::<Json>()?),
        }
        match content {
            Some(content) if part.content == Content::Unknown => part.content = content,
            later => self.more.extend(later),
        }
        Ok(())
    }
}

impl PartMembers {
    /// The part itself, and a further part for each extra content that the sender put in it.
    fn into_parts(self) -> (Part, Vec<Part>) {
        let Self { mut part, more, is_named, unknown_kind, null_data } = self;
        if unknown_kind {
            // `{"text": …, "kind": "thought"}` is not a text part, though it began like one.
            let null = null_data.then(|| Content::Data(Json::default()));
            for content in [std::mem::take(&mut part.content)].into_iter().chain(more).chain(null) {
                match content {
                    Content::Text(text) => part.extra.insert("text", text.as_str()),
                    Content::Url(url) => part.extra.insert("url", url.as_str()),
                    Content::Raw(bytes) => part.extra.insert("raw", Json::of(&InDialect(Dialect::V1, &bytes))),
                    Content::Data(data) => part.extra.insert("data", data),
                    Content::Unknown => {}
                }
            }
        } else if !more.is_empty() {
            let mut contents = intended_contents([part.content].into_iter().chain(more).collect(), is_named);
            // The filename and media type stay with the file or data, not with the text beside it.
            let labelled = contents.iter().position(|content| !matches!(content, Content::Text(_))).unwrap_or(0);
            part.content = contents.remove(labelled);
            return (part, contents.into_iter().map(|content| Part { content, ..Part::default() }).collect());
        } else if null_data && part.content == Content::Unknown {
            part.content = Content::Data(Json::default());
        }
        (part, Vec::new())
    }
}

/// Of several contents, those of the named kind that are not empty. There is always one.
fn intended_contents(mut contents: Vec<Content>, is_named: Option<fn(&Content) -> bool>) -> Vec<Content> {
    let is_filled = |content: &Content| match content {
        Content::Text(text) | Content::Url(text) => !text.is_empty(),
        Content::Raw(bytes) => !bytes.is_empty(),
        Content::Data(data) => data.as_str() != "{}",
        Content::Unknown => false,
    };
    if let Some(is_named) = is_named.filter(|is_named| contents.iter().any(is_named)) {
        contents.retain(is_named);
    }
    if contents.iter().any(is_filled) {
        contents.retain(is_filled);
    } else {
        contents.truncate(1);
    }
    contents
}

impl Read for Part {
    fn read<'de, D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        match PartMembers::read(input)?.into_parts() {
            (part, others) if others.is_empty() => Ok(part),
            _ => Err(D::Error::custom("a part holds more than one of text, raw, url and data")),
        }
    }

    fn read_list<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<Self>, D::Error> {
        input.deserialize_seq(PartList)
    }
}

struct PartList;

impl<'de> Visitor<'de> for PartList {
    type Value = Vec<Part>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of parts")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Vec<Part>, A::Error> {
        let mut parts = Vec::with_capacity(1);
        while let Some(Lenient::<PartMembers>(members)) = list.next_element()? {
            let (part, others) = members.into_parts();
            parts.push(part);
            parts.extend(others);
        }
        Ok(parts)
    }
}

impl WriteObject for Part {
    fn write_members<M: SerializeMap>(&self, out: &mut Members<M>) -> Result<(), M::Error> {
        let mut metadata = std::borrow::Cow::Borrowed(&self.metadata);
        let mut labels_written = out.dialect == Dialect::Rest03;
        match (&self.content, out.dialect) {
            (Content::Unknown, _) => {}
            (Content::Text(text), _) => {
                out.kind("text")?;
                out.required("text", text)?;
            }
            (Content::Raw(bytes), Dialect::V1) => out.required("raw", bytes)?,
            (Content::Url(url), Dialect::V1) => out.required("url", url)?,
            (Content::Data(data), Dialect::V1) => out.required("data", data)?,
            (Content::Raw(_) | Content::Url(_), _) => {
                out.kind("file")?;
                out.required("file", &AsFile03(self))?;
                labels_written = true;
            }
            (Content::Data(data), dialect) => {
                let boxed = (!data.is_object()).then(|| Json::of(&InDialect(dialect, &("value", data))));
                if boxed.is_some() {
                    metadata.to_mut().insert(BOXED_DATA, Json::of(&true));
                }
                let object = boxed.as_ref().unwrap_or(data);
                out.kind("data")?;
                match dialect {
                    Dialect::Rest03 => out.required("data", &("data", object))?,
                    _ => out.required("data", object)?,
                }
            }
        }
        // 0.3 HTTP+JSON has labels on files only, and a2a-sdk 0.3 refuses them elsewhere.
        if !labels_written {
            out.optional("filename", &self.filename)?;
            out.optional("mediaType", &self.media_type)?;
        }
        out.optional("metadata", &*metadata)?;
        out.extra(&self.extra)
    }
}

struct AsFile03<'a>(&'a Part);

impl WriteObject for AsFile03<'_> {
    fn write_members<M: SerializeMap>(&self, out: &mut Members<M>) -> Result<(), M::Error> {
        let rest = out.dialect == Dialect::Rest03;
        match &self.0.content {
            Content::Raw(bytes) => out.required(if rest { "fileWithBytes" } else { "bytes" }, bytes)?,
            Content::Url(url) => out.required(if rest { "fileWithUri" } else { "uri" }, url)?,
            _ => {}
        }
        out.optional("name", &self.0.filename)?;
        out.optional("mimeType", &self.0.media_type)
    }
}
