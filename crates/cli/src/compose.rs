//! From the message flags to a request.

use std::{
    env,
    fs::File,
    io::{self, Read},
    path::Path,
};

use a2ax_client::Limits;
use a2ax_config::{
    attachments::name_in_url,
    ledger::{Choice, Edit},
};
use a2ax_fleet::SKILL_KEY;
use a2ax_proto::{Json, Message, Part, PushAuthentication, PushConfig, Role, SendConfiguration, SendMessage, codec};

use crate::{
    args::{DecisionFlags, Draft, Webhook},
    failure::{Exit, Failure},
};

pub fn message(draft: &Draft, task_id: Option<String>, limits: Limits) -> Result<SendMessage, Failure> {
    let mut input = Input::up_to(limits.max_body);
    let text = if draft.text == ["-"] { input.typed_text()? } else { draft.text.join(" ") };
    let mut parts = Vec::new();
    if !text.trim().is_empty() {
        parts.push(Part::text(text));
    }
    for file in &draft.files {
        parts.push(file_part(file, &mut input)?);
    }
    for data in &draft.data {
        parts.push(Part::data(json("--data", data, &mut input, limits)?));
    }
    if draft.decision.is_given() && draft.has_content() {
        let hint = "leave out the text, --file and --data; a reason is one word after --deny, so put quotes around it";
        return Err(Failure::usage("an approval or a denial takes no answer beside it", hint));
    }
    if parts.is_empty() && !draft.decision.is_given() {
        return Err(Failure::usage("the message is empty", "give some text, --file or --data"));
    }
    // An unset shell variable would otherwise start a new task or conversation without a word.
    if task_id.iter().chain(&draft.context_id).any(|id| id.trim().is_empty()) {
        return Err(Failure::usage("a task or context id is empty", "give the id, or leave the flag out"));
    }

    let mut message = Message { task_id, context_id: draft.context_id.clone(), ..Message::new(Role::User, parts) };
    for pair in &draft.metadata {
        let split = pair.split_once('=').filter(|(key, _)| !key.trim().is_empty());
        let no_key = || Failure::usage(format_args!("--metadata {pair:?} has no key"), "write KEY=VALUE");
        let (key, value) = split.ok_or_else(no_key)?;
        message.metadata.insert(key.trim(), value);
    }
    if let Some(skill) = &draft.skill {
        message.metadata.insert(SKILL_KEY, skill.as_str());
    }
    let accepted_output_modes =
        draft.accept.iter().map(|mode| mode.trim().to_owned()).filter(|mode| !mode.is_empty()).collect();
    let configuration = SendConfiguration {
        accepted_output_modes,
        history_length: draft.history_length,
        push: webhook(&draft.webhook)?,
        ..Default::default()
    };
    Ok(SendMessage { configuration, ..message.into() })
}

pub fn choice(flags: &DecisionFlags, limits: Limits) -> Result<Choice, Failure> {
    if let Some(reason) = &flags.deny {
        return Ok(Choice::Deny(or_stdin(reason.clone())?));
    }
    let mut input = Input::up_to(limits.max_body);
    let mut edits = Vec::new();
    for given in &flags.arguments {
        let numbered = given.split_once('=').and_then(|(number, rest)| Some((number.parse().ok()?, rest)));
        let (call, given) = numbered.map_or((None, given.as_str()), |(number, rest)| (Some(number), rest));
        edits.push(Edit { call, arguments: json("--arguments", given, &mut input, limits)? });
    }
    Ok(if flags.is_given() { Choice::Approve(edits) } else { Choice::Answer })
}

