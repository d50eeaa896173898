//! Writes a task's place in the queue, and keeps the sums of what waits.
//!
//! Every turn of a program has a place, so this is on the path of its sends, which triggers would slow down.

use rusqlite::{Connection, params};

use crate::{Append, Error, Lease, sqlite::task_row::TaskRow};

/// What the sums and the conversation's other turns depend on.
#[derive(Clone, Copy)]
struct Place {
    line: i64,
    bytes: i64,
    /// When it began to wait, unless it has a run.
    since: Option<i64>,
    conversation: Option<[u8; 16]>,
}

/// Makes the task's place agree with an append that is being written.
pub(in crate::sqlite) fn follow(db: &Connection, task: &TaskRow, append: &Append) -> Result<(), Error> {
    let before = if task.has_place { Some(read(db, task.id)?) } else { None };
    let agent = &*append.task.scope.agent;
    let since = append.waiting_since();
    match (before, &append.turn) {
        (None, _) if append.lease == Lease::Release => {}
        (Some(place), _) if append.lease == Lease::Release => remove(db, task.id, place)?,
        (_, Some(turn)) => {
            let mut upsert = db.prepare_cached(
                "INSERT INTO queue (task, agent, line, priority, due, bytes, since, ticket, conversation, behind)
                 VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, EXISTS (SELECT 1 FROM queue WHERE conversation = ?9))
                 ON CONFLICT (task) DO UPDATE
                 SET line = ?3, priority = ?4, due = ?5, bytes = ?6, since = ?7, ticket = ?8",
            )?;
            let line = turn.line.0;
            let bytes = i64::try_from(turn.bytes).map_err(Error::failed)?;
            let priority = turn.priority as i64;
            let due = turn.due.as_microsecond();
            upsert.execute(params![
                task.id,
                agent,
                line,
                priority,
                due,
                bytes,
                since,
                turn.ticket,
                turn.conversation
            ])?;
            add_to_sums(db, agent, Place { line, bytes, since, conversation: turn.conversation }, 1)?;
        }
        (Some(place), None) if place.since != since => {
            db.prepare_cached("UPDATE queue SET since = ? WHERE task = ?")?.execute(params![since, task.id])?;
            add_to_sums(db, agent, Place { since, ..place }, 1)?;
        }
        (_, None) => return Ok(()),
    }
    // Last, so that the agent's row, which says when it was attended, stays while something waits.
    before.map_or(Ok(()), |place| add_to_sums(db, agent, place, -1))
}

fn read(db: &Connection, task: i64) -> Result<Place, Error> {
    let mut select = db.prepare_cached("SELECT line, bytes, since, conversation FROM queue WHERE task = ?")?;
    let (line, bytes, since, conversation) = select.query_row([task], |row| row.try_into())?;
    Ok(Place { line, bytes, since, conversation })
}

/// Removes a place, and lets its conversation's next turn go.
fn remove(db: &Connection, task: i64, place: Place) -> Result<(), Error> {
    db.prepare_cached("DELETE FROM queue WHERE task = ?")?.execute([task])?;
    let mut let_go = db.prepare_cached(
        "UPDATE queue SET behind = 0
         WHERE position = (SELECT min(position) FROM queue WHERE conversation = ?) AND behind = 1",
    )?;
    let_go.execute([place.conversation])?;
    Ok(())
}

/// Adds a place that waits to its agent's and its line's sums, or with a `sign` of -1 takes it off.
fn add_to_sums(db: &Connection, agent: &str, place: Place, sign: i64) -> Result<(), Error> {
    let Some(since) = place.since else { return Ok(()) };
    let bytes = sign * place.bytes;
    let mut of_agent = db.prepare_cached(
        "INSERT INTO queue_agents VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE SET tasks = tasks + ?2, bytes = bytes + ?3",
    )?;
    of_agent.execute(params![agent, sign, bytes, since])?;
    let mut of_line = db.prepare_cached(
        "INSERT INTO queue_lines VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE SET tasks = tasks + ?3, bytes = bytes + ?4",
    )?;
    of_line.execute(params![agent, place.line, sign, bytes])?;
    if sign < 0 {
        db.prepare_cached("DELETE FROM queue_agents WHERE agent = ? AND tasks = 0")?.execute([agent])?;
        let mut delete = db.prepare_cached("DELETE FROM queue_lines WHERE agent = ? AND line = ? AND tasks = 0")?;
        delete.execute(params![agent, place.line])?;
    }
    Ok(())
}
