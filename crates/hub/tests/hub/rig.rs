//! A hub that is reached without sockets. Each caller's token is their name and `-secret`.

use std::{sync::Arc, time::Duration};

use a2ax_client::{
    Client, ClientBuilder, Credentials, Error, Interceptor, Next, Retry,
    net::{Body, BoxError, Http, SendError},
};
use a2ax_hub::{Access, Forwarder, Hub, HubClient, Member, Roster};
use a2ax_proto::{
    Bytes, Context, Event, Json, Message, Reply, Request, Task,
    approval::{Accepts, Decision, Question, ToolCall, Verdict},
};
use a2ax_server::{Agent, AgentCard, AgentError, AgentOptions, Auth, Outcome, Principal, Run};
use a2ax_store::{Memory, Store};
use a2ax_testkit::{Harness, Mock};
use axum::Router;
use futures_util::future::BoxFuture;
use http::StatusCode;
use http_body_util::BodyExt;
use tower::ServiceExt;

pub const URL: &str = "https://hub.example";

pub struct Rig {
    pub hub: Hub,
}

struct Wire(Router);

impl Http for Wire {
    fn send(&self, request: http::Request<Bytes>) -> BoxFuture<'_, Result<http::Response<Body>, SendError>> {
        Box::pin(async {
            let Ok(response) = self.0.clone().oneshot(request.map(axum::body::Body::from)).await;
            Ok(response.map(|body| body.map_err(BoxError::from).boxed_unsync()))
        })
    }
}

/// Olga is the operator, and Nina may use only the agent `other`.
pub fn access() -> Access {
    let callers =
        ["ana", "bob", "olga"].map(Principal::new).into_iter().chain([Principal::new("nina").only_agents(["other"])]);
    let tokens = callers.map(|caller| (caller.clone(), format!("{}-secret", caller.id)));
    Access::new(Auth::tokens(tokens)).operators(|caller| &*caller.id == "olga")
}

/// An agent that runs every message it gets, as most do.
pub fn plain(agent: impl Agent) -> Harness {
    Harness::setup(agent).server(|server| server.dedupe(None)).start().unwrap()
}

pub fn mock() -> Harness {
    plain(Mock::default())
}

pub fn upstream(agent: &Harness) -> Member {
    through(agent.client_builder())
}

pub fn through(client: ClientBuilder) -> Member {
    Member::upstream(Forwarder::new(client.build().unwrap()))
}

impl Rig {
    /// A hub with one agent, named `agent`.
    pub async fn of(member: Member) -> Self {
        Self::start(Roster::new(access()).agent("agent", member), Arc::new(Memory::new())).await
    }

    pub async fn start(roster: Roster, store: Arc<dyn Store>) -> Self {
        let settings = |server: a2ax_server::Builder| server.public_url(URL).drain(Duration::from_secs(3));
        let hub = Hub::builder(roster).store(store).server(settings).start().await.unwrap();
        hub.server().ready().await;
        Self { hub }
    }

    /// Stops the hub, and starts another on the same store.
    pub async fn restart(self, member: Member) -> Self {
        self.hub.server().shutdown().await;
        Self::start(Roster::new(access()).agent("agent", member), self.hub.store().clone()).await
    }

    pub fn builder(&self, caller: &str, path: &str) -> ClientBuilder {
        let credentials = Credentials::new().bearer(format!("{caller}-secret"));
        Client::builder(format!("{URL}{path}"))
            .http(Arc::new(Wire(self.hub.router())))
            .credentials(credentials)
            .retry(Retry::never())
    }

    pub fn client(&self, caller: &str) -> Client {
        self.builder(caller, "/agents/agent").build().unwrap()
    }

    pub fn api(&self, caller: &str) -> HubClient {
        HubClient::new(self.builder(caller, "").build().unwrap())
    }

    pub async fn send(&self, caller: &str, message: impl Into<Message>) -> Task {
        self.client(caller).send(message.into()).await.unwrap().task().unwrap().clone()
    }

    /// The task once it has ended or paused.
    pub async fn settled(&self, id: &str) -> Task {
        self.client("ana").watch_task(id).outcome().await.unwrap().task().unwrap().clone()
    }

    /// The id of the one open approval.
    pub async fn only_id(&self) -> String {
        let [prompt] = &self.api("olga").approvals().await.unwrap()[..] else { panic!("not exactly one") };
        prompt.approval.id.clone()
    }

