//! Tries a live agent. Only reads are sent, unless a message is asked for.

use std::{collections::HashSet, sync::Arc};

use a2ax_client::{
    Client, ClientBuilder, Error, Notice, Retry,
    net::{Phase, TlsFailure},
};
use a2ax_proto::{
    AgentCard, Binding, ErrorKind, Version,
    codec::Codec,
    new_id,
    reading::{Conduct, Framework, HttpRefusal},
};
use futures_util::future::join_all;
use parking_lot::Mutex;

use super::{
    CardLookup, Compatibility, Recognized, Report, Severity, Signature,
    card::codec_of,
    clients::{JS_0_3, PY_1, add_problem},
};

const UNKNOWN_CALL: &str = r#"{"jsonrpc":"2.0","id":1,"method":"a2ax/doctor","params":{}}"#;
const GIVE_CREDENTIALS: &str =
    "sign in with `a2ax login`, or give a valid credential with --bearer, --api-key, -H or the --oauth flags";

/// What an interface made of a request for a task that does not exist.
enum Probe {
    Answers,
    /// It answers, but only in this version, which is not the one that the card claims.
    Speaks(Version),
    Unauthorized(Error),
    /// It refused in the right protocol, with the wrong error.
    WrongError(Error),
    /// It does not implement `GetTask`. It may still take messages.
    NoGetTask(Error),
    /// a2ax would not send the credentials there.
    Withheld(Error),
    Fails(Error),
}

/// Examines the agent that `agent` addresses. No task is started unless there is a `message`, which
/// is sent once.
///
/// # Errors
///
/// Only a wrong setting is an error. Everything that is wrong with the agent is a finding.
pub async fn examine(agent: ClientBuilder, message: Option<&str>) -> Result<Report, Error> {
    let agent = agent.retry(Retry::never());
    let notices = Arc::new(Mutex::new(Vec::new()));
    let noticed = notices.clone();
    let lookups = Arc::new(Mutex::new(Vec::new()));
    let looked_at = lookups.clone();
    let watched = agent.clone().on_notice(move |notice| noticed.lock().push(notice.clone()));
    let watched = watched.on_wire(move |exchange, phase| {
        let status = match phase {
            Phase::Answered { status, .. } => Some(status),
            Phase::Failed { .. } => None,
            Phase::Sent { .. } | Phase::Ended { .. } => return,
        };
        if exchange.method == "GetAgentCard" {
            looked_at.lock().push(CardLookup { url: exchange.url.clone(), status });
        }
    });
    let client = watched.build()?;
    let served = match client.served_card().await {
        Ok((source, body)) if client.verifies_cards() => {
            client.verify_card(&body).await.map(|covered| (source, body, Some(covered)))
        }
        other => other.map(|(source, body)| (source, body, None)),
    };
    let mut report = Report { looked_at: lookups.lock().clone(), ..Report::default() };
    match served {
        Err(error @ Error::Setting(_)) => return Err(error),
        Err(error) => report.no_card(&error),
        Ok((source, body, covered)) => {
            if let Some(card) = report.read_card(&body, Some(&source), covered) {
                if let Err(error) = client.endpoint().await {
                    let fix = "offer JSONRPC or HTTP+JSON, or GRPC in version 1.0";
                    report.add(Severity::Error, "no_interface", error.to_string(), fix);
                }
                for notice in notices.lock().iter().filter(|notice| matches!(notice, Notice::CardFromOrigin { .. })) {
                    let fix = "check the path: this may be another agent's card";
                    report.add(Severity::Warning, "card_from_origin", notice.to_string(), fix);
                }
                report.try_agent(&agent, &client, &card, message).await;
            }
        }
    }
    Ok(report.finish())
}

fn is_unauthorized(error: &Error) -> bool {
    matches!(error.kind(), Some(ErrorKind::Unauthenticated | ErrorKind::PermissionDenied))
}

/// Makes a request that starts nothing, and that a sound agent refuses in a known way.
async fn harmless_request(client: &Client, card: &AgentCard) -> Result<(), Error> {
    // agno 3.1 finds no task by its id alone, but its refusal of any other method names the one that it takes.
    if Framework::of_card(card) == Some(Framework::Agno) {
        return match client.post_to_endpoint(UNKNOWN_CALL.into()).await {
            Err(Error::Http(failure)) if String::from_utf8_lossy(&failure.body).contains("message/stream") => Ok(()),
            other => other.map(drop),
        };
    }
    match client.get_task(new_id()).await {
        Err(error) if error.kind() != Some(ErrorKind::TaskNotFound) => Err(error),
        _ => Ok(()),
    }
}

