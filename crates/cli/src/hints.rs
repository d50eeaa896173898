//! What to do about a call that failed. A hint names the flag that would cure it, and no other.

use a2ax_client::Error;
use a2ax_proto::{
    AgentCard, Binding, ErrorKind, Version,
    codec::{Codec, Malformed},
};
use http::StatusCode;

use crate::{connect::Agent, failure::Failure};

const MAY_RUN_TWICE: &str = "look for the task with `a2ax task list` before you send again, or it may run twice";
const MAY_RUN_TWICE_UNLISTED: &str = "the agent may have run the message, so send it again only if that is safe";
const CHECK_THE_ADDRESS: &str = "check the address, and that the agent is running";
const OVERRIDE_THE_HOST: &str =
    "check that the agent is running; if that address is from its card, replace it with --override-host HOST:PORT";
/// How an error names a proxy that may be at fault.
const PROXY: &str = "the proxy ";
const CHECK_THE_PROXY: &str =
    "check the proxy's variable and the agent's address; to go around the proxy, add the agent's host to NO_PROXY";
const SEE_THE_EXCHANGE: &str = "-v shows the exchange; the agent's own logs may say more";

/// From the error alone.
pub fn for_call(error: &Error) -> String {
    let text = error.to_string();
    let hint = for_cause(error, &text);
    let may_be_the_proxy = matches!(error, Error::Http(_) | Error::NoCard { .. }) && text.contains(PROXY);
    if may_be_the_proxy { format!("{CHECK_THE_PROXY}\n{hint}") } else { hint }
}

fn for_cause(error: &Error, text: &str) -> String {
    let hint = match error {
        Error::Setting(_) if text.contains("token URL") => "name it with --oauth-token-url URL",
        Error::Setting(_) if text.contains("the address is not") => "write https://HOST/PATH or HOST:PORT",
        Error::Setting(_) => "see --help",
        Error::NoCard { tries, .. } => {
            if tries.iter().any(|one| one.found.contains("larger than the limit")) {
                "raise --max-body"
            } else if tries.iter().all(|one| one.status.is_server_error()) {
                "the server is failing; try again later"
            } else if tries.iter().all(|one| one.status == StatusCode::BAD_REQUEST) && text.contains(" http://") {
                // nginx and Go answer plain HTTP on a TLS port with 400.
                "if this port speaks TLS, write https:// before the address; otherwise give the card's own URL"
            } else {
                "give the card's own URL, add /agents/NAME for a hub, or use --endpoint URL for an agent without one"
            }
        }
        Error::NoInterface { offered, .. } => return for_no_interface(offered),
        Error::OtherHost { host, .. } => return format!("if you trust that host, add --allow-host {host}"),
        Error::UnsafeAddress { .. } => "name the agent's right address with --endpoint URL",
        Error::Token { transient, .. } => for_no_token(text, *transient),
        Error::Unsendable(_) if text.contains("ListTasks") => {
            "only an agent of A2A 1.0 lists its tasks; `a2ax pending --all` lists those that were sent from here"
        }
        Error::Unsendable(_) => "choose another of the card's bindings with -p, or of its versions with --a2a-version",
        Error::Unreachable { address, .. } => for_unreachable(address, text),
        Error::Interrupted { .. } => for_wrong_protocol(error).unwrap_or("try again"),
        Error::TimedOut(_) => "allow more time with --timeout",
        Error::TooLarge { what: "the request", .. } => "raise --max-body, or pass a large file by URL",
        Error::TooLarge { what: "the task's output", .. } => "raise --max-output",
        // A reply that may hold a whole task is read up to the larger of the two, and then checked against its own.
        Error::TooLarge { .. } => "raise --max-body, and for a large task --max-output too",
        Error::Malformed(Malformed::TooDeep(_)) => "the agent must flatten its data",
        Error::Malformed(_) => "check that the address is an A2A endpoint; -v shows the exchange",
        Error::OutcomeUnknown { cause, .. } => {
            return match (&**cause, for_wrong_protocol(cause)) {
                (_, Some(cure)) => format!("{cure}\n{MAY_RUN_TWICE}"),
                (Error::TimedOut(_) | Error::TooLarge { .. } | Error::Malformed(_), _) => {
                    format!("{}\n{MAY_RUN_TWICE}", for_call(cause))
                }
                _ => MAY_RUN_TWICE.to_owned(),
            };
        }
        Error::Incomplete(_) => "send again if the job is safe to repeat",
        _ => for_refusal(error, text),
    };
    hint.to_owned()
}

/// `offered` is each binding and version in the card, such as `HTTP+JSON 0.3`.
fn for_no_interface(offered: &[String]) -> String {
    let mut flags = Vec::new();
    for interface in offered {
        let Some((binding, version)) = interface.rsplit_once(' ') else { continue };
        let (Ok(binding), Some(version)) = (binding.parse::<Binding>(), Version::nearest(version)) else { continue };
        let flag = match binding {
            Binding::JsonRpc => "-p jsonrpc",
            Binding::Rest => "-p rest",
            Binding::Grpc => "-p grpc",
        };
        if Codec::new(binding, version).is_some() && !flags.contains(&flag) {
            flags.push(flag);
        }
    }
    if flags.is_empty() {
        return "a2ax speaks JSON-RPC and HTTP+JSON in A2A 0.3 and 1.0, and gRPC in 1.0".into();
    }
    format!("leave out -p and --a2a-version, or use {}; gRPC needs version 1.0", flags.join(" or "))
}

