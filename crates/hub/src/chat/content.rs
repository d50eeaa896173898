//! Reads a chat message's content: its text, and its images, files and audio as A2A's parts. Pure.

use a2ax_proto::{Content as PartContent, Fields, Json, Part};
use base64::{Engine, prelude::BASE64_STANDARD_NO_PAD};
use percent_encoding::percent_decode_str;

use super::{error::ChatError, request::take};

#[derive(Default)]
pub(super) struct Content {
    /// Its texts, with a line break between.
    pub text: String,
    pub files: Vec<Part>,
    /// What is wrong with the first part that was left out.
    pub fault: Option<ChatError>,
}

enum Piece {
    Text(String),
    File(Part),
}

/// `message` is the path of the message that holds it.
pub(super) fn read(content: Option<Json>, message: &str) -> Result<Content, ChatError> {
    let Some(json) = content else { return Ok(Content::default()) };
    let wrong_shape = |_| ChatError::invalid(&format!("{message}content"), "must be a string or a list of objects");
    if !json.as_str().starts_with('[') {
        let text: Option<String> = serde_json::from_str(json.as_str()).map_err(wrong_shape)?;
        return Ok(Content { text: text.unwrap_or_default(), ..Content::default() });
    }
    let pieces: Vec<Fields> = serde_json::from_str(json.as_str()).map_err(wrong_shape)?;
    drop(json);
    let mut content = Content::default();
    let mut texts = Vec::new();
    for (index, piece) in pieces.into_iter().enumerate() {
        match read_piece(piece, &format!("{message}content[{index}].")) {
            Ok(Piece::Text(text)) => texts.push(text),
            Ok(Piece::File(file)) => content.files.push(file),
            Err(fault) => content.fault = content.fault.or(Some(fault)),
        }
    }
    Ok(Content { text: texts.join("\n"), ..content })
}

fn read_piece(mut piece: Fields, path: &str) -> Result<Piece, ChatError> {
    let kind = required_text(&mut piece, path, "type")?;
    let read_file = match kind.as_str() {
        "text" | "refusal" => return required_text(&mut piece, path, &kind).map(Piece::Text),
        "image_url" => image,
        "file" => file,
        "input_audio" => audio,
        _ => {
            let why = "a part is text, image_url, file or input_audio";
            return Err(ChatError::unsupported(&format!("{path}type"), why));
        }
    };
    let members = take(&mut piece, path, &kind, "an object")?.unwrap_or_default();
    read_file(members, &format!("{path}{kind}.")).map(Piece::File)
}

/// The hub passes an address on, and never fetches it.
fn image(mut image: Fields, path: &str) -> Result<Part, ChatError> {
    let url = required_text(&mut image, path, "url")?;
    if has_scheme(&url, "http://") || has_scheme(&url, "https://") {
        let without_query = url.split(['?', '#']).next().unwrap_or_default();
        let media_type = media_type_of(without_query).filter(|media_type| media_type.starts_with("image/"));
        return Ok(Part { media_type, ..Part::url(url) });
    }
    from_data_url(&url).ok_or_else(|| ChatError::invalid(&format!("{path}url"), "must be an http, https or data URL"))
}

fn file(mut file: Fields, path: &str) -> Result<Part, ChatError> {
    if take::<String>(&mut file, path, "file_id", "a string")?.is_some() {
        let why = "the hub keeps no uploads; send the file as file_data";
        return Err(ChatError::unsupported(&format!("{path}file_id"), why));
    }
    let filename: Option<String> = take(&mut file, path, "filename", "a string")?;
    let data = required_text(&mut file, path, "file_data")?;
    let part = from_data_url(&data).or_else(|| from_base64(&data));
    let part = part.ok_or_else(|| ChatError::invalid(&format!("{path}file_data"), "must be a data URL or base64"))?;
    let media_type = part.media_type.clone().or_else(|| media_type_of(filename.as_deref()?));
    Ok(Part { filename, media_type, ..part })
}

fn audio(mut audio: Fields, path: &str) -> Result<Part, ChatError> {
    let media_type = match required_text(&mut audio, path, "format")?.as_str() {
        "wav" => "audio/wav",
        "mp3" => "audio/mpeg",
        _ => return Err(ChatError::invalid(&format!("{path}format"), "must be wav or mp3")),
    };
    let part = from_base64(&required_text(&mut audio, path, "data")?);
    let part = part.ok_or_else(|| ChatError::invalid(&format!("{path}data"), "must be base64"))?;
    Ok(Part { media_type: Some(media_type.to_owned()), ..part })
}

fn required_text(object: &mut Fields, path: &str, name: &str) -> Result<String, ChatError> {
    take(object, path, name, "a string")?.ok_or_else(|| ChatError::invalid(&format!("{path}{name}"), "is missing"))
}

fn has_scheme(url: &str, scheme: &str) -> bool {
    url.get(..scheme.len()).is_some_and(|start| start.eq_ignore_ascii_case(scheme))
}

fn media_type_of(name: &str) -> Option<String> {
    mime_guess::from_path(name).first_raw().map(str::to_owned)
}

fn from_data_url(url: &str) -> Option<Part> {
    if !has_scheme(url, "data:") {
        return None;
    }
    let (header, data) = url.get("data:".len()..)?.split_once(',')?;
    let header = header.to_ascii_lowercase();
    let (media_type, part) = match header.strip_suffix(";base64") {
        Some(media_type) => (media_type, from_base64(data)?),
        None => (header.as_str(), raw(percent_decode_str(data).collect())),
    };
    let media_type = Some(media_type.trim().to_owned()).filter(|media_type| media_type.contains('/'));
    Some(Part { media_type, ..part })
}

/// Takes it with or without padding, and in lines, as the `base64` command writes it.
fn from_base64(data: &str) -> Option<Part> {
    let decode = |data: &str| BASE64_STANDARD_NO_PAD.decode(data.trim_end_matches('=')).ok();
    decode(data).or_else(|| decode(&data.replace(['\r', '\n', ' '], ""))).map(raw)
}

fn raw(bytes: Vec<u8>) -> Part {
    PartContent::Raw(bytes.into()).into()
}
