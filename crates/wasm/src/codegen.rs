//! A card's skills as TypeScript source.

use a2ax_codegen::{Language, TypeScript};
use serde::Deserialize;
use wasm_bindgen::prelude::*;

use crate::{call::parse, failure::Failure};

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
struct Settings {
    hooks: bool,
    import_from: Option<String>,
    react_import_from: Option<String>,
}

#[wasm_bindgen(js_name = generateSkillModule)]
pub fn generate_skill_module(card: &str, options: &str) -> Result<String, Failure> {
    let given: Settings = parse("the options", options)?;
    let defaults = TypeScript::default();
    let language = Language::TypeScript(TypeScript {
        hooks: given.hooks,
        import_from: given.import_from.unwrap_or(defaults.import_from),
        react_import_from: given.react_import_from.unwrap_or(defaults.react_import_from),
    });
    a2ax_codegen::generate(&parse("the card", card)?, &language).map_err(|why| Failure::setting(why.to_string()))
}
