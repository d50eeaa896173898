//! A reply's result as JSON, which JSON-RPC and HTTP+JSON share.

use serde::Serializer;

use super::{Codec, Malformed, ReplyError, jsonrpc};
use crate::{
    Event, Fields, Json, Operation, PushConfig, PushConfigPage, Response,
    wire::{Dialect, Write},
};

pub(super) struct ResultBody<'a> {
    pub operation: Operation,
    pub response: &'a Response,
}

impl Write for ResultBody<'_> {
    fn write<S: Serializer>(&self, dialect: Dialect, out: S) -> Result<S::Ok, S::Error> {
        let wrapped = self.operation == Operation::SendMessage && dialect != Dialect::Rpc03;
        match self.response {
            Response::Task(task) if wrapped => ("task", task).write(dialect, out),
            Response::Message(message) if wrapped => ("message", message).write(dialect, out),
            Response::Task(task) => task.write(dialect, out),
            Response::Message(message) => message.write(dialect, out),
            Response::Tasks(page) => page.write(dialect, out),
            Response::PushConfig(config) => config.write(dialect, out),
            Response::PushConfigs(page) if dialect == Dialect::Rpc03 => page.configs.write(dialect, out),
            Response::PushConfigs(page) => page.write(dialect, out),
            Response::Card(card) => card.write(dialect, out),
            Response::Empty if dialect == Dialect::Rpc03 => out.serialize_unit(),
            Response::Empty => Fields::default().write(dialect, out),
        }
    }
}

pub(super) fn decode(
    codec: Codec,
    operation: Operation,
    body: &[u8],
    max_depth: usize,
) -> Result<Response, ReplyError> {
    let unexpected = |what: &str| Err(Malformed::Shape(format!("{what} in answer to {operation}")).into());
    Ok(match operation {
        Operation::ListTasks => Response::Tasks(codec.decode_result(body, max_depth)?),
        Operation::CreatePushConfig | Operation::GetPushConfig => {
            match codec.decode_result::<PushConfig>(body, max_depth)? {
                config if config.url.is_empty() => return unexpected("a config without a URL"),
                config => Response::PushConfig(config),
            }
        }
        Operation::ListPushConfigs if codec.dialect() == Dialect::Rpc03 => Response::PushConfigs(PushConfigPage {
            configs: codec.decode_result(body, max_depth)?,
            next_page_token: None,
        }),
        Operation::ListPushConfigs => Response::PushConfigs(codec.decode_result(body, max_depth)?),
        Operation::DeletePushConfig => {
            // The result is null, `{}`, absent (a2a-sdk 0.3), or no body at all (@a2a-js/sdk).
            if matches!(codec, Codec::JsonRpc(_)) {
                jsonrpc::decode_result::<Json>(body, max_depth)?;
            } else if !body.is_empty() {
                codec.decode_result::<Json>(body, max_depth)?;
            }
            Response::Empty
        }
        Operation::GetExtendedAgentCard => Response::Card(Box::new(codec.decode_result(body, max_depth)?)),
        // Gateways and fasta2a wrap tasks that should be bare and the reverse, so take either.
        _ => match codec.decode_result(body, max_depth)? {
            Event::Task(task) => Response::Task(task),
            Event::Message(message) if operation == Operation::SendMessage => Response::Message(message),
            Event::Message(_) => return unexpected("a message"),
            Event::Status(_) | Event::Artifact(_) => return unexpected("an update"),
        },
    })
}
