//! How the SQL backends pack entries into rows.

use crate::{
    Append, Entry, Erase, Error, Seq, Snapshot,
    entry_format::{self, Stored},
    freed_when_superseded,
    snapshot::Artifacts,
};

/// A row ends once it is this long, which bounds what a reader holds.
pub(crate) const ROW_BYTES: usize = 64 * 1024;
/// A commit's artifacts get rows of their own from this size on, so that listings can skip them.
/// Smaller ones share a row with the other entries, so that a small task takes one row a commit.
const SEPARATE_ARTIFACTS_BYTES: usize = 1024;

/// Consecutive entries of one commit.
pub(crate) struct Row {
    /// How many entries it holds.
    pub entries: u64,
    /// Whether it holds artifacts and nothing else.
    pub skippable: bool,
    /// The entries as a JSON array.
    pub body: Vec<u8>,
}

pub(crate) fn encode(entries: &[Entry]) -> Result<Vec<Row>, Error> {
    let is_artifact = |entry: &Entry| matches!(entry, Entry::Artifact(_));
    let artifact_bytes: usize = entries.iter().filter(|entry| is_artifact(entry)).map(Entry::size).sum();
    let mut rows: Vec<Row> = Vec::new();
    let has_status = entries.iter().any(|entry| matches!(entry, Entry::Status(_)));
    // What may be erased later gets a row of its own, which is then replaced without being read.
    let is_erasable = |entry: &Entry| match entry {
        Entry::Checkpoint(state) => freed_when_superseded(state) > 0,
        Entry::Input(_) => !has_status,
        _ => false,
    };
    let mut follows_erasable = false;
    for entry in entries {
        let skippable = is_artifact(entry) && artifact_bytes >= SEPARATE_ARTIFACTS_BYTES;
        let may_share = !follows_erasable && !is_erasable(entry);
        follows_erasable = is_erasable(entry);
        let row = match rows.last_mut() {
            Some(row) if may_share && row.skippable == skippable && row.body.len() < ROW_BYTES => row,
            _ => rows.push_mut(Row { entries: 0, skippable, body: Vec::with_capacity(512) }),
        };
        row.body.push(if row.entries == 0 { b'[' } else { b',' });
        row.entries += 1;
        entry_format::write(entry, &mut row.body)?;
    }
    for row in &mut rows {
        row.body.push(b']');
    }
    Ok(rows)
}

/// The number of each entry that an append erases, with the body of the row that takes its place.
pub(crate) fn encode_stubs(append: &Append) -> Result<Vec<(Seq, Vec<u8>)>, Error> {
    let encode = |(seq, stub)| Ok((seq, serde_json::to_vec(&[Stored::from(&stub)])?));
    append.erase.iter().filter_map(Erase::replacement).map(encode).collect()
}

pub(crate) fn decode(body: &[u8]) -> Result<impl Iterator<Item = Entry> + use<>, Error> {
    Ok(serde_json::from_slice::<Vec<Stored<'static>>>(body)?.into_iter().map(Entry::from))
}

/// Folds the entries of a row's body into `snapshot`.
pub(crate) fn fold_into(snapshot: &mut Snapshot, body: &[u8], artifacts: Artifacts) -> Result<(), Error> {
    for entry in decode(body)? {
        if artifacts.includes(&entry) {
            snapshot.apply(entry);
        }
    }
    Ok(())
}
