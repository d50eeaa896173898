//! Any body of a chat completion is refused with the name of its fault, or has a message from the user.
#![no_main]
#![allow(dead_code, reason = "the reader is private to its crate, so its modules are compiled in here")]

#[path = "../../crates/hub/src/chat/apps.rs"]
mod apps;
#[path = "../../crates/hub/src/chat/content.rs"]
mod content;
#[path = "../../crates/hub/src/chat/error.rs"]
mod error;
#[path = "../../crates/hub/src/chat/request.rs"]
mod request;

use a2ax_proto::codec::Bounds;
use apps::AppPrompt;
use request::{ChatRequest, Speaker};

libfuzzer_sys::fuzz_target!(|body: &[u8]| {
    let Ok(body) = Bounds::default().read(body) else { return };
    let chat = match ChatRequest::read(body) {
        Ok(request) => request.chat,
        Err(refusal) => {
            assert_eq!(refusal.status, 400);
            assert!(refusal.param.is_some_and(|param| refusal.message.starts_with(&param)));
            return;
        }
    };
    assert_eq!(chat.last.speaker, Speaker::User);
    assert!(!chat.last.text.trim().is_empty() || !chat.last.files.is_empty());
    for message in chat.earlier.iter().chain([&chat.last]) {
        assert!(message.text.contains(message.own_words()));
    }
    if let Some(Ok(reply)) = AppPrompt::of(&chat, None).map(|prompt| prompt.reply(&chat)) {
        assert!(!reply.is_empty());
    }
});
