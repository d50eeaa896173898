//! The binary's modules import each other in one direction only.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

/// Each module, with the siblings that it uses.
type Imports = BTreeMap<String, BTreeSet<String>>;

fn entries(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

/// A module's code with that of its children, without comments.
fn code_of(path: &Path) -> String {
    if path.is_dir() {
        return entries(path).iter().map(|inner| code_of(inner)).collect();
    }
    let text = fs::read_to_string(path).unwrap();
    text.lines().filter(|line| !line.trim_start().starts_with("//")).flat_map(|line| [line, "\n"]).collect()
}

/// The names that directly follow `prefix`, alone as in `crate::a::b` or in a group as in `crate::{a::b, c}`.
fn names_after(prefix: &str, code: &str) -> BTreeSet<String> {
    let first_word = |text: &str| -> String {
        text.trim_start().chars().take_while(|letter| letter.is_alphanumeric() || *letter == '_').collect()
    };
    let mut names = BTreeSet::new();
    for rest in code.split(prefix).skip(1) {
        names.insert(first_word(rest));
        let mut depth = 0;
        for (at, letter) in rest.char_indices() {
            depth += i32::from(letter == '{') - i32::from(letter == '}');
            if depth <= 0 {
                break;
            }
            if depth == 1 && matches!(letter, '{' | ',') {
                names.insert(first_word(&rest[at + 1..]));
            }
        }
    }
    names
}

/// The imports among the modules in one folder, which reach each other through `prefix`.
fn imports_in(folder: &Path, prefix: &str) -> Imports {
    let name = |path: &Path| path.file_stem().unwrap().to_str().unwrap().to_owned();
    let (roots, modules): (Vec<_>, Vec<_>) =
        entries(folder).into_iter().partition(|path| matches!(&*name(path), "main" | "mod"));
    let root = code_of(&roots[0]);
    let mut imports = Imports::new();
    for module in &modules {
        let used = names_after(prefix, &code_of(module));
        // A sibling is also reached through a name that their parent re-exports from it.
        let is_used = |sibling: &String| {
            let reexports = names_after(&format!("use {sibling}::"), &root);
            used.contains(sibling) || reexports.iter().any(|item| !item.is_empty() && used.contains(item))
        };
        let siblings = modules.iter().filter(|other| *other != module).map(|other| name(other));
        imports.insert(name(module), siblings.filter(is_used).collect());
    }
    imports
}

/// What is left once every module that uses none of the remaining ones is removed, over and over.
fn in_cycles(mut imports: Imports) -> Imports {
    loop {
        let remaining: BTreeSet<_> = imports.keys().cloned().collect();
        imports.retain(|_, used| !used.is_disjoint(&remaining));
        if imports.len() == remaining.len() {
            return imports;
        }
    }
}

#[test]
fn no_module_imports_another_in_a_cycle() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let top = imports_in(&source, "crate::");
    assert!(top["commands"].contains("output"), "the imports were not found: {top:#?}");
    assert_eq!(in_cycles(top), Imports::new());

    let mut folders = vec![source];
    while let Some(parent) = folders.pop() {
        for folder in entries(&parent).into_iter().filter(|path| path.is_dir()) {
            assert_eq!(in_cycles(imports_in(&folder, "super::")), Imports::new(), "in {}", folder.display());
            folders.push(folder);
        }
    }
}

#[test]
fn a_cycle_is_found_in_any_form_of_import() {
    let folder = tempfile::tempdir().unwrap();
    let files = [
        ("mod.rs", "pub use c::{Other, Thing};"),
        ("a.rs", "use super::{\n    d::{One, Two},\n    b::Three,\n};"),
        ("b.rs", "use super::Thing;"),
        ("c.rs", "fn f() { super::a::g() }"),
        ("d.rs", "// super::a is only mentioned."),
    ];
    for (name, code) in files {
        fs::write(folder.path().join(name), code).unwrap();
    }
    assert_eq!(Vec::from_iter(in_cycles(imports_in(folder.path(), "super::")).into_keys()), ["a", "b", "c"]);
}
