//! `a2ax codegen`: where the card comes from and where the code goes.

use std::{fs, time::SystemTime};

use crate::support::{
    a2ax, run,
    served::{Served, at_home},
};

const CARD: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../a2ax/tests/codegen/awkward.json");
const RUST: &str = include_str!("../../../a2ax/tests/codegen/awkward.rs");

#[tokio::test]
async fn a_file_gives_the_same_code_however_it_was_saved() {
    let folder = tempfile::tempdir().unwrap();
    let saved = folder.path().join("card.json");
    fs::write(&saved, format!("\u{feff}{}", fs::read_to_string(CARD).unwrap().replace('\n', "\r\n"))).unwrap();
    for card in [CARD, saved.to_str().unwrap()] {
        a2ax(&["codegen", card, "--lang", "rust"]).await.exits(0).prints(RUST);
    }
}

#[tokio::test]
async fn an_agent_is_named_by_its_address_its_cards_or_its_name() {
    let home = tempfile::tempdir().unwrap();
    let served = Served::start(home.path(), &["mock"]).await;
    let code = served.call(home.path(), &["codegen"]).await.exits(0).stdout;
    assert!(code.contains("export function send") && !code.contains("react"), "{code}");
    for source in [served.address(), &format!("{}/.well-known/agent-card.json", served.url)] {
        a2ax(&["codegen", source, "--lang", "ts"]).await.exits(0).prints(&code);
    }
    run(&mut at_home(home.path(), &["agent", "add", "travel", &served.url]), b"").await.exits(0);
    run(&mut at_home(home.path(), &["codegen", "-a", "travel"]), b"").await.exits(0).prints(&code);
}

#[tokio::test]
async fn the_imports_can_be_named() {
    let ran = a2ax(&["codegen", CARD, "--hooks", "--import-from", "./a\".js", "--react-import-from", "b"]).await;
    assert!(ran.exits(0).stdout.contains("import * as a2ax from \"./a\\\".js\";\nimport * as hooks from \"b\";\n"));
}

#[tokio::test]
async fn out_is_written_only_when_there_is_something_new() {
    let folder = tempfile::tempdir().unwrap();
    let (path, empty) = (folder.path().join("new/skills.rs"), folder.path().join("empty.json"));
    let out = path.to_str().unwrap();
    a2ax(&["codegen", CARD, "--out", out]).await.exits(0).prints("");
    fs::File::options().write(true).open(&path).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();

    a2ax(&["codegen", CARD, "--out", out]).await.exits(0);
    a2ax(&["codegen", CARD, "--out", out, "--hooks"]).await.exits(2).says("for TypeScript");
    a2ax(&["codegen", empty.to_str().unwrap(), "--out", out]).await.exits(4).says("cannot read");
    fs::write(&empty, r#"{"name": "idle", "skills": []}"#).unwrap();
    a2ax(&["codegen", empty.to_str().unwrap(), "--out", out]).await.exits(1).says("lists no skills");

    assert_eq!(fs::read_to_string(&path).unwrap(), RUST);
    assert_eq!(fs::metadata(&path).unwrap().modified().unwrap(), SystemTime::UNIX_EPOCH);
    a2ax(&["codegen", CARD, "--out", folder.path().to_str().unwrap()]).await.exits(1).says("cannot write");
}