fn webhook(given: &Webhook) -> Result<Option<PushConfig>, Failure> {
    let Some(url) = given.push_url.as_deref().map(str::trim) else { return Ok(None) };
    if !url::Url::parse(url).is_ok_and(|url| matches!(url.scheme(), "http" | "https")) {
        // It is not quoted back: a webhook's address often holds a secret.
        return Err(Failure::usage("the webhook is not an http or https URL", "write --push-url https://HOST/PATH"));
    }
    let token = secret(&given.push_token, "A2AX_PUSH_TOKEN");
    let credentials = secret(&given.push_auth_credentials, "A2AX_PUSH_CREDENTIALS");
    let mut authentication = None;
    if credentials.is_some() || given.push_auth_scheme.is_some() {
        let scheme = given.push_auth_scheme.clone().unwrap_or_else(|| "Bearer".into());
        authentication = Some(PushAuthentication { scheme, credentials });
    }
    Ok(Some(PushConfig { id: given.push_id.clone(), token, authentication, ..PushConfig::new(url) }))
}

/// clap does not read the variable, since it would then demand `--push-url` of every send.
fn secret(typed: &Option<String>, variable: &str) -> Option<String> {
    typed.clone().or_else(|| env::var(variable).ok()).filter(|secret| !secret.is_empty())
}

pub fn file_part(given: &str, input: &mut Input) -> Result<Part, Failure> {
    let Some((_, rest)) = given.split_once("://") else {
        let path = Path::new(given);
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        return Ok(Part::file(
            input.file(path)?,
            name,
            mime_guess::from_path(path).first_or_octet_stream().essence_str(),
        ));
    };
    let filename = name_in_url(rest);
    let media_type = filename.as_ref().and_then(|name| mime_guess::from_path(name).first_raw()).map(str::to_owned);
    Ok(Part { filename, media_type, ..Part::url(given) })
}

/// An argument, or standard input for `-`, which keeps a secret off the command line.
pub fn or_stdin(argument: String) -> Result<String, Failure> {
    const MAX_BYTES: usize = 1 << 20;
    if argument == "-" { Input::up_to(MAX_BYTES).typed_text() } else { Ok(argument) }
}

fn json(flag: &str, given: &str, input: &mut Input, limits: Limits) -> Result<Json, Failure> {
    let (name, bytes) = match given.strip_prefix('@') {
        Some("-") => ("standard input", input.read(io::stdin(), "standard input".as_ref())?),
        Some(path) => (path, input.file(path.as_ref())?),
        None => (flag, given.into()),
    };
    let invalid = |why| {
        Failure::usage(
            format_args!("{name}: {why}"),
            "give one JSON value in UTF-8, or @PATH for a file that holds one",
        )
    };
    codec::from_json(&bytes, limits.max_depth).map_err(invalid)
}

/// Reads what the user hands over, and stops as soon as it cannot fit in one request.
pub struct Input {
    left: usize,
    limit: usize,
}

impl Input {
    pub fn up_to(limit: usize) -> Self {
        Self { left: limit, limit }
    }

    pub fn file(&mut self, path: &Path) -> Result<Vec<u8>, Failure> {
        self.read(File::open(path).map_err(|error| Failure::unreadable(path, &error))?, path)
    }

    pub fn text_file(&mut self, path: &Path) -> Result<String, Failure> {
        a2ax_config::text::decode(&self.file(path)?).map_err(|error| Failure::unreadable(path, &error))
    }

    /// Without the line ending that `echo` puts after it.
    pub fn typed_text(&mut self) -> Result<String, Failure> {
        let not_text = |_| Failure::usage("standard input is not UTF-8 text", "convert it, or attach it with --file");
        let text = a2ax_config::text::decode(&self.read(io::stdin(), "standard input".as_ref())?).map_err(not_text)?;
        Ok(text.trim_end_matches(['\r', '\n']).to_owned())
    }

    fn read(&mut self, source: impl Read, name: &Path) -> Result<Vec<u8>, Failure> {
        let mut bytes = Vec::new();
        source.take(self.left as u64 + 1).read_to_end(&mut bytes).map_err(|error| Failure::unreadable(name, &error))?;
        self.left = self.left.checked_sub(bytes.len()).ok_or_else(|| {
            let message = format!("{} goes past the limit of {} MiB", name.display(), self.limit >> 20);
            Failure::new(Exit::Error, "too_large", message, "raise --max-body, or pass a large file by URL")
        })?;
        Ok(bytes)
    }
}
