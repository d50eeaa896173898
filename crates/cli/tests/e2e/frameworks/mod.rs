//! a2ax against agents in real frameworks, on a scripted model, and their clients against a2ax.
//!
//! The tables in `docs/frameworks.md` say what to expect wherever a framework keeps a check from its right result.
//! `BINARY_UNDER_TEST` names another a2ax to test, such as a release.

mod agents;
mod approvals;
mod chat;
mod checks;
mod clients;
mod deciders;
mod doctor;
mod identity;
mod line;
mod manual;
mod mcp;
mod model;
mod observed;
mod open_webui;
mod route;
mod running;
mod service;
mod story;
mod workers;

/// For each agent, a module with every check on each route.
macro_rules! check_agents {
    ($($(#[$by_name:meta])? $agent:ident,)+) => {$(
        mod $agent {
            mod direct {
                check_route! { $agent Direct [$($by_name)?]:
                    send stream live thought tool preamble reread send_async cut turns parts file cancel failure question
                }
            }
            mod hub {
                check_route! { $agent Hub [$($by_name)?]:
                    send stream live thought tool preamble reread send_async cut turns parts file cancel failure question
                    artifact restart
                }
            }
        }
    )+};
}

macro_rules! check_route {
    ($agent:ident $way:ident $attributes:tt: $($check:ident)+) => {
        $(check_once! { $agent $way $attributes $check })+
    };
}

macro_rules! check_once {
    ($agent:ident $way:ident [$($attribute:meta)?] $check:ident) => {
        #[tokio::test]
        $(#[$attribute])?
        async fn $check() {
            use crate::frameworks::{agents::Agent, checks, route::{Route, Way}};
            let agent = Agent::named(&stringify!($agent).replace('_', "-"));
            let _reserved = agent.reserve().await;
            checks::$check(Route::new(agent, Way::$way)).await;
        }
    };
}

check_agents! {
    adk,
    adk_stream,
    langgraph,
    strands,
    strands_stream,
    agno,
    #[ignore = "e2e/run frameworks"] maf,
    #[ignore = "e2e/run frameworks"] maf_stream,
    #[ignore = "e2e/run frameworks"] mastra,
    #[ignore = "e2e/run frameworks"] pydantic,
    #[ignore = "e2e/run frameworks"] ag2,
    #[ignore = "e2e/run frameworks"] crewai,
    #[ignore = "e2e/run frameworks"] adkjs,
    #[ignore = "e2e/run frameworks"] beeai,
    #[ignore = "e2e/run frameworks"] voltagent,
}

/// For each agent, a module with each of these checks: its name, its function, the way to the agent and who decides.
macro_rules! check_approvals {
    ($module:ident for [$($(#[$by_name:meta])? $agent:ident),+] $checks:tt) => {
        mod $module {
            $(mod $agent {
                check_decisions! { $agent [$($by_name)?] $checks }
            })+
        }
    };
}

macro_rules! check_decisions {
    ($agent:ident $attributes:tt { $($name:ident: $check:ident, $way:ident, $decider:ident;)+ }) => {
        $(check_decision! { $agent $attributes $name $check $way $decider })+
    };
}

macro_rules! check_decision {
    ($agent:ident [$($attribute:meta)?] $name:ident $check:ident $way:ident $decider:ident) => {
        #[tokio::test]
        $(#[$attribute])?
        async fn $name() {
            use crate::frameworks::{agents::Agent, approvals, deciders::Decider, route::{Route, Way}};
            let agent = Agent::named(&stringify!($agent).replace('_', "-"));
            let _reserved = agent.reserve().await;
            approvals::$check(Route::new(agent, Way::$way), Decider::$decider).await;
        }
    };
}

check_approvals! {
    tool_calls for [
        adk,
        adk_stream,
        langgraph,
        strands,
        strands_stream,
        #[ignore = "e2e/run frameworks"] mastra
    ] {
        reply: one_call, Direct, Reply;
        command: one_call, Direct, Command;
        several_calls: several_calls, Direct, Command;
        changed_arguments: changed_arguments, Direct, Command;
        hub_reply: one_call, Hub, Reply;
        hub_command: one_call, Hub, Command;
        hub_api: one_call, Hub, Api;
        hub_plain_client: one_call, Hub, PlainClient;
        hub_restart: restart, Hub, Api;
        hub_several_calls: several_calls, Hub, Api;
        hub_changed_arguments: changed_arguments, Hub, Api;
        hub_rules: rules, Hub, Api;
    }
}

check_approvals! {
    polled for [langgraph] {
        hub_after_a_drop: dropped_question, Hub, Api;
        hub_without_streams: unstreamed, Hub, Api;
    }
}

// A browser takes seconds to start, and streaming makes no difference to it.
check_approvals! {
    dashboard for [adk, langgraph, strands, #[ignore = "e2e/run frameworks"] mastra] {
        hub_restart: restart, Hub, Browser;
    }
}

check_approvals! {
    ignored_decisions for [#[ignore = "e2e/run frameworks"] adkjs] {
        command: ignored, Direct, Command;
        hub_api: ignored, Hub, Api;
    }
}

check_approvals! {
    own_questions for [langgraph, strands] {
        command: own_question, Direct, Command;
        hub_api: own_question, Hub, Api;
        hub_browser: own_question, Hub, Browser;
    }
}
