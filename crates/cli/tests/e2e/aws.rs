//! Requests signed for AWS, which botocore checks. AgentCore cannot run here, so a gateway stands in for it, and a
//! script for the AWS CLI. No command has the real CLI on its path, since that may ask a metadata service.

use std::{fs, os::unix::fs::PermissionsExt};

use tokio::process::Command;

use crate::{
    docs::{console::check, page::blocks, read},
    peer::Peer,
    support::{BINARY, Ran, command, home, run, served::Served},
};

const RUNTIME: &str = "/runtimes/arn%3Aaws%3Abedrock-agentcore%3Aus-east-1%3A123456789012%3Aruntime%2Fecho/invocations";
const TOKEN: &str = "session/token+1=";

type Variables<'a> = &'a [(&'a str, &'a str)];

const LASTING: Variables = &[("AWS_ACCESS_KEY_ID", "LASTING"), ("AWS_SECRET_ACCESS_KEY", "lasting-secret\r\n")];
const TEMPORARY: Variables =
    &[("AWS_ACCESS_KEY_ID", "TEMPORARY"), ("AWS_SECRET_ACCESS_KEY", "temporary-secret"), ("AWS_SESSION_TOKEN", TOKEN)];

struct Runtime {
    url: String,
    _gateway: Peer,
    _agent: Served,
}

impl Runtime {
    async fn start(service: &str) -> Self {
        let agent = Served::start(&home(), &["mock"]).await;
        let gateway = Peer::start_with("sigv4", &[("UPSTREAM", &agent.url), ("SERVICE", service)]).await;
        Self { url: format!("{}{RUNTIME}?qualifier=DEFAULT", gateway.url()), _gateway: gateway, _agent: agent }
    }

    async fn call(&self, line: &str, variables: Variables<'_>) -> Ran {
        a2ax(&format!("{line} -u '{}'", self.url), variables).await
    }
}

fn with_keys(line: &str, variables: Variables<'_>) -> Command {
    let mut a2ax = command(BINARY);
    a2ax.args(shlex::split(line).unwrap()).envs(variables.iter().copied()).env("PATH", home()).current_dir(home());
    a2ax
}

async fn a2ax(line: &str, variables: Variables<'_>) -> Ran {
    run(&mut with_keys(line, variables), b"").await
}

/// Puts an `aws` on the path that notes its arguments and then runs `script`.
fn install_cli(script: &str) {
    let path = home().join("aws");
    fs::write(&path, format!("#!/bin/sh\necho \"$*\" >>asked\n{script}\n")).unwrap();
    fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
}

