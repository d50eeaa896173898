//! Lets a run give up a large message that it has passed on. The store still has it.

use std::{mem, sync::Arc};

use a2ax_proto::{Fields, Message, Role};
use a2ax_store::Input;

use super::RunInner;
use crate::{Held, budget::Reservation, quota::SMALL_INPUT_BYTES};

pub(super) fn take(run: &mut RunInner) -> Held<Arc<Input>> {
    if run.memory.amount() == 0 {
        return Held { value: run.input.clone(), memory: Reservation::default() };
    }
    let kept = Input {
        message: without_content(&run.input.message).unwrap_or_else(|| run.input.message.clone()),
        extensions: run.input.extensions.clone(),
        ..Input::default()
    };
    for message in run.before.history.iter_mut().filter(|message| message.role == Role::User) {
        if let Some(smaller) = without_content(message) {
            *message = smaller;
        }
    }
    let checkpoint_bytes = run.checkpoint.as_ref().map_or(0, |state| state.as_str().len());
    let kept_bytes = kept.message.size() + run.before.size() + checkpoint_bytes;
    let memory = run.memory.split_off(if kept_bytes > SMALL_INPUT_BYTES { kept_bytes } else { 0 });
    Held { value: mem::replace(&mut run.input, Arc::new(kept)), memory }
}

/// A large message's ids and a2ax's own marks. `None` for a small one.
fn without_content(message: &Message) -> Option<Message> {
    if message.size() <= SMALL_INPUT_BYTES / 16 {
        return None;
    }
    let marks = message.metadata.iter().filter(|(key, _)| key.starts_with("urn:a2ax:"));
    Some(Message {
        message_id: message.message_id.clone(),
        role: message.role,
        task_id: message.task_id.clone(),
        context_id: message.context_id.clone(),
        reference_task_ids: message.reference_task_ids.clone(),
        extensions: message.extensions.clone(),
        metadata: marks.map(|(key, value)| (key, value.clone())).collect(),
        parts: Vec::new(),
        extra: Fields::default(),
    })
}
