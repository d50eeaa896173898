//! Chooses the file for a server that is given no store, so that it never gets another program's tasks.

use std::{
    env,
    ffi::{OsStr, OsString},
    fs,
    net::SocketAddr,
    path::{Component, Path, PathBuf},
};

use a2ax_store::Sqlite;
use aws_lc_rs::digest::{Context, SHA256};

use super::ServeError;
use crate::{Error, folders};

/// The name under which a program that is served by itself stores its tasks.
pub(super) const SINGLE_AGENT: &str = "default";

/// What a server serves. Together with its address, this decides which default store is its own.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum StoreOwner {
    /// A program that the user has named. It keeps its tasks when its command or folder changes.
    NamedProgram(String),
    /// The program that these words start in the current folder.
    Command(Vec<OsString>),
    /// A hub.
    Hub {
        /// Its file, if it has one.
        file: Option<PathBuf>,
        /// The names of its agents, which may change.
        agents: Vec<String>,
    },
    /// The demo.
    Demo,
}

impl StoreOwner {
    /// A script that serves itself names its interpreter and itself by full paths, which an upgrade or a deploy
    /// changes. So a worker in Python or Node.js is known by its script and arguments alone.
    pub(super) fn of_worker(words: &[OsString]) -> Self {
        let script = match words {
            [program, rest @ ..] if is_interpreter(program) => rest.iter().position(|word| !is_option(word)),
            _ => None,
        };
        match script {
            Some(at) => Self::Command(words[at + 1..].iter().map(|word| within_working_folder(word)).collect()),
            None => Self::Command(words.to_vec()),
        }
    }

    /// The file in the state folder. The caller has bound the address, so no other server is choosing.
    pub(super) async fn file(&self, bound: SocketAddr) -> Result<PathBuf, Error> {
        let kind = match self {
            Self::NamedProgram(_) | Self::Command(_) => Kind::Program,
            Self::Hub { .. } => Kind::Hub,
            Self::Demo => return folders::server_file(bound, "demo.db"),
        };
        let fingerprint = self.fingerprint()?;
        let own = folders::server_file(bound, &format!("{}-{fingerprint}.db", kind.name()))?;
        // Version 0.1.0 named the file by the address alone.
        let shared = folders::server_file(bound, "db")?;
        if own.exists() {
            return Ok(own);
        }
        if shared.exists() && self.inherits(&shared, kind, &fingerprint).await? {
            return Ok(shared);
        }
        for other in stores_like(&shared) {
            let other = other.display();
            tracing::warn!("starting a new store; to keep an earlier server's tasks, add --store sqlite:{other}");
        }
        Ok(own)
    }

    /// A shared file does not say which program or hub wrote it. So the first of each kind that serves one of
    /// its agents inherits it, and notes that beside it.
    async fn inherits(&self, shared: &Path, kind: Kind, fingerprint: &str) -> Result<bool, Error> {
        let note_of = |kind: Kind| shared.with_extension(format!("{}-owner", kind.name()));
        if let Some(owner) = folders::read(&note_of(kind))? {
            return Ok(owner.trim() == fingerprint);
        }
        let stored = Sqlite::agents_in(shared).await.map_err(ServeError::from)?;
        // A hub's agent may have a program's name, and then only one of the two can have its tasks.
        let is_taken =
            stored == [SINGLE_AGENT] && [Kind::Program, Kind::Hub].into_iter().any(|kind| note_of(kind).exists());
        let inherits = !is_taken && stored.iter().any(|agent| self.serves(agent));
        if inherits {
            folders::rewrite(&note_of(kind), |_| Ok(format!("{fingerprint}\n")))?;
        }
        Ok(inherits)
    }

    fn serves(&self, agent: &str) -> bool {
        match self {
            Self::Hub { agents, .. } => agents.iter().any(|name| name == agent),
            _ => agent == SINGLE_AGENT,
        }
    }

    /// It is part of a file's name, so the bytes that are hashed must never change.
    fn fingerprint(&self) -> Result<String, Error> {
        let mut hash = Context::new(&SHA256);
        let mut add = |word: &OsStr| {
            hash.update(word.as_encoded_bytes());
            hash.update(&[0]);
        };
        match self {
            Self::NamedProgram(name) => add(name.as_ref()),
            Self::Command(words) => {
                // `npm start` is another program in each folder.
                add(lasting_path(".".as_ref())?.as_ref());
                for word in words {
                    add(word);
                }
            }
            Self::Hub { file: Some(file), .. } => add(lasting_path(file)?.as_ref()),
            Self::Hub { file: None, .. } | Self::Demo => {}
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
}

fn is_interpreter(program: &OsStr) -> bool {
    let name = Path::new(program).file_stem().unwrap_or_default().to_string_lossy();
    matches!(name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.'), "python" | "pypy" | "node" | "nodejs")
}

/// Python's `-m` and `-c` are not among them, since they say what runs.
fn is_option(word: &OsStr) -> bool {
    let word = word.as_encoded_bytes();
    word.starts_with(b"-") && !word.starts_with(b"-m") && !word.starts_with(b"-c")
}

/// The path of a file in the working folder, as seen from there. Any other word stays as it is.
fn within_working_folder(word: &OsStr) -> OsString {
    let relative = || {
        let path = Path::new(word);
        let folder = Path::new(".").join(path.parent()?).canonicalize().ok()?;
        let below = folder.strip_prefix(Path::new(".").canonicalize().ok()?).ok()?;
        path.is_file().then_some(below.join(path.file_name()?))
    };
    relative().map_or_else(|| word.to_owned(), PathBuf::into_os_string)
}

/// The absolute path by which a file or folder is known from one deploy to the next. Symbolic links stay in
/// it, since a deploy often switches one to a new release.
fn lasting_path(path: &Path) -> Result<PathBuf, Error> {
    let start = if path.is_absolute() { PathBuf::new() } else { working_folder()? };
    let mut lasting = PathBuf::new();
    for component in start.join(path).components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => {
                lasting.pop();
            }
            other => lasting.push(other),
        }
    }
    Ok(lasting)
}

/// The system gives the working folder with its links resolved.
fn working_folder() -> Result<PathBuf, Error> {
    let real = env::current_dir().map_err(Error::read(Path::new(".")))?;
    let as_the_shell_has_it = env::var_os("PWD").map(PathBuf::from).filter(|folder| folder.is_absolute());
    if let Some(folder) = as_the_shell_has_it
        && folder != real
        && folder.canonicalize().is_ok_and(|resolved| resolved == real)
    {
        return Ok(folder);
    }
    // A service manager sets no PWD, but deploy tools agree on the link's name.
    for link in real.ancestors().map(|folder| folder.join("current")) {
        if let Ok(release) = link.canonicalize()
            && let Ok(below) = real.strip_prefix(release)
        {
            return Ok(link.join(below));
        }
    }
    Ok(real)
}

/// The default stores of programs and hubs at the address that this file is named by.
fn stores_like(shared: &Path) -> Vec<PathBuf> {
    let address = shared.file_stem().unwrap_or_default().to_string_lossy();
    let Some(Ok(files)) = shared.parent().map(fs::read_dir) else { return Vec::new() };
    let mut stores = Vec::new();
    for file in files.flatten() {
        let name = file.file_name().to_string_lossy().into_owned();
        if name.starts_with(&format!("{address}.")) && name.ends_with(".db") && !name.ends_with(".demo.db") {
            stores.push(file.path());
        }
    }
    stores
}
