//! The manual's pages, so that their Rust examples run as doctests.

#[doc = include_str!("../../../docs/agents.md")]
struct AgentsPage;

#[doc = include_str!("../../../docs/applications.md")]
struct ApplicationsPage;

#[doc = include_str!("../../../docs/client.md")]
struct ClientPage;

#[doc = include_str!("../../../docs/codegen.md")]
struct CodegenPage;

#[doc = include_str!("../../../docs/many-agents.md")]
struct ManyAgentsPage;

#[doc = include_str!("../../../docs/testing.md")]
struct TestingPage;

#[doc = include_str!("../../../README.md")]
struct Readme;
