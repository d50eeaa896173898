//! The official MCP client signs in to a hub at `oidc-provider`, knowing only the hub's address.

use std::net::TcpListener;

use serde_json::json;

use crate::{
    issuer::Issuer,
    mcp_host::Host,
    support::{
        home,
        served::{Served, at_home},
    },
};

#[tokio::test]
async fn a_host_finds_the_issuer_and_each_person_gets_their_own_tasks() {
    let issuer = Issuer::start().await;
    // The audience holds the hub's port, so that must be known before the hub starts.
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    let mut serve = at_home(&home(), &["serve", "--listen", &address, "--jwt-issuer", &issuer.url]);
    serve.args(["--jwt-audience", &format!("http://{address}/mcp"), "--jwt-scope", "agent:call"]);
    let hub = Served::spawn(serve.args(["--", "printenv", "A2A_CALLER"])).await;

    for (mode, person) in [("auto", "ana"), ("legacy", "bob")] {
        let mut host = Host::sign_in(mode, hub.root(), person).await;
        assert_eq!(host.result("a2a_tasks", json!({})).await["tasks"], json!([]));
        let agent = host.result("a2a_agents", json!({})).await["agents"][0]["name"].take();
        let answer = host.result("a2a_call", json!({"agent": agent, "message": "who"})).await;
        assert_eq!(answer["text"], format!("{}#{person}\n", issuer.url), "{answer:#}");
    }
    assert_eq!(issuer.events().await.iter().filter(|event| *event == "authorization_code").count(), 2);
}