fn install_cli_with_keys_until(expiry: &str) {
    let keys = r#""Version": 1, "AccessKeyId": "TEMPORARY", "SecretAccessKey": "temporary-secret""#;
    install_cli(&format!(r#"echo '{{{keys}, "SessionToken": "{TOKEN}", "Expiration": "{expiry}"}}'"#));
}

/// What the CLI was asked since the last call.
fn asked() -> Vec<String> {
    let text = fs::read_to_string(home().join("asked")).unwrap_or_default();
    fs::write(home().join("asked"), "").unwrap();
    text.lines().map(str::to_owned).collect()
}

#[tokio::test]
async fn botocore_accepts_the_signature_of_each_kind_of_request() {
    let runtime = Runtime::start("bedrock-agentcore").await;
    for (binding, keys) in [("jsonrpc", LASTING), ("rest", TEMPORARY)] {
        let call = async |line: &str| runtime.call(&format!("{line} -p {binding} --aws-region us-east-1"), keys).await;
        call("send -otext 'echo héllo & ✓'").await.exits(0).prints("héllo & ✓\n");
        let id = call("send ask").await.exits(9).id();
        call(&format!("task get {id} --history-length 1")).await.exits(0);
        call("task list --context-id 'a b+c/é'").await.exits(0);
        call(&format!("task reply {id} blue -otext")).await.exits(0).prints("got blue\n");
    }
    let (block, url) = (blocks(&read("docs/aws.md"), "console").concat(), &runtime.url);
    let exports = format!("$ export AGENT='{url}' AWS_ACCESS_KEY_ID=LASTING AWS_SECRET_ACCESS_KEY=lasting-secret");
    let only_a2ax = "$ PATH=${PATH%%:*}";
    check("docs/aws.md", &format!("{exports}\n{only_a2ax}\n{block}"), &home()).await;
}

#[tokio::test]
async fn a_wrong_signature_is_refused_and_its_token_is_not_shown() {
    let runtime = Runtime::start("execute-api").await;
    let right = "send -otext hi --aws-region us-east-1 --aws-service execute-api";
    runtime.call(right, TEMPORARY).await.exits(0).prints("hi\n");
    runtime.call("send hi", TEMPORARY).await.exits(1).says("403").says("--aws-region REGION");

    let wrong_secret = [TEMPORARY, &[("AWS_SECRET_ACCESS_KEY", "mistaken")]].concat();
    for (line, keys) in [
        (right.to_owned(), &wrong_secret[..]),
        (right.replace("us-east-1", "eu-west-1"), TEMPORARY),
        (right.replace("execute-api", "lambda"), TEMPORARY),
    ] {
        let refused = runtime.call(&format!("{line} -v"), keys).await.exits(1);
        let refused = refused.says("x-amz-security-token:[redacted]").says("check --aws-region");
        assert!(!refused.stderr.contains(TOKEN) && !refused.stderr.contains("temporary-secret"), "{refused:#?}");
    }
    runtime.call("send hi --aws-profile work", LASTING).await.exits(2).says("add --aws-region");
    runtime.call("send hi --aws-region 'us east'", LASTING).await.exits(2).says("such as us-east-1");
    runtime.call("send hi --aws-region us-east-1 --bearer x", LASTING).await.exits(2).says("only one of");
}

#[tokio::test]
async fn keys_come_from_the_variables_or_the_cli_and_are_renewed() {
    let runtime = Runtime::start("bedrock-agentcore").await;
    let send = "send -otext hi --aws-region us-east-1";
    runtime.call(send, &[]).await.exits(1).says("are not both set, and the AWS CLI is not installed");

    install_cli_with_keys_until("2999-01-01T00:00:00+00:00");
    runtime.call(send, LASTING).await.prints("hi\n");
    assert_eq!(asked(), [""; 0]);
    runtime.call(send, &[]).await.prints("hi\n");
    assert_eq!(asked(), ["configure export-credentials --format process"]);
    let others = [("AWS_ACCESS_KEY_ID", "OTHER"), ("AWS_SECRET_ACCESS_KEY", "other")];
    runtime.call(&format!("{send} --aws-profile work"), &others).await.prints("hi\n");
    assert_eq!(asked(), ["configure export-credentials --format process --profile=work"]);

    install_cli_with_keys_until("2001-01-01T00:00:00Z");
    runtime.call(send, &[]).await.prints("hi\n");
    assert_eq!(asked().len(), 2, "once for the card, and once for the message");

    install_cli("echo 'Token has expired and refresh failed' >&2; exit 255");
    runtime.call(send, &[]).await.exits(1).says("Token has expired and refresh failed");
    install_cli("echo 'export AWS_SECRET_ACCESS_KEY=planted'");
    let garbled = runtime.call(send, &[]).await.exits(1).says("something other than keys");
    assert!(!garbled.stderr.contains("planted"));
}

#[tokio::test]
async fn the_registry_a_project_and_a_hub_sign_too() {
    let runtime = Runtime::start("bedrock-agentcore").await;
    let url = &runtime.url;
    install_cli_with_keys_until("2999-01-01T00:00:00Z");
    a2ax(&format!("agent add a '{url}' --aws-region us-east-1 --aws-profile work"), &[]).await.exits(0);
    a2ax("send -a a -otext hi", &[("A2AX_BEARER", "for-another-agent")]).await.exits(0).prints("hi\n");
    assert_eq!(a2ax("agent list --offline", &[]).await.json()[0]["credentials"][0], "aws");

    fs::write(home().join("hub.toml"), format!("agents.a = {{ upstream = '{url}', aws.region = 'us-east-1' }}"))
        .unwrap();
    let hub = Served::spawn(&mut with_keys("serve --listen 127.0.0.1:0 --config hub.toml", &[])).await;
    hub.call(&home(), &["send", "-otext", "hi"]).await.exits(0).prints("hi\n");

    let project = format!("[agents.p]\nurl = '{url}'\naws.region = 'us-east-1'\n");
    fs::write(home().join("project.toml"), &project).unwrap();
    let send = "send -a p --config project.toml -otext hi";
    asked();
    a2ax(send, LASTING).await.exits(0).prints("hi\n");
    a2ax(send, &[]).await.exits(1).says("a project's file can use no other AWS keys");
    assert_eq!(asked(), [""; 0]);
    a2ax(&format!("{send} --aws-profile work"), &[]).await.exits(0).prints("hi\n");
    fs::write(home().join("project.toml"), project + "aws.profile = 'admin'").unwrap();
    a2ax(send, &[]).await.exits(2).says("project.toml:4").says("cannot choose among your AWS profiles");
}