fn for_no_token(text: &str, is_transient: bool) -> &'static str {
    if text.contains("certificate") {
        for_certificate(text)
    } else if is_transient {
        "check that the issuer is running, or name it with --oauth-token-url URL"
    } else if text.contains("invalid_scope") {
        "ask for a scope that the client has with --oauth-scope SCOPE"
    } else if text.contains("invalid_target") {
        "name the agent as the issuer knows it, with --oauth-resource URI or --oauth-audience AUDIENCE"
    } else if text.to_lowercase().contains("audience") {
        "name the agent as the issuer knows it, with --oauth-audience AUDIENCE"
    } else {
        "check --oauth-client-id, --oauth-client-secret and --oauth-token-url"
    }
}

/// The words are those of rustls, and of the client's own check of a certificate.
fn for_certificate(text: &str) -> &'static str {
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| text.contains(phrase));
    if says(&["not valid for name", "NotValidForName"]) {
        "call the agent by a name that its certificate has, or accept any certificate with -k"
    } else if says(&["expired", "Expired", "not valid yet", "NotValidYet"]) {
        "check this machine's clock; until the certificate is renewed, -k accepts any certificate"
    } else if says(&["subjectAltName", "extendedKeyUsage", "InvalidPurpose"]) {
        "until the certificate is replaced, -k accepts any certificate"
    } else {
        "trust its authority, or the certificate itself if it is self-signed, with --cacert FILE"
    }
}

fn for_unreachable(address: &str, text: &str) -> &'static str {
    let is_for_the_card = address.contains("/.well-known/") || address.ends_with(".json");
    if wants_client_certificate(text) {
        CLIENT_CERTIFICATE
    } else if text.contains(" certificate") {
        for_certificate(text)
    } else if text.contains(PROXY) {
        CHECK_THE_PROXY
    } else if text.contains("corrupt message") && is_grpc(address) {
        "this port does not speak TLS: add --plaintext"
    } else if text.contains("corrupt message") {
        "this port does not speak TLS: write http:// before the address"
    } else if is_for_the_card {
        CHECK_THE_ADDRESS
    } else {
        OVERRIDE_THE_HOST
    }
}

const CLIENT_CERTIFICATE: &str = "the agent wants a client certificate that it trusts: add --cert FILE --cert-key FILE";

/// These are the TLS alerts by which a server turns a client down.
fn wants_client_certificate(text: &str) -> bool {
    let alerts = ["CertificateRequired", "BadCertificate", "UnknownCA", "CertificateUnknown"];
    text.contains("fatal alert") && alerts.iter().any(|alert| text.contains(alert))
}

fn is_grpc(address: &str) -> bool {
    address.contains(".A2AService/")
}

/// For a connection that broke as it does when the port speaks something else.
fn for_wrong_protocol(error: &Error) -> Option<&'static str> {
    let Error::Interrupted { address, .. } = error else { return None };
    let text = error.to_string();
    if wants_client_certificate(&text) {
        return Some(CLIENT_CERTIFICATE);
    }
    let had_begun_to_reply =
        ["the stream ended", "EOF during chunk", "before message length"].iter().any(|words| text.contains(words));
    if !address.starts_with("http://") || had_begun_to_reply {
        return None;
    }
    let hint = if is_grpc(address) {
        "if this port speaks TLS, write https:// before the address, without --plaintext; if it has no gRPC, leave out -p"
    } else if text.contains("invalid HTTP version") {
        "this port does not speak plain HTTP: for TLS write https:// before the address, and for gRPC use --endpoint HOST:PORT -p grpc"
    } else {
        "if this happens each time, the port may speak TLS: write https:// before the address"
    };
    Some(hint)
}

