//! The Rust names for serving and testing agents, used as the manual uses them. Compiling is the check.
#![allow(dead_code, unused_imports, reason = "nothing here runs; it has to compile")]

use std::{future::pending, path::Path, time::Duration};

use a2ax_hub::{Access, Command, Forwarder, Hub, HubClient, Inbox, Member, Roster};
use a2ax_proto::{Event, Operation, ProtocolError};
use a2ax_server::{
    Agent, AgentCard, AgentError, Auth, Builder, Cancel, Jwt, Limits, Listener, Outcome, Principal, Run, Server,
    Stopped, Verifier,
};
use a2ax_store::{Cursor, Entry, Memory, Postgres, Snapshot, Sqlite, Store};
use a2ax_testkit::{Fault, Gate, Harness, Mock, Script};

/// The same items under the facade's paths.
mod through_the_facade {
    use a2ax::{
        hub::{Access, Forwarder, Hub, HubClient, Member, Roster},
        server::{Agent, AgentCard, AgentError, Auth, Builder, Listener, Outcome, Principal, Run, Server, card},
        store::{Postgres, Sqlite, copy},
        testkit::{Fault, Gate, Harness, Mock, Script},
    };
}

struct Hello;

impl Agent for Hello {
    fn card(&self) -> AgentCard {
        a2ax_server::card("Hello", "Greets you")
    }

    async fn run(&self, run: Run) -> Result<Outcome, a2ax::BoxError> {
        Ok(Outcome::answer(format!("{}, {}", run.text(), run.caller().id)))
    }

    async fn cancel(&self, _cancel: Cancel) -> Result<(), ProtocolError> {
        Ok(())
    }

    async fn extended_card(&self, _caller: &Principal) -> Result<AgentCard, ProtocolError> {
        Ok(self.card())
    }
}

fn an_agent_s_options(agent: &impl Agent) {
    let options = agent.traits();
    let _: [bool; 5] =
        [options.replies, options.resumes, options.timed, options.checks_media_types, options.private_card];
    println!("{:?} {:?}", options.max_runs, options.tenants);
}

async fn a_run(run: Run, event: Event) -> Result<(), AgentError> {
    println!("{:?} {:?} {:?} {}", run.message(), run.input(), run.task(), run.history().count());
    println!("{:?} {} {:?}", run.tenant(), run.context_key(), run.trace_headers());
    println!("{:?} {} {}", run.checkpoint(), run.is_resumed(), run.is_stopped());
    run.find_task("id").await?;
    run.conversation(10).await?;
    run.accept();
    let _: Result<(), Stopped> = run.progress("working").await;
    run.await_auth("sign in").await?;
    run.save("state").await?;
    run.relay(event).await?;
    run.unless_stopped(async {}).await?;
    run.stopped().await;

    let mut out = run.artifact("countdown");
    out.write(String::from("1 ")).await?;
    out.finish("go").await?;
    Ok(())
}

fn outcomes(error: ProtocolError) -> [Outcome; 10] {
    [
        Outcome::done(),
        Outcome::done_saying("done"),
        Outcome::answer("42"),
        Outcome::ask("Which?"),
        Outcome::need_auth("sign in"),
        Outcome::still_need_auth(),
        Outcome::fail("broken"),
        Outcome::reject("no"),
        Outcome::reply("hi"),
        Outcome::refuse(error),
    ]
}

fn authentication(token: String, jwt: Jwt, verifier: impl Verifier) -> Auth {
    let callers = [(Principal::new("alice"), "secret-1"), (Principal::new("bob").only_agents(["echo"]), "secret-2")];
    Auth::tokens(callers)
        .or(Auth::tokens([("ada", &token)]))
        .or(Auth::api_keys("X-API-Key", [("ana", "her secret")]))
        .or(Auth::jwt(jwt))
        .or(Auth::custom(verifier))
}

async fn a_server_of_one_agent(url: &str) -> Result<(), AgentError> {
    let server = Server::builder(Hello, Auth::anonymous()).store(Postgres::connect(url).await?).build()?;
    let listener = Listener::bind("127.0.0.1:0").await?;
    println!("{}", listener.address());
    let serving = tokio::spawn(async move { server.serve(listener, pending()).await });
    // The manual returns what `serve` gives from `main`.
    Ok(serving.await?)
}

async fn a_server_in_an_application(folder: &Path, limits: Limits) -> Result<(), AgentError> {
    let server = Builder::new(Auth::anonymous())
        .agent("echo", Script::echo())
        .limits(limits)
        .store(Sqlite::open("tasks.db").await?)
        .store(Sqlite::open(folder.join("tasks.db")).await?)
        .build()?;
    server.agents().insert("asks", Script::needs_input())?;
    let app: axum::Router = axum::Router::new().nest_service("/a2a", server.router());
    server.serve_router(Listener::bind("127.0.0.1:0").await?, app, pending()).await;
    server.shutdown().await;
    Ok(())
}

async fn a_hub() -> Result<axum::Router, AgentError> {
    let access = Access::new(Auth::tokens([("ana", "her secret")])).operators(|caller| &*caller.id == "ana");
    let weather = Forwarder::new(a2ax_client::Client::new("http://weather.example")?);
    let hub = Hub::builder(Roster::new(access).agent("weather", Member::upstream(weather))).start().await?;
    hub.serve(Listener::bind("127.0.0.1:0").await?, pending()).await;
    Ok(hub.router())
}

fn scripts(gate: &Gate) -> [Script; 8] {
    let second = Duration::from_secs(1);
    let steps = Script::new().with_card(a2ax_server::card("Name", "What it does"));
    let steps = steps.chunk("a").quote("b").progress("c").sleep(second).wait(gate).drop_connections();
    [
        steps.ask("Which?").need_auth("sign in"),
        Script::new().fail("broken"),
        Script::new().reject("no"),
        Script::new().reply("hi"),
        Script::echo(),
        Script::needs_input(),
        Script::needs_auth(),
        Script::paced(["a", "b"], second),
    ]
}

async fn a_harness(mock: Mock) -> Result<a2ax::ClientBuilder, AgentError> {
    let agent = Script::echo().in_process()?;
    agent.inject(Fault::cut_after(2)).inject(Fault::unreachable().on_streams().always());
    agent.inject(Fault::status(http::StatusCode::BAD_GATEWAY).times(2));
    agent.inject(Fault::lose_reply().on([Operation::GetTask]));
    agent.heal();
    agent.drop_connections();
    agent.set_task_state("id", a2ax::TaskState::Completed, None).await?;
    Gate::new().open();

    assert_eq!(agent.client().send("go").await?.answer(), "go");
    assert_eq!(agent.messages_received(), 1);
    assert!(agent.calls().iter().any(|call| call.request.operation() == Operation::GetTask));
    agent.tasks().await?;
    let _push = agent.next_push().await.map(|push| push.map(axum::body::Body::from));

    let setup = Harness::setup(mock).url("http://agent.example").auth(Auth::anonymous());
    let _setups = [setup.store(agent.store().clone()).server(|builder| builder), Script::echo().setup()];
    Ok(Harness::start(Hello)?.client_builder())
}
