//! A payload is its own canonical form, the raw one says what was served, and no text upsets the reader of keys.
#![no_main]

use a2ax_client::CardKeys;
use a2ax_proto::signed_card::{Form, ServedCard};
use serde_json::Value;

/// Numbers are left out, since `serde_json` may read one as the double beside it.
fn is_same(one: &Value, other: &Value) -> bool {
    match (one, other) {
        (Value::Number(_), Value::Number(_)) => true,
        (Value::Array(one), Value::Array(other)) => {
            one.len() == other.len() && one.iter().zip(other).all(|(one, other)| is_same(one, other))
        }
        (Value::Object(one), Value::Object(other)) => {
            one.len() == other.len() && one.iter().all(|(key, one)| other.get(key).is_some_and(|it| is_same(one, it)))
        }
        _ => one == other,
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    CardKeys::parse(input).ok();
    let Ok(card) = ServedCard::read(input) else { return };
    for form in [Form::Raw, Form::Spec, Form::Sdk, Form::SdkWithoutSchemes] {
        let payload = card.payload(form);
        payload.card().ok();
        let again = ServedCard::read(payload.as_str().as_bytes()).expect("a payload reads back");
        assert_eq!(again.payload(Form::Raw), payload);
        assert_eq!(again.payload(form), payload);
    }
    if let Ok(Value::Object(mut served)) = serde_json::from_slice(input)
        && let Ok(raw) = serde_json::from_str(card.payload(Form::Raw).as_str())
    {
        served.remove("signatures");
        assert!(is_same(&Value::Object(served), &raw));
    }
});
