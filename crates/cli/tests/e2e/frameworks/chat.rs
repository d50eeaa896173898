//! The official `openai` packages against a hub's chat API, with ADK behind two replicas on Postgres.

use std::{
    fs,
    sync::{Arc, Mutex},
};

use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines, copy_bidirectional},
    net::{TcpListener, TcpStream},
    process::{Child, ChildStdout},
    time::timeout,
};

use super::{
    agents::Agent,
    checks::PNG,
    model::{Hold, Target, WHOLE_ANSWER},
    route::{OPERATOR_TOKEN, TOKEN},
};
use crate::{
    docs::{console::AGENT, page::blocks, read},
    peer::PEERS,
    replicas::cluster::Cluster,
    support::{HUNG, command, home, run, served::Served},
};

/// One of the packages, with one caller's token. It retries as it does by default.
struct Sdk {
    process: Child,
    output: Lines<BufReader<ChildStdout>>,
}

impl Sdk {
    fn start(name: &str, token: &str) -> Self {
        let mut client = command(PEERS);
        client.args(["client", name, "--token", token]).stderr(std::process::Stdio::inherit());
        let mut process = client.spawn().unwrap();
        let output = BufReader::new(process.stdout.take().unwrap()).lines();
        Self { process, output }
    }

    async fn send(&mut self, asked: Value) {
        self.process.stdin.as_mut().unwrap().write_all(format!("{asked}\n").as_bytes()).await.unwrap();
    }

    async fn result(&mut self) -> Value {
        let line = timeout(HUNG, self.output.next_line()).await.unwrap().unwrap();
        serde_json::from_str(&line.expect("the client has ended")).unwrap()
    }

    async fn call(&mut self, asked: Value) -> Value {
        self.send(asked).await;
        self.result().await
    }
}

/// A chat whose messages go to each replica in turn, with no header.
struct Chat {
    urls: Vec<String>,
    stream: bool,
    messages: Vec<Value>,
}

impl Chat {
    fn at(hubs: &[Served], stream: bool) -> Self {
        Self { urls: hubs.iter().map(base_url).collect(), stream, messages: Vec::new() }
    }

    fn request(&mut self, content: impl Into<Value>) -> Value {
        self.messages.push(json!({"role": "user", "content": content.into()}));
        self.urls.rotate_left(1);
        let mut request = json!({"model": "agent", "messages": self.messages, "stream": self.stream});
        if self.stream {
            request["stream_options"] = json!({"include_usage": true});
        }
        json!({"url": self.urls[0], "request": request})
    }

    async fn say(&mut self, sdk: &mut Sdk, content: impl Into<Value>) -> Value {
        let result = sdk.call(self.request(content)).await;
        self.messages.push(json!({"role": "assistant", "content": result["content"]}));
        result
    }
}

#[track_caller]
fn content(result: &Value) -> &str {
    assert!(result["error"].is_null() && result["finish"] == "stop", "{result:#}");
    result["content"].as_str().unwrap()
}

fn base_url(hub: &Served) -> String {
    format!("{}/v1", hub.root().trim_end_matches('/'))
}

async fn two_replicas(cluster: &Cluster) -> [Served; 2] {
    let upstream = format!("agent={}", Agent::named("adk-stream").url().await);
    let [ana, olga] = [format!("ana={TOKEN}"), format!("olga={OPERATOR_TOKEN}")];
    let (home, store) = (home(), cluster.url());
    let serve = ["serve", "--token", &ana, "--token", &olga, "--upstream", &upstream, "--store", &store];
    [Served::start(&home, &serve).await, Served::start(&home, &serve).await]
}

/// A load balancer that gives each connection to the first of these hubs that takes it.
async fn balancer(hubs: &[Served]) -> (String, Arc<Mutex<usize>>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/v1", listener.local_addr().unwrap());
    let address = |hub: &Served| hub.root().trim_start_matches("http://").trim_end_matches('/').parse().unwrap();
    let addresses: Vec<std::net::SocketAddr> = hubs.iter().map(address).collect();
    let connections = Arc::new(Mutex::new(0));
    let counted = connections.clone();
    tokio::spawn(async move {
        while let Ok((mut caller, _)) = listener.accept().await {
            *counted.lock().unwrap() += 1;
            if let Ok(mut hub) = TcpStream::connect(&addresses[..]).await {
                tokio::spawn(async move { copy_bidirectional(&mut caller, &mut hub).await });
            }
        }
    });
    (url, connections)
}

