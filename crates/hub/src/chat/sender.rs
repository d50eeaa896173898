//! What a request's headers say: whose chat it is, which conversation, and whether it was sent before. Pure.

use std::time::Duration;

use a2ax_server::VerifiedCaller;
use http::{HeaderMap, StatusCode};

use super::error::ChatError;

const CONVERSATION: [&str; 2] = ["X-Conversation-Id", "X-OpenWebUI-Chat-Id"];
const USER: &str = "X-Chat-User";
const OPEN_WEBUI_USER: &str = "X-OpenWebUI-User-Id";
const APP_TASK: &str = "X-Chat-Task";
pub(super) const IDEMPOTENCY_KEY: &str = "Idempotency-Key";

const MAX_ID_BYTES: usize = 256;
/// How long OpenAI's SDKs wait for a reply, unless they say otherwise.
const SDK_TIMEOUT: Duration = Duration::from_secs(600);
/// Covers an SDK's wait between two attempts, and clocks that differ between replicas.
const BETWEEN_ATTEMPTS: Duration = Duration::from_secs(60);

pub(super) struct Sender {
    /// The caller, or the user that a chat server has named.
    pub caller: VerifiedCaller,
    /// A user whom the caller may not name. It keeps histories apart, and gives nobody any right.
    pub claimed_user: String,
    /// The context id, if the request names one.
    pub conversation: Option<String>,
    /// Set if an app says that the prompt is its own.
    pub app_task: Option<String>,
    pub attempt: Attempt,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Attempt {
    /// Nothing could mark a repeat of it.
    Unmarked,
    /// An SDK's first attempt, which it may repeat.
    First,
    /// An SDK's repeat of a request that it first sent at most this long ago.
    Retry(Duration),
    /// The request is the same as any other with this idempotency key and these messages.
    Keyed(String),
}

impl Sender {
    /// `in_body` is the user that the body names.
    pub fn read(
        headers: &HeaderMap,
        in_body: Option<&str>,
        caller: VerifiedCaller,
        is_chat_server: bool,
    ) -> Result<Self, ChatError> {
        let named = id_in(headers, USER)?;
        if named.is_some() && !is_chat_server {
            let why = format!("only a chat server may send {USER}; set chat_server = true for this caller");
            return Err(ChatError::new(StatusCode::FORBIDDEN, "permission_denied", why).about(USER));
        }
        let named = named.or(id_in(headers, OPEN_WEBUI_USER)?);
        let (caller, claimed_user) = if is_chat_server {
            let user = named.map_or_else(|| checked_id("user", in_body.unwrap_or_default()), |user| Ok(Some(user)))?;
            (user.into_iter().fold(caller, VerifiedCaller::for_user), "")
        } else {
            (caller, named.or(in_body).unwrap_or_default())
        };
        let mut conversation = None;
        for name in CONVERSATION {
            conversation = conversation.or(id_in(headers, name)?.filter(|id| names_one_chat(id)));
        }
        Ok(Self {
            caller,
            claimed_user: claimed_user.to_owned(),
            conversation: conversation.map(str::to_owned),
            app_task: id_in(headers, APP_TASK)?.map(str::to_owned),
            attempt: Attempt::read(headers)?,
        })
    }
}

impl Attempt {
    fn read(headers: &HeaderMap) -> Result<Self, ChatError> {
        if let Some(key) = id_in(headers, IDEMPOTENCY_KEY)? {
            return Ok(Self::Keyed(key.to_owned()));
        }
        let text = |name: &str| headers.get(name)?.to_str().ok();
        let Some(retries) = text("x-stainless-retry-count") else { return Ok(Self::Unmarked) };
        let retries = retries.parse().unwrap_or(0);
        if retries == 0 {
            return Ok(Self::First);
        }
        // Python's SDK says `None` if it waits for ever.
        let seconds = |text: &str| Duration::try_from_secs_f64(text.parse().ok()?).ok();
        let timeout = text("x-stainless-read-timeout").or_else(|| text("x-stainless-timeout"));
        let timeout = timeout.map_or(SDK_TIMEOUT, |text| seconds(text).unwrap_or(Duration::MAX));
        Ok(Self::Retry(timeout.saturating_add(BETWEEN_ATTEMPTS).saturating_mul(retries)))
    }
}

/// LibreChat has no id yet for a chat's first message, and Open WebUI gives all temporary chats of one tab the same.
fn names_one_chat(id: &str) -> bool {
    !matches!(id, "new" | "null" | "undefined") && !id.starts_with("temporary:") && !id.starts_with("local:")
}

fn id_in<'a>(headers: &'a HeaderMap, name: &str) -> Result<Option<&'a str>, ChatError> {
    let mut values = headers.get_all(name).iter();
    let Some(value) = values.next() else { return Ok(None) };
    if values.any(|other| other != value) {
        return Err(ChatError::invalid(name, "is given twice"));
    }
    checked_id(name, str::from_utf8(value.as_bytes()).map_err(|_| ChatError::invalid(name, "must be UTF-8"))?)
}

fn checked_id<'a>(name: &str, id: &'a str) -> Result<Option<&'a str>, ChatError> {
    let id = id.trim();
    if id.len() > MAX_ID_BYTES || id.contains(char::is_control) {
        return Err(ChatError::invalid(
            name,
            &format!("must be at most {MAX_ID_BYTES} bytes, without control characters"),
        ));
    }
    // All of an app's users or chats would share it.
    if id.contains("{{") {
        return Err(ChatError::invalid(name, "holds a placeholder that the app has not filled in; check its spelling"));
    }
    Ok(Some(id).filter(|id| !id.is_empty()))
}
