//! `serve --card FILE`.

use std::fs;

use serde_json::json;

use crate::support::{a2ax, home, served::Served};

fn saved(card: &str) -> String {
    let path = home().join("card.json");
    fs::write(&path, card).unwrap();
    path.display().to_string()
}

#[tokio::test]
async fn each_mistake_is_named_with_its_line() {
    let cases = [
        ("{\n\"name\": \"a\",\n\"skils\": []}", r#"card.json:3: unknown key "skils"; did you mean "skills"?"#),
        (
            "\u{feff}{\r\n\"Description\": \"a\"}",
            r#"card.json:2: unknown key "Description"; did you mean "description"?"#,
        ),
        ("{\"skills\": [\n{\"id\": \"a\"},\n{\"name\": \"b\"}]}", r#"card.json:3: this skill has no "id""#),
        ("{\"skills\": [\n{\"id\": \" \"}]}", r#"card.json:2: this skill has no "id""#),
        ("{\"skills\": [{\"id\": \"a\"},\n{\"id\": \"a\"}]}", r#"card.json:2: another skill has the id "a" too"#),
        ("{\"skills\": [{\"id\": \"a\",\n\"exmaples\": []}]}", r#"card.json:2: unknown key "exmaples""#),
        ("{\"skills\": [{\"id\": \"a\",\n\"tags\": 7}]}", r#"card.json:2: "tags": invalid type"#),
        (
            "{\"capabilities\": {\"extensions\": [\n{\"url\": \"urn:a\"}]}}",
            r#"card.json:2: unknown key "url"; did you mean "uri"?"#,
        ),
        ("{\n\"name\": \"a\",\n}", "line 3"),
    ];
    for (card, mistake) in cases {
        let ran = a2ax(&["serve", "--listen", "127.0.0.1:0", "--card", &saved(card), "--", "cat"]).await;
        assert!(!ran.exits(2).says(mistake).stderr.contains("card.json:1:"), "{card}");
    }
}

#[tokio::test]
async fn a_hub_s_file_has_its_cards_checked_too() {
    saved("{\n\"skils\": []}");
    let file = home().join("a2ax.toml");
    fs::write(&file, "[agents.a]\ncommand = ['cat']\ncard = 'card.json'\n").unwrap();
    a2ax(&["serve", "--check", "--config", file.to_str().unwrap()]).await.exits(2).says("card.json:2: unknown key");
}

#[tokio::test]
async fn a_vendor_s_fields_are_published() {
    let vendor = json!({"providers": ["openai"], "x-name": "b", "skillset": "b", "names": "b", "uri": "urn:a"});
    let mut card = vendor.clone();
    card["name"] = "a".into();
    card["default_input_modes"] = json!(["text/plain"]);
    card["skills"] =
        json!([{"id": "s", "name": "S", "description": "d", "tags": [], "inputSchema": {"type": "string"}}]);
    let served = Served::start(&home(), &["serve", "--card", &saved(&card.to_string()), "--", "cat"]).await;
    let published = served.call(&home(), &["card"]).await.exits(0).json();
    for (key, value) in vendor.as_object().unwrap() {
        assert_eq!(&published[key], value, "{key}");
    }
    assert_eq!((&published["skills"], &published["defaultInputModes"]), (&card["skills"], &json!(["text/plain"])));
}
