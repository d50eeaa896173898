//! What a server's store and a caller's ledger share of SQLite: opening and migrating a private
//! file, and the audit's table. Applications use `a2ax` instead.

pub mod audit;
mod open;

pub use open::{OpenError, Schema, create_private};