fn for_refusal(error: &Error, text: &str) -> &'static str {
    let words = text.to_lowercase();
    let is_about_a_webhook = words.contains("webhook") || (words.contains("push") && words.contains("notification"));
    let is_a_demand = ["required", "requires", "missing", "must be provided"].iter().any(|word| words.contains(word));
    if is_about_a_webhook && is_a_demand {
        return "give a webhook with the message: --push-url URL; `a2ax listen` can be one";
    }
    match error.kind() {
        Some(ErrorKind::Unauthenticated) => "give a valid credential with --bearer, --api-key, -H or the --oauth flags",
        Some(ErrorKind::PermissionDenied) if words.contains("scope") => {
            "use a credential that has the scope; with OAuth2, ask for it with --oauth-scope SCOPE"
        }
        Some(ErrorKind::PermissionDenied) => {
            "this credential may not do that; use another, or ask the agent's operator"
        }
        Some(ErrorKind::TaskNotFound) => "check the id and the credential; many agents forget tasks when they restart",
        Some(ErrorKind::TaskNotCancelable) => "`a2ax task get` shows how it ended",
        Some(ErrorKind::PushNotSupported) => NO_PUSH,
        Some(ErrorKind::UnsupportedOperation) => {
            "`a2ax card` shows what the agent offers; a finished task takes no more messages"
        }
        Some(ErrorKind::ContentTypeNotSupported) => {
            "`a2ax card` shows the media types that the agent takes and gives; check --file, --data and --accept"
        }
        Some(ErrorKind::ExtendedCardNotConfigured) => NO_EXTENDED_CARD,
        Some(ErrorKind::ExtensionRequired) => "ask for it with --extension URI; `a2ax card` lists them",
        Some(ErrorKind::VersionNotSupported | ErrorKind::MethodNotFound) => "check the address, -p and --a2a-version",
        Some(ErrorKind::TooLarge) => "send less, or pass large files by URL",
        Some(ErrorKind::RateLimited | ErrorKind::Unavailable) => "try again later, or more often with --retries N",
        _ if words.contains("pushes only to public addresses") => {
            "give a public webhook, or start the agent with --allow-push-to HOST"
        }
        _ if words.contains("tenant") => "name a tenant that the agent has with --tenant NAME, or leave that flag out",
        _ if words.contains("https") && words.contains("http request") => "write https:// before the address",
        _ if text.contains("HTTP 402") => "the agent wants a payment; if you have made one, pass its header with -H",
        _ if text.contains("HTTP 407") => "put the proxy's user and password into its URL in HTTPS_PROXY or HTTP_PROXY",
        _ => SEE_THE_EXCHANGE,
    }
}

const NO_PUSH: &str = "this agent calls no webhook: do without one, and wait with `a2ax task get --wait`";
const NO_EXTENDED_CARD: &str = "this agent has no extended card: leave out --extended";

/// An optional part of A2A that a command relied on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Feature {
    Streaming,
    Push,
    ExtendedCard,
}

/// Adds what the agent's card, or the lack of one, says about a failure. Many agents answer whatever
/// they do not understand with a bare 500, as fasta2a 0.6 does.
pub async fn for_agent(mut failure: Failure, agent: &Agent, needed: Option<Feature>) -> Failure {
    const NOT_UNDERSTOOD: [&str; 6] = [
        "internal_error",
        "invalid_params",
        "invalid_reply",
        "invalid_request",
        "method_not_found",
        "version_not_supported",
    ];
    if !agent.has_card {
        failure.hint = failure.hint.replace(OVERRIDE_THE_HOST, CHECK_THE_ADDRESS);
    }
    let is_unknown = failure.code == "outcome_unknown";
    let was_not_understood =
        NOT_UNDERSTOOD.contains(&failure.code.as_str()) || (is_unknown && failure.message.contains("HTTP 500"));
    if !is_unknown && !was_not_understood {
        return failure;
    }
    let Ok(endpoint) = agent.client.endpoint().await else { return failure };
    if endpoint.codec.version() == Version::V0_3 {
        failure.hint = failure.hint.replace(MAY_RUN_TWICE, MAY_RUN_TWICE_UNLISTED);
    }
    if !was_not_understood {
        return failure;
    }
    let cure = if agent.has_card {
        agent.client.card().await.ok().and_then(|card| against_card(&card, endpoint.codec, needed))
    } else {
        Some(without_card(endpoint.codec, needed))
    };
    if let Some(cure) = cure {
        failure.hint = format!("{cure}\n{}", failure.hint.replace(MAY_RUN_TWICE, MAY_RUN_TWICE_UNLISTED));
    }
    failure
}

fn against_card(card: &AgentCard, codec: Codec, needed: Option<Feature>) -> Option<String> {
    let versions: Vec<_> = card.supported_interfaces.iter().filter_map(|interface| interface.version()).collect();
    if !versions.is_empty() && !versions.contains(&codec.version()) {
        return Some(format!("the card does not list A2A {}: leave out --a2a-version", codec.version()));
    }
    match needed? {
        Feature::Push if !card.capabilities.push_notifications => Some(NO_PUSH.into()),
        Feature::ExtendedCard if !card.capabilities.extended_agent_card => Some(NO_EXTENDED_CARD.into()),
        _ => None,
    }
}

fn without_card(codec: Codec, needed: Option<Feature>) -> String {
    let mut cures = Vec::new();
    if codec.version() == Version::V1_0 && codec.binding() != Binding::Grpc {
        cures.push("for an older agent add --a2a-version 0.3");
    }
    cures.push(if codec.binding() == Binding::JsonRpc {
        "for HTTP+JSON add -p rest"
    } else {
        "for JSON-RPC leave out -p"
    });
    if needed == Some(Feature::Streaming) {
        cures.push("for an agent that does not stream use `send` or `task get --wait`");
    }
    format!("with no card to go by, a2ax spoke A2A {} over {}: {}", codec.version(), codec.binding(), cures.join("; "))
}
