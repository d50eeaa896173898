//! Checks that a program can be started, so that a mistake shows at once and not at the first message.

use std::{
    env,
    fs::File,
    io::{self, Read},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

/// Enough of a script to hold its `#!` line.
const FIRST_LINE_BYTES: u64 = 256;

pub(crate) fn check(program: &Path) -> io::Result<()> {
    match problem_with(program) {
        Some(why) => Err(io::Error::other(format!("cannot run {}: {why}", program.display()))),
        None => Ok(()),
    }
}

fn problem_with(program: &Path) -> Option<&'static str> {
    let is_bare_name = program.components().count() == 1;
    let mut candidates: Vec<PathBuf> = match env::var_os("PATH") {
        Some(folders) if is_bare_name => env::split_paths(&folders).map(|folder| folder.join(program)).collect(),
        _ => vec![program.to_owned()],
    };
    candidates.retain(|path| path.is_file());
    match candidates.iter().find(|path| is_executable(path)) {
        Some(path) => problem_with_first_line(path),
        None if !candidates.is_empty() => {
            Some("it is not executable; run chmod +x on it, or name its interpreter first")
        }
        None if is_bare_name => Some("it is not in PATH; for a file in this folder, put ./ before its name"),
        None => Some("there is no such file"),
    }
}

fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.permissions().mode() & 0o111 != 0)
}

/// The system's own errors for these two mistakes do not say what is wrong.
fn problem_with_first_line(path: &Path) -> Option<&'static str> {
    let mut start = Vec::new();
    // A file that cannot be read may still be executable.
    File::open(path).ok()?.take(FIRST_LINE_BYTES).read_to_end(&mut start).ok()?;
    match start.split(|byte| *byte == b'\n').next()? {
        [0xef, 0xbb, 0xbf, b'#', b'!', ..] => Some("it begins with a byte-order mark; save it without one"),
        [b'#', b'!', .., b'\r'] => Some("it has Windows line endings; save it with LF"),
        _ => None,
    }
}
