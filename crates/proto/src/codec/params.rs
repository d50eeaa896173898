//! A request's parameters as JSON, which JSON-RPC and HTTP+JSON share.

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, de::DeserializeSeed, ser::SerializeMap};

use super::{Call, Codec};
use crate::{
    CancelTask, Fields, GetTask, Json, ListPushConfigs, ListTasks, Message, Operation, ProtocolError, PushConfig,
    PushConfigId, Request, SendConfiguration, SendMessage, TaskState,
    model::PushTarget,
    wire::{Dialect, Lenient, Members, Read, WriteObject, reads},
};

/// The parameters of all operations, as read.
#[derive(Default)]
pub(super) struct Params {
    pub tenant: Option<String>,
    pub id: Option<String>,
    pub task_id: Option<String>,
    push_notification_config_id: Option<String>,
    message: Option<Message>,
    configuration: Option<Configuration>,
    metadata: Fields,
    history_length: Option<u32>,
    context_id: Option<String>,
    status: Option<Json>,
    status_timestamp_after: Option<StrictTimestamp>,
    page_size: Option<u32>,
    page_token: Option<String>,
    include_artifacts: bool,
    extra: Fields,
    push: Option<PushConfig>,
}

reads!(Params, "an object of parameters" {
    tenant: "tenant",
    id: "id",
    task_id: "taskId" | "task_id",
    push_notification_config_id: "pushNotificationConfigId" | "push_notification_config_id",
    message: "message" | "request",
    configuration: "configuration",
    metadata: "metadata",
    history_length: "historyLength" | "history_length",
    context_id: "contextId" | "context_id",
    status: "status",
    status_timestamp_after: "statusTimestampAfter" | "status_timestamp_after",
    page_size: "pageSize" | "page_size",
    page_token: "pageToken" | "page_token",
    include_artifacts: "includeArtifacts" | "include_artifacts",
    ..extra
});

/// A time that must be valid: ignoring a bad filter would give a wrong list.
struct StrictTimestamp(Timestamp);

impl Read for StrictTimestamp {
    fn read<'de, D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Timestamp::read(input).map(Self)
    }
}

#[derive(Default)]
struct Configuration {
    accepted_output_modes: Vec<String>,
    task_push_notification_config: Option<PushConfig>,
    history_length: Option<u32>,
    return_immediately: Option<bool>,
    blocking: Option<bool>,
    extra: Fields,
}

reads!(Configuration, "a send configuration" {
    accepted_output_modes: "acceptedOutputModes" | "accepted_output_modes",
    task_push_notification_config: "taskPushNotificationConfig" | "task_push_notification_config"
        | "pushNotificationConfig" | "pushNotification" | "push_notification_config" | "push_notification",
    history_length: "historyLength" | "history_length",
    return_immediately: "returnImmediately" | "return_immediately",
    blocking: "blocking",
    ..extra
});

/// Reads the parameters of one operation.
pub(super) struct ParamsOf(pub Operation);

impl<'de> DeserializeSeed<'de> for ParamsOf {
    type Value = Params;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<Params, D::Error> {
        if self.0 != Operation::CreatePushConfig {
            return Ok(Option::deserialize(input)?.map(|Lenient(params)| params).unwrap_or_default());
        }
        let mut push = PushConfig::read(input)?;
        let tenant = push.extra.remove("tenant").and_then(|tenant| tenant.parse().ok());
        Ok(Params { tenant: tenant.filter(|name: &String| !name.is_empty()), push: Some(push), ..Params::default() })
    }
}

impl Params {
    pub fn into_call(mut self, codec: Codec, operation: Operation) -> Result<Call, ProtocolError> {
        let tenant = self.tenant.take();
        let mut request = self.into_request(codec.dialect(), operation)?;
        codec.unwrap_03_data(|visit| request.for_each_part(&mut |part| visit(part)));
        Ok(Call { tenant, request })
    }

