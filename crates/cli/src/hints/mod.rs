//! What to do about a call that failed. A hint names the flag that would cure it, and no other.

mod foreign;
pub mod login;

use a2ax_client::{CardTry, Client, Error, HttpFailure, net::TlsFailure};
use a2ax_config::AgentConfig;
use a2ax_proto::{
    AgentCard, Binding, ErrorKind, Version,
    codec::{Codec, Malformed},
};
use foreign::Words;
use http::StatusCode;

const CHECK_THE_ADDRESS: &str = "check the address, and that the agent is running";
const CHECK_THE_PROXY: &str =
    "check the proxy's variable and the agent's address; to go around the proxy, add the agent's host to NO_PROXY";
const NO_PUSH: &str = "this agent calls no webhook: do without one, and wait with `a2ax task get --wait`";
const NO_EXTENDED_CARD: &str = "this agent has no extended card: leave out --extended";

/// An optional part of A2A that a command relied on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Feature {
    Streaming,
    Push,
    ExtendedCard,
    ListTasks,
}

/// What is known of the agent beside the error. By default, nothing is.
#[derive(Clone, Copy, Default)]
struct Context {
    needed: Option<Feature>,
    has_no_card: bool,
    /// Whether the agent has an OAuth2 client that relies on the card to name its issuer.
    lacks_token_url: bool,
    /// Whether the agent has no OAuth2 client, so that any token is that of a sign-in.
    lacks_oauth_client: bool,
    signs_for_aws: bool,
    /// Whether `task list` would fail too.
    cannot_list: bool,
}

/// The hint for an error alone.
pub fn for_call(error: &Error) -> String {
    hint(error, Context::default())
}

/// The hint for an error, given what the agent's card, or the lack of one, says.
pub async fn for_agent(error: &Error, client: &Client, config: &AgentConfig, needed: Option<Feature>) -> String {
    let oauth = &config.credentials.oauth;
    let lacks_token_url = oauth.client_id.is_some() && oauth.token_url.is_none();
    let mut context = Context {
        needed,
        has_no_card: config.endpoint,
        lacks_token_url,
        lacks_oauth_client: oauth.client_id.is_none(),
        signs_for_aws: config.credentials.aws.region.is_some(),
        cannot_list: false,
    };
    let was_not_understood = was_not_understood(error);
    if !was_not_understood && !matches!(error, Error::OutcomeUnknown { .. }) {
        return hint(error, context);
    }
    let Ok(endpoint) = client.endpoint().await else { return hint(error, context) };
    let cure = if !was_not_understood {
        None
    } else if config.endpoint {
        Some(without_card(endpoint.codec, needed))
    } else {
        client.card().await.ok().and_then(|card| against_card(&card, endpoint.codec, needed))
    };
    context.cannot_list = cure.is_some() || endpoint.codec.version() == Version::V0_3;
    let hint = hint(error, context);
    cure.map_or(hint.clone(), |cure| format!("{cure}\n{hint}"))
}

/// Many agents answer whatever they do not understand with a bare 500, as fasta2a 0.6 does.
fn was_not_understood(error: &Error) -> bool {
    use ErrorKind::{Internal, InvalidParams, InvalidRequest, MethodNotFound, VersionNotSupported};
    match error {
        Error::OutcomeUnknown { cause, .. } => status_of(cause) == Some(StatusCode::INTERNAL_SERVER_ERROR),
        Error::Malformed(_) => true,
        Error::Unsendable(_) => false,
        _ => matches!(
            error.kind(),
            Some(Internal | InvalidParams | InvalidRequest | MethodNotFound | VersionNotSupported)
        ),
    }
}

fn status_of(error: &Error) -> Option<StatusCode> {
    if let Error::Http(failure) = error { Some(failure.status) } else { None }
}

