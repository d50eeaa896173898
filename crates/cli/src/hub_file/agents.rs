//! `[agents]`.

use std::{future::ready, ops::Range, path::Path};

use a2ax_client::{Client, ClientBuilder, ClientCredentials, Credentials, Limits, Notice, net::Tls};
use a2ax_fleet::Decision;
use a2ax_hub::{Command, Forwarder, Member, Mode, Rules};
use a2ax_proto::approval::{Approval, Need};
use a2ax_server::Agents;
use toml::Spanned;

use super::{
    reader::Reader,
    shape::{Agent, Approvals, File, OAuth, Text},
};
use crate::{args::Hosting, commands::read_card};

pub fn read(file: &File, hosting: &Hosting, upstreams: &[&str], reader: &mut Reader<'_>) -> Vec<(String, Member)> {
    let mut members = Vec::new();
    for (name, given) in &file.agents {
        reader.check(name, Agents::check_name(name.get_ref()));
        if upstreams.contains(&name.get_ref().as_str()) {
            reader.note(name.span(), "--upstream names this agent too");
        }
        let member = match (&given.upstream, &given.command) {
            (Some(url), None) => {
                misplaced(&given.for_commands(), "a command", reader);
                upstream(name.get_ref(), url, given, hosting, reader)
            }
            (None, Some(words)) => {
                misplaced(&given.for_upstreams(), "an upstream", reader);
                command(name.get_ref(), words, given, reader)
            }
            _ => reader.mistake(name.span(), format_args!("{} needs either an upstream or a command", name.get_ref())),
        };
        let rules = rules(&given.approvals, reader);
        members.extend(member.map(|member| (name.get_ref().clone(), member.approvals(rules))));
    }
    members
}

/// The start of every upstream's client.
pub fn client(name: &str, url: &str, hosting: &Hosting) -> ClientBuilder {
    let (limits, agent) = (hosting.limits(), name.to_owned());
    Client::builder(url.trim())
        .limits(Limits { max_body: limits.request_bytes, max_output: limits.task_bytes, max_depth: limits.json_depth })
        .on_notice(move |notice| match notice {
            // Its error may quote a message.
            Notice::Retrying { attempt, .. } => tracing::debug!(agent, attempt, "calling the agent again"),
            notice => tracing::debug!(agent, notice = notice.to_string(), "working around the agent"),
        })
}

fn upstream(name: &str, url: &Text, given: &Agent, hosting: &Hosting, reader: &mut Reader<'_>) -> Option<Member> {
    if url.get_ref().split("://").last().and_then(|rest| rest.split('/').next()).is_some_and(|host| host.contains('@'))
    {
        reader.note(url.span(), "keep the password out of this file: give an Authorization header in headers");
    }
    let mut builder =
        client(name, url.get_ref(), hosting).credentials(credentials(given, reader)).tls(tls(given, reader));
    builder = reader.parse(&given.protocol).into_iter().fold(builder, ClientBuilder::binding);
    builder = reader.parse(&given.a2a_version).into_iter().fold(builder, ClientBuilder::version);
    builder = reader.duration(&given.timeout).into_iter().fold(builder, ClientBuilder::timeout);
    builder = text(&given.tenant).into_iter().fold(builder, ClientBuilder::tenant);
    builder = text(&given.override_host).into_iter().fold(builder, ClientBuilder::override_host);
    if let Some(name) = text(&given.session_header) {
        builder = builder.session_header(name);
    }
    let patience = reader.duration(&given.patience);
    let mut forwarder =
        patience.into_iter().fold(reader.check(url, Forwarder::tapped(name, builder))?, Forwarder::patience);
    if let Some(stream) = &given.stream {
        forwarder = forwarder.streaming(*stream.get_ref());
    }
    Some(Member::upstream(given.max_runs.into_iter().map(usize::from).fold(forwarder, Forwarder::max_runs)))
}

fn credentials(given: &Agent, reader: &mut Reader<'_>) -> Credentials {
    let mut all = given.allow_hosts.iter().flat_map(Spanned::get_ref).fold(Credentials::new(), Credentials::allow_host);
    all = given.bearer.iter().filter_map(|secret| reader.secret(secret)).fold(all, Credentials::bearer);
    all = given.api_key.iter().filter_map(|secret| reader.secret(secret)).fold(all, Credentials::api_key);
    all = text(&given.api_key_header).into_iter().fold(all, Credentials::api_key_header);
    for (name, secret) in given.headers.iter().flat_map(Spanned::get_ref) {
        all = reader.secret(secret).into_iter().fold(all, |all, value| all.header(name, value));
    }
    match given.oauth.as_ref().and_then(|oauth| oauth_client(oauth.get_ref(), reader)) {
        Some(client) => all.oauth2(client),
        None => all,
    }
}

fn oauth_client(given: &OAuth, reader: &mut Reader<'_>) -> Option<ClientCredentials> {
    // Read before the secret, so that a mistake in each is reported.
    let auth_method = reader.parse(&given.auth_method);
    let mut client = ClientCredentials::new(given.client_id.trim(), reader.secret(&given.client_secret)?);
    for scope in &given.scopes {
        client = client.scope(scope);
    }
    if let Some(url) = &given.token_url {
        client = client.token_url(url);
    }
    if let Some(audience) = text(&given.audience) {
        client = client.audience(audience);
    }
    if let Some(resource) = text(&given.resource) {
        client = client.resource(resource);
    }
    if let Some(method) = auth_method {
        client = client.auth_method(method);
    }
    Some(client)
}