    fn into_request(self, dialect: Dialect, operation: Operation) -> Result<Request, ProtocolError> {
        let Self { history_length, page_size, .. } = self;
        Ok(match operation {
            Operation::SendMessage => Request::SendMessage(self.into_send(dialect)?),
            Operation::SendStreamingMessage => Request::SendStreamingMessage(self.into_send(dialect)?),
            Operation::GetTask => {
                Request::GetTask(GetTask { id: required(self.task_id.or(self.id), "id")?, history_length })
            }
            Operation::ListTasks => Request::ListTasks(ListTasks {
                context_id: self.context_id,
                status: self.status.map(|status| state_filter(&status)).transpose()?.flatten(),
                status_timestamp_after: self.status_timestamp_after.map(|StrictTimestamp(time)| time),
                page_size,
                page_token: self.page_token,
                history_length,
                include_artifacts: self.include_artifacts,
            }),
            Operation::CancelTask => Request::CancelTask(CancelTask {
                id: required(self.task_id.or(self.id), "id")?,
                metadata: self.metadata,
            }),
            Operation::SubscribeToTask => Request::SubscribeToTask(required(self.task_id.or(self.id), "id")?),
            Operation::CreatePushConfig => {
                let mut config = required(self.push, "the config")?;
                config.task_id = Some(required(self.task_id.or(config.task_id), "taskId")?);
                Request::CreatePushConfig(config)
            }
            Operation::GetPushConfig => Request::GetPushConfig(self.into_config_id(dialect)?),
            Operation::DeletePushConfig => Request::DeletePushConfig(self.into_config_id(dialect)?),
            Operation::ListPushConfigs => Request::ListPushConfigs(ListPushConfigs {
                task_id: required(self.task_id.or(self.id), "taskId")?,
                page_size: page_size.filter(|size| *size > 0),
                page_token: self.page_token,
            }),
            Operation::GetExtendedAgentCard => Request::GetExtendedAgentCard,
        })
    }

    fn into_send(self, dialect: Dialect) -> Result<SendMessage, ProtocolError> {
        // ProtoJSON leaves out `blocking: false`, so in 0.3 HTTP+JSON its absence means "don't".
        let blocks_unless_told = dialect != Dialect::Rest03 || self.configuration.is_none();
        let given = self.configuration.unwrap_or_default();
        let configuration = SendConfiguration {
            accepted_output_modes: given.accepted_output_modes,
            push: given.task_push_notification_config,
            history_length: given.history_length,
            return_immediately: given.return_immediately.unwrap_or(!given.blocking.unwrap_or(blocks_unless_told)),
            extra: given.extra,
        };
        Ok(SendMessage {
            message: required(self.message, "message")?,
            configuration,
            metadata: self.metadata,
            extra: self.extra,
        })
    }

    fn into_config_id(self, dialect: Dialect) -> Result<PushConfigId, ProtocolError> {
        if dialect == Dialect::Rpc03 {
            // 0.3 lets a caller leave the config unnamed; its SDKs then use the task's id.
            let task_id = required(self.id, "id")?;
            return Ok(PushConfigId {
                id: self.push_notification_config_id.unwrap_or_else(|| task_id.clone()),
                task_id,
            });
        }
        Ok(PushConfigId { task_id: required(self.task_id, "taskId")?, id: required(self.id, "id")? })
    }
}

pub(super) fn required<T>(value: Option<T>, name: &str) -> Result<T, ProtocolError> {
    value.ok_or_else(|| ProtocolError::invalid_params(format!("{name} is missing")))
}

fn state_filter(status: &Json) -> Result<Option<TaskState>, ProtocolError> {
    let text = status.as_str().trim_matches('"');
    if text.is_empty() || text == TaskState::Unspecified.wire_name() {
        return Ok(None);
    }
    let state = text.parse().ok().and_then(TaskState::from_number).map_or_else(|| text.parse(), Ok);
    let state = state.map_err(|error| ProtocolError::invalid_params(format!("status: {error}")))?;
    Ok(Some(state).filter(|state| *state != TaskState::Unspecified))
}

