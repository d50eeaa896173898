//! An agent may grant a cancel and still complete the task's stream, with the text so far, as
//! @voltagent/a2a-server 2.0 does. The two can arrive in either order.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;

/// Whether the agent has granted a cancel. It is locked while the agent is being asked.
pub(super) type Granted = Arc<tokio::sync::Mutex<bool>>;

/// The runs that are following a task, by the hub's id for it.
#[derive(Debug, Default)]
pub(super) struct CancelGrants(Mutex<HashMap<String, Granted>>);

/// One run's view of the cancels of its task.
pub(super) struct CancelListener<'a> {
    cancels: &'a CancelGrants,
    task_id: &'a str,
    granted: Granted,
}

impl CancelGrants {
    pub fn listen<'a>(&'a self, task_id: &'a str) -> CancelListener<'a> {
        let granted = Granted::default();
        self.0.lock().insert(task_id.to_owned(), granted.clone());
        CancelListener { cancels: self, task_id, granted }
    }

    /// Where to record the agent's answer. Nobody reads it if no run is following the task.
    pub fn of(&self, task_id: &str) -> Granted {
        self.0.lock().get(task_id).cloned().unwrap_or_default()
    }
}

impl CancelListener<'_> {
    /// Waits for the answer to a cancel that is under way.
    pub async fn was_granted(&self) -> bool {
        *self.granted.lock().await
    }
}

impl Drop for CancelListener<'_> {
    fn drop(&mut self) {
        let mut runs = self.cancels.0.lock();
        // The task's next turn may have begun.
        if runs.get(self.task_id).is_some_and(|granted| Arc::ptr_eq(granted, &self.granted)) {
            runs.remove(self.task_id);
        }
    }
}