async fn probe(agent: &ClientBuilder, card: &AgentCard, codec: Codec) -> Probe {
    let ask =
        async |version| harmless_request(&agent.clone().binding(codec.binding()).version(version).build()?, card).await;
    let other = codec.version().features().fallback;
    let Err(error) = ask(codec.version()).await else { return Probe::Answers };
    let was_refused = matches!(error, Error::Refused(_) | Error::Http(_)) && !is_unauthorized(&error);
    if was_refused && ask(other).await.is_ok() { Probe::Speaks(other) } else { Probe::of(error) }
}

impl Probe {
    fn of(error: Error) -> Self {
        match &error {
            _ if is_unauthorized(&error) => Self::Unauthorized(error),
            Error::OtherHost { .. } => Self::Withheld(error),
            Error::Refused(refusal) => match refusal.kind {
                ErrorKind::VersionNotSupported => Self::Fails(error),
                ErrorKind::MethodNotFound => Self::NoGetTask(error),
                _ => Self::WrongError(error),
            },
            // A hand-written agent often takes every request for a message, and trips over this one.
            Error::Http(failure) if matches!(failure.status.as_u16(), 400 | 422 | 500) => Self::NoGetTask(error),
            _ => Self::Fails(error),
        }
    }
}

/// Whether the agent is found by a client that may choose among its interfaces and versions, as `send` does.
async fn is_within_reach(client: &Client, card: &AgentCard) -> bool {
    let Err(error) = harmless_request(client, card).await else { return true };
    matches!(Probe::of(error), Probe::WrongError(_) | Probe::NoGetTask(_))
}

impl Report {
    fn no_card(&mut self, error: &Error) {
        let (code, fix) = match error.tls_failure() {
            _ if is_unauthorized(error) => ("unauthenticated", GIVE_CREDENTIALS),
            _ if matches!(error, Error::UnverifiedCard(_)) => {
                self.signature = Some(Signature::Refused);
                (
                    "unverified_card",
                    "check that --verify names the signer's current keys, and that nothing rewrites the card",
                )
            }
            _ if matches!(error, Error::CardKeys { .. }) => ("card_keys", "check the address in --verify"),
            Some(TlsFailure::NotTls) => ("tls", "the port does not speak TLS: write http:// before the address"),
            Some(TlsFailure::ClientCertificateRefused) => {
                ("tls", "give a client certificate that the agent trusts, with --cert")
            }
            Some(_) => ("tls", "serve a valid certificate, or trust its authority with --cacert"),
            None if matches!(error, Error::NoCard { .. }) => {
                ("no_card", "serve the card at .well-known/agent-card.json, or give its own URL")
            }
            None => ("unreachable", "check that the agent is running, and listens on that host and port"),
        };
        self.note_challenge(error);
        self.add(Severity::Error, code, error.to_string(), fix);
    }

    fn note_challenge(&mut self, error: &Error) {
        if let Error::Http(failure) = error
            && let Some(challenge) = failure.headers.get(http::header::WWW_AUTHENTICATE)
        {
            // The rest of it may quote the credential that was refused.
            let scheme = challenge.to_str().unwrap_or_default().split(' ').next().unwrap_or_default();
            let said = format!("the agent's refusal asks for {scheme}");
            if !self.authentication.contains(&said) {
                self.authentication.push(said);
            }
        }
    }

    async fn try_agent(&mut self, agent: &ClientBuilder, client: &Client, card: &AgentCard, message: Option<&str>) {
        let mut conduct = Conduct::default();
        self.try_interfaces(agent, card, &mut conduct).await;
        let has_errors = self.findings.iter().any(|finding| finding.severity == Severity::Error);
        let is_callable = match message {
            Some(message) => self.try_message(client, message, &mut conduct).await,
            None => !has_errors || is_within_reach(client, card).await,
        };
        if is_callable {
            self.downgrade_errors();
        }
        self.framework = Framework::of_agent(card, &conduct).and_then(Recognized::of);
    }

