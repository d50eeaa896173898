//! `[jwt]`: the issuer whose tokens a hub takes, what their claims allow, and the dashboard's client there.
//!
//! The fields' doc comments are also the manual's and the schema's descriptions of these keys.

use std::collections::{BTreeMap, HashMap};

use a2ax_hub::SingleSignOn;
use a2ax_proto::{Fields, SecurityScheme};
use a2ax_server::{Auth, Builder, Denied, Jwt, Principal, Verifier};
use http::HeaderMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{callers::check_agents, claims::Claims, values::read_secret};
use crate::{
    Secret,
    files::{Document, KeyPath},
};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct JwtSection {
    /// The issuer's URL, exactly as its tokens have it in `iss`.
    issuer: String,
    /// The audience that a token must name, or a list of which it must name one. A token without `aud` must have it
    /// as its `client_id`.
    audience: Audiences,
    /// Where the issuer's keys are. Without it, the issuer's configuration says.
    jwks_url: Option<String>,
    /// The scopes that clients are told to ask for. Tokens are not checked for them.
    scopes: Option<Vec<String>>,
    /// The claim that names a holder, such as `email`. They are then the caller `user:VALUE`, and not `ISSUER#SUBJECT`.
    name_claim: Option<String>,
    /// The agents that a holder may use whose subject no caller has. Without this key they may use all, unless there
    /// are `grants`.
    agents: Option<Vec<String>>,
    /// More agents for those holders, by their claims.
    grants: Option<Vec<Grant>>,
    /// A token with all these claims makes an operator. A claim may be the value or a list with it, and `scope` and
    /// `scp` may list values with spaces between. A dotted key names a claim inside another.
    operator_claims: Option<Claims>,
    /// The client with which people sign in to the dashboard at this issuer.
    dashboard: Option<DashboardClient>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected an audience, or a list of audiences")]
#[schemars(inline, title = "text or list of text")]
enum Audiences {
    One(String),
    Several(Vec<String>),
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Grant {
    /// The claims that a token must all have. They match as `operator_claims` do.
    claims: Claims,
    /// The agents that its holder may then use.
    agents: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct DashboardClient {
    /// The client's id. Its redirect URI is the dashboard's address, with the last slash.
    client_id: String,
    /// The client's secret, if it is not a public client.
    client_secret: Option<Secret>,
    /// The scopes to ask for. Without this key they are `openid`, those of `[jwt]`, and `offline_access` if the issuer
    /// lists it.
    scopes: Option<Vec<String>>,
    /// The further parameters of the request to sign in. Without this key, `resource` is the first audience if that is
    /// a web address or a URN, and `offline_access` brings `prompt=consent`.
    parameters: Option<BTreeMap<String, String>>,
}

/// The claims that make the holder of one issuer's token an operator.
pub(super) struct OperatorClaims {
    issuer: String,
    required: Claims,
}

impl JwtSection {
    /// `subjects` are the callers whom the file knows by their `sub`.
    pub fn auth(
        &self,
        subjects: HashMap<String, Principal>,
        agents: &[&str],
        document: &mut Document<'_>,
    ) -> Option<Auth> {
        let section = KeyPath::of("jwt");
        check_agents(self.agents.as_deref(), agents, &section, document);
        for (index, grant) in self.grants.iter().flatten().enumerate() {
            let at = section.join("grants").join(index);
            check_agents(Some(&grant.agents), agents, &at, document);
            if grant.claims.has_empty_table() {
                document.note(&at.join("claims"), "name at least one claim; agents for every holder go in jwt.agents");
            }
        }
        let verifier = self.jwt().into_verifier();
        let key_at_fault = match &verifier {
            Err(a2ax_server::ConfigError::NoAudience) => "audience",
            Err(a2ax_server::ConfigError::Scope(_)) => "scopes",
            Err(a2ax_server::ConfigError::InsecureIssuer(_)) if self.jwks_url.is_some() => "jwks_url",
            _ => "issuer",
        };
        Some(Auth::custom(HolderMapper {
            verifier: document.check(&section.join(key_at_fault), verifier)?,
            subjects,
            name_claim: self.name_claim.as_ref().map(|name| name.trim().to_owned()),
            agents_of_all: self.agents.clone(),
            grants: self.grants.clone(),
        }))
    }

    pub fn operator_claims(&self, document: &mut Document<'_>) -> Option<OperatorClaims> {
        let required = self.operator_claims.clone()?;
        if required.has_empty_table() {
            let at = KeyPath::of("jwt").join("operator_claims");
            document.note(&at, "name at least one claim, or everyone would be an operator");
            return None;
        }
        Some(OperatorClaims { issuer: self.issuer.trim().to_owned(), required })
    }

    pub fn single_sign_on(&self, document: &mut Document<'_>) -> Option<SingleSignOn> {
        let client = self.dashboard.as_ref()?;
        let at = KeyPath::of("jwt").join("dashboard");
        if client.client_id.trim().is_empty() {
            document.note(&at.join("client_id"), "give the id that the issuer has for the dashboard");
        }
        // A mistake in the issuer has been noted at its own key.
        Builder::new(Auth::jwt(self.jwt())).check().ok()?;
        let mut sso = document.check(&at, SingleSignOn::new(self.jwt(), client.client_id.trim()))?;
        if let Some(mut secret) = client.client_secret.clone() {
            secret.rebase(document.folder());
            sso = sso.client_secret(read_secret(&secret, &at.join("client_secret"), document)?);
        }
        if let Some(scopes) = &client.scopes {
            sso = sso.scopes(scopes.clone());
        }
        if let Some(parameters) = &client.parameters {
            for name in parameters.keys().filter(|name| SingleSignOn::OWN_PARAMETERS.contains(&name.as_str())) {
                document.note(&at.join("parameters").join(name), format_args!("the hub sets {name} by itself"));
            }
            sso = sso.parameters(parameters.clone());
        }
        Some(sso)
    }

    fn jwt(&self) -> Jwt {
        let audiences = match &self.audience {
            Audiences::One(audience) => std::slice::from_ref(audience),
            Audiences::Several(audiences) => audiences.as_slice(),
        };
        let mut jwt = Jwt::with_audiences(self.issuer.trim(), audiences.iter().map(|audience| audience.trim()));
        jwt = jwt.ask_for_scopes(self.scopes.iter().flatten().map(|scope| scope.trim()));
        match &self.jwks_url {
            Some(url) => jwt.jwks_url(url.trim()),
            None => jwt,
        }
    }
}

impl OperatorClaims {
    pub fn are_in(&self, claims: &Fields) -> bool {
        claims.parse::<String>("iss").as_ref() == Some(&self.issuer) && self.required.are_in(claims)
    }
}

/// Gives the holder of a JWT the name and the agents that the file has for their subject, or else for their claims.
struct HolderMapper<V> {
    verifier: V,
    subjects: HashMap<String, Principal>,
    name_claim: Option<String>,
    agents_of_all: Option<Vec<String>>,
    grants: Option<Vec<Grant>>,
}

impl<V> HolderMapper<V> {
    /// `None` for a token without that claim, such as a program's.
    fn name_in(&self, claims: &Fields) -> Option<String> {
        let claim = self.name_claim.as_deref()?;
        // At many issuers, anybody can sign up with another's address.
        let verified = claims.get("email_verified").map(|verified| verified.as_str().trim_matches('"'));
        if claim == "email" && verified.is_some_and(|verified| verified != "true") {
            return None;
        }
        claims.parse::<String>(claim).filter(|name| !name.is_empty())
    }

    fn agents_for(&self, claims: &Fields) -> Option<Vec<String>> {
        let Some(grants) = &self.grants else { return self.agents_of_all.clone() };
        let mut agents = self.agents_of_all.clone().unwrap_or_default();
        for grant in grants.iter().filter(|grant| grant.claims.are_in(claims)) {
            agents.extend_from_slice(&grant.agents);
        }
        Some(agents)
    }
}

impl<V: Verifier> Verifier for HolderMapper<V> {
    fn scheme(&self) -> SecurityScheme {
        self.verifier.scheme()
    }

    fn jwt(&self) -> Option<&Jwt> {
        self.verifier.jwt()
    }

    async fn verify(&self, headers: &HeaderMap) -> Result<Principal, Denied> {
        let mut caller = self.verifier.verify(headers).await?;
        if let Some(named) = caller.claims.parse::<String>("sub").and_then(|subject| self.subjects.get(&subject)) {
            caller.id = named.id.clone();
            caller.agents.clone_from(&named.agents);
            return Ok(caller);
        }
        // The prefix keeps a holder from taking the name, and so the tasks and the role, of a caller in the file.
        if let Some(name) = self.name_in(&caller.claims) {
            caller.id = format!("user:{name}").into();
        }
        caller.agents = self.agents_for(&caller.claims);
        Ok(caller)
    }
}
