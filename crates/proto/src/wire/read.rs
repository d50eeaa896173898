//! The lenient reader: its traits, and how it reads scalars and lists.

use std::{borrow::Cow, collections::BTreeMap, fmt, marker::PhantomData};

use base64::{
    Engine, alphabet,
    engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig},
};
use bytes::Bytes;
use jiff::{Timestamp, civil::DateTime, tz::Offset};
use serde::{
    Deserialize, Deserializer,
    de::{Error, MapAccess, Visitor},
};

use crate::{Fields, Json, json::parse_decimal};

/// A value that can be read from any dialect.
pub(crate) trait Read: Sized {
    fn read<'de, D: Deserializer<'de>>(input: D) -> Result<Self, D::Error>;

    /// Reads an optional field, where some values mean "unset".
    fn read_optional<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Self>, D::Error> {
        Self::read(input).map(Some)
    }

    /// Reads a list, in which one item may stand for several.
    fn read_list<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<Self>, D::Error> {
        Ok(Vec::deserialize(input)?.into_iter().map(|Lenient(item)| item).collect())
    }
}

/// An object that is filled in member by member.
pub(crate) trait ReadObject: Default {
    /// What to call it in an error.
    const WHAT: &'static str;

    /// Whether it has a field for a member of this name.
    fn knows(_key: &str) -> bool {
        true
    }

    fn read_member<'de, A: MapAccess<'de>>(&mut self, key: &str, map: &mut A) -> Result<(), A::Error>;
}

/// Adapts [`Read`] to `serde`.
pub(crate) struct Lenient<T>(pub T);

impl<'de, T: Read> Deserialize<'de> for Lenient<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        T::read(input).map(Self)
    }
}

/// A string that is borrowed from the body unless it has escapes.
#[derive(Deserialize)]
pub(crate) struct BorrowedStr<'a>(#[serde(borrow)] pub Cow<'a, str>);

pub(crate) fn read_value<'de, A: MapAccess<'de>, T: Read>(map: &mut A, field: &mut T) -> Result<(), A::Error> {
    if let Some(Lenient(value)) = map.next_value()? {
        *field = value;
    }
    Ok(())
}

pub(crate) fn read_object<'de, D: Deserializer<'de>, T: ReadObject>(input: D) -> Result<T, D::Error> {
    struct Object<T>(PhantomData<T>);

    impl<'de, T: ReadObject> Visitor<'de> for Object<T> {
        type Value = T;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str(T::WHAT)
        }

        fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<T, A::Error> {
            let mut object = T::default();
            while let Some(BorrowedStr(key)) = map.next_key()? {
                object.read_member(&key, &mut map)?;
            }
            Ok(object)
        }
    }

    input.deserialize_map(Object(PhantomData))
}

impl<T: ReadObject> Read for T {
    fn read<'de, D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        read_object(input)
    }
}

impl<T: Read> Read for Option<T> {
    fn read<'de, D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        T::read_optional(input)
    }
}

impl<T: Read> Read for Vec<T> {
    fn read<'de, D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let mut items = T::read_list(input)?;
        // Most lists hold one item and are kept for long, and a `Vec` grows to four at once.
        items.shrink_to_fit();
        Ok(items)
    }
}

impl<T: Read> Read for BTreeMap<String, T> {
    fn read<'de, D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        struct Entries<T>(PhantomData<T>);

        impl<'de, T: Read> Visitor<'de> for Entries<T> {
            type Value = BTreeMap<String, T>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a map")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
                let mut entries = BTreeMap::new();
                while let Some((key, Lenient(item))) = map.next_entry()? {
                    entries.insert(key, item);
                }
                Ok(entries)
            }
        }

        input.deserialize_map(Entries(PhantomData))
    }
}

impl Read for String {
    fn read<'de, D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Self::deserialize(input)
    }

    /// Protobuf has no other way to say "unset", and its JSON writers pass the empty string on.
    fn read_optional<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Self>, D::Error> {
        Ok(Some(Self::deserialize(input)?).filter(|text| !text.is_empty()))
    }
}

impl Read for Json {
    fn read<'de, D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Self::deserialize(input)
    }
}

impl Read for Fields {
    fn read<'de, D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Self::deserialize(input)
    }
}

/// A scalar in any of the forms that JSON, ProtoJSON and query strings give it.
#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a number, a boolean or a string")]
enum Scalar<'a> {
    Bool(bool),
    Number(f64),
    #[serde(borrow)]
    Text(Cow<'a, str>),
}

impl Read for bool {
    fn read<'de, D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        match Scalar::deserialize(input)? {
            Scalar::Bool(value) => Ok(value),
            Scalar::Text(text) if text.eq_ignore_ascii_case("true") => Ok(true),
            Scalar::Text(text) if text.eq_ignore_ascii_case("false") => Ok(false),
            _ => Err(D::Error::custom("expected true or false")),
        }
    }
}

impl Read for u32 {
    fn read<'de, D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let number = match Scalar::deserialize(input)? {
            Scalar::Number(number) => Some(number),
            Scalar::Text(text) => parse_decimal(&text),
            Scalar::Bool(_) => None,
        };
        number
            .filter(|number| number.fract() == 0.0 && (0.0..=f64::from(i32::MAX)).contains(number))
            .map(|number| number as u32)
            .ok_or_else(|| D::Error::custom("expected a whole number, zero or more"))
    }
}

impl Read for Bytes {
    /// ProtoJSON allows either alphabet, with or without padding; MIME encoders add line breaks.
    fn read<'de, D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        const ANY_PADDING: GeneralPurpose = GeneralPurpose::new(
            &alphabet::STANDARD,
            GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
        );
        let BorrowedStr(text) = BorrowedStr::deserialize(input)?;
        ANY_PADDING
            .decode(text.as_bytes())
            .or_else(|_| ANY_PADDING.decode(text.replace('-', "+").replace('_', "/").replace(['\r', '\n'], "")))
            .map(Bytes::from)
            .map_err(|error| D::Error::custom(format_args!("file bytes are not base64 ({error})")))
    }
}

impl Read for Timestamp {
    fn read<'de, D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        parse_time(&BorrowedStr::deserialize(input)?.0)
            .ok_or_else(|| D::Error::custom("expected a time like 2026-02-03T04:05:06Z"))
    }

    /// A bad time never loses the task that it is on.
    fn read_optional<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Self>, D::Error> {
        let value = Json::deserialize(input)?;
        Ok(serde_json::from_str(value.as_str()).ok().and_then(|BorrowedStr(text)| parse_time(&text)))
    }
}

/// A time without a zone (fasta2a) counts as UTC.
fn parse_time(text: &str) -> Option<Timestamp> {
    const YEAR_ONE: i64 = -62_135_596_800;
    let without_zone = || Offset::UTC.to_timestamp(text.parse::<DateTime>().ok()?).ok();
    text.parse().ok().or_else(without_zone).filter(|time: &Timestamp| time.as_second() >= YEAR_ONE)
}
