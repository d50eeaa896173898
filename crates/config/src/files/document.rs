//! Reads a TOML file into serde types, and collects every mistake with its line.
//!
//! The types stay plain, without `toml::Spanned`: a mistake names its key's path, and the line is looked up in the
//! parsed text. No line is ever quoted, because a secret may have been pasted there.

use std::{fmt::Display, path::Path};

use serde::de::DeserializeOwned;
use serde_path_to_error::Segment;
use toml::{
    Spanned,
    de::{DeTable, DeValue, Deserializer},
};

use crate::{Error, FileKind, Mistake, text};

/// Each mistake costs a pass over the file, so a large file of nothing but mistakes is cut short.
const MAX_MISTAKES: usize = 100;

/// Where a value is in a file, such as `agents`, `scout`, `url`. An item of a list has its index as a key.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct KeyPath(Vec<String>);

impl KeyPath {
    pub fn of(key: &str) -> Self {
        Self(vec![key.to_owned()])
    }

    pub fn join(&self, key: impl Display) -> Self {
        let mut path = self.clone();
        path.0.push(key.to_string());
        path
    }
}

pub(crate) struct Document<'a> {
    path: &'a Path,
    kind: FileKind,
    text: &'a str,
    root: Spanned<DeValue<'a>>,
    mistakes: Vec<Mistake>,
    /// The tables that were read without one of their keys, because its value is a mistake.
    incomplete: Vec<KeyPath>,
}

impl<'a> Document<'a> {
    /// Broken syntax is reported alone, since nothing after it can be trusted.
    pub fn parse(path: &'a Path, kind: FileKind, text: &'a str) -> Result<Self, Error> {
        let table = DeTable::parse(text).map_err(|error| {
            let line = text::line_at(text, error.span().unwrap_or_default().start);
            let cause = pasted_in(text.lines().nth(line - 1).unwrap_or_default()).unwrap_or_default();
            let mistakes = vec![Mistake { line, message: reworded(error.message()) + cause }];
            Error::Mistakes { path: path.to_owned(), kind, mistakes }
        })?;
        let root = Spanned::new(table.span(), DeValue::Table(table.into_inner()));
        Ok(Self { path, kind, text, root, mistakes: Vec::new(), incomplete: Vec::new() })
    }

