//! `[callers]`, `[operators]` and `[jwt]`: who may call a hub, and in which role.
//!
//! The fields' doc comments are also the manual's and the schema's descriptions of these keys.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

use a2ax_hub::Access;
use a2ax_proto::{Fields, SecurityScheme};
use a2ax_server::{Auth, Builder, Denied, Jwt, Principal, Verifier};
use http::HeaderMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    API_KEY_HEADER, HubFile,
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
    /// Whether they may name their user in a chat completion. Each user is then a caller of their own, `NAME/USER`.
    chat_server: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct JwtSection {
    /// The issuer's URL.
    issuer: String,
    /// The audience that a token must name.
    audience: String,
    /// Where the issuer's keys are. Without it, the issuer's configuration says.
    jwks_url: Option<String>,
    /// The agents that a holder may use whose subject no caller has. Without this key, they may use all.
    agents: Option<Vec<String>>,
    /// A token with all these claims makes an operator. A claim may be the value or a list with it, and `scope` and
    /// `scp` may list values with spaces between.
    operator_claims: Option<BTreeMap<String, String>>,
}

/// How callers are verified, and which of them have a role.
#[derive(Default)]
pub(super) struct Callers {
    pub auth: Option<Auth>,
    pub operators: HashSet<String>,
    monitors: HashSet<String>,
    chat_servers: HashSet<String>,
    operator_claims: Option<OperatorClaims>,
}

/// The claims that make the holder of one issuer's token an operator.
struct OperatorClaims {
    issuer: String,
    required: BTreeMap<String, String>,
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
                    check_users_of(name, file, &at, document);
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
        let Self { operators, monitors, chat_servers, operator_claims, .. } = self;
        let is_operator = move |caller: &Principal| {
            operators.contains(&*caller.id) || operator_claims.as_ref().is_some_and(|it| it.are_in(&caller.claims))
        };
        Access::new(auth)
            .operators(is_operator)
            .monitors(move |caller| monitors.contains(&*caller.id))
            .chat_servers(move |caller| chat_servers.contains(&*caller.id))
    }
}

impl CallerSection {
    fn principal(&self, name: &str, agents: &[&str], at: &KeyPath, document: &mut Document<'_>) -> Principal {
        let mut caller = Principal::new(name);
        caller.agents.clone_from(&self.agents);
        check_agents(&self.agents, agents, at, document);
        // The server has the rule for a caller's name.
        document.check(at, Builder::new(Auth::tokens([(caller.clone(), "any")])).check());
        if self.token.is_none() && self.api_key.is_none() && self.subject.is_none() {
            document.note(at, format_args!("{name} needs a token, an api_key or a subject"));
        }
        caller
    }
}

/// A chat server must not be able to name another caller as its user.
fn check_users_of(server: &str, file: &HubFile, section: &KeyPath, document: &mut Document<'_>) {
    let prefix = format!("{server}/");
    for name in file.callers.keys().chain(file.operators.keys()).filter(|name| name.starts_with(&prefix)) {
        let message = format!("{name} has the name of one of this chat server's users; rename one of the two");
        document.note(&section.join("chat_server"), message);
    }
}

fn check_agents(allowed: &Option<Vec<String>>, served: &[&str], section: &KeyPath, document: &mut Document<'_>) {
    for (index, name) in allowed.iter().flatten().enumerate() {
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

impl JwtSection {
    fn auth(&self, subjects: HashMap<String, Principal>, agents: &[&str], document: &mut Document<'_>) -> Option<Auth> {
        let section = KeyPath::of("jwt");
        check_agents(&self.agents, agents, &section, document);
        let mut jwt = Jwt::new(self.issuer.trim(), self.audience.trim());
        let mut key_at_fault = "issuer";
        if let Some(url) = &self.jwks_url {
            jwt = jwt.jwks_url(url.trim());
            key_at_fault = "jwks_url";
        }
        if self.audience.trim().is_empty() {
            key_at_fault = "audience";
        }
        let verifier = document.check(&section.join(key_at_fault), jwt.into_verifier())?;
        Some(Auth::custom(SubjectMapper { verifier, subjects, agents_of_others: self.agents.clone() }))
    }

    fn operator_claims(&self, document: &mut Document<'_>) -> Option<OperatorClaims> {
        let required = self.operator_claims.clone()?;
        if required.is_empty() {
            let at = KeyPath::of("jwt").join("operator_claims");
            document.note(&at, "name at least one claim, or everyone would be an operator");
            return None;
        }
        Some(OperatorClaims { issuer: self.issuer.trim().to_owned(), required })
    }
}

impl OperatorClaims {
    fn are_in(&self, claims: &Fields) -> bool {
        claims.parse::<String>("iss").as_ref() == Some(&self.issuer)
            && self.required.iter().all(|(name, value)| has_claim(claims, name, value))
    }
}

/// A claim may be the value or a list with it. Only scopes are listed in one text, with spaces between.
fn has_claim(claims: &Fields, name: &str, value: &str) -> bool {
    let in_text =
        |text: String| text == value || (matches!(name, "scope" | "scp") && text.split(' ').any(|one| one == value));
    claims.parse(name).is_some_and(in_text)
        || claims.parse::<Vec<String>>(name).is_some_and(|all| all.iter().any(|one| one == value))
}

/// Gives the holder of a JWT the name and the agents that the file has for their subject.
struct SubjectMapper<V> {
    verifier: V,
    subjects: HashMap<String, Principal>,
    agents_of_others: Option<Vec<String>>,
}

impl<V: Verifier> Verifier for SubjectMapper<V> {
    fn scheme(&self) -> SecurityScheme {
        self.verifier.scheme()
    }

    async fn verify(&self, headers: &HeaderMap) -> Result<Principal, Denied> {
        let mut caller = self.verifier.verify(headers).await?;
        match caller.claims.parse::<String>("sub").and_then(|subject| self.subjects.get(&subject)) {
            Some(named) => {
                caller.id = Arc::clone(&named.id);
                caller.agents.clone_from(&named.agents);
            }
            None => caller.agents.clone_from(&self.agents_of_others),
        }
        Ok(caller)
    }
}
