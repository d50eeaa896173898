//! What in a card breaks the spec of the version that it is written for.

use std::collections::HashSet;

use a2ax_client::address;
use a2ax_proto::{AgentCard, AgentInterface, Binding, SecurityScheme, codec::Codec};
use serde_json::Value;
use url::Url;

use super::{
    Interface, Report,
    Severity::{Error, Note, Warning},
};

const OAUTH_FLAGS: &str = "--oauth-client-id and --oauth-client-secret";

#[derive(Clone, Copy)]
enum Type {
    Text,
    Texts,
    List,
    Object,
}

type Required = &'static [(&'static str, Type)];

const CARD: Required = &[
    ("name", Type::Text),
    ("description", Type::Text),
    ("version", Type::Text),
    ("capabilities", Type::Object),
    ("defaultInputModes", Type::Texts),
    ("defaultOutputModes", Type::Texts),
    ("skills", Type::List),
];
const SKILL: Required = &[("id", Type::Text), ("name", Type::Text), ("description", Type::Text), ("tags", Type::Texts)];
const PROVIDER: Required = &[("organization", Type::Text), ("url", Type::Text)];
const INTERFACE_1_0: Required =
    &[("url", Type::Text), ("protocolBinding", Type::Text), ("protocolVersion", Type::Text)];
const INTERFACE_0_3: Required = &[("url", Type::Text), ("transport", Type::Text)];

impl Type {
    fn fits(self, value: &Value) -> bool {
        match self {
            Self::Text => value.is_string(),
            Self::Texts => value.as_array().is_some_and(|items| items.iter().all(Value::is_string)),
            Self::List => value.is_array(),
            Self::Object => value.is_object(),
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Text => "a string",
            Self::Texts => "a list of strings",
            Self::List => "a list",
            Self::Object => "an object",
        }
    }
}

pub(super) fn items<'a>(raw: &'a Value, key: &str) -> &'a [Value] {
    raw[key].as_array().map_or(&[], Vec::as_slice)
}

/// Checks that the required fields are there. Gives those that a strict reader of 0.3 would miss.
pub(super) fn check_fields(raw: &Value, report: &mut Report) -> Vec<String> {
    let mut faults = require(raw, "", CARD, report);
    for (list, required) in [("skills", SKILL), ("additionalInterfaces", INTERFACE_0_3)] {
        for (at, item) in items(raw, list).iter().enumerate() {
            faults.extend(require(item, &format!("{list}[{at}]."), required, report));
        }
    }
    if !raw["provider"].is_null() {
        faults.extend(require(&raw["provider"], "provider.", PROVIDER, report));
    }
    let interfaces = items(raw, "supportedInterfaces");
    for (at, interface) in interfaces.iter().enumerate() {
        require(interface, &format!("supportedInterfaces[{at}]."), INTERFACE_1_0, report);
    }
    if interfaces.is_empty() {
        check_old_address(raw, report);
    }
    let bindings = (interfaces.iter().map(|one| &one["protocolBinding"]))
        .chain(items(raw, "additionalInterfaces").iter().map(|one| &one["transport"]))
        .chain([&raw["preferredTransport"]]);
    for given in bindings.filter_map(Value::as_str) {
        if let Some(binding) = given.parse::<Binding>().ok().filter(|binding| binding.as_str() != given) {
            let message = format!("the binding {given:?} is not spelled as clients compare it");
            report.add(Warning, "binding_name", message, format!("write {:?}", binding.as_str()));
        }
    }
    if !raw["authentication"].is_null() {
        report.add(Warning, "old_field", "`authentication` is from A2A 0.1", "describe it in `securitySchemes`");
    }
    faults
}