    async fn try_interfaces(&mut self, agent: &ClientBuilder, card: &AgentCard, conduct: &mut Conduct) {
        // Clients use one interface of each kind, so a card's length cannot multiply the requests.
        let mut kinds = HashSet::new();
        let mut tried = Vec::new();
        for (at, interface) in card.supported_interfaces.iter().enumerate() {
            if let Some(codec) = codec_of(interface)
                && kinds.insert((codec.binding().as_str(), codec.version().as_str()))
            {
                tried.push((at, codec));
            }
        }
        let probes = join_all(tried.iter().map(|(_, codec)| probe(agent, card, *codec))).await;
        let mut is_open = false;
        for ((at, codec), probe) in tried.into_iter().zip(probes) {
            is_open |= matches!(probe, Probe::Answers | Probe::NoGetTask(_));
            if matches!(probe, Probe::Answers) && codec.binding() == Binding::JsonRpc {
                conduct.refusal = self.try_unknown_method(agent, codec.version()).await;
            }
            self.interfaces[at].answers = self.report_probe(probe, at, card);
        }
        if !is_open && self.interfaces.iter().all(|interface| interface.answers.is_none()) {
            self.add(
                Severity::Note,
                "untried",
                "no interface could be tried to the end",
                "mend the other findings first",
            );
        }
    }

    /// Adds the findings for one interface. Returns whether it answers, if that is known.
    fn report_probe(&mut self, probe: Probe, at: usize, card: &AgentCard) -> Option<bool> {
        let name = format!("{} {}", self.interfaces[at].binding, self.interfaces[at].version);
        match probe {
            Probe::Answers => Some(true),
            Probe::Speaks(spoken) => {
                let fix = format!("claim {spoken} in the card, or upgrade the server");
                self.add(Severity::Error, "wrong_version", format!("{name} answers only in A2A {spoken}"), fix);
                Some(false)
            }
            Probe::Unauthorized(error) => {
                self.note_challenge(&error);
                if card.security_schemes.is_empty() && self.findings.iter().all(|it| it.code != "undeclared_auth") {
                    let message = "the agent wants credentials, but its card does not say which";
                    self.add(Severity::Warning, "undeclared_auth", message, "describe them in `securitySchemes`");
                }
                self.add(Severity::Error, "unauthenticated", format!("{name}: {error}"), GIVE_CREDENTIALS);
                None
            }
            Probe::Withheld(error) => {
                let fix = "if you trust that host, add --allow-host";
                self.add(Severity::Error, "credentials_withheld", format!("{name}: {error}"), fix);
                None
            }
            Probe::WrongError(error) => {
                let message = format!("{name} has the wrong error for an unknown task: {error}");
                self.add(Severity::Warning, "wrong_error", message, "answer with TaskNotFound (-32001)");
                Some(true)
            }
            Probe::NoGetTask(error) => {
                let message = format!("{name} reads no tasks, so only a message can show whether it works: {error}");
                let fix = "try it with --send, and implement GetTask so that callers can get back to a task";
                self.add(Severity::Warning, "no_get_task", message, fix);
                None
            }
            Probe::Fails(error) => {
                let fix = "serve it at the address in the card, or correct the card";
                self.add(Severity::Error, "interface_down", format!("{name} does not answer: {error}"), fix);
                Some(false)
            }
        }
    }

    async fn try_unknown_method(&mut self, agent: &ClientBuilder, version: Version) -> Option<HttpRefusal> {
        let client = agent.clone().binding(Binding::JsonRpc).version(version).build().ok()?;
        let Err(Error::Http(failure)) = client.post_to_endpoint(UNKNOWN_CALL.into()).await else { return None };
        let body = String::from_utf8_lossy(&failure.body).into_owned();
        let refusal = HttpRefusal { status: failure.status.as_u16(), body };
        if refusal.is_like_fasta2a() {
            self.note_fasta2a(version);
        }
        Some(refusal)
    }

    /// fasta2a is recognized by its refusal, so its other faults can be named without starting a task.
    fn note_fasta2a(&mut self, version: Version) {
        let message = "an unknown method gets a bare HTTP 500, as from fasta2a";
        self.add(Severity::Warning, "wrong_error", message, "answer with the JSON-RPC error -32601");
        match version {
            Version::V0_3 => {
                let why = "it omits `acceptedOutputModes`, which fasta2a 0.6 answers with HTTP 500";
                let fix = "set `acceptedOutputModes` in that client, or put `a2ax serve --upstream` in between";
                add_problem(&mut self.clients, &[PY_1, JS_0_3], Compatibility::MayFail, why, fix);
            }
            _ => {
                let why = "it cannot read timestamps without a time zone, which fasta2a 2 sends";
                let fix = "send timestamps in UTC with a Z, or put `a2ax serve --upstream` in between";
                add_problem(&mut self.clients, &[PY_1], Compatibility::MayFail, why, fix);
            }
        }
    }
}
