//! `a2ax.toml`: a hub's settings, callers and agents.

pub mod agents;
mod callers;
mod reader;
mod settings;
mod shape;

use std::path::Path;

use a2ax_hub::Member;
pub use callers::Callers;

use self::reader::Reader;
use crate::{args::Hosting, failure::Failure, toml_error::without_values};

/// What a file adds to the flags.
#[derive(Default)]
pub struct HubFile {
    pub callers: Callers,
    pub agents: Vec<(String, Member)>,
    pub fixed: Fixed,
}

/// The settings that only a restart changes.
#[derive(Debug, Default, PartialEq)]
pub struct Fixed(shape::Server, Option<shape::Tls>, shape::Limits);

/// The agents and operators that the flags add.
pub struct Flagged<'a> {
    pub upstreams: &'a [&'a str],
    pub operators: &'a [String],
}

/// Reads the file and all that it names, and fills in the settings that the flags leave open.
pub fn read(path: &Path, hosting: &mut Hosting, flagged: &Flagged<'_>) -> Result<HubFile, Failure> {
    let text = crate::text::read(path).map_err(|error| Failure::unreadable(path, &error))?;
    let mut reader = Reader::new(path, &text);
    let file: shape::File = match toml::from_str(&text) {
        Ok(file) => file,
        Err(error) => {
            // Its own display quotes the line, where a secret may have been pasted.
            reader.note(error.span().unwrap_or_default(), without_values(error.message()));
            return reader.finish().map(|()| HubFile::default());
        }
    };
    settings::fill(hosting, &file, &mut reader);
    let callers = callers::read(&file, flagged, &mut reader);
    let agents = agents::read(&file, hosting, flagged.upstreams, &mut reader);
    reader.finish()?;
    // It says who may call, so a reload applies it.
    let server = shape::Server { no_auth: None, ..file.server };
    Ok(HubFile { callers, agents, fixed: Fixed(server, file.tls, file.limits) })
}
