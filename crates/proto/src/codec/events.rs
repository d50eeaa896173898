//! Reads a stream's events in order, and carries a character that was cut in two from one to the next.

use std::mem;

use super::{
    Bounds, Codec, ReplyError,
    surrogates::{self, HasParts, PartText, REPLACEMENT, ReadableCopies},
};
use crate::{Artifact, ArtifactUpdate, Event, Message, Part, Response, StatusUpdate, Task, TaskStatus, new_id};

/// How many texts of one stream can wait for the rest of a character at once.
const MAX_UNFINISHED: usize = 16;

/// Reads the events of one stream.
///
/// Unlike [`Codec::decode_event`], it joins a UTF-16 surrogate pair that the agent has split between
/// two events. If the second half never comes, it adds an event whose text is U+FFFD.
pub struct EventReader {
    codec: Codec,
    bounds: Bounds,
    /// Oldest first.
    unfinished: Vec<Unfinished>,
}

/// A text that ended with the first half of a character.
struct Unfinished {
    high: u16,
    /// The bytes of text that came before the half in its event.
    offset: usize,
    /// What to deliver if the second half never comes.
    ending: Event,
}

impl EventReader {
    /// A reader at the start of a stream.
    pub fn new(codec: Codec, bounds: Bounds) -> Self {
        Self { codec, bounds, unfinished: Vec::new() }
    }

    /// Reads the next event. The list, which is nearly always empty, holds events to deliver before it.
    pub fn read(&mut self, data: &[u8]) -> Result<(Vec<Event>, Event), ReplyError> {
        let (mut event, marked) = match self.codec.decode_whole_event(data, self.bounds) {
            Ok(event) if self.unfinished.is_empty() => return Ok((Vec::new(), event)),
            Ok(event) => (event.clone(), event),
            Err(error) => read_copies(data, error, |copy| self.codec.decode_whole_event(copy, self.bounds))?,
        };
        let mut pieces = surrogates::take_pieces(&mut event, marked);
        let mut endings = self.continue_with(&event, &mut pieces);
        self.unfinished.extend(take_unfinished(&event, &mut pieces));
        let excess = self.unfinished.len().saturating_sub(MAX_UNFINISHED);
        endings.extend(self.unfinished.drain(..excess).map(|oldest| oldest.ending));
        surrogates::put_pieces(&mut event, pieces);
        Ok((endings, event))
    }

    /// The events that are left when the stream has ended. A task may go on, so only a direct
    /// message is known to be over.
    pub fn finish(&mut self) -> Vec<Event> {
        let endings = self.unfinished.drain(..).map(|text| text.ending);
        endings.filter(|ending| ending.task_id().is_none()).collect()
    }

    /// Joins a waiting high surrogate to the low one that this event starts with. Returns the U+FFFD
    /// events for texts whose low surrogate can no longer come.
    fn continue_with(&mut self, event: &Event, pieces: &mut [PartText]) -> Vec<Event> {
        let mut endings = Vec::new();
        let own = self.unfinished.iter().position(|text| is_same_text(&text.ending, event));
        let first = pieces.iter().position(|piece| !piece.is_empty());
        match (event, first) {
            // A snapshot restates every text.
            (Event::Task(task), _) if !task.status.state.is_settled() => self.unfinished.clear(),
            (Event::Task(_), _) => {}
            // Some agents send each token as a new artifact, so the high surrogate may be in another text.
            (_, Some(first)) if pieces[first].low.is_some() => {
                if let Some(at) = own.or(self.unfinished.len().checked_sub(1)) {
                    pieces[first].complete(self.unfinished.remove(at).high);
                }
            }
            _ if first.is_some() || is_last(event) => {
                if let Some(text) = own.map(|at| self.unfinished.remove(at))
                    && !restates(event, pieces, &text)
                {
                    endings.push(text.ending);
                }
            }
            _ => {}
        }
        if event.status().is_some_and(|status| status.state.is_settled()) {
            endings.extend(self.unfinished.drain(..).map(|text| text.ending));
        }
        endings
    }
}

/// Retries JSON that failed with `error` on its [`ReadableCopies`], if it has lone surrogates.
pub(super) fn read_copies<T>(
    json: &[u8],
    error: ReplyError,
    read: impl Fn(&[u8]) -> Result<T, ReplyError>,
) -> Result<(T, T), ReplyError> {
    let ReplyError::Malformed(_) = error else { return Err(error) };
    let Some(copies) = ReadableCopies::of(json) else { return Err(error) };
    Ok((read(&copies.replaced)?, read(&copies.marked)?))
}

/// Repairs an event that is read by itself, so that no later event can complete its last character.
pub(super) fn repair_event(event: Event, marked: Event) -> Event {
    match (event, marked) {
        (Event::Task(task), Event::Task(marked)) => Event::Task(repair_task(task, marked)),
        (event, marked) => repair(event, marked),
    }
}

