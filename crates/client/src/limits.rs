//! The size limits of a client, and the checks against them.

use a2ax_proto::{
    Artifact, Operation, Task,
    codec::{Bounds, DEFAULT_MAX_DEPTH},
};

use crate::Error;

/// How much a client sends and accepts. Going past a limit on bytes is an [`Error::TooLarge`].
///
/// # Examples
///
/// ```
/// use a2ax_client::{Error, Limits};
///
/// # #[tokio::main(flavor = "current_thread", start_paused = true)]
/// # async fn main() -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
/// # let agent = a2ax_testkit::Script::new().chunk("long ".repeat(1000)).in_process()?;
/// # let builder = agent.client_builder();
/// let client = builder.limits(Limits { max_output: 1024, ..Limits::default() }).build()?;
///
/// let result = client.send("Write at length").await;
/// assert!(matches!(result, Err(Error::TooLarge { limit: 1024, .. })));
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// The bytes of a request, a reply or one event, after decompression. The default is 32 MiB.
    pub max_body: usize,
    /// The bytes of one task's output. A reply that holds whole tasks may be as large as that
    /// needs. The default is 128 MiB.
    pub max_output: usize,
    /// How deep JSON may nest. The default is 128. A reply has 16 levels more, for the task and page around a part.
    pub max_depth: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { max_body: 32 << 20, max_output: 128 << 20, max_depth: DEFAULT_MAX_DEPTH }
    }
}

impl Limits {
    /// How much to read before it is known whether the reply holds a task.
    pub(crate) fn for_reply_to(self, operation: Operation) -> usize {
        use Operation::*;
        match operation {
            CreatePushConfig | GetPushConfig | ListPushConfigs | DeletePushConfig | GetExtendedAgentCard => {
                self.max_body
            }
            // The output in base64, and the request again in the history.
            _ => (self.max_output / 3).saturating_mul(4).saturating_add(self.max_body),
        }
    }

    /// What a server took in a request must still be readable when it comes back in a list of tasks.
    pub(crate) fn reply_bounds(self) -> Bounds {
        Bounds { depth: self.max_depth.saturating_add(16), ..Bounds::for_output(self.max_output) }
    }

    pub(crate) fn card_bounds(self) -> Bounds {
        Bounds { depth: self.max_depth, ..Bounds::for_output(self.max_body) }
    }

    pub(crate) fn check_body(self, what: &'static str, bytes: usize) -> Result<(), Error> {
        if bytes > self.max_body { Err(Error::TooLarge { what, limit: self.max_body }) } else { Ok(()) }
    }

    pub(crate) fn check_output(self, bytes: usize) -> Result<(), Error> {
        if bytes > self.max_output {
            Err(Error::TooLarge { what: crate::error::OUTPUT, limit: self.max_output })
        } else {
            Ok(())
        }
    }

    pub(crate) fn check_task(self, task: &Task) -> Result<(), Error> {
        self.check_output(task.artifacts.iter().map(Artifact::size).sum())
    }
}