    /// The folder that relative paths start from, which is the file's own.
    pub fn folder(&self) -> &'a Path {
        self.path.parent().unwrap_or(self.path)
    }

    pub fn has(&self, at: &KeyPath) -> bool {
        self.get(at).is_some()
    }

    pub fn is_table(&self, at: &KeyPath) -> bool {
        self.table(at).is_some()
    }

    /// The keys of the table at this path. There are none if it is absent or not a table.
    pub fn keys(&self, at: &KeyPath) -> Vec<String> {
        self.table(at).into_iter().flatten().map(|(key, _)| key.get_ref().to_string()).collect()
    }

    /// Deserializes the `wanted` keys of a table. A wrong value is noted and left out, and the rest is read
    /// again, so that one run reports every mistake.
    pub fn read<T: DeserializeOwned + Default>(&mut self, at: &KeyPath, wanted: impl Fn(&str) -> bool) -> T {
        let entries = self.table(at).into_iter().flatten().filter(|(key, _)| wanted(key.get_ref()));
        let mut table: DeTable<'a> = entries.map(|(key, value)| (key.clone(), value.clone())).collect();
        while self.mistakes.len() < MAX_MISTAKES {
            let deserializer = Deserializer::from(Spanned::new(0..0, table.clone()));
            let error = match serde_path_to_error::deserialize(deserializer) {
                Ok(value) => return value,
                Err(error) => error,
            };
            let inner_path: Vec<String> = error.path().iter().map_while(key_of).collect();
            let mut path = KeyPath([&at.0[..], &inner_path].concat());
            self.note(&path, reworded(error.inner().message()));
            let Some(depth) = remove(&mut table, &inner_path) else { break };
            path.0.truncate(at.0.len() + depth);
            self.incomplete.push(path);
        }
        T::default()
    }

    /// Notes a mistake at this path. An incomplete table gets none, as it would only complain of the missing key.
    pub fn note(&mut self, at: &KeyPath, message: impl Display) {
        if !self.incomplete.contains(at) {
            self.push_mistake(at, message);
        }
    }

    /// Notes a key that is not known, so that its table is not also blamed for lacking the key that was meant.
    pub fn note_unknown_key(&mut self, table: &KeyPath, key: &str, message: impl Display) {
        self.push_mistake(&table.join(key), message);
        self.incomplete.push(table.clone());
    }

    /// The value, or `None` with the error noted as a mistake.
    pub fn check<T>(&mut self, at: &KeyPath, result: Result<T, impl Display>) -> Option<T> {
        result.inspect_err(|error| self.note(at, error)).ok()
    }

    pub fn finish(self) -> Result<(), Error> {
        let Self { path, kind, mut mistakes, .. } = self;
        mistakes.sort();
        mistakes.dedup();
        if mistakes.is_empty() { Ok(()) } else { Err(Error::Mistakes { path: path.to_owned(), kind, mistakes }) }
    }

    fn push_mistake(&mut self, at: &KeyPath, message: impl Display) {
        if self.mistakes.len() >= MAX_MISTAKES {
            return;
        }
        // A key that is absent is blamed on the nearest table that is there.
        let mut value = &self.root;
        for key in &at.0 {
            let Some(inner) = child(value.get_ref(), key) else { break };
            value = inner;
        }
        let line = text::line_at(self.text, value.span().start);
        self.mistakes.push(Mistake { line, message: message.to_string() });
    }

    fn get(&self, at: &KeyPath) -> Option<&Spanned<DeValue<'a>>> {
        at.0.iter().try_fold(&self.root, |value, key| child(value.get_ref(), key))
    }

    fn table(&self, at: &KeyPath) -> Option<&DeTable<'a>> {
        self.get(at)?.get_ref().as_table()
    }
}

fn child<'v, 'a>(value: &'v DeValue<'a>, key: &str) -> Option<&'v Spanned<DeValue<'a>>> {
    match value {
        DeValue::Table(table) => table.get(key),
        DeValue::Array(items) => items.get(key.parse::<usize>().ok()?),
        _ => None,
    }
}

fn key_of(segment: &Segment) -> Option<String> {
    match segment {
        Segment::Map { key } => Some(key.clone()),
        Segment::Seq { index } => Some(index.to_string()),
        Segment::Enum { .. } | Segment::Unknown => None,
    }
}

/// Removes the deepest key on this path that is not inside a list, and says how many tables deep that was.
fn remove(table: &mut DeTable<'_>, path: &[String]) -> Option<usize> {
    let (key, rest) = path.split_first()?;
    if let DeValue::Table(inner) = table.get_mut(key.as_str())?.get_mut()
        && let Some(depth) = remove(inner, rest)
    {
        return Some(depth + 1);
    }
    table.remove(key.as_str()).map(|_| 0)
}

/// serde's message in the manual's words. serde quotes text that is in the wrong place, and that may be a secret.
fn reworded(message: &str) -> String {
    let message = match message.split_once("string \"").zip(message.rsplit_once("\", expected")) {
        Some(((before, _), (_, after))) => format!("{before}text, expected{after}"),
        None => message.trim().to_owned(),
    };
    message.replacen(" field `", " key `", 1)
}

/// What a line may have got from a web page or a word processor, where the parser's message would only puzzle.
fn pasted_in(line: &str) -> Option<&'static str> {
    if line.contains(|letter: char| letter.is_whitespace() && !letter.is_ascii()) {
        return Some("; the line has a no-break space, so type its spaces again");
    }
    if line.contains(['“', '”', '‘', '’']) {
        return Some("; the line has curly quotes, and TOML takes only straight ones");
    }
    line.starts_with("```").then_some("; remove the lines with ```, which belong to Markdown")
}