pub(super) fn repair_response(response: Response, marked: Response) -> Response {
    match (response, marked) {
        (Response::Task(task), Response::Task(marked)) => Response::Task(repair_task(task, marked)),
        (Response::Tasks(mut page), Response::Tasks(marked)) => {
            let pairs = mem::take(&mut page.tasks).into_iter().zip(marked.tasks);
            page.tasks = pairs.map(|(task, marked)| repair_task(task, marked)).collect();
            Response::Tasks(page)
        }
        (Response::Message(message), Response::Message(marked)) => Response::Message(repair(message, marked)),
        (response, _) => response,
    }
}

fn repair<T: HasParts>(mut value: T, marked: T) -> T {
    let pieces = surrogates::take_pieces(&mut value, marked);
    surrogates::put_pieces(&mut value, pieces);
    value
}

fn repair_task(mut task: Task, marked: Task) -> Task {
    let mut pieces = surrogates::take_pieces(&mut task, marked);
    // A later read of a running task will have the whole character.
    if !task.status.state.is_settled() {
        take_unfinished_of_task(&task, &mut pieces);
    }
    surrogates::put_pieces(&mut task, pieces);
    task
}

/// Whether both events add to one text. Each artifact is a text of its own, and all messages and
/// status messages together are another.
fn is_same_text(one: &Event, other: &Event) -> bool {
    match (one, other) {
        (Event::Artifact(one), Event::Artifact(other)) => one.artifact.artifact_id == other.artifact.artifact_id,
        (Event::Message(_) | Event::Status(_), Event::Message(_) | Event::Status(_)) => true,
        _ => false,
    }
}

/// Whether nothing can be added to the event's text.
fn is_last(event: &Event) -> bool {
    match event {
        Event::Artifact(update) => update.last_chunk,
        _ => event.status().is_some_and(|status| status.state.is_settled()),
    }
}

/// Whether the event gives the unfinished text again from its start, rather than what follows it.
fn restates(event: &Event, pieces: &[PartText], unfinished: &Unfinished) -> bool {
    if let Event::Artifact(update) = event {
        return !update.append;
    }
    let text: String = pieces.iter().map(|piece| piece.text.as_str()).collect();
    let in_its_place = text.get(unfinished.offset..).and_then(|rest| rest.encode_utf16().next());
    in_its_place == Some(unfinished.high)
}

/// Takes the first half of a character off the end of each text that may yet go on.
fn take_unfinished(event: &Event, pieces: &mut [PartText]) -> Vec<Unfinished> {
    if is_last(event) {
        return Vec::new();
    }
    let found = match event {
        Event::Message(message) => take_high(pieces, || Some(Event::Message(message_ending(message)))),
        Event::Status(update) => {
            take_high(pieces, || status_ending(&update.task_id, &update.context_id, &update.status))
        }
        Event::Artifact(update) => {
            take_high(pieces, || Some(artifact_ending(&update.task_id, &update.context_id, &update.artifact)))
        }
        Event::Task(task) => return take_unfinished_of_task(task, pieces),
    };
    found.into_iter().collect()
}

/// The pieces are in the order of [`Task::for_each_part`]: the history's, the status's, then the artifacts'.
fn take_unfinished_of_task(task: &Task, pieces: &mut [PartText]) -> Vec<Unfinished> {
    let in_messages = task.history.iter().chain(&task.status.message).map(|message| message.parts.len()).sum();
    let Some((of_messages, mut rest)) = pieces.split_at_mut_checked(in_messages) else { return Vec::new() };
    let mut unfinished = Vec::new();
    unfinished.extend(take_high(of_messages, || status_ending(&task.id, &task.context_id, &task.status)));
    for artifact in task.artifacts.iter() {
        let Some(own) = rest.split_off_mut(..artifact.parts.len()) else { break };
        unfinished.extend(take_high(own, || Some(artifact_ending(&task.id, &task.context_id, artifact))));
    }
    unfinished
}

fn take_high(pieces: &mut [PartText], ending: impl FnOnce() -> Option<Event>) -> Option<Unfinished> {
    let offset = pieces.iter().map(|piece| piece.text.len()).sum();
    let high = pieces.iter_mut().rfind(|piece| !piece.is_empty())?.high.take()?;
    Some(Unfinished { high, offset, ending: ending()? })
}

fn message_ending(message: &Message) -> Message {
    Message { parts: vec![Part::text(REPLACEMENT)], ..message.clone() }
}

fn status_ending(task_id: &str, context_id: &str, status: &TaskStatus) -> Option<Event> {
    // With the same id it would pass for a repeat of the status before it.
    let message = Message { message_id: new_id(), ..message_ending(status.message.as_ref()?) };
    Some(Event::Status(StatusUpdate {
        task_id: task_id.to_owned(),
        context_id: context_id.to_owned(),
        status: TaskStatus { message: Some(message), ..status.state.into() },
        ..StatusUpdate::default()
    }))
}

fn artifact_ending(task_id: &str, context_id: &str, artifact: &Artifact) -> Event {
    let parts = vec![Part::text(REPLACEMENT)];
    Event::Artifact(ArtifactUpdate {
        task_id: task_id.to_owned(),
        context_id: context_id.to_owned(),
        artifact: Artifact { artifact_id: artifact.artifact_id.clone(), parts, ..Artifact::default() },
        append: true,
        ..ArtifactUpdate::default()
    })
}
