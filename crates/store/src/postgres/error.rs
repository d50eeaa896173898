//! How a statement fails, and how much of Postgres's errors is shown.

use std::{error::Error as _, fmt};

use tokio_postgres::error::{Severity, SqlState};

use crate::{Cause, Error};

/// Why a statement has no result, by how far it got.
#[derive(Debug)]
pub(super) enum StatementError {
    /// It was never sent.
    NotSent(Cause),
    /// The database rolled it back.
    RolledBack(SqlState, Cause),
    /// The connection broke or went silent, so it may have committed.
    Interrupted(Cause),
}

/// A wait for the database that timed out.
#[derive(Debug, thiserror::Error)]
pub(super) enum Silence {
    #[error("no connection to the database came in time")]
    NoConnection,
    #[error("the database did not answer in time")]
    NoAnswer,
}

impl StatementError {
    /// Whether the database said nothing at all.
    pub fn is_silence(&self) -> bool {
        matches!(self, Self::NotSent(cause) | Self::Interrupted(cause) if cause.is::<Silence>())
    }

    pub fn into_cause(self) -> Cause {
        match self {
            Self::NotSent(cause) | Self::RolledBack(_, cause) | Self::Interrupted(cause) => cause,
        }
    }

    /// Whether the statement only lost a race with another replica's, and can be run again at once.
    pub fn lost_a_race(&self) -> bool {
        const RACES: [SqlState; 3] =
            [SqlState::T_R_DEADLOCK_DETECTED, SqlState::T_R_SERIALIZATION_FAILURE, SqlState::UNIQUE_VIOLATION];
        matches!(self, Self::RolledBack(code, _) if RACES.contains(code))
    }

    /// Whether the database refused the statement. It did not if it is away, if the connection leads
    /// to a standby during a failover, if it was too busy, or if the statement lost a race.
    pub fn is_refusal(&self) -> bool {
        const PASSING: [SqlState; 4] = [
            SqlState::READ_ONLY_SQL_TRANSACTION,
            SqlState::QUERY_CANCELED,
            SqlState::LOCK_NOT_AVAILABLE,
            SqlState::OUT_OF_MEMORY,
        ];
        match self {
            Self::RolledBack(code, _) => !PASSING.contains(code) && !self.lost_a_race(),
            Self::NotSent(_) | Self::Interrupted(_) => false,
        }
    }
}

impl From<tokio_postgres::Error> for StatementError {
    fn from(error: tokio_postgres::Error) -> Self {
        // A pooler that has lost the database reports a connection exception, which is class 08.
        let rollback = error
            .as_db_error()
            .filter(|db| db.parsed_severity() == Some(Severity::Error) && !db.code().code().starts_with("08"))
            .map(|db| db.code().clone());
        let cause = Cause::new(Redacted(error));
        match rollback {
            Some(code) => Self::RolledBack(code, cause),
            None => Self::Interrupted(cause),
        }
    }
}

impl From<StatementError> for Error {
    fn from(error: StatementError) -> Self {
        match error {
            StatementError::RolledBack(SqlState::DISK_FULL, _) => Self::Full,
            other => Self::Failed(other.into_cause()),
        }
    }
}

impl From<tokio_postgres::Error> for Error {
    fn from(error: tokio_postgres::Error) -> Self {
        StatementError::from(error).into()
    }
}

/// An error of the driver's. Of one that the database sent, it shows only the message, because the
/// details may quote a caller's data.
pub(super) struct Redacted(pub tokio_postgres::Error);

impl fmt::Display for Redacted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.0.as_db_error(), self.0.source()) {
            (Some(db), _) => f.write_str(db.message()),
            (None, Some(source)) => write!(f, "{}: {source}", self.0),
            (None, None) => write!(f, "{}", self.0),
        }
    }
}

impl fmt::Debug for Redacted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Redacted {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        if self.0.as_db_error().is_some() { None } else { self.0.source() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_timeout_is_not_a_refusal_and_a_missing_privilege_is() {
        let rolled_back = |code| StatementError::RolledBack(code, Cause::new(fmt::Error));
        assert!(!rolled_back(SqlState::QUERY_CANCELED).is_refusal());
        assert!(!rolled_back(SqlState::LOCK_NOT_AVAILABLE).is_refusal());
        assert!(rolled_back(SqlState::INSUFFICIENT_PRIVILEGE).is_refusal());
    }
}
