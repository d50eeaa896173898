//! Notices that a worker's source has changed.
//!
//! Each folder is watched by itself. A recursive watch would descend into `node_modules` and virtual environments,
//! which hold more folders than the system lets a user watch.

use std::{
    collections::HashSet,
    fs,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use notify::{Event, EventKind, RecommendedWatcher, RecursiveMode, Watcher, event::ModifyKind};
use tokio::{
    sync::{Notify, watch},
    time::timeout,
};

use super::StartError;
use crate::Command;

/// Files that a worker may write itself, such as JSON and text, are not among them: it would restart for ever.
const SOURCE_EXTENSIONS: [&str; 16] =
    ["py", "js", "mjs", "cjs", "jsx", "ts", "mts", "cts", "tsx", "rb", "php", "pl", "lua", "sh", "go", "rs"];
const NOT_SOURCE_FOLDERS: [&str; 4] = ["node_modules", "__pycache__", "site-packages", "target"];
const MAX_FOLDERS: usize = 4096;
/// An editor or a checkout changes several files, so a change counts once this long has passed without another.
const QUIET: Duration = Duration::from_millis(100);

pub(super) struct Sources {
    watcher: RecommendedWatcher,
    /// The working folder, and those of the scripts that the command names.
    roots: Vec<PathBuf>,
    news: Arc<News>,
}

#[derive(Default)]
struct News {
    source_changed: Notify,
    folder_appeared: Notify,
}

impl Sources {
    pub fn watch(command: &Command) -> Result<Self, StartError> {
        let folder = command.working_folder().canonicalize().map_err(cannot_watch(command.working_folder()))?;
        let program = folder.join(&command.program).canonicalize().ok();
        let mut roots = vec![folder.clone()];
        for word in command.arguments.iter().map(Path::new).chain([&*command.program]).filter(|word| is_source(word)) {
            let script = folder.join(word).canonicalize().ok();
            roots.extend(script.as_deref().and_then(Path::parent).map(Path::to_owned));
        }
        let news = Arc::new(News::default());
        let noticed = news.clone();
        let watcher = notify::recommended_watcher(move |event: notify::Result<Event>| {
            if let Ok(event) = event {
                noticed.add(&event, program.as_deref());
            }
        });
        let mut sources = Self { watcher: watcher.map_err(cannot_watch(&folder))?, roots, news };
        sources.watch_folders()?;
        Ok(sources)
    }

    /// Sends on `changed` after each change.
    pub async fn announce(mut self, changed: watch::Sender<()>) {
        let news = self.news.clone();
        loop {
            tokio::select! {
                () = news.source_changed.notified() => {
                    while timeout(QUIET, news.source_changed.notified()).await.is_ok() {}
                    tracing::info!("a source file has changed; starting the workers anew");
                    changed.send_replace(());
                }
                () = news.folder_appeared.notified() => {
                    while timeout(QUIET, news.folder_appeared.notified()).await.is_ok() {}
                    if let Err(error) = self.watch_folders() {
                        tracing::warn!("{error}");
                    }
                }
            }
        }
    }

    /// Watching a folder again does no harm.
    fn watch_folders(&mut self) -> Result<(), StartError> {
        let mut seen = HashSet::new();
        let mut unseen = self.roots.clone();
        while let Some(folder) = unseen.pop() {
            // A folder that cannot be listed holds no source that the worker could load.
            let Ok(entries) = fs::read_dir(&folder) else { continue };
            if !seen.insert(folder.clone()) {
                continue;
            }
            if seen.len() > MAX_FOLDERS {
                let why = format!("it holds over {MAX_FOLDERS} folders; start the server in the program's own");
                return Err(cannot_watch(&self.roots[0])(why));
            }
            self.watcher.watch(&folder, RecursiveMode::NonRecursive).map_err(cannot_watch(&folder))?;
            let folders = entries.flatten().filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
            unseen.extend(folders.map(|entry| entry.path()).filter(|path| may_hold_source(path)));
        }
        Ok(())
    }
}

impl News {
    fn add(&self, event: &Event, program: Option<&Path>) {
        // A worker that reads its source causes events too.
        if matches!(event.kind, EventKind::Access(_) | EventKind::Modify(ModifyKind::Metadata(_))) {
            return;
        }
        for path in &event.paths {
            if is_source(path) || Some(&**path) == program {
                self.source_changed.notify_one();
            } else if path.is_dir() && may_hold_source(path) {
                self.folder_appeared.notify_one();
            }
        }
    }
}

fn is_source(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    !is_hidden(path) && SOURCE_EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known))
}

fn may_hold_source(folder: &Path) -> bool {
    let is_virtual_environment = folder.join("pyvenv.cfg").exists();
    !is_hidden(folder) && !is_virtual_environment && !NOT_SOURCE_FOLDERS.iter().any(|name| folder.ends_with(name))
}

fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

fn cannot_watch<E: ToString>(folder: &Path) -> impl FnOnce(E) -> StartError {
    move |cause| StartError::Watch { folder: folder.to_owned(), cause: cause.to_string() }
}
