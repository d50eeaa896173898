//! Each operation's request and response messages.

use a2a_pb::{self as pb, stream_response::Payload};

use super::{
    SERVICE_PATH,
    model::{Protobuf, all_from_pb, all_to_pb, non_empty, or_empty, time_from_pb, time_to_pb},
    put_frame, read_reply, read_request,
    value::{cannot_carry, from_struct, to_struct},
};
use crate::{
    AgentCard, CancelTask, ErrorKind, Event, Fields, GetTask, Json, ListPushConfigs, ListTasks, Message, Operation,
    ProtocolError, PushConfig, PushConfigId, PushConfigPage, Request, Response, SendConfiguration, SendMessage, Task,
    TaskPage, TaskState,
    codec::{Call, Malformed, WireRequest, params::required},
};

pub(in crate::codec) fn encode_request(tenant: Option<&str>, request: &Request) -> Result<WireRequest, ProtocolError> {
    let tenant = tenant.unwrap_or_default().to_owned();
    let task_id = request.task_id().unwrap_or_default().to_owned();
    let mut body = Vec::new();
    let out = &mut body;
    match request {
        Request::SendMessage(send) | Request::SendStreamingMessage(send) => put_frame(&send_to_pb(tenant, send)?, out),
        Request::GetTask(get) => {
            put_frame(&pb::GetTaskRequest { tenant, id: task_id, history_length: get.history_length.map(signed) }, out)
        }
        Request::ListTasks(list) => put_frame(&list_to_pb(tenant, list), out),
        Request::CancelTask(cancel) => {
            put_frame(&pb::CancelTaskRequest { tenant, id: task_id, metadata: to_struct(&cancel.metadata)? }, out)
        }
        Request::SubscribeToTask(_) => put_frame(&pb::SubscribeToTaskRequest { tenant, id: task_id }, out),
        Request::CreatePushConfig(config) => {
            put_frame(&pb::TaskPushNotificationConfig { tenant, ..config.to_pb()? }, out)
        }
        // Protobuf's messages for a get and a delete have the same fields, so one type serves both.
        Request::GetPushConfig(config) | Request::DeletePushConfig(config) => {
            put_frame(&pb::GetTaskPushNotificationConfigRequest { tenant, task_id, id: config.id.clone() }, out)
        }
        Request::ListPushConfigs(list) => {
            let page_size = list.page_size.map_or(0, signed);
            let page_token = or_empty(&list.page_token);
            put_frame(&pb::ListTaskPushNotificationConfigsRequest { tenant, task_id, page_size, page_token }, out)
        }
        Request::GetExtendedAgentCard => put_frame(&pb::GetExtendedAgentCardRequest { tenant }, out),
    }?;
    let path = format!("{SERVICE_PATH}{}", request.operation());
    Ok(WireRequest { method: http::Method::POST, path, query: String::new(), body })
}

/// Reads the content of a request's frame.
pub fn decode_request(operation: Operation, bytes: &[u8]) -> Result<Call, ProtocolError> {
    let id = |id: String, name| required(non_empty(id), name);
    let (tenant, request) = match operation {
        Operation::SendMessage => {
            let (tenant, send) = send_from_pb(read_request(bytes)?)?;
            (tenant, Request::SendMessage(send))
        }
        Operation::SendStreamingMessage => {
            let (tenant, send) = send_from_pb(read_request(bytes)?)?;
            (tenant, Request::SendStreamingMessage(send))
        }
        Operation::GetTask => {
            let decoded: pb::GetTaskRequest = read_request(bytes)?;
            let history_length = unsigned(decoded.history_length, "history_length")?;
            (decoded.tenant, Request::GetTask(GetTask { id: id(decoded.id, "id")?, history_length }))
        }
        Operation::ListTasks => list_from_pb(read_request(bytes)?)?,
        Operation::CancelTask => {
            let decoded: pb::CancelTaskRequest = read_request(bytes)?;
            (
                decoded.tenant,
                Request::CancelTask(CancelTask { id: id(decoded.id, "id")?, metadata: from_struct(decoded.metadata) }),
            )
        }
        Operation::SubscribeToTask => {
            let decoded: pb::SubscribeToTaskRequest = read_request(bytes)?;
            (decoded.tenant, Request::SubscribeToTask(id(decoded.id, "id")?))
        }
        Operation::CreatePushConfig => {
            let decoded: pb::TaskPushNotificationConfig = read_request(bytes)?;
            id(decoded.task_id.clone(), "task_id")?;
            (decoded.tenant.clone(), Request::CreatePushConfig(PushConfig::from_pb(decoded)))
        }
        Operation::GetPushConfig | Operation::DeletePushConfig => {
            let decoded: pb::GetTaskPushNotificationConfigRequest = read_request(bytes)?;
            let config = PushConfigId { task_id: id(decoded.task_id, "task_id")?, id: id(decoded.id, "id")? };
            let request =
                if operation == Operation::GetPushConfig { Request::GetPushConfig } else { Request::DeletePushConfig };
            (decoded.tenant, request(config))
        }
        Operation::ListPushConfigs => {
            let decoded: pb::ListTaskPushNotificationConfigsRequest = read_request(bytes)?;
            let page_size = unsigned(Some(decoded.page_size), "page_size")?.filter(|size| *size > 0);
            let list = ListPushConfigs {
                task_id: id(decoded.task_id, "task_id")?,
                page_size,
                page_token: non_empty(decoded.page_token),
            };
            (decoded.tenant, Request::ListPushConfigs(list))
        }
        Operation::GetExtendedAgentCard => {
            (read_request::<pb::GetExtendedAgentCardRequest>(bytes)?.tenant, Request::GetExtendedAgentCard)
        }
    };
    Ok(Call { tenant: non_empty(tenant), request })
}

