//! A fleet's state under a hub's topics, so that one set of hooks shows either.

mod overview;
mod pace;
mod task;

use std::time::Duration;

use a2ax_client::rt::sleep;
use a2ax_fleet::Fleet;
use futures_util::{
    FutureExt, StreamExt,
    stream::{self, LocalBoxStream},
};
pub use pace::paced;
use serde::Serialize;

use crate::{
    call::json,
    failure::Failure,
    view::wire::{self, Topic},
};

/// Another tab may share the storage, and cannot tell this one of its changes.
const POLL_INTERVAL: Duration = Duration::from_secs(1);

/// The topic's [`wire::Entry`] as JSON, now and whenever it differs.
pub fn entries(fleet: Fleet, topic: Topic) -> LocalBoxStream<'static, String> {
    match topic {
        Topic::Task { agent: Some(agent), task_id } => task::entries(fleet, agent, task_id),
        Topic::Task { agent: None, task_id } => task::entries_of(fleet.clone(), task::sent_task(fleet, task_id)),
        Topic::Approval { id } => task::entries_of(fleet.clone(), task::task_of_approval(fleet, id)),
        Topic::Session => stream::iter([entry(Ok(overview::session()))]).boxed_local(),
        // A fleet sends each message at once.
        Topic::Queues => stream::iter([entry(Ok(Vec::<wire::Queue>::new()))]).boxed_local(),
        Topic::Agents => {
            let cards = overview::fetch_cards(fleet.clone(), ticks());
            reread(fleet, cards, |fleet| async move { Ok(overview::agents(&fleet)) })
        }
        Topic::Board(filter) => {
            let filter = std::rc::Rc::new(filter);
            reread(fleet, stream::empty().boxed_local(), move |fleet| overview::board(fleet, filter.clone()))
        }
        Topic::Approvals => reread(fleet, stream::empty().boxed_local(), overview::approvals),
        Topic::Audit { before } => {
            reread(fleet, stream::empty().boxed_local(), move |fleet| overview::audit(fleet, before))
        }
        Topic::Timeline => {
            reread(fleet, stream::empty().boxed_local(), |fleet| async move { Ok(overview::timeline(&fleet)) })
        }
        _ => stream::iter([only_on_a_hub()]).boxed_local(),
    }
}

/// Reads a topic again after anything on the timeline, after each of `more_changes`, and now and then.
fn reread<T: Serialize + 'static, F: Future<Output = Result<T, Failure>> + 'static>(
    fleet: Fleet,
    more_changes: LocalBoxStream<'static, ()>,
    read: impl Fn(Fleet) -> F + 'static,
) -> LocalBoxStream<'static, String> {
    let changes = stream::select_all([fleet.timeline().subscribe().map(drop).boxed_local(), ticks(), more_changes]);
    let entries = paced(changes.map(Ok).boxed_local(), Box::new(move || read(fleet.clone()).map(entry).boxed_local()));
    entries.map(|entry| entry.unwrap_or_else(failed)).boxed_local()
}

/// One now, and one after each interval.
fn ticks() -> LocalBoxStream<'static, ()> {
    stream::iter([()]).chain(stream::repeat(POLL_INTERVAL).then(sleep)).boxed_local()
}

fn entry<T: Serialize>(value: Result<T, Failure>) -> String {
    match value {
        Ok(data) => json(&wire::Entry { data: Some(data), error: None }),
        Err(failure) => failed(failure),
    }
}

fn failed(failure: Failure) -> String {
    problem(failure.reason().unwrap_or("UNAVAILABLE"), failure.message())
}

/// For what needs a hub's index of its tasks, such as a search.
fn only_on_a_hub() -> String {
    problem("METHOD_NOT_FOUND", "a fleet does not have this topic; watch it on a hub")
}

fn problem(reason: &str, message: &str) -> String {
    let error = wire::Problem { reason: reason.into(), message: message.into() };
    json(&wire::Entry::<()> { data: None, error: Some(error) })
}
