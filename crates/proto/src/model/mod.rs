//! The A2A 1.0 data model. Each type keeps the fields that it does not know in `extra`.

mod any_event;
mod artifact;
mod event;
mod message;
mod part;
mod part_json;
mod push;
mod state;
mod task;

pub use artifact::{Artifact, Artifacts};
pub use event::{ArtifactUpdate, Event, StatusUpdate};
pub use message::{Message, Role};
pub use part::{Content, Part};
pub(crate) use push::PushTarget;
pub use push::{PushAuthentication, PushConfig};
pub use state::TaskState;
pub use task::{Task, TaskStatus};

crate::wire::serde_as_v1!(
    Artifact,
    ArtifactUpdate,
    Event,
    Message,
    Part,
    PushConfig,
    Role,
    StatusUpdate,
    Task,
    TaskState,
    TaskStatus,
);