    /// Each entry of the audit with who decided, or with nothing if nobody did. Oldest first.
    pub async fn verdicts(&self) -> Vec<(Verdict, String)> {
        let entries = self.hub.store().audit(None, 10_000).await.unwrap();
        entries.into_iter().rev().map(|entry| (entry.outcome, entry.by.unwrap_or_default())).collect()
    }

    pub async fn get(&self, caller: Option<&str>, path: &str) -> (StatusCode, String) {
        let request = caller.iter().fold(http::Request::get(path), |request, caller| {
            request.header("authorization", format!("Bearer {caller}-secret"))
        });
        let response = Wire(self.hub.router()).send(request.body(Bytes::new()).unwrap()).await.unwrap();
        (response.status(), String::from_utf8(response.collect().await.unwrap().to_bytes().into()).unwrap())
    }
}

pub fn answer(task: &Task, text: &str) -> Message {
    Message { task_id: Some(task.id.clone()), ..Message::user(text) }
}

pub fn in_context(context: &str, text: &str) -> Message {
    Message { context_id: Some(context.into()), ..Message::user(text) }
}

/// The messages that reached an agent.
pub fn received(agent: &Harness) -> Vec<Message> {
    agent.calls().iter().filter(|call| call.delivered).filter_map(|call| call.request.message().cloned()).collect()
}

/// The text in an event, without regard to `append`, so that a repeat shows.
pub fn text_in(event: &Event) -> String {
    match event {
        Event::Task(task) => task.artifacts.iter().map(|artifact| artifact.text()).collect(),
        Event::Artifact(chunk) => chunk.artifact.text(),
        _ => String::new(),
    }
}

/// For a paused clock, on which waiting costs nothing.
pub async fn until(mut is_so: impl AsyncFnMut() -> bool) {
    for _ in 0..10_000 {
        if is_so().await {
            return;
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    panic!("it never came to be");
}

/// An agent written as a function. It may reply and refuse.
pub struct Behaves<F>(pub F);

impl<F, R> Agent for Behaves<F>
where
    F: Fn(Run) -> R + Send + Sync + 'static,
    R: Future<Output = Result<Outcome, AgentError>> + Send,
{
    fn card(&self) -> AgentCard {
        a2ax_server::card("Test", "Does what the test wrote")
    }

    fn traits(&self) -> AgentOptions {
        AgentOptions { replies: true, ..AgentOptions::default() }
    }

    async fn run(&self, run: Run) -> Result<Outcome, AgentError> {
        self.0(run).await
    }
}

/// Asks whether to deploy to the target that its first message names, and says what it then did.
pub fn deployer() -> impl Agent {
    Behaves(async |run: Run| {
        if !run.is_follow_up() {
            let call = ToolCall::new("call-1", "deploy", Json::from(serde_json::json!({"target": run.text()})));
            return Ok(Outcome::ask(Question::asking_with("Deploy?", [call], Accepts { edits: true, answers: false })));
        }
        Ok(Outcome::answer(match Decision::of_answer(run.message()) {
            Decision::Approve { arguments } => match arguments.get("call-1") {
                Some(changed) => format!("deployed with {changed}"),
                None => "deployed".to_owned(),
            },
            Decision::Deny(why) => format!("did not deploy: {why}"),
            other => format!("did not understand {other:?}"),
        }))
    })
}

pub fn by(verdict: Verdict, who: &str) -> (Verdict, String) {
    (verdict, who.to_owned())
}

/// Changes each request on its way to the agent.
pub struct Tamper(pub fn(&mut Request));

impl Interceptor for Tamper {
    fn intercept<'a>(
        &'a self,
        context: Context,
        mut request: Request,
        next: &'a Next,
    ) -> BoxFuture<'a, Result<Reply<Error>, Error>> {
        self.0(&mut request);
        next.call(context, request)
    }
}

/// Makes an agent start a new task for every message, as fasta2a does.
pub fn ignoring_task_ids(agent: &Harness) -> Member {
    through(agent.client_builder().interceptor(Tamper(|request| {
        if let Request::SendMessage(send) | Request::SendStreamingMessage(send) = request {
            send.message.task_id = None;
        }
    })))
}

/// Writes an artifact with the id `out`.
pub async fn write_out(run: &Run, text: &str, append: bool) -> Result<(), AgentError> {
    let artifact = a2ax_proto::Artifact::new("out", [a2ax_proto::Part::text(text)]);
    run.relay(Event::Artifact(a2ax_proto::ArtifactUpdate { artifact, append, ..Default::default() })).await?;
    Ok(())
}
