//! The committed schemas and the manual's page of keys are what the types say.

use std::{env, fs, path::Path};

use a2ax_config::schema;

use crate::keys_page;

#[test]
fn the_schemas_and_the_page_of_keys_are_up_to_date() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let project = schema::project();
    let hub = schema::hub();
    let files = [
        ("schema/project.json", format!("{project:#}\n")),
        ("schema/hub.json", format!("{hub:#}\n")),
        ("docs/keys.md", keys_page::render(&project, &hub)),
    ];
    for (name, text) in files {
        let path = root.join(name);
        if env::var_os("A2AX_WRITE_GENERATED").is_some_and(|value| value == "1") {
            fs::write(&path, &text).unwrap();
        }
        let committed = fs::read_to_string(&path).unwrap_or_default().replace("\r\n", "\n");
        assert!(committed == text, "{name} is stale; run this test with A2AX_WRITE_GENERATED=1");
    }
}
