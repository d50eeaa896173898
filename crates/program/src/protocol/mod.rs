//! The protocols in which a program talks.

pub(crate) mod json_lines;
pub(crate) mod text;