fn check_old_address(raw: &Value, report: &mut Report) {
    let add_interfaces = "add `supportedInterfaces`, each with `url`, `protocolBinding` and `protocolVersion`";
    let claimed = &raw["protocolVersion"];
    if !raw["url"].is_string() {
        report.add(Error, "no_address", "the card has neither `supportedInterfaces` nor `url`", add_interfaces);
    } else if claimed.to_string().trim_start_matches(['"', 'v']).starts_with('1') {
        let message = format!("the card claims A2A {claimed}, but has the shape of 0.3");
        report.add(Warning, "no_interfaces", message, add_interfaces);
    } else if !claimed.is_string() {
        let message = "the card states no `protocolVersion`, which 0.3 requires, so clients must guess";
        report.add(Warning, "no_version", message, "add \"protocolVersion\": \"0.3.0\"");
    }
}

/// Reports each required field that `object` lacks or mistypes, and returns their names.
fn require(object: &Value, path: &str, required: Required, report: &mut Report) -> Vec<String> {
    let mut faults = Vec::new();
    for (key, kind) in required.iter().filter(|(key, kind)| !kind.fits(&object[key])) {
        let field = format!("`{path}{key}`");
        let kind = kind.name();
        if !object[key].is_null() {
            report.add(Warning, "wrong_type", format!("{field} is not {kind}"), format!("make it {kind}"));
        } else if let Some(name) = other_spelling(object, key) {
            report.add(Warning, "missing_field", format!("{field} is spelled `{name}`"), "write names in camelCase");
        } else {
            let message = format!("{field} is required, and missing");
            report.add(Warning, "missing_field", message, format!("add it, as {kind}"));
        }
        faults.push(field);
    }
    faults
}

/// A member whose name differs from `key` only in case and underscores.
fn other_spelling<'a>(object: &'a Value, key: &str) -> Option<&'a String> {
    let normal = |name: &str| name.replace('_', "").to_ascii_lowercase();
    object.as_object()?.keys().find(|name| *name != key && normal(name) == normal(key))
}

/// Checks that what the card says can be acted on.
pub(super) fn check_meaning(card: &AgentCard, source: Option<&Url>, report: &mut Report) {
    let mut checked = HashSet::new();
    for interface in &card.supported_interfaces {
        let url = Url::parse(&interface.url).ok().filter(Url::has_host);
        let url = url.map_or(interface.url.clone(), |url| address::shown(&url));
        if checked.insert(&interface.url) {
            check_address(interface, &url, source, report);
        }
        let binding = interface.protocol_binding.clone();
        let version = interface.protocol_version.clone();
        if interface.binding().is_none() {
            let message = format!("no official client knows the binding {binding:?}");
            report.add(Warning, "custom_binding", message, "also offer JSONRPC, HTTP+JSON or GRPC");
        } else if interface.version().is_none() {
            let message = format!("{binding} claims A2A {version:?}, which does not exist");
            report.add(
                Error,
                "unknown_version",
                message,
                "state the protocol's version, 1.0 or 0.3, and not the agent's",
            );
        }
        report.interfaces.push(Interface { url, binding, version, answers: None });
    }
    let mut ids = HashSet::new();
    for skill in card.skills.iter().filter(|skill| !skill.id.is_empty() && !ids.insert(&skill.id)) {
        report.add(Warning, "duplicate_skill", format!("two skills have the id {:?}", skill.id), "give each its own");
    }
    let mut modes = card.default_input_modes.iter().chain(&card.default_output_modes);
    if let Some(mode) = modes.find(|mode| !mode.contains('/')) {
        let message = format!("the mode {mode:?} is not a media type");
        report.add(Note, "mode", message, "write media types, such as text/plain or application/json");
    }
    for extension in card.capabilities.extensions.iter().filter(|extension| extension.required) {
        let message = format!("callers must ask for the extension {}", extension.uri);
        report.add(Note, "required_extension", message, "call it with --extension and that URI");
    }
    check_security(card, report);
}

pub(super) fn codec_of(interface: &AgentInterface) -> Option<Codec> {
    Codec::new(interface.binding()?, interface.version()?)
}

