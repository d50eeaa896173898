//! a2ax against agents in real frameworks, on a scripted model, and their clients against a2ax.
//!
//! The tables in `docs/frameworks.md` say what to expect wherever a framework keeps a check from its right result.
//! `BINARY_UNDER_TEST` names another a2ax to test, such as a release.

mod agents;
mod checks;
mod clients;
mod doctor;
mod line;
mod manual;
mod model;
mod route;
mod running;
mod service;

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
