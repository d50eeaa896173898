//! The ADK agent of `docs/identity.md`, behind the hub of that page.

use std::{fs, net::TcpListener};

use super::{
    model::{self, http},
    service::{FOLDER, Service},
};
use crate::{
    docs::{self, page::blocks},
    support::{
        command, home, run,
        served::{Served, at_home},
    },
};

#[tokio::test]
async fn adk_remembers_two_callers_apart_across_conversations_and_a_new_key() {
    // The agent and the hub each need the other's address first.
    let reserved = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = reserved.local_addr().unwrap().to_string();
    let page = docs::read("docs/identity.md").replace("https://agents.example", &format!("http://{address}"));

    let script = home().join("agent.py");
    let program = blocks(&page, "python")[0].replace("PORT = 8000", "import sys; PORT = int(sys.argv[1])");
    fs::write(&script, program).unwrap();
    let model = format!("http://127.0.0.1:{}/v1", model::port().await);
    let program = [&format!("{FOLDER}/frameworks"), "python", "adk", script.to_str().unwrap()];
    let agent =
        Service::start("adk-callers", &program, &[("OPENAI_BASE_URL", &model), ("OPENAI_API_KEY", "none")]).await;
    let agent_url = format!("http://127.0.0.1:{}", agent.port);

    fs::write(home().join("a2ax.toml"), blocks(&page, "toml")[0].replace("http://127.0.0.1:8000", &agent_url)).unwrap();
    drop(reserved);
    let start_with_a_new_key = async || {
        run(command("sh").args(["-c", blocks(&page, "sh")[0]]).current_dir(home()), b"").await.exits(0);
        let mut serve = at_home(&home(), &["serve", "--config", "a2ax.toml", "--listen", &address]);
        serve.current_dir(home()).env("ANA_TOKEN", "ana-secret").env("BOB_TOKEN", "bob-secret");
        Served::spawn(&mut serve).await
    };
    // Each message opens a new conversation.
    let says = async |hub: &Served, caller: &str, text: &str| {
        let token = format!("{caller}-secret");
        hub.call(&home(), &["send", "-o", "text", "--bearer", &token, text]).await.exits(0).stdout
    };

    let mut hub = start_with_a_new_key().await;
    says(&hub, "ana", "remember likes tea").await;
    assert_eq!(says(&hub, "bob", "known").await, "nothing\n");
    says(&hub, "bob", "remember likes coffee").await;
    assert_eq!(says(&hub, "ana", "known").await, "likes tea\n");

    hub.kill().await;
    let hub = start_with_a_new_key().await;
    assert_eq!(says(&hub, "bob", "known").await, "likes coffee\n");
    assert_eq!(says(&hub, "ana", "known").await, "likes tea\n");

    for (header, value) in [("x-forwarded-user", "ana"), ("a2ax-caller", "ana"), ("a2ax-caller", "e30.e30.e30")] {
        let direct = http().post(&agent_url).header(header, value).body("{}").send().await.unwrap();
        assert_eq!(direct.status(), 401, "{header}: {value}");
    }
}
