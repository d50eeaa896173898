//! How the model meets JSON: one lenient reader for all dialects, and a writer that is told which
//! dialect to use.
//!
//! `#[derive(Deserialize)]` cannot do this job. Keeping unknown fields needs `flatten`, which
//! buffers the body and cannot hold raw JSON.

mod read;
mod write;

pub(crate) use read::{BorrowedStr, Lenient, Read, ReadObject, read_object, read_value};
pub(crate) use write::{Dialect, InDialect, Members, Write, WriteObject};

/// Gives a type its reader. A field reads exactly the JSON names that are listed for it, and null
/// means unset. Members listed after `_` are dropped. All others go to the field after `..`, if any.
///
/// List a name's snake_case form too, which ProtoJSON allows.
macro_rules! reads {
    ($type:ty, $what:literal {
        $($field:ident: $($name:literal)|+,)* $(_: $($dropped:literal)|+,)? $(..$extra:ident)?
    }) => {
        impl $crate::wire::ReadObject for $type {
            const WHAT: &'static str = $what;

            fn knows(_key: &str) -> bool {
                $($(_key == $name ||)+)* false
            }

            fn read_member<'de, A: serde::de::MapAccess<'de>>(
                &mut self,
                key: &str,
                map: &mut A,
            ) -> Result<(), A::Error> {
                $(if $(key == $name)||+ {
                    return $crate::wire::read_value(map, &mut self.$field);
                })*
                let _unknown: $crate::Json = map.next_value()?;
                $(if $(key == $dropped)||+ {
                    return Ok(());
                })?
                $(self.$extra.insert(key, _unknown);)?
                Ok(())
            }
        }
    };
}

/// Gives a type a reader and a writer, for objects that are the same in every dialect. A field
/// is written under its first name: when it is set, or always if it is marked `required`.
macro_rules! object {
    ($type:ty, $what:literal {
        $($field:ident: $name:literal $(| $alias:literal)* $(=> $always:ident)?,)* ..$extra:ident
    }) => {
        $crate::wire::reads!($type, $what { $($field: $name $(| $alias)*,)* ..$extra });

        impl $crate::wire::WriteObject for $type {
            fn write_members<M: serde::ser::SerializeMap>(
                &self,
                out: &mut $crate::wire::Members<M>,
            ) -> Result<(), M::Error> {
                $($crate::wire::object!(@write out $($always)?, $name, &self.$field);)*
                out.extra(&self.$extra)
            }
        }
    };
    (@write $out:ident required, $name:literal, $value:expr) => { $out.required($name, $value)? };
    (@write $out:ident, $name:literal, $value:expr) => { $out.optional($name, $value)? };
}

/// Gives a type a reader that goes through a flat struct of every dialect's members.
macro_rules! reads_through {
    ($type:ty, $members:ty) => {
        impl $crate::wire::Read for $type {
            fn read<'de, D: serde::Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
                let members: $members = $crate::wire::read_object(input)?;
                Self::try_from(members).map_err(serde::de::Error::custom)
            }
        }
    };
}

/// Lets `serde` read these types in any dialect and write them as A2A 1.0.
macro_rules! serde_as_v1 {
    ($($type:ty),+ $(,)?) => {$(
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
                $crate::wire::Write::write(self, $crate::wire::Dialect::V1, out)
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
                $crate::wire::Read::read(input)
            }
        }
    )+};
}

pub(crate) use {object, reads, reads_through, serde_as_v1};
