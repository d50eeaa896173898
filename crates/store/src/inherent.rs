//! The few methods that tests in other crates call on a backend without importing their traits.

use crate::{Error, Leases, Memory, Snapshot, TaskKey, TaskLog};

#[doc(hidden)]
impl Memory {
    pub async fn load(&self, task: &TaskKey) -> Result<Option<Snapshot>, Error> {
        TaskLog::load(self, task).await
    }

    pub async fn hand_over(&self) -> Result<(), Error> {
        Leases::hand_over(self).await
    }
}

#[cfg(feature = "sqlite")]
#[doc(hidden)]
impl crate::Sqlite {
    pub async fn load(&self, task: &TaskKey) -> Result<Option<Snapshot>, Error> {
        TaskLog::load(self, task).await
    }
}

#[cfg(feature = "postgres")]
#[doc(hidden)]
impl crate::Postgres {
    pub async fn read(&self, task: &TaskKey, after: crate::Seq) -> Result<Option<crate::Batch>, Error> {
        TaskLog::read(self, task, after).await
    }

    pub async fn list(&self, scope: &crate::Scope, query: crate::Query) -> Result<crate::Page, Error> {
        crate::TaskIndex::list(self, scope, query).await
    }
}
