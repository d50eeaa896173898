//! What a client reports when it works around a fault.

use std::{fmt, time::Duration};

use a2ax_proto::Version;

use crate::Error;

/// Something that the client worked around. The call goes on.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Notice {
    /// The card's address is of no use from here.
    Rebased {
        /// What the card says.
        stated: String,
        /// What is used instead.
        used: String,
    },
    /// The card was found only at the host's root, and does not list the address that was given.
    CardFromOrigin {
        /// The agent that the card describes.
        name: String,
    },
    /// The card does not list the version that was asked for.
    VersionNotListed(Version),
    /// The agent speaks another version than its card claims.
    VersionSwitched {
        /// What the card claims.
        claimed: Version,
        /// What is used from now on.
        used: Version,
    },
    /// The interface in use could not be called, and another one of the card's could.
    InterfaceSwitched {
        /// Why the first failed.
        error: Error,
        /// The binding, version and address that are used from now on.
        used: String,
    },
    /// A call failed and will be made again.
    Retrying {
        /// The number of the try that failed, from 1.
        attempt: u32,
        /// The wait before the next.
        delay: Duration,
        /// Why it failed.
        error: Error,
    },
    /// A task's stream ended early, so the task is being read to catch up.
    StreamDropped {
        /// The task.
        task_id: String,
    },
    /// A task's stream is live again.
    Resubscribed {
        /// The task.
        task_id: String,
    },
    /// A task's stream cannot be resumed safely, so the task is polled from now on.
    Polling {
        /// The task.
        task_id: String,
    },
    /// A reply began a new task rather than resuming the one that it answered.
    NewTask {
        /// The task that was answered.
        answered: String,
        /// The task that is followed instead.
        started: String,
    },
    /// The agent replaced an artifact with less than it had sent.
    Shrunk {
        /// The artifact.
        artifact_id: String,
    },
    /// The agent streamed this many messages in place of one. They were joined.
    JoinedMessages(usize),
    /// The agent reports a state that a2ax does not know, and cannot tell to be final.
    UnknownState,
    /// A file from an unrecognized 0.3 HTTP+JSON agent is itself base64 text. It is left as it is.
    MaybeEncodedTwice,
}

impl Notice {
    /// Whether it is part of recovering from a passing fault, rather than news about the agent.
    pub fn is_routine(&self) -> bool {
        matches!(
            self,
            Self::Retrying { .. } | Self::StreamDropped { .. } | Self::Resubscribed { .. } | Self::Polling { .. }
        )
    }
}

impl fmt::Display for Notice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rebased { stated, used } => {
                write!(f, "the card's address {stated:?} cannot be used from here; using {used}")
            }
            Self::CardFromOrigin { name } => write!(f, "no card under that path; using the host's own, for {name:?}"),
            Self::VersionNotListed(version) => write!(f, "the card does not list A2A {version}; trying it anyway"),
            Self::VersionSwitched { claimed, used } => {
                write!(f, "the agent does not speak A2A {claimed}; using {used}")
            }
            Self::InterfaceSwitched { error, used } => write!(f, "{error}; using {used}"),
            Self::Retrying { delay, error, .. } => write!(f, "{error}; trying again in {delay:.1?}"),
            Self::StreamDropped { task_id } => write!(f, "the stream of task {task_id} ended early; catching up"),
            Self::Resubscribed { task_id } => write!(f, "streaming task {task_id}"),
            Self::Polling { task_id } => write!(f, "polling task {task_id}"),
            Self::NewTask { answered, started } => {
                write!(f, "the reply to task {answered} started task {started}; following it")
            }
            Self::Shrunk { artifact_id } => {
                write!(f, "the agent replaced artifact {artifact_id:?} with less than it had sent")
            }
            Self::JoinedMessages(count) => {
                write!(f, "the agent streamed {count} messages in place of one; joined them")
            }
            Self::UnknownState => f.write_str("the task is in a state that a2ax does not know; still waiting"),
            Self::MaybeEncodedTwice => f.write_str(
                "a file holds base64 text, so the agent may have encoded it twice; JSON-RPC has no such doubt",
            ),
        }
    }
}
