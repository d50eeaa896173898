//! Reads that are bounded in bytes.

use a2ax_store::{Cursor, Error, LARGE_ENTRY_BYTES, PausedQuery, Query};

use super::*;

const LARGE: usize = 2 * LARGE_ENTRY_BYTES;

#[track_caller]
fn needed<T>(read: Result<T, Error>) -> usize {
    match read.err() {
        Some(Error::Exceeds { bytes }) => bytes,
        other => panic!("it was not refused for its size: {other:?}"),
    }
}

pub async fn a_page_past_its_bound_gives_its_size_instead(store: Arc<dyn Store>) {
    for id in ["a", "b", "c"] {
        let task = start(&*store, id).await;
        add(&*store, &task, 2, vec![chunk(&"x".repeat(LARGE)), status(TaskState::InputRequired)], Lease::Release).await;
    }
    let list = async |artifacts, max_bytes| {
        let query = Query { artifacts, max_size: LARGE * 5 / 2, max_bytes: Some(max_bytes), ..Query::default() };
        store.list(&alice(), query).await
    };
    let bytes = needed(list(true, LARGE).await);
    assert!((2 * LARGE..LARGE * 5 / 2).contains(&bytes), "{bytes}");
    let page = list(true, bytes).await.unwrap();
    assert!(page.tasks.len() == 2 && page.next.is_some());
    assert_eq!(list(false, LARGE).await.unwrap().tasks.len(), 3);

    let paused = async |artifacts, max_bytes| {
        store.paused(PausedQuery { artifacts, limit: 2, max_bytes: Some(max_bytes), ..PausedQuery::default() }).await
    };
    let bytes = needed(paused(true, LARGE).await);
    assert!((2 * LARGE..LARGE * 5 / 2).contains(&bytes), "{bytes}");
    assert_eq!(paused(true, bytes).await.unwrap().tasks.len(), 2);
    assert_eq!(paused(false, LARGE).await.unwrap().tasks.len(), 2);
}

pub async fn a_large_entry_is_read_only_by_one_who_has_room(store: Arc<dyn Store>) {
    let task = start(&*store, "t").await;
    let mut behind = Cursor::new(store.clone(), &task, 0);
    let mut current = Cursor::new(store.clone(), &task, 2);
    let large = chunk(&"x".repeat(LARGE));
    add(&*store, &task, 2, vec![large.clone()], Lease::Hold).await;

    for _ in 0..2 {
        behind.next_within(LARGE_ENTRY_BYTES).await.unwrap();
    }
    for cursor in [&mut behind, &mut current] {
        let bytes = needed(cursor.next_within(LARGE_ENTRY_BYTES).await);
        assert!((LARGE..LARGE + 1000).contains(&bytes), "{bytes}");
        assert!(cursor.next_within(bytes).await.unwrap() == large);
    }
}
