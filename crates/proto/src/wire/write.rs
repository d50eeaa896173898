//! The strict writer: its traits, and how it writes scalars and lists.

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use jiff::{Timestamp, fmt::temporal::DateTimePrinter};
use serde::{Serialize, Serializer, ser::SerializeMap};

use crate::{Fields, Json};

/// The three JSON shapes of A2A.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Dialect {
    /// 1.0, on either JSON binding.
    V1,
    /// 0.3 over JSON-RPC: objects tagged with `kind`, lower-case enums.
    Rpc03,
    /// 0.3 over HTTP+JSON: the ProtoJSON of that version's gRPC messages.
    Rest03,
}

/// A value that can be written in any dialect.
pub(crate) trait Write {
    fn write<S: Serializer>(&self, dialect: Dialect, out: S) -> Result<S::Ok, S::Error>;

    /// Whether an optional field with this value is left out.
    fn is_unset(&self) -> bool {
        false
    }
}

/// An object that is written member by member.
pub(crate) trait WriteObject {
    fn write_members<M: SerializeMap>(&self, out: &mut Members<M>) -> Result<(), M::Error>;
}

/// Adapts [`Write`] to `serde`.
pub(crate) struct InDialect<'a, T: ?Sized>(pub Dialect, pub &'a T);

impl<T: Write + ?Sized> Serialize for InDialect<'_, T> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        self.1.write(self.0, out)
    }
}

/// An object being written.
pub(crate) struct Members<M> {
    pub dialect: Dialect,
    map: M,
}

impl<M: SerializeMap> Members<M> {
    pub fn required<T: Write + ?Sized>(&mut self, key: &str, value: &T) -> Result<(), M::Error> {
        self.map.serialize_entry(key, &InDialect(self.dialect, value))
    }

    pub fn optional<T: Write + ?Sized>(&mut self, key: &str, value: &T) -> Result<(), M::Error> {
        if value.is_unset() { Ok(()) } else { self.required(key, value) }
    }

    /// Writes the tag that only 0.3 JSON-RPC has.
    pub fn kind(&mut self, kind: &str) -> Result<(), M::Error> {
        if self.dialect == Dialect::Rpc03 { self.required("kind", kind) } else { Ok(()) }
    }

    /// Writes one case of a union: under its name, or bare in 0.3 JSON-RPC.
    pub fn payload<T: WriteObject>(&mut self, name: &str, value: &T) -> Result<(), M::Error> {
        if self.dialect == Dialect::Rpc03 { value.write_members(self) } else { self.required(name, value) }
    }

    pub fn extra(&mut self, fields: &Fields) -> Result<(), M::Error> {
        for (key, value) in fields.iter() {
            self.map.serialize_entry(key, value)?;
        }
        Ok(())
    }
}

impl<T: WriteObject> Write for T {
    fn write<S: Serializer>(&self, dialect: Dialect, out: S) -> Result<S::Ok, S::Error> {
        let mut members = Members { dialect, map: out.serialize_map(None)? };
        self.write_members(&mut members)?;
        members.map.end()
    }
}

/// An object with one member.
impl<T: Write + ?Sized> WriteObject for (&str, &T) {
    fn write_members<M: SerializeMap>(&self, out: &mut Members<M>) -> Result<(), M::Error> {
        out.required(self.0, self.1)
    }
}

impl<T: Write> Write for Option<T> {
    fn write<S: Serializer>(&self, dialect: Dialect, out: S) -> Result<S::Ok, S::Error> {
        self.as_ref().map(|value| InDialect(dialect, value)).serialize(out)
    }

    fn is_unset(&self) -> bool {
        self.is_none()
    }
}

impl<T: Write> Write for [T] {
    fn write<S: Serializer>(&self, dialect: Dialect, out: S) -> Result<S::Ok, S::Error> {
        out.collect_seq(self.iter().map(|item| InDialect(dialect, item)))
    }

    fn is_unset(&self) -> bool {
        self.is_empty()
    }
}

impl<T: Write> Write for Vec<T> {
    fn write<S: Serializer>(&self, dialect: Dialect, out: S) -> Result<S::Ok, S::Error> {
        self.as_slice().write(dialect, out)
    }

    fn is_unset(&self) -> bool {
        self.is_empty()
    }
}

impl<T: Write> Write for BTreeMap<String, T> {
    fn write<S: Serializer>(&self, dialect: Dialect, out: S) -> Result<S::Ok, S::Error> {
        out.collect_map(self.iter().map(|(key, item)| (key, InDialect(dialect, item))))
    }

    fn is_unset(&self) -> bool {
        self.is_empty()
    }
}

impl Write for Bytes {
    fn write<S: Serializer>(&self, _: Dialect, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_str(&BASE64_STANDARD.encode(self))
    }
}

impl Write for Timestamp {
    /// Three, six or nine digits of fraction, as ProtoJSON asks.
    fn write<S: Serializer>(&self, _: Dialect, out: S) -> Result<S::Ok, S::Error> {
        let digits = match self.subsec_nanosecond() {
            nanos if nanos % 1_000_000 == 0 => 3,
            nanos if nanos % 1_000 == 0 => 6,
            _ => 9,
        };
        // `collect_str` would escape each of its many pieces apart.
        out.serialize_str(&DateTimePrinter::new().precision(Some(digits)).timestamp_to_string(self))
    }
}

macro_rules! writes_as_itself {
    ($($type:ty: $is_unset:expr,)+) => {$(
        impl Write for $type {
            fn write<S: Serializer>(&self, _: Dialect, out: S) -> Result<S::Ok, S::Error> {
                self.serialize(out)
            }

            fn is_unset(&self) -> bool {
                $is_unset(self)
            }
        }
    )+};
}

writes_as_itself! {
    str: str::is_empty,
    String: String::is_empty,
    Fields: Fields::is_empty,
    bool: |value: &bool| !*value,
    u32: |value: &u32| *value == 0,
    Json: |_| false,
}