fn tls(given: &Agent, reader: &mut Reader<'_>) -> Tls {
    let trusting = given.cacert.as_ref().and_then(|path| {
        let pem = reader.bytes(path, path.get_ref())?;
        reader.check(path, Tls::default().trust(&pem))
    });
    let tls = trusting.unwrap_or_default();
    if let (None, Some(key)) = (&given.cert, &given.cert_key) {
        reader.note(key.span(), "cert_key needs a cert");
    }
    let identified = given.cert.as_ref().and_then(|cert| {
        let key = given.cert_key.as_ref().unwrap_or(cert);
        let (chain, key) = reader.bytes(cert, cert.get_ref()).zip(reader.bytes(key, key.get_ref()))?;
        reader.check(cert, tls.clone().identity(&chain, &key))
    });
    identified.unwrap_or(tls)
}

fn command(name: &str, words: &Spanned<Vec<String>>, given: &Agent, reader: &mut Reader<'_>) -> Option<Member> {
    let variables = given.env.iter().flat_map(Spanned::get_ref);
    let variables: Vec<_> = variables.filter_map(|(name, value)| Some((name, reader.text_or_secret(value)?))).collect();
    let named = a2ax_server::card(name, text(&given.description).unwrap_or("Runs a program on each message"));
    let card = given.card.as_ref().and_then(|path| {
        let card = read_card(&reader.path(path.get_ref()), &named);
        reader.check(path, card.map_err(|failure| failure.message))
    });
    let Some((program, arguments)) = words.get_ref().split_first() else {
        return reader.mistake(words.span(), r#"name the program and its arguments, as in ["python3", "agent.py"]"#);
    };
    let folder = reader.check(words, std::path::absolute(reader.folder().join(".")))?;
    let program = if Path::new(program).components().count() > 1 { folder.join(program) } else { program.into() };
    let mut command =
        reader.check(words, Command::new(program, arguments))?.folder(folder).with_card(card.unwrap_or(named));
    command = variables.into_iter().fold(command, |command, (name, value)| command.env(name, value));
    command = given.max_runs.into_iter().map(usize::from).fold(command, Command::max_runs);
    let in_lines = given.json_lines.as_ref().is_some_and(|given| *given.get_ref());
    Some(Member::local(command.mode(if in_lines { Mode::JsonLines } else { Mode::Text })))
}

/// One line of a policy.
struct Rule {
    need: Need,
    question: Option<String>,
    contains: Option<String>,
    decision: Decision,
}

impl Rule {
    fn matches(&self, approval: &Approval) -> bool {
        let asked = folded(&approval.question);
        self.need == approval.need
            && self.question.as_ref().is_none_or(|question| *question == asked)
            && self.contains.as_ref().is_none_or(|words| asked.contains(words))
    }
}

fn folded(text: &str) -> String {
    text.trim().to_lowercase()
}

fn rules(given: &Approvals, reader: &mut Reader<'_>) -> Rules {
    let listed = given.rules.iter().filter_map(|at| {
        let rule = at.get_ref();
        let decision = match (&rule.answer, &rule.deny) {
            (Some(answer), None) => Decision::allow(answer.as_str()),
            (None, Some(reason)) => Decision::deny(reason),
            _ => return reader.mistake(at.span(), "a rule needs either an answer or a reason in deny"),
        };
        let (question, contains) = (rule.question.as_deref().map(folded), rule.contains.as_deref().map(folded));
        Some(Rule { need: rule.need.unwrap_or(Need::InputRequired), question, contains, decision })
    });
    let listed: Vec<Rule> = listed.collect();
    let mut rules = reader.duration(&given.expire_after).into_iter().fold(Rules::default(), Rules::expire_after);
    if given.operator_only.as_ref().is_some_and(|only| *only.get_ref()) {
        rules = rules.operator_only();
    }
    if listed.is_empty() {
        return rules;
    }
    rules.policy(move |approval: Approval| {
        ready(listed.iter().find(|rule| rule.matches(&approval)).map_or(Decision::Ask, |rule| rule.decision.clone()))
    })
}

fn text(given: &Option<Text>) -> Option<&str> {
    given.as_ref().map(|text| text.get_ref().trim())
}

fn misplaced(settings: &[Option<Range<usize>>], belongs_to: &str, reader: &mut Reader<'_>) {
    for at in settings.iter().flatten() {
        reader.note(at.clone(), format_args!("this setting is only for {belongs_to}"));
    }
}

/// Where these settings are, if they are given.
macro_rules! places {
    ($agent:ident: $($setting:ident)+) => { vec![$($agent.$setting.as_ref().map(Spanned::span)),+] };
}

impl Agent {
    fn for_commands(&self) -> Vec<Option<Range<usize>>> {
        places!(self: json_lines env description card)
    }

    fn for_upstreams(&self) -> Vec<Option<Range<usize>>> {
        places!(self: bearer api_key api_key_header headers oauth allow_hosts override_host cacert cert cert_key
            protocol a2a_version tenant session_header timeout patience stream)
    }
}
