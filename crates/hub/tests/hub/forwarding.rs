//! What passes through, and what a caller gains.

use std::time::Duration;

use a2ax_client::{Credentials, Error};
use a2ax_hub::{Forwarder, Hub, Member, Roster};
use a2ax_proto::{
    AgentExtension, Binding, Content, DEDUPE_EXTENSION, ErrorKind, Event, Fields, Json, ListTasks, Message, Part,
    ProtocolError, PushConfig, Request, Role, SendMessage, TaskState, Version,
};
use a2ax_server::{Agent, AgentCard, AgentError, Auth, Cancel, Outcome, Run};
use a2ax_testkit::{Fault, Harness, Mock, Script};
use futures_util::TryStreamExt;

use crate::rig::*;

#[tokio::test(start_paused = true)]
async fn every_binding_and_version_reaches_an_agent_of_every_other() {
    let ways = [Binding::JsonRpc, Binding::Rest]
        .into_iter()
        .flat_map(|binding| [(binding, Version::V1_0), (binding, Version::V0_3)]);
    let ways: Vec<_> = ways.chain([(Binding::Grpc, Version::V1_0)]).collect();
    for &(binding, version) in &ways {
        let agent = mock();
        let member = through(agent.client_builder().binding(binding).version(version));
        // A second agent, so that none answers at the root and gRPC must go by its tenant.
        let roster = Roster::new(access()).agent("agent", member).agent("other", Member::local(Script::echo()));
        let rig = Rig::start(roster, std::sync::Arc::new(a2ax_store::Memory::new())).await;
        for &(binding, version) in &ways {
            let client = rig.builder("ana", "/agents/agent").binding(binding).version(version).build().unwrap();
            assert_eq!(client.send("chunks 3").await.unwrap().answer(), "0 1 2 ");
            assert_eq!(client.send_message("echo blocking").await.unwrap().answer(), "blocking");
            let said = client.send("say hello").await.unwrap();
            assert_eq!((said.task(), said.answer().as_str()), (None, "hello"));
            let asked = client.send("ask").await.unwrap().task().unwrap().clone();
            assert_eq!(asked.question().unwrap(), "what next?");
            assert_eq!(client.send(answer(&asked, "large")).await.unwrap().answer(), "got large");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn the_card_keeps_skills_and_extensions_and_has_the_hubs_address_and_security() {
    let mut card = a2ax_server::card("Weather", "Forecasts");
    card.capabilities.extensions.push(AgentExtension { uri: "urn:x".into(), ..AgentExtension::default() });
    let theirs = Auth::api_keys("X-Key", [("hub", "key")]);
    let agent =
        Script::echo().with_card(card.clone()).setup().url("http://inside.example").auth(theirs).start().unwrap();
    let rig = Rig::of(through(agent.client_builder().credentials(Credentials::new().api_key("key")))).await;

    let served = rig.client("ana").card().await.unwrap();
    assert_eq!((&served.name, &served.skills), (&card.name, &card.skills));
    assert!(served.has_extension("urn:x") && served.has_extension(DEDUPE_EXTENSION));
    assert_eq!(Vec::from_iter(served.security_schemes.keys()), ["bearer"]);
    assert_eq!(served.supported_interfaces[0].url, "https://hub.example/agents/agent");
    let (_, text) = rig.get(None, "/agents/agent/.well-known/agent-card.json").await;
    assert!(!text.contains("inside.example"), "{text}");

    let at_root = rig.builder("ana", "").build().unwrap();
    assert_eq!(at_root.send("hello").await.unwrap().task().unwrap().status.state, TaskState::Completed);
}

#[tokio::test(start_paused = true)]
async fn content_extensions_and_the_trace_go_upstream_but_the_callers_credential_does_not() {
    let mut card = a2ax_server::card("Mock", "Echoes");
    card.capabilities.extensions.push(AgentExtension { uri: "urn:x".into(), ..AgentExtension::default() });
    let agent = Script::echo().with_card(card).setup().auth(Auth::api_keys("X-Key", [("hub", "key")])).start().unwrap();
    let rig = Rig::of(through(agent.client_builder().credentials(Credentials::new().api_key("key")))).await;
    let data: Json = r#"{"z":9007199254740993,"a":1.0}"#.parse().unwrap();
    let fields = Fields::from_iter([("k", data.clone())]);
    let parts = [Part::text("hi"), Part::data(data), Part::file(vec![0, 255], "a.bin", "application/x-a")];
    let message = Message { metadata: fields.clone(), extra: fields.clone(), ..Message::new(Role::User, parts) };
    let mut send = SendMessage { metadata: fields.clone(), ..message.clone().into() };
    send.configuration.accepted_output_modes = vec!["image/png".into()];
    let trace = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";
    let client = rig.client("ana").with_context(|context| {
        context.extensions.push("urn:x".into());
        context.headers.insert("traceparent", trace.parse().unwrap());
        context.headers.insert("cookie", "ana-secret".parse().unwrap());
    });

    client.send(send).await.unwrap();

    let call = agent.calls().pop().unwrap();
    let Request::SendStreamingMessage(got) = &call.request else { panic!("{call:?}") };
    assert_eq!(Message { message_id: message.message_id.clone(), ..got.message.clone() }, message);
    assert_eq!((&got.metadata, &*got.configuration.accepted_output_modes), (&fields, &["image/png".to_owned()][..]));
    assert_eq!(
        [&call.headers["traceparent"], &call.headers["a2a-extensions"], &call.headers["x-key"]],
        [trace, "urn:x", "key"]
    );
    assert!(!format!("{:?}", agent.calls()).contains("ana-secret") && !call.headers.contains_key("authorization"));
}

#[tokio::test(start_paused = true)]
async fn a_callers_message_in_the_agents_role_does_not_come_back_as_the_agents() {
    let agent = mock();
    let rig = Rig::of(upstream(&agent)).await;
    let asked = rig.send("ana", Message::agent("ask")).await;
    rig.send("ana", Message { role: Role::Agent, ..answer(&asked, "large") }).await;

    let stored = rig.client("ana").get_task(&*asked.id).await.unwrap();
    assert_eq!(Vec::from_iter(stored.history.iter().map(Message::text)), ["ask", "what next?", "large"]);
}

#[tokio::test(start_paused = true)]
async fn a_20_mb_file_gets_there_and_back() {
    let agent = mock();
    let rig = Rig::of(upstream(&agent)).await;
    let bytes: Vec<u8> = (0..=250).cycle().take(20_000_000).collect();

    let task = rig.send("ana", Message::user(Part::file(bytes.clone(), "big.bin", "application/octet-stream"))).await;

    let part = &task.artifacts[0].parts[0];
    assert!(part.content == Content::Raw(bytes.into()) && part.filename.as_deref() == Some("big.bin"));
}

#[tokio::test(start_paused = true)]
async fn a_task_that_is_silent_for_five_minutes_gets_through() {
    let five_minutes = Duration::from_secs(300);
    let silent_from_the_start = plain(Behaves(move |_| async move {
        tokio::time::sleep(five_minutes).await;
        Ok(Outcome::answer("done"))
    }));
    for (agent, text) in [(mock(), "slow 300"), (silent_from_the_start, "go")] {
        let rig = Rig::of(upstream(&agent)).await;
        let began = tokio::time::Instant::now();
        assert_eq!(rig.client("ana").send(text).await.unwrap().answer(), "done");
        assert_eq!(rig.client("ana").send_message(text).await.unwrap().answer(), "done");
        assert!(began.elapsed() >= 2 * five_minutes);
        assert_eq!(agent.messages_received(), 2);
    }
}

#[tokio::test(start_paused = true)]
async fn a_caller_gets_listing_push_and_repeats_from_an_agent_without_them() {
    let agent = mock();
    let (pushed, mut pushes) = tokio::sync::mpsc::unbounded_channel();
    let push = move |request: http::Request<a2ax_proto::Bytes>| {
        pushed.send(serde_json::from_slice::<Event>(request.body()).unwrap()).unwrap();
        async { http::StatusCode::OK }
    };
    let roster = Roster::new(access()).agent("agent", through(agent.client_builder().version(Version::V0_3)));
    let rig = Rig {
        hub: Hub::builder(roster).server(|server| server.public_url(URL).push_with(push)).start().await.unwrap(),
    };
    let mut send = SendMessage::from("count");
    send.configuration.push = Some(PushConfig::new("https://hook.example/"));

    let client = rig.client("ana");
    let first = client.send(send.clone()).await.unwrap();
    let again = client.send(send).await.unwrap();

    assert_eq!((first.answer(), first.task().map(|task| &task.id)), ("1".into(), again.task().map(|task| &task.id)));
    assert_eq!((agent.messages_received(), client.list_tasks(ListTasks::default()).await.unwrap().total_size), (1, 1));
    while pushes.recv().await.unwrap().status().is_none_or(|status| status.state != TaskState::Completed) {}
    assert!(!format!("{:?}", agent.calls()).contains("hook.example"));
}

#[tokio::test(start_paused = true)]
async fn an_answers_stream_repeats_nothing_of_the_turn_before() {
    let script =
        Script::new().chunk("one ").progress("thinking").ask("more?").chunk("two ").ask("again?").chunk("three");
    for version in [Version::V1_0, Version::V0_3] {
        let agent = script.clone().in_process().unwrap();
        let rig = Rig::of(through(agent.client_builder().version(version))).await;
        let task = rig.send("ana", "go").await;

        let events: Vec<_> = rig.client("ana").watch(answer(&task, "yes")).try_collect().await.unwrap();
        assert_eq!(events.iter().map(text_in).collect::<String>(), "one two ");
        assert_eq!(rig.settled(&task.id).await.question().unwrap(), "again?");

        let done = rig.send("ana", answer(&task, "still")).await;
        let history: Vec<_> = done.history.iter().map(Message::text).collect();
        assert_eq!(history, ["go", "thinking", "more?", "yes", "again?", "still"]);
        assert_eq!(agent.tasks().await.unwrap().len(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn an_agent_that_starts_a_new_task_for_an_answer_still_shows_one() {
    let agent = plain(Behaves(async |run: Run| {
        write_out(&run, &run.text(), false).await?;
        Ok(if run.text() == "last" { Outcome::done() } else { Outcome::ask(format!("after {}?", run.text())) })
    }));
    let rig = Rig::of(ignoring_task_ids(&agent)).await;

    let task = rig.send("ana", "first").await;
    assert_eq!(rig.send("ana", answer(&task, "second")).await.question().unwrap(), "after second?");
    let done = rig.send("ana", answer(&task, "last")).await;

    assert_eq!((&done.id, done.answer().as_str()), (&task.id, "first\nsecond\nlast"));
    let theirs = agent.tasks().await.unwrap();
    assert!(theirs.len() == 3 && theirs.iter().all(|task| task.context_id == theirs[0].context_id));
}

#[tokio::test(start_paused = true)]
async fn an_agents_refusal_is_the_callers_and_leaves_a_question_open() {
    let refusal = ProtocolError {
        details: vec![r#"{"@type":"x","n":1}"#.parse().unwrap()],
        ..ProtocolError::new(ErrorKind::ContentTypeNotSupported, "no")
    };
    let theirs = refusal.clone();
    let agent = plain(Behaves(move |run: Run| {
        std::future::ready(Ok(match &*run.text() {
            "bad" => Outcome::refuse(theirs.clone()),
            "ask" => Outcome::ask("which?"),
            text => Outcome::answer(text),
        }))
    }));
    let rig = Rig::of(upstream(&agent)).await;
    let task = rig.send("ana", "ask").await;

    for message in [Message::user("bad"), answer(&task, "bad")] {
        assert!(matches!(rig.client("ana").send(message).await, Err(Error::Refused(error)) if error == refusal));
    }

    assert_eq!(rig.send("ana", answer(&task, "good")).await.answer(), "good");
    assert_eq!(rig.client("ana").list_tasks(ListTasks::default()).await.unwrap().total_size, 1);
}

#[tokio::test(start_paused = true)]
async fn an_agent_that_refuses_the_hub_does_not_make_the_caller_doubt_their_own_credential() {
    let agent = Script::echo().setup().auth(Auth::tokens([("hub", "right")])).start().unwrap();
    let rig = Rig::of(upstream(&agent)).await;

    let error = rig.client("ana").send("hello").await.unwrap_err();

    assert_eq!(error.kind(), Some(ErrorKind::Internal));
    assert!(error.to_string().contains("the hub's credentials"), "{error}");
}

#[tokio::test(start_paused = true)]
async fn a_cancel_reaches_a_running_and_a_paused_task() {
    for text in ["slow 100", "ask", "auth"] {
        let agent = mock();
        let rig = Rig::of(upstream(&agent)).await;
        let id = rig.client("ana").start(text).await.unwrap().task().unwrap().id.clone();
        tokio::time::sleep(Duration::from_secs(1)).await;

        assert_eq!(rig.client("ana").cancel_task(&*id).await.unwrap().status.state, TaskState::Canceled);
        assert_eq!(agent.tasks().await.unwrap()[0].status.state, TaskState::Canceled);
    }
}

struct Stubborn(Mock);

impl Agent for Stubborn {
    fn card(&self) -> AgentCard {
        self.0.card()
    }

    async fn run(&self, run: Run) -> Result<Outcome, AgentError> {
        self.0.run(run).await
    }

    async fn cancel(&self, cancel: Cancel) -> Result<(), ProtocolError> {
        Err(ProtocolError::new(ErrorKind::TaskNotCancelable, format!("{} has shipped", cancel.task.id)))
    }
}

#[tokio::test(start_paused = true)]
async fn a_cancel_that_the_agent_refuses_is_not_reported_as_done() {
    let agent = plain(Stubborn(Mock::default()));
    let rig = Rig::of(upstream(&agent)).await;
    let id = rig.client("ana").start("slow 100").await.unwrap().task().unwrap().id.clone();

    let Err(Error::Refused(refusal)) = rig.client("ana").cancel_task(&*id).await else { panic!() };
    assert_eq!(refusal, ProtocolError::new(ErrorKind::TaskNotCancelable, format!("{id} has shipped")));

    assert_eq!(rig.settled(&id).await.answer(), "done");
}

#[tokio::test(start_paused = true)]
async fn a_paused_task_that_the_agent_has_ended_does_not_stay_paused() {
    let agent = mock();
    let rig = Rig::of(upstream(&agent)).await;
    let tasks = [rig.send("ana", "ask").await, rig.send("ana", "ask").await];
    for theirs in agent.tasks().await.unwrap() {
        agent.set_task_state(&theirs.id, TaskState::Failed, Some("too late")).await.unwrap();
    }

    assert_eq!(rig.send("ana", answer(&tasks[0], "yes")).await.reason().unwrap(), "too late");
    assert_eq!(rig.client("ana").cancel_task(&*tasks[1].id).await.unwrap().status.state, TaskState::Canceled);
}

#[tokio::test(start_paused = true)]
async fn a_broken_connection_to_the_agent_is_invisible() {
    let agent = Script::new()
        .chunk("a")
        .sleep(Duration::from_secs(1))
        .drop_connections()
        .chunk("b")
        .chunk("c")
        .in_process()
        .unwrap();
    let rig = Rig::of(upstream(&agent)).await;

    let events = rig.client("ana").send_streaming_message("go").await.unwrap().try_collect::<Vec<_>>().await.unwrap();

    assert_eq!(events.iter().map(text_in).collect::<String>(), "abc");
}

#[tokio::test(start_paused = true)]
async fn a_send_that_may_have_arrived_fails_its_task_and_is_not_repeated() {
    let agent = mock();
    agent.inject(Fault::lose_reply());
    let rig = Rig::of(upstream(&agent)).await;
    let message = Message::user("count");

    let task = rig.send("ana", message.clone()).await;
    let again = rig.send("ana", message).await;

    assert!(task.reason().unwrap().contains("cannot know whether the agent got the message"), "{task:?}");
    assert_eq!((again.id, agent.messages_received()), (task.id, 1));
}

#[tokio::test(start_paused = true)]
async fn a_send_that_never_left_is_refused_and_may_be_repeated() {
    let agent = Harness::setup(Mock::default()).url("http://inside.example").start().unwrap();
    let rig = Rig::of(upstream(&agent)).await;
    let message = Message::user("count");

    agent.inject(Fault::unreachable().always());
    let error = rig.client("ana").send_message(message.clone()).await.unwrap_err();
    assert_eq!(error.kind(), Some(ErrorKind::Unavailable));
    assert!(!error.to_string().contains("inside.example"), "{error}");

    agent.heal();
    assert_eq!(rig.send("ana", message).await.answer(), "1");
}

#[tokio::test(start_paused = true)]
async fn a_running_task_outlasts_an_outage_within_the_patience_and_fails_after_it() {
    let answering = |status| Fault::status(http::StatusCode::from_u16(status).unwrap());
    let faults = || [Fault::unreachable(), answering(503), answering(404), answering(401)];
    let cases = [(30, TaskState::Completed), (90, TaskState::Failed)];
    for (fault, (outage, state)) in cases.into_iter().flat_map(|case| faults().map(|fault| (fault, case))) {
        let agent = mock();
        let forwarder = Forwarder::new(agent.client().clone()).patience(Duration::from_secs(60));
        let rig = Rig::of(Member::upstream(forwarder)).await;
        let id = rig.client("ana").start("slow 10").await.unwrap().task().unwrap().id.clone();

        agent.inject(fault.always()).drop_connections();
        tokio::time::sleep(Duration::from_secs(outage)).await;
        agent.heal();

        assert_eq!(rig.settled(&id).await.status.state, state);
    }
}
