//! Turns a file's values into settings, and notes each mistake with its line.

use std::{
    env,
    fmt::Display,
    fs,
    ops::Range,
    path::{Path, PathBuf},
    str::FromStr,
    time::Duration,
};

use toml::{Spanned, Value};

use super::shape::{Secret, Text};
use crate::{agents::check_variable, args::duration, failure::Failure};

const HOW_TO_GIVE_A_SECRET: &str =
    r#"a secret must be { env = "NAME" } or { file = "PATH" }, so that it stays out of this file"#;

pub struct Reader<'a> {
    path: &'a Path,
    text: &'a str,
    mistakes: Vec<(usize, String)>,
}

impl<'a> Reader<'a> {
    pub fn new(path: &'a Path, text: &'a str) -> Self {
        Self { path, text, mistakes: Vec::new() }
    }

    /// Always `None`, for a setting that cannot be made.
    pub fn mistake<T>(&mut self, at: Range<usize>, what: impl Display) -> Option<T> {
        let line = self.text.bytes().take(at.start).filter(|byte| *byte == b'\n').count() + 1;
        self.mistakes.push((line, what.to_string()));
        None
    }

    pub fn note(&mut self, at: Range<usize>, what: impl Display) {
        self.mistake::<()>(at, what);
    }

    pub fn check<T, V>(&mut self, at: &Spanned<V>, result: Result<T, impl Display>) -> Option<T> {
        result.map_or_else(|error| self.mistake(at.span(), error), Some)
    }

    pub fn parse<T: FromStr<Err: Display>>(&mut self, text: &Option<Text>) -> Option<T> {
        text.as_ref().and_then(|text| self.check(text, text.get_ref().trim().parse()))
    }

    pub fn duration(&mut self, text: &Option<Text>) -> Option<Duration> {
        text.as_ref().and_then(|text| self.check(text, duration(text.get_ref())))
    }

    /// The folder that relative paths start from: the file's own.
    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(self.path)
    }

    pub fn path(&self, given: &str) -> PathBuf {
        self.folder().join(given.trim())
    }

    pub fn bytes<V>(&mut self, at: &Spanned<V>, given: &str) -> Option<Vec<u8>> {
        let path = self.path(given);
        self.check(at, fs::read(&path).map_err(|error| format!("cannot read {}: {error}", path.display())))
    }

    pub fn secret(&mut self, secret: &Secret) -> Option<String> {
        self.secret_in(secret, secret.get_ref())
    }

    /// A list lets a caller have the old secret and the new one for a while.
    pub fn secrets(&mut self, secrets: &Option<Secret>) -> Vec<String> {
        let Some(at) = secrets else { return Vec::new() };
        let each = at.get_ref().as_array().map_or(std::slice::from_ref(at.get_ref()), Vec::as_slice);
        each.iter().filter_map(|one| self.secret_in(at, one)).collect()
    }

    pub fn text_or_secret(&mut self, value: &Spanned<Value>) -> Option<String> {
        match value.get_ref() {
            Value::String(text) => Some(text.clone()),
            Value::Table(_) => self.secret(value),
            _ => self.mistake(value.span(), r#"expected text in quotes, { env = "NAME" } or { file = "PATH" }"#),
        }
    }

    fn secret_in(&mut self, at: &Secret, value: &Value) -> Option<String> {
        let only = value.as_table().filter(|table| table.len() == 1).and_then(|table| table.iter().next());
        let (found, source) = match only.and_then(|(key, name)| Some((key.as_str(), name.as_str()?.trim()))) {
            Some(("env", name)) => {
                self.check(at, check_variable(name).map_err(|failure| failure.message))?;
                (env::var(name).ok(), format!("the variable {name}"))
            }
            Some(("file", path)) => (crate::text::decode(&self.bytes(at, path)?).ok(), format!("the file {path}")),
            _ => return self.mistake(at.span(), HOW_TO_GIVE_A_SECRET),
        };
        match found.as_deref().map(|text| text.trim_start_matches('\u{feff}').trim()) {
            Some("") => self.mistake(at.span(), format_args!("{source} is empty")),
            Some(secret) => Some(secret.to_owned()),
            None => self.mistake(at.span(), format_args!("{source} is not set, or is not UTF-8")),
        }
    }

    pub fn finish(mut self) -> Result<(), Failure> {
        self.mistakes.sort();
        self.mistakes.dedup();
        let lines = self.mistakes.iter().map(|(line, what)| format!("{}:{line}: {what}", self.path.display()));
        match lines.reduce(|all, line| all + "\n" + &line) {
            Some(all) => Err(Failure::usage(all, "docs/hub-config.md describes every setting")),
            None => Ok(()),
        }
    }
}
