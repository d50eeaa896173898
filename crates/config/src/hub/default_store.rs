//! Chooses the file for a server that is given no store, so that it never gets another program's tasks.

use std::{
    env,
    ffi::{OsStr, OsString},
    net::SocketAddr,
    path::{self, Path, PathBuf},
};

use a2ax_store::{Sqlite, TaskIndex};
use aws_lc_rs::digest::{Context, SHA256};

use super::ServeError;
use crate::{Error, folders};

/// The name under which [`Server::builder`](a2ax_server::Server::builder) stores its one agent's tasks.
const SINGLE_AGENT: &str = "default";

/// What a server serves. Together with its address, this decides which default store is its own.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum StoreOwner {
    /// A program that the user has named. It keeps its tasks when its command or folder changes.
    NamedProgram(String),
    /// The program that these words start in the current folder.
    Command(Vec<OsString>),
    /// A hub, with its file if it has one.
    Hub(Option<PathBuf>),
    /// The demo.
    Demo,
}

impl StoreOwner {
    /// The file in the state folder. The caller has bound the address, so no other server is choosing.
    pub(super) async fn file(&self, bound: SocketAddr) -> Result<PathBuf, Error> {
        let kind = match self {
            Self::NamedProgram(_) | Self::Command(_) => Kind::Program,
            Self::Hub(_) => Kind::Hub,
            Self::Demo => return folders::server_file(bound, "demo.db"),
        };
        let fingerprint = self.fingerprint()?;
        let own = folders::server_file(bound, &format!("{}-{fingerprint}.db", kind.name()))?;
        // Version 0.1.0 named the file by the address alone.
        let shared = folders::server_file(bound, "db")?;
        if !own.exists() && shared.exists() && inherits(&shared, kind, &fingerprint).await? {
            return Ok(shared);
        }
        Ok(own)
    }

    /// It is part of a file's name, so the bytes that are hashed must never change.
    fn fingerprint(&self) -> Result<String, Error> {
        let absolute = |path: &Path| path::absolute(path).map_err(Error::read(path));
        let mut hash = Context::new(&SHA256);
        let mut add = |word: &OsStr| {
            hash.update(word.as_encoded_bytes());
            hash.update(&[0]);
        };
        match self {
            Self::NamedProgram(name) => add(name.as_ref()),
            Self::Command(words) => {
                // `npm start` is another program in each folder.
                add(env::current_dir().map_err(Error::read(Path::new(".")))?.as_ref());
                for word in words {
                    add(word);
                }
            }
            Self::Hub(Some(file)) => add(absolute(file)?.as_ref()),
            Self::Hub(None) | Self::Demo => {}
        }
        Ok(hash.finish().as_ref().iter().take(6).map(|byte| format!("{byte:02x}")).collect())
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Program,
    Hub,
}

impl Kind {
    fn name(self) -> &'static str {
        match self {
            Self::Program => "program",
            Self::Hub => "hub",
        }
    }

    fn of_agent(name: &str) -> Self {
        if name == SINGLE_AGENT { Self::Program } else { Self::Hub }
    }
}

/// A shared file does not say which program or hub wrote it. So the first to start of the kind whose
/// tasks it holds inherits it, and notes that beside it.
async fn inherits(shared: &Path, kind: Kind, fingerprint: &str) -> Result<bool, Error> {
    let note = shared.with_extension(format!("{}-owner", kind.name()));
    if let Some(owner) = folders::read(&note)? {
        return Ok(owner.trim() == fingerprint);
    }
    let store = Sqlite::open(shared).await.map_err(ServeError::from)?;
    let groups = store.count_by_state(None).await.map_err(ServeError::from)?;
    let fits = match groups.as_slice() {
        // Only a hub keeps something beside tasks, which is its audit.
        [] => kind == Kind::Hub,
        groups => groups.iter().any(|(group, _)| Kind::of_agent(&group.scope.agent) == kind),
    };
    if fits {
        folders::rewrite(&note, |_| Ok(format!("{fingerprint}\n")))?;
    }
    Ok(fits)
}