fn hint(error: &Error, context: Context) -> String {
    if let Error::Unreachable { .. } | Error::Token { .. } = error
        && let Some(cure) = for_certificate(error)
    {
        return cure.into();
    }
    let hint = match error {
        Error::Setting(_) if context.lacks_token_url => "if the card names no issuer, add --oauth-token-url URL",
        Error::Setting(_) => "see --help",
        Error::NoCard { tries, .. } => for_no_card(tries),
        Error::UnverifiedCard(_) => {
            "check that --verify names the signer's current keys, and that nothing on the way rewrites the card"
        }
        Error::CardKeys { .. } => "check the address in --verify, or save the keys and give their file",
        Error::NoInterface { offered, .. } => return for_no_interface(offered),
        Error::OtherHost { host, .. } => return format!("if you trust that host, add --allow-host {host}"),
        Error::UnsafeAddress { .. } => "name the agent's right address with --endpoint URL",
        Error::Login(error) => login::for_error(error),
        Error::Signing(_) => "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or name a profile with --aws-profile",
        Error::Http(failure) if context.signs_for_aws && matches!(failure.status.as_u16(), 401 | 403) => {
            "check --aws-region, --aws-service, this machine's clock, and that the keys are valid and may call the agent"
        }
        Error::Http(failure) if is_refused_by_aws(failure) => {
            "if the agent uses IAM, sign the request with --aws-region REGION, and check that the keys may call it"
        }
        Error::Token { .. } if context.lacks_oauth_client => login::CHECK_THE_ISSUER,
        Error::Token { transient: true, .. } => {
            "check that the issuer is running, or name it with --oauth-token-url URL"
        }
        Error::Token { why, .. } => Words::of(why).token_cure(),
        Error::Unsendable(_) if context.needed == Some(Feature::ListTasks) => {
            "only an agent of A2A 1.0 lists its tasks; `a2ax pending --all` lists those that were sent from here"
        }
        Error::Unsendable(_) => "choose another of the card's bindings with -p, or of its versions with --a2a-version",
        Error::Unreachable { .. } if error.may_be_from_proxy() => CHECK_THE_PROXY,
        Error::Unreachable { address, .. } => for_unreachable(address, error.tls_failure(), context),
        Error::Interrupted { .. } => for_wrong_protocol(error).unwrap_or("try again"),
        Error::TimedOut(_) => "allow more time with --timeout",
        Error::TooLarge { .. } if !error.may_have_run() => "raise --max-body, or pass a large file by URL",
        Error::TooLarge { .. } if error.exceeds_max_output() => "raise --max-output",
        // A reply that may hold a whole task is read up to a size that depends on both limits.
        Error::TooLarge { .. } => "raise --max-body, and for a large task --max-output too",
        Error::Malformed(Malformed::TooDeep(_)) => "the agent must flatten its data",
        Error::Malformed(_) => "check that the address is an A2A endpoint; -v shows the exchange",
        Error::OutcomeUnknown { cause, .. } => return for_unknown_outcome(cause, context),
        Error::Incomplete(_) => "send again if the job is safe to repeat",
        _ => for_refusal(error),
    };
    let may_be_the_proxy = matches!(error, Error::Http(_) | Error::NoCard { .. }) && error.may_be_from_proxy();
    if may_be_the_proxy { format!("{CHECK_THE_PROXY}\n{hint}") } else { hint.to_owned() }
}

/// An agent at AWS that wants a token sends a challenge, and one that wants a signature does not.
fn is_refused_by_aws(failure: &HttpFailure) -> bool {
    let has = |name: &str| failure.headers.contains_key(name);
    matches!(failure.status.as_u16(), 401 | 403) && has("x-amzn-requestid") && !has("www-authenticate")
}

fn for_unknown_outcome(cause: &Error, context: Context) -> String {
    let caution = if context.cannot_list {
        "the agent may have run the message, so send it again only if that is safe"
    } else {
        "look for the task with `a2ax task list` before you send again, or it may run twice"
    };
    match (cause, for_wrong_protocol(cause)) {
        (_, Some(cure)) => format!("{cure}\n{caution}"),
        (Error::TimedOut(_) | Error::TooLarge { .. } | Error::Malformed(_), _) => {
            format!("{}\n{caution}", hint(cause, context))
        }
        _ => caution.to_owned(),
    }
}

fn for_no_card(tries: &[CardTry]) -> &'static str {
    if tries.iter().any(|one| one.is_too_large) {
        "raise --max-body"
    } else if tries.iter().all(|one| one.status.is_server_error()) {
        "the server is failing; try again later"
    } else if tries.iter().all(|one| one.status == StatusCode::BAD_REQUEST && one.url.starts_with("http://")) {
        // nginx and Go answer plain HTTP on a TLS port with 400.
        "if this port speaks TLS, write https:// before the address; otherwise give the card's own URL"
    } else {
        "give the card's own URL, add /agents/NAME for a hub, or use --endpoint URL for an agent without one"
    }
}

