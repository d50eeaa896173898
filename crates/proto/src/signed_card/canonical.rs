//! RFC 8785, the JSON Canonicalization Scheme (JCS).

use serde_json::{Map, Number, Value, value::RawValue};

use crate::{
    codec::{DEFAULT_MAX_DEPTH, Malformed, from_json},
    json::tokens,
};

/// Reads JSON as the RFC requires. `serde_json`'s own tree would take the last of two equal keys, and may round a
/// number to the wrong double.
pub(super) fn read(json: &[u8]) -> Result<Value, Malformed> {
    // This checks the syntax and bounds the depth, on both of which the recursion below relies.
    let valid: Box<RawValue> = from_json(json, DEFAULT_MAX_DEPTH)?;
    let mut tokens = tokens(valid.get()).filter(|token| !matches!(*token, "," | ":"));
    read_value(tokens.next().unwrap_or_default(), &mut tokens)
}

fn read_value<'a>(first: &str, rest: &mut impl Iterator<Item = &'a str>) -> Result<Value, Malformed> {
    match first {
        "[" => {
            let mut items = Vec::new();
            while let Some(token) = rest.next().filter(|token| *token != "]") {
                items.push(read_value(token, rest)?);
            }
            Ok(Value::Array(items))
        }
        "{" => {
            let mut members = Map::new();
            while let Some(key) = rest.next().filter(|token| *token != "}") {
                let value = read_value(rest.next().unwrap_or_default(), rest)?;
                if members.insert(serde_json::from_str(key)?, value).is_some() {
                    return Err(Malformed::Shape(format!("it has the key {key:.60} twice")));
                }
            }
            Ok(Value::Object(members))
        }
        number if number.starts_with(|letter: char| letter == '-' || letter.is_ascii_digit()) => {
            let double = number.parse().ok().and_then(Number::from_f64);
            double.map(Value::Number).ok_or_else(|| Malformed::Shape(format!("the number {number:.60} is too large")))
        }
        scalar => Ok(serde_json::from_str(scalar)?),
    }
}

pub(super) fn write(value: &Value) -> String {
    let mut out = String::new();
    write_value(value, &mut out);
    out
}

fn write_value(value: &Value, out: &mut String) {
    match value {
        Value::Array(items) => {
            out.push('[');
            for (at, item) in items.iter().enumerate() {
                if at > 0 {
                    out.push(',');
                }
                write_value(item, out);
            }
            out.push(']');
        }
        Value::Object(members) => {
            let mut members: Vec<(&String, &Value)> = members.iter().collect();
            members.sort_by(|(one, _), (other, _)| one.encode_utf16().cmp(other.encode_utf16()));
            out.push('{');
            for (at, (key, member)) in members.into_iter().enumerate() {
                if at > 0 {
                    out.push(',');
                }
                write_value(&Value::from(key.as_str()), out);
                out.push(':');
                write_value(member, out);
            }
            out.push('}');
        }
        Value::Number(number) => out.push_str(ryu_js::Buffer::new().format(number.as_f64().unwrap_or_default())),
        // `serde_json` escapes a string exactly as the RFC says.
        scalar => out.push_str(&scalar.to_string()),
    }
}
