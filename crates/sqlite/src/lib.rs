//! What a server's store and a caller's ledger share of SQLite: opening and migrating a private
//! file, tying its write-ahead log to it, copying it, and the audit's table. Applications use `a2ax` instead.

pub mod audit;
mod copy;
mod open;
mod stamp;
mod wal;

pub use copy::{copy_file, seal};
pub use open::{OpenError, Schema, create_private, empty_log};
pub use stamp::{WriteTransaction, begin_write};
pub use wal::beside;
