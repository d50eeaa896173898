//! A tenant that has the name of its agent, which gRPC also uses to select an agent.

use a2ax_client::Client;
use a2ax_proto::{Binding, ErrorKind};
use a2ax_server::{Agent, Auth, Outcome, Principal, Server, Tenants};
use a2ax_testkit::Harness;

use crate::support::*;

const BINDINGS: [Binding; 3] = [Binding::JsonRpc, Binding::Rest, Binding::Grpc];

fn telling_its_tenant(tenants: Tenants) -> impl Agent {
    let mut telling = agent(async |run| Ok(Outcome::answer(run.tenant().unwrap_or("none"))));
    telling.traits.tenants = tenants;
    telling
}

fn only(tenant: &str) -> Tenants {
    Tenants::Only(vec![tenant.into()])
}

/// A client that follows the card at this path.
fn at(harness: &Harness, path: &str, binding: Binding) -> Client {
    Client::builder(format!("{}{path}", harness.url())).http(harness.http()).binding(binding).build().unwrap()
}

#[tokio::test]
async fn a_tenant_named_like_the_agent_has_its_own_tasks_on_every_binding() {
    for tenants in [only("default"), Tenants::Any] {
        let harness = Harness::start(telling_its_tenant(tenants)).unwrap();
        for binding in BINDINGS {
            let tenant = harness.client_builder().binding(binding).tenant("default").build().unwrap();
            let task = send(&tenant, "hi").await;
            assert_eq!(task.answer(), "default", "{binding:?}");
            assert_eq!(refusal(harness.client().get_task(&task.id).await), ErrorKind::TaskNotFound);
        }
    }
}

#[tokio::test]
async fn a_caller_who_is_limited_to_that_tenant_may_use_it() {
    let auth = Auth::tokens([(Principal::new("alice").only_tenants(["default"]), "alice-token")]);
    let router = Server::builder(telling_its_tenant(only("default")), auth).build().unwrap().router();
    for (path, status) in [("/default/tasks", 200), ("/agents/default/default/tasks", 200), ("/tasks", 403)] {
        let answer = ask(&router, &format!("GET {path}"), &[("authorization", "Bearer alice-token")], "").await;
        assert_eq!(answer.status, status, "{path}");
    }
}

#[tokio::test]
async fn an_agents_own_card_leads_to_no_tenant_on_every_binding() {
    for tenants in [Tenants::Only(Vec::new()), only("default"), only("other"), Tenants::Any] {
        let other = telling_its_tenant(tenants.clone());
        let harness = Harness::setup(telling_its_tenant(tenants.clone())).server(|server| server.agent("other", other));
        let harness = harness.start().unwrap();
        for path in ["", "/agents/default", "/agents/other"] {
            for binding in BINDINGS {
                let task = send(&at(&harness, path, binding), "hi").await;
                assert_eq!(task.answer(), "none", "{tenants:?} at {path:?} over {binding:?}");
                at(&harness, path, Binding::JsonRpc).get_task(&task.id).await.unwrap();
            }
        }
    }
}
