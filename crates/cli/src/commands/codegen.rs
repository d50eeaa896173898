//! `a2ax codegen`: writes typed functions for an agent's skills.

use std::{fs, io, path::Path};

use a2ax_codegen::{Language, TypeScript, generate};

use super::card;
use crate::{
    args::{Codegen, Lang},
    failure::{Exit, Failure},
    output::Output,
};

pub async fn run(mut given: Codegen, output: &Output) -> Result<Exit, Failure> {
    let language = language(&given)?;
    given.connection.url = given.source.or(given.connection.url);
    let card = card::load(&given.connection, given.extended, output).await?.card;
    let code = generate(&card, &language).map_err(|error| {
        Failure::new(Exit::Error, "no_skills", error, "if the agent shows them only to known callers, add --extended")
    })?;
    match &given.out {
        Some(path) => save(path, &code).map_err(|error| Failure::unwritable(path, &error))?,
        None => output.write(&code)?,
    }
    Ok(Exit::Done)
}

fn language(given: &Codegen) -> Result<Language, Failure> {
    let names_rust = given.out.as_deref().and_then(Path::extension).is_some_and(|end| end.eq_ignore_ascii_case("rs"));
    match given.lang.unwrap_or(if names_rust { Lang::Rust } else { Lang::Ts }) {
        Lang::Rust if given.hooks || given.import_from.is_some() => {
            Err(Failure::usage("--hooks and --import-from are for TypeScript", "leave them out, or use --lang ts"))
        }
        Lang::Rust => Ok(Language::Rust),
        Lang::Ts => {
            let default = TypeScript::default();
            Ok(Language::TypeScript(TypeScript {
                hooks: given.hooks,
                import_from: given.import_from.clone().unwrap_or(default.import_from),
                react_import_from: given.react_import_from.clone().unwrap_or(default.react_import_from),
            }))
        }
    }
}

/// A file that is already right keeps its modification time, so that nothing is rebuilt for it.
fn save(path: &Path, code: &str) -> io::Result<()> {
    if path.is_file() && fs::read(path).is_ok_and(|old| old == code.as_bytes()) {
        return Ok(());
    }
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder)?;
    }
    fs::write(path, code)
}
