use a2ax_proto::{
    Event, Json,
    codec::{Malformed, from_json},
    json::{exceeds_depth, indent},
};
use proptest::prelude::*;

#[test]
fn depth_is_refused_just_past_the_limit() {
    let message =
        |depth: usize| format!(r#"{{"parts":[{{"data":{}{}}}]}}"#, "[".repeat(depth - 3), "]".repeat(depth - 3));
    assert!(from_json::<Event>(message(128).as_bytes(), 128).is_ok());
    for depth in [129, 10_000] {
        assert_eq!(from_json::<Event>(message(depth).as_bytes(), 128), Err(Malformed::TooDeep(128)));
    }
}

#[test]
fn brackets_in_strings_and_side_by_side_are_not_depth() {
    assert!(!exceeds_depth(br#"["[[[\"[[[\\", [], [], {}]"#, 2));
    assert!(exceeds_depth(br#"["\\", [[]]]"#, 2));
}

#[test]
fn a_value_is_kept_on_one_line() {
    assert_eq!("{\r\n  \"a b\": [1.0,\n 2]\n}".parse::<Json>().unwrap().as_str(), r#"{"a b":[1.0,2]}"#);
}

#[test]
fn whole_floats_read_as_integers() {
    let json: Json = r#"[3.0, "4.0", 2.5, 1.0e2]"#.parse().unwrap();
    assert_eq!(json.parse::<(u8, String, f64, f64)>().unwrap(), (3, "4.0".into(), 2.5, 100.0));
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn indenting_agrees_with_serde_json(json in crate::generate::json()) {
        let value: serde_json::Value = serde_json::from_str(json.as_str()).unwrap();
        prop_assert_eq!(indent(json.as_str()), serde_json::to_string_pretty(&value).unwrap());
    }
}

#[test]
fn items_are_counted_outside_strings_and_data() {
    for (text, items) in [
        (r#"{"a":[1,2,3],"b":"x,y,z"}"#, 3),
        (r#"{"data" : {"a":[1,2],"b":[3,4]},"c":[5,6]}"#, 2),
        (r#"{"kind":"data","parts":[{},{}]}"#, 2),
        (r#"{"data":1,"parts":[{},{}]}"#, 2),
    ] {
        let exceeds = |limit| a2ax_proto::json::exceeds_items(text.as_bytes(), limit);
        assert!(exceeds(items - 1) && !exceeds(items), "{text}");
    }
}

#[test]
fn the_canonical_form_ignores_only_spelling() {
    let canonical = |text: &str| text.parse::<a2ax_proto::Json>().unwrap().canonical();
    assert_eq!(
        canonical(r#"{ "b": [2.0, 1, {}, [], 9007199254740993], "\u0061": {"y": 0.50, "x": "1.0"} }"#),
        r#"{"a":{"x":"1.0","y":0.5},"b":[2,1,{},[],9007199254740993]}"#
    );
    let deep = format!("[{}{},1]", "[".repeat(100_000), "]".repeat(100_000));
    assert_eq!(canonical(&deep), deep);
}

#[test]
fn in_a_tree_the_items_of_data_count_too() {
    let (bounds, text) = (a2ax_proto::codec::Bounds { items: 2, depth: 9 }, br#"{"data":[1,2,3,4]}"#);
    assert!(bounds.read::<a2ax_proto::Fields>(text).is_ok() && bounds.read_tree(text).is_err());
}
