//! What a project's file and a hub's file take, and what they refuse.

use std::fs;

use a2ax_config::{
    Error, ProjectFile,
    hub::{HubPlan, HubSources},
    schema,
};
use serde_json::Value;

fn project(text: &str) -> Result<ProjectFile, Error> {
    ProjectFile::parse(text, "project.toml".as_ref())
}

fn hub(text: &str) -> Result<HubPlan, Error> {
    let folder = tempfile::tempdir().unwrap();
    let mut sources = HubSources::default();
    fs::write(sources.file.insert(folder.path().join("a2ax.toml")), text).unwrap();
    HubPlan::read(&sources, Vec::new())
}

#[track_caller]
fn mistakes<T>(result: Result<T, Error>) -> Vec<(usize, String)> {
    match result.err() {
        Some(Error::Mistakes { mistakes, .. }) => mistakes.into_iter().map(|one| (one.line, one.message)).collect(),
        other => panic!("expected mistakes, not {other:?}"),
    }
}

fn lines<T>(result: Result<T, Error>) -> Vec<usize> {
    mistakes(result).into_iter().map(|(line, _)| line).collect()
}

#[test]
fn an_upstream_has_every_key_of_a_project_s_agent_but_for_its_address() {
    let keys = |schema: Value| schema["properties"]["agents"]["additionalProperties"]["properties"].clone();
    let of_project = keys(schema::project());
    let of_hub = keys(schema::hub());
    let lacking = of_project.as_object().unwrap().keys().filter(|key| of_hub.get(key).is_none());
    assert_eq!(Vec::from_iter(lacking), ["endpoint", "url"]);
    assert_eq!(lines(hub("[agents.a]\nupstream = 'a:1'\nurl = 'a:1'\nendpoint = true")), [3, 4]);
}

#[test]
fn a_project_holds_no_secret_reads_none_from_a_file_and_runs_nothing() {
    let refused = [
        "bearer = 'hush'",
        "bearer.file = 'hush'",
        "bearer.command = 'cat hush'",
        "bearer_env = '$hush'",
        "api_key = 'hush'",
        "api_key.file = 'hush'",
        "headers = ['X-Own: hush']",
        "headers.X-Own = 'hush'",
        "headers.X-Own.file = 'hush'",
        "oauth_client_secret = 'hush'",
        "oauth_client_secret.file = 'hush'",
        "oauth.client_secret = 'hush'",
        "oauth.client_secret.file = 'hush'",
        "oauth_token_url = 'https://me:hush@a'",
        "oauth.token_url = 'https://me:hush@a'",
        "command = ['cat', 'hush']",
        "env.A.file = 'hush'",
    ];
    for key in refused {
        let found = mistakes(project(&format!("[agents.a]\nurl = 'a:1'\n{key}")));
        assert_eq!(found.len(), 1, "{key}: {found:?}");
        assert_eq!(found[0].0, 3, "{key}: {found:?}");
        assert!(!found[0].1.contains("hush"), "{key}: {found:?}");
    }
    assert_eq!(lines(project("[agents.a]\nurl = 'https://me:hush@a'")), [2]);
}

#[test]
fn a_hub_s_file_holds_no_secret_in_any_spelling() {
    for key in ["bearer = 'hush'", "headers = ['X-Own: hush']", "headers.X-Own = 'hush'", "api_key = 'hush'"] {
        let found = mistakes(hub(&format!("[agents.a]\nupstream = 'a:1'\n{key}")));
        assert_eq!(found.len(), 1, "{key}: {found:?}");
        assert_eq!(found[0].0, 3, "{key}: {found:?}");
        assert!(!found[0].1.contains("hush"), "{key}: {found:?}");
    }
}

#[test]
fn each_file_is_recognized_when_it_is_given_as_the_other() {
    for text in
        ["agents.a.upstream = 'a:1'", "agents.a.command = ['cat']", "[server]\n[agents]", "callers.a.subject = 'a'"]
    {
        assert!(matches!(project(text), Err(Error::HubFileAsProject(_))), "{text}");
    }
    for text in ["agents.a = { url = 'a:1', bearer_env = 'A' }", "timeout = 5"] {
        assert!(matches!(hub(text), Err(Error::ProjectAsHubFile(_))), "{text}");
    }
}

#[test]
fn every_wrong_value_is_reported_once_and_on_its_own_line() {
    let text = "timeout = 'soon'
        [agents.a]
        url = 5
        retries = -1
        protocol = 'smoke'
        [agents.a.oauth]
        scopes = [
            'a',
            7,
        ]
        [agents.b]
        ulr = 'a:1'
        [agents.c]";
    assert_eq!(lines(project(text)), [1, 3, 4, 5, 9, 12, 13]);

    let text = "jwt.issuer = 5
        tls.key = 'key.pem'
        server.trust_proxies = [
            '10.0.0.0/8',
            'near',
        ]
        agents.a.command = 'cat'
        agents.b.comand = ['cat']
        agents.c = 5
        [agents.d]
        upstream = 'a:1'
        cacert = 'absent.pem'
        approvals.rules = [
            { answer = 'yes' },
            { question = 'Sure?' },
        ]";
    assert_eq!(lines(hub(text)), [1, 2, 5, 7, 8, 9, 12, 15]);
}

#[test]
fn a_connection_setting_on_a_program_is_a_mistake() {
    let found = mistakes(hub("[agents.a]\ncommand = ['cargo']\nretries = 1"));
    assert_eq!(found, [(3, "this setting is only for an upstream".to_owned())]);
}

#[test]
fn a_project_s_paths_start_from_its_folder() {
    let file =
        ProjectFile::parse("agents.a = { url = 'a:1', cacert = 'ca.pem' }", "repo/agents.toml".as_ref()).unwrap();
    assert_eq!(file.agents["a"].cacert, Some("repo/ca.pem".into()));
}

#[test]
fn a_file_of_nothing_but_mistakes_is_cut_short() {
    let text: String = (0..1000).map(|number| format!("key{number} = 1\n")).collect();
    assert_eq!(mistakes(project(&text)).len(), 100);
}

#[test]
fn a_rule_that_was_pasted_or_left_unfilled_is_refused_with_the_cause() {
    let cases = [
        ("rules =\u{a0}[]", "no-break space"),
        ("rules = [{ deny = “no” }]", "curly quotes"),
        ("```", "Markdown"),
        ("rules = [{ contains = ' ', approve = true }]", "contains is empty"),
    ];
    for (text, cause) in cases {
        let found = mistakes(hub(&format!("[agents.a]\nupstream = 'a:1'\n[agents.a.approvals]\n{text}")));
        assert!(matches!(&found[..], [(4, message)] if message.contains(cause)), "{found:?}");
    }
}
