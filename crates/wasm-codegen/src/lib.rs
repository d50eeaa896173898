//! The code generator as a WebAssembly module. For any other target this crate is empty.
//!
//! It is apart from `a2ax-wasm` because its table of letters is large, and no page needs it.

#![cfg(target_family = "wasm")]

use a2ax_codegen::{Language, TypeScript};
use a2ax_proto::codec::{DEFAULT_MAX_DEPTH, from_json};
use wasm_bindgen::prelude::*;

/// The TypeScript for a card that is given as JSON.
///
/// # Errors
///
/// Why the card cannot be used.
#[wasm_bindgen]
pub fn generate(
    card: &str,
    hooks: bool,
    import_from: Option<String>,
    react_import_from: Option<String>,
) -> Result<String, String> {
    let card =
        from_json(card.as_bytes(), DEFAULT_MAX_DEPTH).map_err(|why| format!("the card cannot be used: {why}"))?;
    let defaults = TypeScript::default();
    let language = Language::TypeScript(TypeScript {
        hooks,
        import_from: import_from.unwrap_or(defaults.import_from),
        react_import_from: react_import_from.unwrap_or(defaults.react_import_from),
    });
    a2ax_codegen::generate(&card, &language).map_err(|why| why.to_string())
}
