//! A decision as `decision.ts` gives it.

use std::collections::BTreeMap;

use a2ax_proto::{Json, Message, Part, Role, approval::Decision};
use serde::Deserialize;

use crate::{call::parse, failure::Failure};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum Given {
    Approve {
        #[serde(default)]
        parts: Vec<Part>,
        #[serde(default)]
        arguments: BTreeMap<String, Json>,
    },
    Deny {
        reason: String,
    },
    Pay,
    Ask,
}

pub fn read(text: &str) -> Result<Decision, Failure> {
    Ok(match parse("the decision", text)? {
        Given::Approve { parts, arguments } if parts.is_empty() => Decision::Approve { arguments },
        Given::Approve { parts, .. } => Decision::Allow(Message::new(Role::User, parts)),
        Given::Deny { reason } => Decision::Deny(reason),
        Given::Pay => Decision::Pay,
        Given::Ask => Decision::Ask,
    })
}
