//! Commands and flags, against the binary's own parser.
//!
//! The parser reads from left to right and stops at `--help`. So a line that ends in `--help` exits
//! with 0 only if every command, flag and value before it is known, and nothing runs.

use crate::support::{Ran, a2ax};

const OUTPUT: &str = "-o=pretty -o=json -o=jsonl -o=text -v --no-color";

/// How to reach an agent, apart from which one.
const CONNECTION: &str = "
    --endpoint=http://a.example --override-host=a.example:1 -p=jsonrpc -p=rest -p=grpc --a2a-version=0.3
    --a2a-version=1.0 --tenant=t --extension=urn:e --timeout=0 --timeout=30s --deadline=1m --retries=3 --resend
    --max-body=1 --max-output=1 --bearer=t --api-key=k --api-key-header=X-Key -H=Name:value --oauth-client-id=i
    --oauth-client-secret=s --oauth-token-url=https://a.example --oauth-scope=s --allow-host=a.example
    --cacert=f --cert=f --cert-key=f -k --plaintext";

const AGENT: &str = "-u=http://a.example -a=name --config=f";

const MESSAGE: &str = "
    --file=f --data={} --metadata=k=v --skill=s --context-id=c --accept=text/plain --history-length=1 --save=d
    --async --return-immediately --stream";

const SERVER: &str = "
    --listen=127.0.0.1:0 --listen=8081 --tls-cert=f --tls-key=f --public-url=https://a.example
    --trust-proxy=10.0.0.0/8 --allow-origin=https://a.example --token=a=s --key=a=s --jwt-issuer=https://a.example
    --jwt-audience=a --jwks-url=https://a.example --no-auth --store=memory --store=sqlite:f
    --store=postgres://localhost/a2ax --retention=30d --heartbeat=15s --no-dedupe --allow-push-to=127.0.0.1
    --max-body=1 --max-parts=1 --max-text=1 --max-depth=128 --max-output=1 --run-timeout=60s --max-runs=1
    --max-caller-runs=1 --max-rate=1 --max-connections=1 --log-format=json";

/// Each command, and its flags in groups.
const COMMANDS: &[(&str, &[&str])] = &[
    ("card", &[AGENT, CONNECTION, "--extended"]),
    ("send", &[AGENT, CONNECTION, MESSAGE, "--task-id=t -c --continue"]),
    ("stream", &[AGENT, CONNECTION, MESSAGE, "--task-id=t -c --continue"]),
    ("task get", &[AGENT, CONNECTION, "--wait"]),
    ("task list", &[AGENT, CONNECTION, "--all --status=working --context-id=c --since=1h --include-artifacts"]),
    ("task subscribe", &[AGENT, CONNECTION, "--follow"]),
    ("task reply", &[AGENT, CONNECTION, MESSAGE]),
    ("task cancel", &[AGENT, CONNECTION]),
    ("task download", &[AGENT, CONNECTION, "--dir=d"]),
    ("task push create", &[AGENT, CONNECTION, "--id=i --token=t --auth-credentials=c --auth-scheme=Basic"]),
    ("task push get", &[AGENT, CONNECTION]),
    ("task push list", &[AGENT, CONNECTION]),
    ("task push delete", &[AGENT, CONNECTION]),
    (
        "agent add",
        &[CONNECTION, "--replace --bearer-env=V --api-key-env=V --header-env=Name:V --oauth-client-secret-env=V"],
    ),
    ("agent list", &["--config=f --offline --refresh"]),
    ("agent remove", &[]),
    ("agent refresh", &[]),
    (
        "agent discover",
        &[
            "--hub=http://a.example --bearer=t --prefix=p",
            "--litellm=http://a.example --key=k --key-env=V",
            "--nacos=http://a.example --username=u --password=p --password-env=V --namespace=n",
        ],
    ),
    ("pending", &["--config=f --refresh --offline --all --forget=id"]),
    ("broadcast", &["--config=f --agents=a,b --all --deadline=1m"]),
    ("chain", &["--config=f --after=id --question=id --answer=yes --previous=f --dry-run"]),
    ("approvals list", &[AGENT]),
    ("approvals approve", &[AGENT, "--wait"]),
    ("approvals deny", &[AGENT]),
    ("approvals audit", &[AGENT, "--limit=1"]),
    ("chat", &[AGENT, CONNECTION, "--continue"]),
    ("listen", &["--listen=127.0.0.1:0 --token=t"]),
    ("config show", &[]),
    ("config get", &[]),
    ("config set", &[]),
    ("doctor", &[AGENT, CONNECTION, "--send=hi"]),
    ("mcp", &["--config=f --agents=a,b --allow-any-url --max-chars=20000"]),
    ("serve", &[SERVER, "--json-lines --env=NAME --env=NAME=v --name=n --description=d --card=f --tenant=t"]),
    ("serve", &["--upstream=a=http://a.example --config=f --check --operator=olga"]),
    ("demo", &[SERVER, "--upstream=a=http://a.example --empty"]),
    ("mock", &[SERVER]),
    (
        "codegen",
        &[AGENT, CONNECTION, "--lang=ts --lang=rust --out=f --extended --hooks --import-from=m --react-import-from=m"],
    ),
    ("store copy", &[]),
    ("version", &["--short"]),
    ("completion", &[]),
    ("man", &[]),
];

async fn parse(line: &str) -> Ran {
    let words: Vec<_> = line.split_whitespace().chain(["--help"]).collect();
    a2ax(&words).await
}

#[tokio::test]
async fn each_command_takes_its_flags() {
    let mut refused = Vec::new();
    for (command, flags) in COMMANDS {
        let ran = parse(&format!("{command} {OUTPUT} {}", flags.join(" "))).await;
        if ran.code != 0 {
            refused.push(format!("a2ax {command}: {}", ran.stderr));
        }
    }
    assert!(refused.is_empty(), "{}", refused.join("\n"));
}

#[tokio::test]
async fn help_does_not_hide_an_unknown_command_flag_or_value() {
    for line in ["gone", "task gone", "send --gone", "send -o=gone", "send --async=yes", "task get --dir=d"] {
        parse(line).await.exits(2);
    }
}
