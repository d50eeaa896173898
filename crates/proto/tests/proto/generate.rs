//! Random values of the model, limited to what a codec can carry.

use a2ax_proto::{codec::Codec, *};
use proptest::{collection::vec, option, prelude::*};
use serde_json::{Value, json};

pub fn codec() -> impl Strategy<Value = Codec> {
    let pairs = [Binding::JsonRpc, Binding::Rest, Binding::Grpc]
        .map(|b| [Version::V1_0, Version::V0_3].map(|v| Codec::new(b, v)));
    prop::sample::select(pairs.into_iter().flatten().flatten().collect::<Vec<_>>())
}

fn id() -> impl Strategy<Value = String> {
    "[a-z][a-z0-9 /:?#%é\"]{0,8}"
}

fn text() -> impl Strategy<Value = String> {
    "(?s).{0,12}"
}

/// Keys come out sorted and floats have a fraction, so that gRPC's `Struct` gives the same text.
pub fn json() -> impl Strategy<Value = Json> {
    let scalar = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i32>().prop_map(Value::from),
        any::<i16>().prop_map(|n| json!(f64::from(n) + 0.25)),
        text().prop_map(Value::from),
    ];
    let nested = scalar.prop_recursive(3, 12, 3, |inner| {
        let key = prop_oneof![Just("data".to_owned()), Just("value".to_owned()), text()];
        prop_oneof![
            vec(inner.clone(), 0..3).prop_map(Value::from),
            prop::collection::btree_map(key, inner, 0..3).prop_map(|members| members.into_iter().collect()),
        ]
    });
    nested.prop_map(Json::from)
}

fn metadata() -> impl Strategy<Value = Fields> {
    prop::collection::btree_map("k[a-z]", json(), 0..2).prop_map(Fields::from_iter)
}

fn extra(codec: Codec) -> impl Strategy<Value = Fields> {
    let most = if codec.binding() == Binding::Grpc { 1 } else { 3 };
    vec(("x-[a-z]", json()), 0..most).prop_map(Fields::from_iter)
}

fn part(codec: Codec) -> BoxedStrategy<Part> {
    let content = prop_oneof![
        text().prop_map(Content::Text),
        vec(any::<u8>(), 0..9).prop_map(|bytes| Content::Raw(bytes.into())),
        id().prop_map(Content::Url),
        json().prop_map(Content::Data),
    ];
    (content, option::of(id()), option::of(id()), metadata(), extra(codec))
        .prop_map(move |(content, filename, media_type, metadata, extra)| {
            let labelled = codec != Codec::Rest(Version::V0_3) || matches!(content, Content::Raw(_) | Content::Url(_));
            Part {
                content,
                filename: filename.filter(|_| labelled),
                media_type: media_type.filter(|_| labelled),
                metadata,
                extra,
            }
        })
        .boxed()
}

fn message(codec: Codec) -> BoxedStrategy<Message> {
    let ids = (id(), option::of(id()), option::of(id()), vec(id(), 0..2), vec(id(), 0..2));
    (ids, any::<bool>(), vec(part(codec), 0..3), metadata(), extra(codec))
        .prop_map(
            |((message_id, context_id, task_id, extensions, reference_task_ids), user, parts, metadata, extra)| {
                let role = if user { Role::User } else { Role::Agent };
                Message {
                    message_id,
                    context_id,
                    task_id,
                    role,
                    parts,
                    metadata,
                    extensions,
                    reference_task_ids,
                    extra,
                }
            },
        )
        .boxed()
}

fn time() -> impl Strategy<Value = Timestamp> {
    (0..4_000_000_000_i64, 0..1_000_000_000).prop_map(|(second, nanos)| Timestamp::new(second, nanos).unwrap())
}

fn status(codec: Codec) -> impl Strategy<Value = TaskStatus> {
    (0..9, option::of(message(codec)), option::of(time()), extra(codec)).prop_map(
        |(state, message, timestamp, extra)| TaskStatus {
            state: TaskState::from_number(state).unwrap(),
            message,
            timestamp,
            extra,
        },
    )
}

fn artifact(codec: Codec) -> impl Strategy<Value = Artifact> {
    (id(), option::of(id()), option::of(id()), vec(part(codec), 0..3), metadata(), vec(id(), 0..2), extra(codec))
        .prop_map(|(artifact_id, name, description, parts, metadata, extensions, extra)| Artifact {
            artifact_id,
            name,
            description,
            parts,
            metadata,
            extensions,
            extra,
        })
}

fn task(codec: Codec) -> BoxedStrategy<Task> {
    (id(), id(), status(codec), vec(artifact(codec), 0..2), vec(message(codec), 0..2), metadata(), extra(codec))
        .prop_map(|(id, context_id, status, artifacts, history, metadata, extra)| Task {
            id,
            context_id,
            status,
            artifacts: artifacts.into_iter().collect(),
            history,
            metadata,
            extra,
        })
        .boxed()
}