/// A request's parameters, to write. HTTP+JSON carries the ids and the tenant in the path.
pub(super) struct RequestParams<'a> {
    pub request: &'a Request,
    pub tenant: Option<&'a str>,
    pub with_ids: bool,
}

impl WriteObject for RequestParams<'_> {
    fn write_members<M: SerializeMap>(&self, out: &mut Members<M>) -> Result<(), M::Error> {
        out.optional("tenant", self.tenant.unwrap_or_default())?;
        if self.with_ids {
            self.write_ids(out)?;
        }
        match self.request {
            Request::SendMessage(send) | Request::SendStreamingMessage(send) => {
                out.required("message", &send.message)?;
                if out.dialect != Dialect::V1 || send.configuration != SendConfiguration::default() {
                    out.required("configuration", &send.configuration)?;
                }
                out.optional("metadata", &send.metadata)?;
                out.extra(&send.extra)
            }
            Request::GetTask(get) => out.optional("historyLength", &get.history_length),
            Request::ListTasks(list) => {
                out.optional("contextId", &list.context_id)?;
                out.optional("status", &list.status)?;
                out.optional("statusTimestampAfter", &list.status_timestamp_after)?;
                out.optional("pageSize", &list.page_size)?;
                out.optional("pageToken", &list.page_token)?;
                out.optional("historyLength", &list.history_length)?;
                out.optional("includeArtifacts", &list.include_artifacts)
            }
            Request::CancelTask(cancel) => out.optional("metadata", &cancel.metadata),
            // The spec's body is the config alone, but a2a-sdk 0.3 reads only the whole request.
            Request::CreatePushConfig(config) if out.dialect == Dialect::Rest03 => {
                out.required("parent", &format!("tasks/{}", config.task_id.as_deref().unwrap_or_default()))?;
                out.optional("configId", &config.id)?;
                out.required("config", config)
            }
            Request::CreatePushConfig(config) => config.write_members(out),
            Request::ListPushConfigs(list) => {
                out.optional("pageSize", &list.page_size)?;
                out.optional("pageToken", &list.page_token)
            }
            _ => Ok(()),
        }
    }
}

impl RequestParams<'_> {
    fn write_ids<M: SerializeMap>(&self, out: &mut Members<M>) -> Result<(), M::Error> {
        let (task_key, config_key) = match out.dialect {
            Dialect::V1 => ("taskId", "id"),
            _ => ("id", "pushNotificationConfigId"),
        };
        match self.request {
            Request::GetTask(GetTask { id, .. })
            | Request::CancelTask(CancelTask { id, .. })
            | Request::SubscribeToTask(id) => out.required("id", id),
            Request::GetPushConfig(config) | Request::DeletePushConfig(config) => {
                out.required(task_key, &config.task_id)?;
                out.required(config_key, &config.id)
            }
            Request::ListPushConfigs(list) => out.required(task_key, &list.task_id),
            _ => Ok(()),
        }
    }
}

impl WriteObject for SendConfiguration {
    fn write_members<M: SerializeMap>(&self, out: &mut Members<M>) -> Result<(), M::Error> {
        let webhook = self.push.as_ref().map(PushTarget);
        if out.dialect == Dialect::V1 {
            out.optional("acceptedOutputModes", &self.accepted_output_modes)?;
            out.optional("taskPushNotificationConfig", &self.push)?;
            out.optional("returnImmediately", &self.return_immediately)?;
        } else {
            // fasta2a 0.6 fails without the list, and 0.3 agents disagree on whether to block.
            out.required("acceptedOutputModes", &self.accepted_output_modes)?;
            let key = if out.dialect == Dialect::Rest03 { "pushNotification" } else { "pushNotificationConfig" };
            out.optional(key, &webhook)?;
            out.required("blocking", &!self.return_immediately)?;
        }
        out.optional("historyLength", &self.history_length)?;
        out.extra(&self.extra)
    }
}
