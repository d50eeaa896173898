//! JSON text to and from protobuf's `Value`, whose only number is a double.

use prost_types::{ListValue, Struct, Value, value::Kind};
use serde::{Serialize, Serializer};

use crate::{Fields, Json, ProtocolError, json::tokens};

/// Protobuf parsers stop at 100 nested messages, and each level of JSON costs up to three.
const MAX_DEPTH: usize = 30;
/// Below this, a whole double stands for exactly one integer.
const EXACT_BELOW: f64 = 9_007_199_254_740_992.0;
/// Below this, a whole double is written with all its digits.
const INTEGERS_BELOW: f64 = 18_446_744_073_709_551_616.0;

pub(super) fn to_value(json: &Json) -> Result<Value, ProtocolError> {
    let mut tokens = tokens(json.as_str()).filter(|token| !matches!(*token, "," | ":"));
    value_from(tokens.next().unwrap_or_default(), &mut tokens, MAX_DEPTH)
}

pub(super) fn to_struct(fields: &Fields) -> Result<Option<Struct>, ProtocolError> {
    if fields.is_empty() {
        return Ok(None);
    }
    let mut object = Struct::default();
    for (key, value) in fields.iter() {
        object.fields.insert(key.to_owned(), to_value(value)?);
    }
    Ok(Some(object))
}

fn value_from<'a>(first: &str, rest: &mut impl Iterator<Item = &'a str>, depth: usize) -> Result<Value, ProtocolError> {
    let kind = match first {
        "{" | "[" if depth == 0 => return Err(cannot_carry(format_args!("JSON nested more than {MAX_DEPTH} deep"))),
        "{" => {
            let mut object = Struct::default();
            while let Some(key) = rest.next().filter(|token| *token != "}") {
                object.fields.insert(string(key)?, value_from(rest.next().unwrap_or_default(), rest, depth - 1)?);
            }
            Kind::StructValue(object)
        }
        "[" => {
            let mut list = ListValue::default();
            while let Some(item) = rest.next().filter(|token| *token != "]") {
                list.values.push(value_from(item, rest, depth - 1)?);
            }
            Kind::ListValue(list)
        }
        "null" => Kind::NullValue(0),
        "true" | "false" => Kind::BoolValue(first == "true"),
        _ if first.starts_with('"') => Kind::StringValue(string(first)?),
        _ => Kind::NumberValue(number(first)?),
    };
    Ok(kind.into())
}

fn string(token: &str) -> Result<String, ProtocolError> {
    serde_json::from_str(token).map_err(|_| cannot_carry(format_args!("a string that is not valid Unicode")))
}

fn number(token: &str) -> Result<f64, ProtocolError> {
    let is_integer = !token.contains(['.', 'e', 'E']);
    let exact = |double: &f64| {
        !is_integer || double.abs() < EXACT_BELOW || (double.abs() < INTEGERS_BELOW && format!("{double:.0}") == token)
    };
    let double = token.parse().ok().filter(|double: &f64| double.is_finite()).filter(exact);
    double.ok_or_else(|| cannot_carry(format_args!("the number {token:.40} exactly")))
}

pub(super) fn cannot_carry(what: std::fmt::Arguments<'_>) -> ProtocolError {
    ProtocolError::invalid_params(format!("gRPC cannot carry {what}; use JSON-RPC or HTTP+JSON"))
}

pub(super) fn from_value(value: &Value) -> Json {
    Json::of(&AsJson(value))
}

pub(super) fn from_struct(object: Option<Struct>) -> Fields {
    object.into_iter().flat_map(|object| object.fields).map(|(key, value)| (key, from_value(&value))).collect()
}

struct AsJson<'a>(&'a Value);

impl Serialize for AsJson<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match &self.0.kind {
            None | Some(Kind::NullValue(_)) => out.serialize_unit(),
            Some(Kind::NumberValue(n)) if n.fract() == 0.0 && n.abs() < INTEGERS_BELOW => {
                out.serialize_i128(*n as i128)
            }
            Some(Kind::NumberValue(n)) => out.serialize_f64(*n),
            Some(Kind::StringValue(text)) => out.serialize_str(text),
            Some(Kind::BoolValue(truth)) => out.serialize_bool(*truth),
            Some(Kind::StructValue(object)) => out.collect_map(object.fields.iter().map(|(key, v)| (key, AsJson(v)))),
            Some(Kind::ListValue(list)) => out.collect_seq(list.values.iter().map(AsJson)),
        }
    }
}