async fn holds_conversations(name: &str) {
    let [mut ana, mut olga] = [TOKEN, OPERATOR_TOKEN].map(|token| Sdk::start(name, token));
    let cluster = Cluster::start().await;
    let hubs = two_replicas(&cluster).await;
    assert_eq!(ana.call(json!({"url": base_url(&hubs[0])})).await, json!({"models": ["agent"]}));

    for stream in [false, true] {
        let mut chat = Chat::at(&hubs, stream);
        let first = format!("echo streamed is {stream}");
        let echoed = chat.say(&mut ana, first.as_str()).await;
        assert_eq!((content(&echoed), &echoed["tokens"]), (&first[5..], &json!(20)));
        assert_eq!(content(&chat.say(&mut ana, "recall").await), first);
        let thought = chat.say(&mut ana, "think").await;
        assert_eq!(content(&thought), "the answer");
        assert_eq!(thought["reasoning"].as_str().unwrap().trim(), "SECRET THOUGHT");

        let failed = chat.say(&mut ana, "fail").await;
        assert_eq!(failed["error"]["code"], "task_failed", "{failed:#}");
        let url = format!("data:image/png;base64,{PNG}");
        let parts = json!([{"type": "text", "text": "files"}, {"type": "image_url", "image_url": {"url": url}}]);
        assert_eq!(content(&Chat::at(&hubs, stream).say(&mut ana, parts).await), url);

        // Two callers have the very same chat, and each decides their own call.
        let target = Target::unused();
        let [mut anas, mut olgas] = [Chat::at(&hubs, stream), Chat::at(&hubs, stream)];
        for (chat, sdk) in [(&mut anas, &mut ana), (&mut olgas, &mut olga)] {
            let asked = chat.say(sdk, format!("confirm {}", target.name)).await;
            assert!(content(&asked).contains("call: deploy") && content(&asked).contains(&target.name), "{asked:#}");
        }
        assert_eq!(anas.messages, olgas.messages);
        assert!(content(&anas.say(&mut ana, "yes, if it is safe").await).contains("only a plain yes or no"));
        assert_eq!(content(&olgas.say(&mut olga, "no").await), "the tool did not run");
        assert_eq!(target.runs().await, 0);
        assert_eq!(content(&anas.say(&mut ana, "yes").await), "deployed");
        assert_eq!(target.runs().await, 1);
    }

    let mut two_answers = Chat::at(&hubs, false).request("echo x");
    two_answers["request"]["n"] = json!(2);
    let refused = ana.call(two_answers).await;
    assert_eq!((&refused["error"]["status"], &refused["error"]["param"]), (&json!(400), &json!("n")));
}

/// The model is asked once for each answer, although the hub is killed while it gives them.
async fn survives_a_kill(name: &str) {
    let [mut waiting, mut streaming] = [TOKEN; 2].map(|token| Sdk::start(name, token));
    let cluster = Cluster::start().await;
    let mut hubs = two_replicas(&cluster).await;
    let (url, connections) = balancer(&hubs).await;
    let holds = [Hold::new().await, Hold::new().await];
    for (sdk, hold, stream) in [(&mut waiting, &holds[0], false), (&mut streaming, &holds[1], true)] {
        sdk.send(Chat { urls: vec![url.clone()], stream, messages: Vec::new() }.request(hold.silently())).await;
        hold.reached().await;
    }
    // Each task has text by now, so the stream has begun and the hub knows the agent's ids.
    let have_text = "SELECT count(DISTINCT task) FROM a2ax.entries WHERE position('deploy'::bytea IN body) > 0";
    let both_have_text = async { while cluster.number(have_text).await < 2 {} };
    timeout(HUNG, both_have_text).await.unwrap();

    hubs[0].kill().await;
    let cut = streaming.result().await;
    assert!(cut["error"].is_object(), "{cut:#}");
    for hold in &holds {
        hold.release().await;
    }
    assert_eq!(content(&waiting.result().await), WHOLE_ANSWER);
    assert_eq!(*connections.lock().unwrap(), 3, "one request was retried");
    for hold in &holds {
        assert_eq!(hold.calls().await, 1);
    }
}

#[tokio::test]
async fn python_holds_conversations() {
    holds_conversations("pyopenai").await;
}

#[tokio::test]
async fn node_holds_conversations() {
    holds_conversations("jsopenai").await;
}

#[tokio::test]
async fn python_survives_a_kill() {
    survives_a_kill("pyopenai").await;
}

#[tokio::test]
async fn node_survives_a_kill() {
    survives_a_kill("jsopenai").await;
}

#[tokio::test]
async fn the_manuals_example_prints_what_it_shows() {
    let mock = Served::start(&home(), &["mock"]).await;
    let page = read("docs/chat.md").replace(AGENT, mock.address());
    let hub = Served::start(&home(), &Vec::from_iter(blocks(&page, "sh")[0].split_whitespace().skip(1))).await;
    let script = home().join("example.py");
    fs::write(&script, blocks(&page, "python")[0].replace("http://127.0.0.1:8080/v1", &base_url(&hub))).unwrap();
    let ran = run(command(PEERS).args(["client", "pyopenai", "--run"]).arg(script), b"").await;
    ran.exits(0).prints(blocks(&page, "text")[0]);
}
