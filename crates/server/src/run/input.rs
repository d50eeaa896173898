//! Lets a run give up a large message that it has passed on. The store still has it.

use std::{mem, sync::Arc};

use a2ax_proto::{Fields, Message, Role};
use a2ax_store::Input;

use super::RunInner;
use crate::{Held, budget::Reservation, quota::SMALL_INPUT_BYTES};

/// A longer history is not searched for large messages, or each turn would cost more than the one before.
const MAX_SEARCHED_MESSAGES: usize = 256;

pub(super) fn take(run: &mut RunInner) -> Held<Arc<Input>> {
    let is_small_turn_of_long_task =
        run.before.task.history.len() > MAX_SEARCHED_MESSAGES && run.passage.input_bytes <= SMALL_INPUT_BYTES;
    if run.memory.amount() == 0 || is_small_turn_of_long_task {
        return Held { value: run.input.clone(), memory: Reservation::default() };
    }
    let kept = Input {
        message: without_content(&run.input.message).unwrap_or_else(|| run.input.message.clone()),
        extensions: run.input.extensions.clone(),
        ..Input::default()
    };
    // The snapshot may be shared with the store's cache, so it is copied only if that frees something.
    let has_large_input = run.before.input.as_ref().is_some_and(|input| is_large(&input.message));
    if has_large_input || run.before.task.history.iter().any(|message| message.role == Role::User && is_large(message))
    {
        let before = Arc::make_mut(&mut run.before);
        before.input = None;
        for message in before.task.history.iter_mut().filter(|message| message.role == Role::User) {
            if let Some(smaller) = without_content(message) {
                *message = smaller;
            }
        }
    }
    let checkpoint_bytes = run.before.checkpoint.as_ref().map_or(0, |state| state.as_str().len());
    let kept_bytes = kept.message.size() + run.before.task.size() + checkpoint_bytes;
    let memory = run.memory.split_off(if kept_bytes > SMALL_INPUT_BYTES { kept_bytes } else { 0 });
    Held { value: mem::replace(&mut run.input, Arc::new(kept)), memory }
}

fn is_large(message: &Message) -> bool {
    message.size() > SMALL_INPUT_BYTES / 16
}

/// A large message's ids and a2ax's own marks. `None` for a small one.
fn without_content(message: &Message) -> Option<Message> {
    if !is_large(message) {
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