/// Whether a2ax speaks the interface, and the card alone says where it is.
pub(super) fn is_callable(interface: &AgentInterface) -> bool {
    let has_host = !interface.url.starts_with(['/', '.']) && address::parse(&interface.url).is_ok();
    has_host && codec_of(interface).is_some()
}

fn check_address(interface: &AgentInterface, shown: &str, source: Option<&Url>, report: &mut Report) {
    let fix = "state the full URL at which callers reach the agent";
    let is_grpc = interface.binding() == Some(Binding::Grpc);
    let has_scheme = interface.url.contains("://");
    if is_grpc && !has_scheme {
        let message = format!("the gRPC address {shown:?} is not a URL, so google-adk 2.17 refuses the whole card");
        let fix = "if ADK is to call this agent, leave gRPC out of the card; as a URL it fails a2a-sdk's gRPC client";
        report.add(Warning, "bare_grpc_address", message, fix);
    }
    // Only a gRPC address may be a bare host and port.
    let url = if is_grpc || has_scheme { address::parse(&interface.url).ok() } else { None };
    let Some(url) = url else {
        if interface.binding().is_some() && !(is_grpc && has_scheme) {
            report.add(Error, "bad_address", format!("the address {shown:?} is not a full http or https URL"), fix);
        }
        return;
    };
    let is_local = address::is_local(&url);
    if address::is_wildcard(&url) {
        report.add(Error, "bad_address", format!("{shown} is an address to listen on, not to call"), fix);
    } else if is_local && source.is_some_and(|source| !address::is_local(source)) {
        report.add(Error, "bad_address", format!("{shown} sends every caller to their own machine"), fix);
    } else if is_local && source.is_none() {
        report.add(Note, "local_address", format!("{shown} works only on the agent's own machine"), fix);
    } else if !is_local && url.scheme() == "http" {
        report.add(Warning, "no_tls", format!("{shown} is not encrypted"), "serve it over https, as the spec asks");
    }
}

fn check_security(card: &AgentCard, report: &mut Report) {
    let of_skills = card.skills.iter().flat_map(|skill| &skill.security_requirements);
    let names = card.security_requirements.iter().chain(of_skills).flat_map(|requirement| requirement.0.keys());
    let mut required = HashSet::new();
    for name in names.filter(|name| required.insert(*name) && !card.security_schemes.contains_key(*name)) {
        let message = format!("the card requires the scheme {name:?}, but does not define it");
        report.add(Warning, "undefined_scheme", message, "add it to `securitySchemes`");
    }
    for (name, scheme) in &card.security_schemes {
        let how = match scheme {
            SecurityScheme::ApiKey { location, name, .. } => {
                format!("an API key in the {} {name} (--api-key)", location.as_str())
            }
            SecurityScheme::Http { scheme, .. } if scheme.eq_ignore_ascii_case("bearer") => {
                "a bearer token (--bearer)".into()
            }
            SecurityScheme::Http { scheme, .. } => format!("HTTP {scheme} (-H 'Authorization: …')"),
            SecurityScheme::OAuth2 { flows, .. } if flows.client_credentials.is_some() => {
                format!("OAuth2 client credentials ({OAUTH_FLAGS})")
            }
            SecurityScheme::OAuth2 { metadata_url: Some(url), .. } | SecurityScheme::OpenIdConnect { url, .. } => {
                format!("a token from {url} ({OAUTH_FLAGS}, or --bearer)")
            }
            SecurityScheme::OAuth2 { .. } => "an OAuth2 token that a user has obtained (--bearer)".into(),
            SecurityScheme::MutualTls { .. } => "a client certificate (--cert)".into(),
            SecurityScheme::Unsupported(_) => {
                let message = format!("the security scheme {name:?} is of no kind that A2A defines");
                report.add(
                    Warning,
                    "unknown_scheme",
                    message,
                    "use an API key, HTTP, OAuth2, OpenID Connect or mutual TLS",
                );
                continue;
            }
        };
        let need = if required.contains(name) { "" } else { ", not required" };
        report.authentication.push(format!("{name}: {how}{need}"));
    }
}
