//! `[callers]`, `[operators]` and `[jwt]`.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

use a2ax_hub::Access;
use a2ax_proto::{Fields, SecurityScheme};
use a2ax_server::{Auth, Builder, Denied, Jwt, Principal, Verifier};
use http::HeaderMap;

use super::{
    Flagged,
    reader::Reader,
    shape::{self, File, Text},
};

const API_KEY_HEADER: &str = "X-API-Key";

/// The callers that a file names, and their roles.
#[derive(Default)]
pub struct Callers {
    pub auth: Option<Auth>,
    pub operators: HashSet<String>,
    monitors: HashSet<String>,
    /// The issuer whose tokens make an operator if they hold all these claims.
    operator_claims: Option<(String, BTreeMap<String, String>)>,
}

impl Callers {
    pub fn access(self, auth: Auth) -> Access {
        let Self { operators, monitors, operator_claims, .. } = self;
        let by_claims = move |claims: &Fields| {
            let holds = |(name, value): (&String, &String)| holds(claims, name, value);
            operator_claims.as_ref().is_some_and(|(issuer, wanted)| {
                claims.parse::<String>("iss").as_ref() == Some(issuer) && wanted.iter().all(holds)
            })
        };
        Access::new(auth)
            .operators(move |caller| operators.contains(&*caller.id) || by_claims(&caller.claims))
            .monitors(move |caller| monitors.contains(&*caller.id))
    }
}

/// A claim may be the value or a list with it. Only scopes are listed in one text.
fn holds(claims: &Fields, name: &str, value: &str) -> bool {
    let in_text =
        |text: String| text == value || (matches!(name, "scope" | "scp") && text.split(' ').any(|one| one == value));
    claims.parse(name).is_some_and(in_text)
        || claims.parse::<Vec<String>>(name).is_some_and(|all| all.iter().any(|one| one == value))
}

/// Gives the holder of a JWT the name and agents that the file has for their subject.
struct Granting<V> {
    verifier: V,
    named: HashMap<String, Principal>,
    others_may_use: Option<Vec<String>>,
}

impl<V: Verifier> Verifier for Granting<V> {
    fn scheme(&self) -> SecurityScheme {
        self.verifier.scheme()
    }

    async fn verify(&self, headers: &HeaderMap) -> Result<Principal, Denied> {
        let mut caller = self.verifier.verify(headers).await?;
        match caller.claims.parse::<String>("sub").and_then(|subject| self.named.get(&subject)) {
            Some(named) => (caller.id, caller.agents) = (Arc::clone(&named.id), named.agents.clone()),
            None => caller.agents.clone_from(&self.others_may_use),
        }
        Ok(caller)
    }
}

pub fn read(file: &File, flagged: &Flagged<'_>, reader: &mut Reader<'_>) -> Callers {
    let agents = |names: &Option<Vec<Text>>, reader: &mut Reader<'_>| {
        let is_served =
            |name: &Text| file.agents.contains_key(name) || flagged.upstreams.contains(&name.get_ref().as_str());
        for name in names.iter().flatten().filter(|name| !is_served(name)) {
            reader.note(name.span(), format_args!("there is no agent {:?}", name.get_ref()));
        }
        names.as_ref().map(|names| names.iter().map(|name| name.get_ref().clone()).collect::<Vec<_>>())
    };
    let mut found = Callers::default();
    let (mut tokens, mut keys, mut subjects) = (Secrets::default(), Secrets::default(), HashMap::new());
    for (name, given) in file.callers.iter().chain(&file.operators) {
        let mut caller = Principal::new(name.get_ref().as_str());
        caller.agents = agents(&given.agents, reader);
        reader.check(name, Builder::new(Auth::tokens([(caller.clone(), "any")])).check());
        if given.token.is_none() && given.api_key.is_none() && given.subject.is_none() {
            reader.note(name.span(), format_args!("{} needs a token, an api_key or a subject", name.get_ref()));
        }
        tokens.add(&caller, &given.token, reader);
        keys.add(&caller, &given.api_key, reader);
        if let Some(subject) = &given.subject {
            if file.jwt.is_none() {
                reader.note(subject.span(), "a subject needs a [jwt] section");
            } else if let Some(other) = subjects.insert(subject.get_ref().clone(), caller) {
                reader.note(subject.span(), format_args!("{} has the same subject", other.id));
            }
        }
        found.monitors.extend(given.metrics.then(|| name.get_ref().clone()));
    }
    for name in file.operators.keys() {
        if file.callers.contains_key(name) {
            reader.note(
                name.span(),
                format_args!("{} is a caller too; an operator can call, so keep only this", name.get_ref()),
            );
        }
        found.operators.insert(name.get_ref().clone());
    }
    let jwt = file.jwt.as_ref().and_then(|given| {
        let others_may_use = agents(&given.agents, reader);
        found.operator_claims = operator_claims(given, reader);
        let jwt = Jwt::new(given.issuer.get_ref().trim(), given.audience.get_ref().trim());
        let jwt = given.jwks_url.iter().fold(jwt, |jwt, url| jwt.jwks_url(url.get_ref().trim()));
        let at = if given.audience.get_ref().trim().is_empty() {
            &given.audience
        } else {
            given.jwks_url.as_ref().unwrap_or(&given.issuer)
        };
        let verifier = reader.check(at, jwt.into_verifier())?;
        Some(Auth::custom(Granting { verifier, named: subjects, others_may_use }))
    });
    let tokens = (!tokens.all.is_empty()).then(|| Auth::tokens(tokens.all));
    let keys = (!keys.all.is_empty()).then(|| Auth::api_keys(API_KEY_HEADER, keys.all));
    found.auth = [tokens, keys, jwt].into_iter().flatten().reduce(Auth::or);

    if let Some(open) = file.server.no_auth.as_ref().filter(|open| *open.get_ref() && found.auth.is_some()) {
        reader.note(open.span(), "no_auth cannot be combined with callers, operators or [jwt]");
    }
    let has_operator = !file.operators.is_empty() || found.operator_claims.is_some() || !flagged.operators.is_empty();
    for agent in file.agents.values().filter(|_| !has_operator) {
        if let Some(only) = agent.approvals.operator_only.as_ref().filter(|only| *only.get_ref()) {
            reader.note(only.span(), "nobody could answer: add an [operators.NAME] section");
        }
    }
    found
}

fn operator_claims(jwt: &shape::Jwt, reader: &mut Reader<'_>) -> Option<(String, BTreeMap<String, String>)> {
    match jwt.operator_claims.as_ref()? {
        claims if claims.get_ref().is_empty() => {
            reader.mistake(claims.span(), "name at least one claim, or everyone would be an operator")
        }
        claims => Some((jwt.issuer.get_ref().trim().to_owned(), claims.get_ref().clone())),
    }
}

#[derive(Default)]
struct Secrets {
    all: Vec<(Principal, String)>,
    holders: HashMap<String, Arc<str>>,
}

impl Secrets {
    fn add(&mut self, caller: &Principal, given: &Option<shape::Secret>, reader: &mut Reader<'_>) {
        let Some(at) = given else { return };
        for secret in reader.secrets(given) {
            if let Some(other) =
                self.holders.insert(secret.clone(), caller.id.clone()).filter(|other| *other != caller.id)
            {
                reader.note(at.span(), format_args!("{other} has the same secret; give each their own"));
            }
            reader.check(at, Builder::new(Auth::tokens([("a caller", &secret)])).check());
            self.all.push((caller.clone(), secret));
        }
    }
}
