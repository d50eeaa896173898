//! Tries a live agent. Only reads are sent, unless a message is asked for.

use std::{collections::HashSet, sync::Arc, time::Duration};

use a2ax_client::{Client, ClientBuilder, Error, Notice, Retry, net::Phase};
use a2ax_proto::{AgentCard, AgentInterface, Binding, ErrorKind, TaskState, Version, codec::Codec, new_id};
use futures_util::future::join_all;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::{
    Fares, Place, Report, Severity,
    clients::{JS_0_3, PY_0_3, PY_1, blame},
};

/// When the Python clients give up on a blocking send.
const PYTHON_WAITS: Duration = Duration::from_secs(5);
const GIVE_CREDENTIALS: &str = "give a valid credential with --bearer, --api-key, -H or the --oauth flags";

/// What an interface made of a request for a task that does not exist.
enum Probe {
    Answers,
    Speaks(Version),
    Locked(Error),
    /// It refused in the right protocol, with the wrong error.
    Odd(Error),
    /// a2ax would not send the credentials there.
    Withheld(Error),
    Fails(Error),
}

/// Examines the agent that `agent` addresses. No task is started unless there is a `message`, which
/// is sent once. The only error is a wrong setting.
pub async fn examine(agent: ClientBuilder, message: Option<&str>) -> Result<Report, Error> {
    let agent = agent.retry(Retry::never());
    let (places, notices) = (Arc::new(Mutex::new(Vec::new())), Arc::new(Mutex::new(Vec::new())));
    let (looked_at, noticed) = (places.clone(), notices.clone());
    let watched = agent.clone().on_notice(move |notice| noticed.lock().push(notice.clone()));
    let watched = watched.on_wire(move |exchange, phase| {
        let status = match phase {
            Phase::Answered { status, .. } => Some(status),
            Phase::Failed { .. } => None,
            Phase::Sent { .. } | Phase::Ended { .. } => return,
        };
        looked_at.lock().push(Place { url: exchange.url.clone(), status });
    });
    let client = watched.build()?;
    let served = client.served_card().await;
    let mut report = Report { looked_at: places.lock().clone(), ..Report::default() };
    match served {
        Err(error @ Error::Setting(_)) => return Err(error),
        Err(error) => report.no_card(&error),
        Ok((source, body)) => {
            if let Some(card) = report.read_card(&body, Some(&source)) {
                if let Err(error) = client.endpoint().await {
                    let fix = "offer JSONRPC or HTTP+JSON, or GRPC in version 1.0";
                    report.add(Severity::Error, "no_interface", error.to_string(), fix);
                }
                for notice in notices.lock().iter().filter(|notice| matches!(notice, Notice::CardFromOrigin { .. })) {
                    let fix = "check the path: this may be another agent's card";
                    report.add(Severity::Warning, "card_from_origin", notice.to_string(), fix);
                }
                report.try_interfaces(&agent, &card).await;
                if let Some(message) = message {
                    report.try_message(&client, message).await;
                }
            }
        }
    }
    Ok(report.finish())
}

fn is_locked(error: &Error) -> bool {
    matches!(error.kind(), Some(ErrorKind::Unauthenticated | ErrorKind::PermissionDenied))
}

async fn probe(agent: &ClientBuilder, codec: Codec) -> Probe {
    let ask = async |version| {
        let client = agent.clone().binding(codec.binding()).version(version).build()?;
        match client.get_task(new_id()).await {
            Err(error) if error.kind() != Some(ErrorKind::TaskNotFound) => Err(error),
            _ => Ok(()),
        }
    };
    let other = if codec.version() == Version::V1_0 { Version::V0_3 } else { Version::V1_0 };
    let Err(error) = ask(codec.version()).await else { return Probe::Answers };
    let is_unknown = matches!(error.kind(), Some(ErrorKind::MethodNotFound | ErrorKind::VersionNotSupported));
    match error {
        _ if is_locked(&error) => Probe::Locked(error),
        Error::OtherHost { .. } => Probe::Withheld(error),
        Error::Refused(_) | Error::Http(_) if ask(other).await.is_ok() => Probe::Speaks(other),
        Error::Refused(_) if !is_unknown => Probe::Odd(error),
        _ => Probe::Fails(error),
    }
}

impl Report {
    fn no_card(&mut self, error: &Error) {
        let text = error.to_string();
        let (code, fix) = match error {
            _ if is_locked(error) => ("unauthenticated", GIVE_CREDENTIALS),
            Error::NoCard { .. } => ("no_card", "serve the card at .well-known/agent-card.json, or give its own URL"),
            _ if text.contains("certificate") => {
                ("tls", "serve a valid certificate, or trust its authority with --cacert")
            }
            _ if text.contains("corrupt message") => {
                ("tls", "the port does not speak TLS: write http:// before the address")
            }
            _ => ("unreachable", "check that the agent is running, and listens on that host and port"),
        };
        self.note_challenge(error);
        self.add(Severity::Error, code, text, fix);
    }

    fn note_challenge(&mut self, error: &Error) {
        if let Error::Http(failure) = error
            && let Some(challenge) = failure.headers.get(http::header::WWW_AUTHENTICATE)
        {
            // The rest of it may quote the credential that was refused.
            let scheme = challenge.to_str().unwrap_or_default().split(' ').next().unwrap_or_default();
            let said = format!("the agent's refusal asks for {scheme}");
            self.authentication.extend((!self.authentication.contains(&said)).then_some(said));
        }
    }