/// A binding as `-p` takes it.
pub fn binding_name(binding: Binding) -> &'static str {
    match binding {
        Binding::JsonRpc => "jsonrpc",
        Binding::Rest => "rest",
        Binding::Grpc => "grpc",
    }
}

/// `offered` is each binding and version in the card, such as `HTTP+JSON 0.3`.
fn for_no_interface(offered: &[String]) -> String {
    let mut names = Vec::new();
    for interface in offered {
        let Some((binding, version)) = interface.rsplit_once(' ') else { continue };
        let Some((binding, version)) = binding.parse().ok().zip(Version::nearest(version)) else { continue };
        if Codec::new(binding, version).is_some() && !names.contains(&binding_name(binding)) {
            names.push(binding_name(binding));
        }
    }
    if names.is_empty() {
        return "a2ax speaks JSON-RPC and HTTP+JSON in A2A 0.3 and 1.0, and gRPC in 1.0".into();
    }
    format!("leave out -p and --a2a-version, or use -p {}; gRPC needs version 1.0", names.join(" or -p "))
}

fn for_certificate(error: &Error) -> Option<&'static str> {
    Some(match error.tls_failure()? {
        TlsFailure::Untrusted => {
            "trust its authority, or the certificate itself if it is self-signed, with --cacert FILE"
        }
        TlsFailure::WrongName => "call the agent by a name that its certificate has, or accept any certificate with -k",
        TlsFailure::OutOfDate => {
            "check this machine's clock; until the certificate is renewed, -k accepts any certificate"
        }
        TlsFailure::Unsuitable => "until the certificate is replaced, -k accepts any certificate",
        TlsFailure::ClientCertificateRefused => {
            "the agent wants a client certificate that it trusts: add --cert FILE --cert-key FILE"
        }
        _ => return None,
    })
}

fn for_unreachable(address: &str, tls_failure: Option<TlsFailure>, context: Context) -> &'static str {
    let is_for_the_card = address.contains("/.well-known/") || address.ends_with(".json");
    if tls_failure == Some(TlsFailure::NotTls) && is_grpc(address) {
        "this port does not speak TLS: add --plaintext"
    } else if tls_failure == Some(TlsFailure::NotTls) {
        "this port does not speak TLS: write http:// before the address"
    } else if is_for_the_card || context.has_no_card {
        CHECK_THE_ADDRESS
    } else {
        "check that the agent is running; if that address is from its card, replace it with --override-host HOST:PORT"
    }
}

fn is_grpc(address: &str) -> bool {
    address.contains(".A2AService/")
}

/// The cure for a connection that broke as it does when the port speaks something else.
fn for_wrong_protocol(error: &Error) -> Option<&'static str> {
    let Error::Interrupted { address, cause } = error else { return None };
    if let Some(cure) = for_certificate(error) {
        return Some(cure);
    }
    let words = Words::of_cause(&**cause);
    if !address.starts_with("http://") || words.broke_within_a_reply() {
        return None;
    }
    let hint = if is_grpc(address) {
        "if this port speaks TLS, write https:// before the address, without --plaintext; if it has no gRPC, leave out -p"
    } else if words.is_not_http() {
        "this port does not speak plain HTTP: for TLS write https:// before the address, and for gRPC use --endpoint HOST:PORT -p grpc"
    } else {
        "if this happens each time, the port may speak TLS: write https:// before the address"
    };
    Some(hint)
}

fn for_refusal(error: &Error) -> &'static str {
    let words = Words::of(match error {
        Error::Refused(refusal) => &refusal.message,
        Error::Http(failure) => failure.message.as_deref().unwrap_or_default(),
        _ => "",
    });
    if words.demands_a_webhook() {
        return "give a webhook with the message: --push-url URL; `a2ax listen` can be one";
    }
    match error.kind() {
        Some(ErrorKind::Unauthenticated) => {
            "sign in with `a2ax login`, or give a valid credential with --bearer, --api-key, -H or the --oauth flags"
        }
        Some(ErrorKind::PermissionDenied) if words.names_a_scope() => {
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
        _ => words.refusal_cure().unwrap_or(match status_of(error).map(|status| status.as_u16()) {
            Some(402) => "the agent wants a payment; if you have made one, pass its header with -H",
            Some(407) => "put the proxy's user and password into its URL in HTTPS_PROXY or HTTP_PROXY",
            _ => "-v shows the exchange; the agent's own logs may say more",
        }),
    }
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