pub fn event(codec: Codec) -> impl Strategy<Value = Event> {
    let common = || (id(), id(), metadata(), extra(codec));
    prop_oneof![
        task(codec).prop_map(Event::Task),
        message(codec).prop_map(Event::Message),
        (common(), status(codec)).prop_map(|((task_id, context_id, metadata, extra), status)| {
            Event::Status(StatusUpdate { task_id, context_id, status, metadata, extra })
        }),
        (common(), artifact(codec), any::<(bool, bool)>()).prop_map(
            |((task_id, context_id, metadata, extra), artifact, (append, last_chunk))| {
                Event::Artifact(ArtifactUpdate { task_id, context_id, artifact, append, last_chunk, metadata, extra })
            }
        ),
    ]
}

fn push_config() -> impl Strategy<Value = PushConfig> {
    let authentication =
        (id(), option::of(id())).prop_map(|(scheme, credentials)| PushAuthentication { scheme, credentials });
    (option::of(id()), id(), id(), option::of(id()), option::of(authentication)).prop_map(
        |(id, task_id, url, token, authentication)| PushConfig {
            id,
            task_id: Some(task_id),
            url,
            token,
            authentication,
            ..Default::default()
        },
    )
}

pub fn request(codec: Codec) -> impl Strategy<Value = Request> {
    let count = || option::of(1..1000_u32);
    let configuration = (vec(id(), 0..2), option::of(push_config()), option::of(0..5_u32), any::<bool>(), extra(codec));
    let send =
        (message(codec), configuration, metadata(), extra(codec)).prop_map(|(message, given, metadata, extra)| {
            let configuration = SendConfiguration {
                accepted_output_modes: given.0,
                push: given.1.map(|push| PushConfig { task_id: None, ..push }),
                history_length: given.2,
                return_immediately: given.3,
                extra: given.4,
            };
            SendMessage { message, configuration, metadata, extra }
        });
    let list =
        (option::of(id()), option::of(1..9), option::of(time()), count(), option::of(id()), count(), any::<bool>())
            .prop_map(|l| ListTasks {
                context_id: l.0,
                status: l.1.and_then(TaskState::from_number),
                status_timestamp_after: l.2,
                page_size: l.3,
                page_token: l.4,
                history_length: l.5,
                include_artifacts: l.6,
            });
    let config_id = || (id(), id()).prop_map(|(task_id, id)| PushConfigId { task_id, id });
    prop_oneof![
        4 => (send, any::<bool>()).prop_map(|(s, stream)| if stream { Request::SendStreamingMessage(s) } else { Request::SendMessage(s) }),
        1 => (id(), option::of(0..5_u32)).prop_map(|(id, history_length)| Request::GetTask(GetTask { id, history_length })),
        1 => list.prop_map(Request::ListTasks),
        1 => (id(), metadata()).prop_map(|(id, metadata)| Request::CancelTask(CancelTask { id, metadata })),
        1 => id().prop_map(Request::SubscribeToTask),
        1 => push_config().prop_map(Request::CreatePushConfig),
        1 => (config_id(), any::<bool>()).prop_map(|(c, get)| if get { Request::GetPushConfig(c) } else { Request::DeletePushConfig(c) }),
        1 => (id(), count(), option::of(id()))
            .prop_map(|(task_id, page_size, page_token)| Request::ListPushConfigs(ListPushConfigs { task_id, page_size, page_token })),
        1 => Just(Request::GetExtendedAgentCard),
    ]
    .prop_filter("0.3 cannot list", move |request| request.operation().rpc_method(codec.version()).is_some())
}

pub fn response(codec: Codec) -> impl Strategy<Value = (Operation, Response)> {
    let page = (vec(task(codec), 0..2), option::of(id()), 0..100_u32, 0..100_u32).prop_map(
        |(tasks, next_page_token, page_size, total_size)| TaskPage { tasks, next_page_token, page_size, total_size },
    );
    prop_oneof![
        task(codec).prop_map(|task| (Operation::SendMessage, Response::Task(task))),
        message(codec).prop_map(|message| (Operation::SendMessage, Response::Message(message))),
        task(codec).prop_map(|task| (Operation::GetTask, Response::Task(task))),
        page.prop_map(|page| (Operation::ListTasks, Response::Tasks(page))),
        push_config().prop_map(|config| (Operation::GetPushConfig, Response::PushConfig(config))),
        vec(push_config(), 0..3).prop_map(|configs| (
            Operation::ListPushConfigs,
            Response::PushConfigs(PushConfigPage { configs, next_page_token: None })
        )),
        Just((Operation::DeletePushConfig, Response::Empty)),
    ]
}
