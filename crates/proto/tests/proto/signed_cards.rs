//! The payloads of a card's signatures.

use a2ax_proto::signed_card::{Form, MAX_BYTES, MAX_SIGNATURES, ServedCard};
use serde_json::{Value, json};

fn payload(served: &str, form: Form) -> String {
    ServedCard::read(served.as_bytes()).unwrap().payload(form).as_str().to_owned()
}

fn tree(served: &Value, form: Form) -> Value {
    serde_json::from_str(&payload(&served.to_string(), form)).unwrap()
}

#[test]
fn numbers_are_written_as_ecmascript_writes_them() {
    let cases = [
        ("-0.0", "0"),
        ("3.0", "3"),
        ("4.50", "4.5"),
        ("2e-3", "0.002"),
        ("1e-6", "0.000001"),
        ("1E-7", "1e-7"),
        ("1e20", "100000000000000000000"),
        ("1e21", "1e+21"),
        ("5e-324", "5e-324"),
        ("333333333.33333329", "333333333.3333333"),
        ("1424953923781206.25", "1424953923781206.2"),
        ("9007199254740993", "9007199254740992"),
        ("2.2250738585072011e-308", "2.225073858507201e-308"),
    ];
    for (served, canonical) in cases {
        assert_eq!(payload(&format!(r#"{{"n": {served}}}"#), Form::Raw), format!(r#"{{"n":{canonical}}}"#));
    }
}

#[test]
fn keys_sort_by_utf_16_and_only_what_must_be_is_escaped() {
    let served = r#"{"\ufb33": 1, "\ud83d\ude00": 2, "b": "\u00e9\/\u000F\n\"\\\u007f", "a": [",", ":", "]", "}"]}"#;
    let canonical = "{\"a\":[\",\",\":\",\"]\",\"}\"],\"b\":\"é/\\u000f\\n\\\"\\\\\u{7f}\",\"😀\":2,\"\u{fb33}\":1}";
    assert_eq!(payload(served, Form::Raw), canonical);
    assert_eq!(payload(&format!("\u{feff}{served}\r\n"), Form::Raw), canonical);
}

#[test]
fn each_form_keeps_its_own_part_of_a_card() {
    let content = json!({
        "name": "n", "description": "", "iconUrl": "", "url": "https://old.example", "x-own": 1, "provider": null,
        "default_input_modes": ["text/plain"], "skills": [{"id": "s", "tags": [], "examples": []}],
        "capabilities": {"streaming": false, "extensions": [{"uri": "u", "required": false, "params": {"a": "", "b": [0, null]}}]},
        "securitySchemes": {"tls": {"mtlsSecurityScheme": {}, "type": "mutualTLS"}},
        "securityRequirements": [{"schemes": {"tls": {"list": []}}}],
    });
    let mut served = content.clone();
    served["signatures"] = json!([{"protected": "p", "signature": "s"}]);

    assert_eq!(tree(&served, Form::Raw), content);
    let spec = json!({
        "name": "n", "description": "", "iconUrl": "", "defaultInputModes": ["text/plain"], "skills": [{"id": "s", "tags": []}],
        "capabilities": {"streaming": false, "extensions": [{"uri": "u", "params": {"a": "", "b": [0, null]}}]},
        "securitySchemes": {"tls": {"mtlsSecurityScheme": {}}}, "securityRequirements": [{"schemes": {"tls": {}}}],
    });
    assert_eq!(tree(&served, Form::Spec), spec);
    let sdk = json!({
        "name": "n", "defaultInputModes": ["text/plain"], "skills": [{"id": "s"}],
        "capabilities": {"streaming": false, "extensions": [{"uri": "u", "params": {"b": [0]}}]},
    });
    assert_eq!(tree(&served, Form::Sdk), sdk);
}

#[test]
fn equal_payloads_are_given_once() {
    let count =
        |served: &str| ServedCard::read(served.as_bytes()).unwrap().payloads(&[Form::Raw, Form::Spec, Form::Sdk]).len();
    assert_eq!(count(r#"{"name": "n"}"#), 1);
    assert_eq!(count(r#"{"name": "n", "url": "u"}"#), 2);
    assert_eq!(count(r#"{"name": "n", "url": "u", "skills": []}"#), 3);
}

#[test]
fn a_card_without_one_canonical_form_or_past_a_limit_is_refused() {
    let cases = [
        (r#"{"name": "a", "n\u0061me": "b"}"#.to_owned(), "twice"),
        (r#"{"skills": [{"id": "a", "id": "a"}]}"#.to_owned(), "twice"),
        (r#"{"n": 1e999}"#.to_owned(), "too large"),
        (r#"{"name": "\ud800"}"#.to_owned(), "not JSON"),
        (r#"{"name": "a"} {}"#.to_owned(), "not JSON"),
        ("[]".to_owned(), "not a JSON object"),
        ("[".repeat(100_000), "nested"),
        (json!({"name": "n".repeat(MAX_BYTES)}).to_string(), "1 MiB"),
        (json!({"signatures": vec![0; MAX_SIGNATURES + 1]}).to_string(), "more than 32 signatures"),
    ];
    for (served, why) in cases {
        let error = ServedCard::read(served.as_bytes()).unwrap_err().to_string();
        assert!(error.contains(why), "{served:.50}: {error}");
    }
}
