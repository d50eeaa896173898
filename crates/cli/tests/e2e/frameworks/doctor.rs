//! What `a2ax doctor` makes of each framework's agent.

use serde_json::{Value, json};

use super::{
    agents::Agent,
    route::{Route, Way},
};

/// When the doctor can tell the framework.
#[derive(Clone, Copy, PartialEq)]
enum Known {
    AtOnce,
    AfterSend,
}

async fn check(agent: &str, framework: &str, known: Known, delivery: &str) {
    const TEXT: &str = "do not deploy to prod today";
    let agent = Agent::named(&agent.replace('_', "-"));
    let _reserved = agent.reserve().await;
    let send = ["doctor", "--send", &format!("echo {TEXT}")];

    let mut direct = Route::new(agent, Way::Direct);
    let report = direct.run(&["doctor"]).await.exits(0).json();
    let named = if known == Known::AtOnce { json!(framework) } else { Value::Null };
    assert_eq!(report["framework"]["name"], named, "{report:#}");

    let report = direct.run(&send).await.exits(0).json();
    assert_eq!(report["framework"]["name"], framework, "{report:#}");
    assert_eq!(report["answer"]["text"].as_str().unwrap().trim_end(), TEXT);
    assert_eq!(report["answer"]["delivery"], delivery);
    assert_eq!(report["answer"]["sameWhenReread"], true);

    let report = Route::new(agent, Way::Hub).run(&send).await.exits(0).json();
    assert_eq!(report["framework"]["name"], "a2ax server or hub", "{report:#}");
    assert_eq!(report["answer"]["sameWhenReread"], true);
}

macro_rules! examine {
    ($($(#[$by_name:meta])? $agent:ident: $framework:literal, $known:ident, $delivery:literal;)+) => {$(
        #[tokio::test]
        $(#[$by_name])?
        async fn $agent() {
            check(stringify!($agent), $framework, Known::$known, $delivery).await;
        }
    )+};
}

examine! {
    adk: "Google ADK", AtOnce, "all-at-once";
    adk_stream: "Google ADK", AtOnce, "chunks";
    langgraph: "LangGraph", AtOnce, "text-so-far";
    strands: "Strands Agents", AfterSend, "tokens-in-statuses";
    strands_stream: "Strands Agents", AfterSend, "chunks";
    agno: "Agno", AtOnce, "tokens-in-messages";
    #[ignore = "e2e/run frameworks"] maf: "Microsoft Agent Framework", AfterSend, "all-at-once";
    #[ignore = "e2e/run frameworks"] maf_stream: "Microsoft Agent Framework", AfterSend, "chunks";
    #[ignore = "e2e/run frameworks"] mastra: "Mastra", AtOnce, "chunks";
    #[ignore = "e2e/run frameworks"] pydantic: "Pydantic AI", AfterSend, "chunks";
    #[ignore = "e2e/run frameworks"] ag2: "AG2", AtOnce, "chunks";
    #[ignore = "e2e/run frameworks"] crewai: "CrewAI", AfterSend, "all-at-once";
    #[ignore = "e2e/run frameworks"] adkjs: "ADK for TypeScript", AtOnce, "chunks";
    #[ignore = "e2e/run frameworks"] beeai: "BeeAI Framework", AfterSend, "all-at-once";
    #[ignore = "e2e/run frameworks"] voltagent: "VoltAgent", AtOnce, "text-so-far";
}
