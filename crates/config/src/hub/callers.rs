//! `[callers]`, `[operators]` and `[jwt]`: who may call a hub, and in which role.
//!
//! The fields' doc comments are also the manual's and the schema's descriptions of these keys.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use a2ax_hub::{Access, SingleSignOn};
use a2ax_server::{Auth, Builder, Principal};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    API_KEY_HEADER, HubFile,
    jwt::OperatorClaims,
    values::{Secrets, read_secret},
};
use crate::files::{Document, KeyPath};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct CallerSection {
    /// What they send in `Authorization: Bearer`. A list lets an old secret and a new one overlap.
    token: Option<Secrets>,
    /// What they send in `X-API-Key`. A list lets an old secret and a new one overlap.
    api_key: Option<Secrets>,
    /// The `sub` of their JWTs. It needs a `[jwt]` section.
    subject: Option<String>,
    /// The agents that they may use. Without this key, they may use all.
    agents: Option<Vec<String>>,
    /// Whether they may read `/metrics`.
    metrics: bool,
    /// Whether they may name their user in a chat completion. Each user is then a caller, `chat:NAME/USER`.
    chat_server: bool,
}

/// How callers are verified, and which of them have a role.
#[derive(Default)]
pub(super) struct Callers {
    pub auth: Option<Auth>,
    pub operators: HashSet<String>,
    monitors: HashSet<String>,
    chat_servers: HashSet<String>,
    operator_claims: Option<OperatorClaims>,
    single_sign_on: Option<SingleSignOn>,
}

impl Callers {
    /// `agents` are the names of all the agents that the hub will serve.
    pub fn read(file: &HubFile, agents: &[&str], document: &mut Document<'_>) -> Self {
        let mut callers = Self::default();
        let mut tokens = CallerSecrets::default();
        let mut keys = CallerSecrets::default();
        let mut subjects = HashMap::new();
        for (section, members) in [("callers", &file.callers), ("operators", &file.operators)] {
            for (name, given) in members {
                let at = KeyPath::of(section).join(name);
                let caller = given.principal(name, agents, &at, document);
                tokens.add(&caller, given.token.as_ref(), &at.join("token"), document);
                keys.add(&caller, given.api_key.as_ref(), &at.join("api_key"), document);
                if given.metrics {
                    callers.monitors.insert(name.clone());
                }
                if given.chat_server {
                    callers.chat_servers.insert(name.clone());
                }
                let Some(subject) = &given.subject else { continue };
                if !document.has(&KeyPath::of("jwt")) {
                    document.note(&at.join("subject"), "a subject needs a [jwt] section");
                } else if let Some(other) = subjects.insert(subject.clone(), caller) {
                    document.note(&at.join("subject"), format_args!("{} has the same subject", other.id));
                }
            }
        }
        for name in file.operators.keys() {
            if file.callers.contains_key(name) {
                let message = format!("{name} is a caller too; an operator can call, so keep only this");
                document.note(&KeyPath::of("operators").join(name), message);
            }
            callers.operators.insert(name.clone());
        }

        let mut methods = Vec::new();
        if !tokens.all.is_empty() {
            methods.push(Auth::tokens(tokens.all));
        }
        if !keys.all.is_empty() {
            methods.push(Auth::api_keys(API_KEY_HEADER, keys.all));
        }
        if let Some(jwt) = &file.jwt {
            callers.operator_claims = jwt.operator_claims(document);
            callers.single_sign_on = jwt.single_sign_on(document);
            methods.extend(jwt.auth(subjects, agents, document));
        }
        callers.auth = methods.into_iter().reduce(Auth::or);
        if file.server.no_auth && callers.auth.is_some() {
            let at = KeyPath::of("server").join("no_auth");
            document.note(&at, "no_auth cannot be combined with callers, operators or [jwt]");
        }
        callers
    }

    pub fn has_operator(&self) -> bool {
        !self.operators.is_empty() || self.operator_claims.is_some()
    }

    pub fn into_access(self, auth: Auth) -> Access {
        let Self { operators, monitors, chat_servers, operator_claims, single_sign_on, .. } = self;
        let is_operator = move |caller: &Principal| {
            operators.contains(&*caller.id) || operator_claims.as_ref().is_some_and(|it| it.are_in(&caller.claims))
        };
        let access = Access::new(auth)
            .operators(is_operator)
            .monitors(move |caller| monitors.contains(&*caller.id))
            .chat_servers(move |caller| chat_servers.contains(&*caller.id));
        match single_sign_on {
            Some(client) => access.single_sign_on(client),
            None => access,
        }
    }
}

impl CallerSection {
    fn principal(&self, name: &str, agents: &[&str], at: &KeyPath, document: &mut Document<'_>) -> Principal {
        let mut caller = Principal::new(name);
        caller.agents.clone_from(&self.agents);
        check_agents(self.agents.as_deref(), agents, at, document);
        // The server has the rule for a caller's name.
        document.check(at, Builder::new(Auth::tokens([(caller.clone(), "any")])).check());
        if self.token.is_none() && self.api_key.is_none() && self.subject.is_none() {
            document.note(at, format_args!("{name} needs a token, an api_key or a subject"));
        }
        caller
    }
}

pub(super) fn check_agents(
    allowed: Option<&[String]>,
    served: &[&str],
    section: &KeyPath,
    document: &mut Document<'_>,
) {
    for (index, name) in allowed.into_iter().flatten().enumerate() {
        if !served.contains(&name.as_str()) {
            document.note(&section.join("agents").join(index), format_args!("there is no agent {name:?}"));
        }
    }
}

/// Every caller's tokens, or every caller's API keys.
#[derive(Default)]
struct CallerSecrets {
    all: Vec<(Principal, String)>,
    holders: HashMap<String, Arc<str>>,
}

impl CallerSecrets {
    fn add(&mut self, caller: &Principal, given: Option<&Secrets>, at: &KeyPath, document: &mut Document<'_>) {
        let Some(Secrets(secrets)) = given else { return };
        for mut secret in secrets.iter().cloned() {
            secret.rebase(document.folder());
            let Some(secret) = read_secret(&secret, at, document) else { continue };
            if let Some(other) = self.holders.insert(secret.clone(), caller.id.clone())
                && other != caller.id
            {
                document.note(at, format_args!("{other} has the same secret; give each their own"));
            }
            // The server has the rule for a secret's form.
            document.check(at, Builder::new(Auth::tokens([("a caller", &secret)])).check());
            self.all.push((caller.clone(), secret));
        }
    }
}