pub(in crate::codec) fn encode_response(
    operation: Operation,
    response: &Response,
    out: &mut Vec<u8>,
) -> Result<(), ProtocolError> {
    // `SendMessageResponse` has the same field numbers as `StreamResponse`, so one type serves both.
    let payload = |payload| pb::StreamResponse { payload: Some(payload) };
    match response {
        Response::Task(task) if operation == Operation::SendMessage => {
            put_frame(&payload(Payload::Task(task.to_pb()?)), out)
        }
        Response::Task(task) => put_frame(&task.to_pb()?, out),
        Response::Message(message) => put_frame(&payload(Payload::Message(message.to_pb()?)), out),
        Response::Tasks(page) => {
            let page = pb::ListTasksResponse {
                tasks: all_to_pb(&page.tasks)?,
                next_page_token: or_empty(&page.next_page_token),
                page_size: signed(page.page_size),
                total_size: signed(page.total_size),
            };
            put_frame(&page, out)
        }
        Response::PushConfig(config) => put_frame(&config.to_pb()?, out),
        Response::PushConfigs(page) => {
            let configs = all_to_pb(&page.configs)?;
            let next_page_token = or_empty(&page.next_page_token);
            put_frame(&pb::ListTaskPushNotificationConfigsResponse { configs, next_page_token }, out)
        }
        // Cards are rare and large, so they go by way of `a2a-pb`'s ProtoJSON.
        Response::Card(card) => match serde_json::from_str::<pb::protojson::AgentCard>(Json::of(card).as_str()) {
            Ok(card) => put_frame(&card, out),
            Err(error) => {
                Err(ProtocolError { kind: ErrorKind::Internal, ..cannot_carry(format_args!("this card ({error})")) })
            }
        },
        Response::Empty => put_frame(&(), out),
    }
}

pub(in crate::codec) fn decode_card(bytes: &[u8], max_values: usize) -> Result<Json, Malformed> {
    Ok(Json::new(&read_reply::<pb::protojson::AgentCard>(bytes, max_values)?)?)
}

pub(in crate::codec) fn decode_response(
    operation: Operation,
    bytes: &[u8],
    max_values: usize,
) -> Result<Response, Malformed> {
    Ok(match operation {
        Operation::GetTask | Operation::CancelTask => {
            Response::Task(with_id(Task::from_pb(read_reply(bytes, max_values)?))?)
        }
        Operation::ListTasks => {
            let page: pb::ListTasksResponse = read_reply(bytes, max_values)?;
            Response::Tasks(TaskPage {
                tasks: all_from_pb(page.tasks),
                next_page_token: non_empty(page.next_page_token),
                page_size: page.page_size.try_into().unwrap_or_default(),
                total_size: page.total_size.try_into().unwrap_or_default(),
            })
        }
        Operation::CreatePushConfig | Operation::GetPushConfig => {
            Response::PushConfig(PushConfig::from_pb(read_reply(bytes, max_values)?))
        }
        Operation::ListPushConfigs => {
            let page: pb::ListTaskPushNotificationConfigsResponse = read_reply(bytes, max_values)?;
            let next_page_token = non_empty(page.next_page_token);
            Response::PushConfigs(PushConfigPage { configs: all_from_pb(page.configs), next_page_token })
        }
        Operation::DeletePushConfig => Response::Empty,
        Operation::GetExtendedAgentCard => {
            Response::Card(Box::new(serde_json::from_str::<AgentCard>(decode_card(bytes, max_values)?.as_str())?))
        }
        _ => match decode_event(bytes, max_values)? {
            Event::Task(task) => Response::Task(task),
            Event::Message(message) => Response::Message(message),
            _ => return Err(Malformed::Shape(format!("an update in answer to {operation}"))),
        },
    })
}