    async fn try_interfaces(&mut self, agent: &ClientBuilder, card: &AgentCard) {
        let codec = |interface: &AgentInterface| Codec::new(interface.binding()?, interface.version()?);
        // Clients use one interface of each kind, so a card's length cannot multiply the requests.
        let mut kinds = HashSet::new();
        let tried = card.supported_interfaces.iter().enumerate().filter_map(|(at, one)| Some((at, codec(one)?)));
        let tried: Vec<_> =
            tried.filter(|(_, codec)| kinds.insert((codec.binding().as_str(), codec.version().as_str()))).collect();
        let probes = join_all(tried.iter().map(|(_, codec)| probe(agent, *codec))).await;
        let mut is_open = false;
        for ((at, codec), probe) in tried.into_iter().zip(probes) {
            if matches!(probe, Probe::Answers) {
                is_open = true;
                if codec.binding() == Binding::JsonRpc {
                    self.try_unknown_method(agent, codec.version()).await;
                }
            }
            self.interfaces[at].answers = self.judge(probe, at, card);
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

    fn judge(&mut self, probe: Probe, at: usize, card: &AgentCard) -> Option<bool> {
        let name = format!("{} {}", self.interfaces[at].binding, self.interfaces[at].version);
        let (answers, severity, code, message, fix) = match probe {
            Probe::Answers => return Some(true),
            Probe::Speaks(spoken) => {
                let fix = format!("claim {spoken} in the card, or upgrade the server");
                (Some(false), Severity::Error, "wrong_version", format!("{name} answers only in A2A {spoken}"), fix)
            }
            Probe::Locked(error) => {
                self.note_challenge(&error);
                if card.security_schemes.is_empty() && self.findings.iter().all(|it| it.code != "undeclared_auth") {
                    let message = "the agent wants credentials, but its card does not say which";
                    self.add(Severity::Warning, "undeclared_auth", message, "describe them in `securitySchemes`");
                }
                (None, Severity::Error, "unauthenticated", format!("{name}: {error}"), GIVE_CREDENTIALS.into())
            }
            Probe::Withheld(error) => {
                let fix = "if you trust that host, add --allow-host".into();
                (None, Severity::Error, "credentials_withheld", format!("{name}: {error}"), fix)
            }
            Probe::Odd(error) => {
                let message = format!("{name} has the wrong error for an unknown task: {error}");
                (Some(true), Severity::Warning, "wrong_error", message, "answer with TaskNotFound (-32001)".into())
            }
            Probe::Fails(error) => {
                let fix = "serve it at the address in the card, or correct the card".into();
                (Some(false), Severity::Error, "interface_down", format!("{name} does not answer: {error}"), fix)
            }
        };
        self.add(severity, code, message, fix);
        answers
    }

    /// fasta2a gives itself away by this, so its other faults can be named without starting a task.
    async fn try_unknown_method(&mut self, agent: &ClientBuilder, version: Version) {
        const CALL: &str = r#"{"jsonrpc":"2.0","id":1,"method":"a2ax/doctor","params":{}}"#;
        let Ok(client) = agent.clone().binding(Binding::JsonRpc).version(version).build() else { return };
        let Err(Error::Http(failure)) = client.post_to_endpoint(CALL.into()).await else { return };
        if failure.status.as_u16() != 500 || failure.body.trim_ascii_start().starts_with(b"{") {
            return;
        }
        let message = "an unknown method gets a bare HTTP 500, as from fasta2a";
        self.add(Severity::Warning, "wrong_error", message, "answer with the JSON-RPC error -32601");
        let (names, why, fix): (&[_], _, _) = match version {
            Version::V0_3 => (
                &[PY_1, JS_0_3],
                "it omits `acceptedOutputModes`, which fasta2a 0.6 answers with HTTP 500",
                "set `acceptedOutputModes` in that client, or put `a2ax serve --upstream` in between",
            ),
            Version::V1_0 => (
                &[PY_1],
                "it cannot read timestamps without a time zone, which fasta2a 2 sends",
                "send timestamps in UTC with a Z, or put `a2ax serve --upstream` in between",
            ),
        };
        blame(&mut self.clients, names, Fares::MayFail, why, fix);
    }

    async fn try_message(&mut self, client: &Client, message: &str) {
        let began = Instant::now();
        let outcome = match client.send(message).await {
            Ok(outcome) => outcome,
            Err(error) => {
                let fix = "look in the agent's logs; `a2ax send -v` shows the exchange";
                return self.add(Severity::Error, "send_failed", format!("the message failed: {error}"), fix);
            }
        };
        if began.elapsed() > PYTHON_WAITS {
            let why = "it gives up on a blocking send after 5 seconds, and this one took longer";
            blame(&mut self.clients, &[PY_1, PY_0_3], Fares::MayFail, why, "raise that client's timeout, or stream");
        }
        match outcome.task().filter(|task| task.status.state != TaskState::Completed) {
            Some(task) if task.status.state.is_paused() => {
                let message = format!("the message left task {} {}", task.id, task.status.state);
                self.add(Severity::Note, "sent", message, "answer it with `a2ax task reply`, or cancel it");
            }
            Some(task) => {
                let message = crate::Error::Ended(Arc::new(task.clone())).to_string();
                self.add(Severity::Error, "send_failed", message, "try another message, and look in the agent's logs");
            }
            None => {
                let message = format!("the message was answered: {:?}", crate::clipped(outcome.answer(), 60));
                self.add(Severity::Note, "sent", message, "nothing to do");
            }
        }
    }
}