pub(in crate::codec) fn encode_event(event: &Event, out: &mut Vec<u8>) -> Result<(), ProtocolError> {
    put_frame(&pb::StreamResponse { payload: Some(event.to_pb()?) }, out)
}

pub(in crate::codec) fn decode_event(bytes: &[u8], max_values: usize) -> Result<Event, Malformed> {
    match read_reply::<pb::StreamResponse>(bytes, max_values)?.payload.map(Event::from_pb) {
        Some(Event::Task(task)) => with_id(task).map(Event::Task),
        Some(event) => Ok(event),
        None => Err(Malformed::Shape("neither a task, a message nor an update".into())),
    }
}

fn with_id(task: Task) -> Result<Task, Malformed> {
    if task.id.is_empty() { Err(Malformed::Shape("a task without an id".into())) } else { Ok(task) }
}

fn send_to_pb(tenant: String, send: &SendMessage) -> Result<pb::SendMessageRequest, ProtocolError> {
    let given = &send.configuration;
    let configuration = pb::SendMessageConfiguration {
        accepted_output_modes: given.accepted_output_modes.clone(),
        task_push_notification_config: given.push.as_ref().map(PushConfig::to_pb).transpose()?,
        history_length: given.history_length.map(signed),
        return_immediately: given.return_immediately,
    };
    let message = Some(send.message.to_pb()?);
    let metadata = to_struct(&send.metadata)?;
    Ok(pb::SendMessageRequest { tenant, message, configuration: Some(configuration), metadata })
}

fn send_from_pb(decoded: pb::SendMessageRequest) -> Result<(String, SendMessage), ProtocolError> {
    let given = decoded.configuration.unwrap_or_default();
    let configuration = SendConfiguration {
        accepted_output_modes: given.accepted_output_modes,
        push: given.task_push_notification_config.map(PushConfig::from_pb),
        history_length: unsigned(given.history_length, "history_length")?,
        return_immediately: given.return_immediately,
        extra: Fields::default(),
    };
    let message = Message::from_pb(required(decoded.message, "message")?);
    Ok((
        decoded.tenant,
        SendMessage { message, configuration, metadata: from_struct(decoded.metadata), extra: Fields::default() },
    ))
}

fn list_to_pb(tenant: String, list: &ListTasks) -> pb::ListTasksRequest {
    pb::ListTasksRequest {
        tenant,
        context_id: or_empty(&list.context_id),
        status: list.status.unwrap_or_default() as i32,
        page_size: list.page_size.map(signed),
        page_token: or_empty(&list.page_token),
        history_length: list.history_length.map(signed),
        status_timestamp_after: list.status_timestamp_after.map(time_to_pb),
        include_artifacts: list.include_artifacts.then_some(true),
    }
}

fn list_from_pb(decoded: pb::ListTasksRequest) -> Result<(String, Request), ProtocolError> {
    let invalid = |name| ProtocolError::invalid_params(format!("{name} is out of range"));
    let status = TaskState::from_number(decoded.status).ok_or_else(|| invalid("status"))?;
    let after =
        decoded.status_timestamp_after.map(|time| time_from_pb(time).ok_or_else(|| invalid("status_timestamp_after")));
    let list = ListTasks {
        context_id: non_empty(decoded.context_id),
        status: Some(status).filter(|state| *state != TaskState::Unspecified),
        status_timestamp_after: after.transpose()?,
        page_size: unsigned(decoded.page_size, "page_size")?,
        page_token: non_empty(decoded.page_token),
        history_length: unsigned(decoded.history_length, "history_length")?,
        include_artifacts: decoded.include_artifacts.unwrap_or_default(),
    };
    Ok((decoded.tenant, Request::ListTasks(list)))
}

fn signed(count: u32) -> i32 {
    count.try_into().unwrap_or(i32::MAX)
}

fn unsigned(count: Option<i32>, name: &str) -> Result<Option<u32>, ProtocolError> {
    count.map(u32::try_from).transpose().map_err(|_| ProtocolError::invalid_params(format!("{name} is negative")))
}
