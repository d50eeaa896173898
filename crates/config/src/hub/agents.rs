//! `[agents.NAME]`: an upstream that the hub forwards to, or a program that it runs.
//!
//! The fields' doc comments are also the manual's and the schema's descriptions of these keys.

use std::{
    collections::BTreeMap,
    ffi::OsString,
    num::{NonZeroU8, NonZeroU32, NonZeroUsize},
    path::{self, Path, PathBuf},
};

use a2ax_client::{ClientBuilder, Limits, Notice};
use a2ax_hub::{Forwarder, Member, Rules};
use a2ax_program::{Introduction, MAX_TURNS, Mode, WorkerOptions};
use a2ax_server::Agents;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    LimitSettings, ProgramPlan,
    identity::{IdentityForm, Vouching},
    rules::ApprovalsSection,
    values::{TextOrSecret, read_secret},
};
use crate::{
    AgentConfig, Error, OAuthConfig, Period, Secret,
    address::has_user,
    files::{AgentTables, Document, KeyPath},
    schema::keys_of,
    text::filled,
};

/// The keys of an [`AgentConfig`] that an upstream does not take. Its address is `upstream`, and the hub needs its
/// card in order to serve one.
pub(crate) const KEYS_NOT_FOR_UPSTREAMS: [&str; 2] = ["url", "endpoint"];

/// The groups of keys in an agent's table, put together for the schema.
#[derive(JsonSchema)]
#[schemars(deny_unknown_fields, description = "")]
#[expect(dead_code, reason = "each group is read by itself")]
pub(super) struct AgentSection {
    #[schemars(flatten)]
    common: CommonKeys,
    #[schemars(flatten)]
    upstream: UpstreamKeys,
    #[schemars(flatten)]
    program: ProgramKeys,
    #[schemars(flatten)]
    connection: AgentConfig,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct CommonKeys {
    /// How many of its tasks can run at once. A program's default is 32, and a worker's is what it takes. An upstream beside other agents gets half
    /// of the hub's `max_runs`, so that one that hangs leaves room for the rest.
    max_runs: Option<NonZeroUsize>,
    /// Whether the messages of one conversation may run at once. By default an upstream's may, and a program gets
    /// them one after another.
    parallel_turns: Option<bool>,
    /// Who may answer its questions, and the rules that answer them.
    approvals: ApprovalsSection,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct UpstreamKeys {
    /// The address of the agent to forward to, or that of its card. With a list of addresses, each new conversation
    /// goes to the least busy one that is up, and stays there.
    upstream: Option<Addresses>,
    /// For an upstream: how long running tasks wait while it is out of reach or answers nothing at all.
    #[schemars(extend("default" = "10m"))]
    patience: Option<Period>,
    /// For an upstream: whether to stream from it. Without this key its card decides, but Agno and Mastra are
    /// polled, because they abort a run when its stream closes.
    stream: Option<bool>,
    /// For an upstream: how it learns who called. `jwt` sends a token that the hub signs in `A2AX-Caller`, and `header`
    /// the caller's name in `X-Forwarded-User`. Without this key, it does not learn that.
    identity: Option<IdentityForm>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected an address, or a list of addresses")]
#[schemars(inline, title = "text or list of text")]
enum Addresses {
    One(String),
    Several(Vec<String>),
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct ProgramKeys {
    /// The program to run for each message, and its arguments. It runs in this file's folder, without a shell.
    command: Option<Vec<String>>,
    /// For a program: whether it reads one JSON object and writes JSON lines, in place of plain text.
    json_lines: bool,
    /// For a program: whether it is a worker, which stays up and takes many messages.
    worker: bool,
    /// For a worker: how many copies of it run.
    #[schemars(extend("default" = 1))]
    workers: Option<NonZeroU8>,
    /// For a worker: whether it is started anew when a source file in this file's folder changes.
    reload: bool,
    /// For a program: how many earlier turns of its conversation it gets, up to 100.
    #[schemars(extend("default" = 20))]
    turns: Option<usize>,
    /// For a program: how often it may be started for one message, if it is cut off or exits with 75.
    #[schemars(extend("default" = 1))]
    attempts: Option<NonZeroU32>,
    /// For a program: its environment variables.
    env: BTreeMap<String, TextOrSecret>,
    /// For a program: the description in its card.
    description: Option<String>,
    /// For a program: a JSON file with any part of its card.
    card: Option<PathBuf>,
}

/// An agent as it is known before anything is started.
pub(super) enum Planned {
    Ready(Box<Member>),
    Program(Box<ProgramPlan>, Rules),
}

impl Planned {
    pub fn ready(member: Member) -> Self {
        Self::Ready(Box::new(member))
    }

    pub fn program(program: ProgramPlan) -> Self {
        Self::Program(Box::new(program), Rules::default())
    }

    fn approvals(self, rules: Rules) -> Self {
        match self {
            Self::Ready(member) => Self::ready(member.approvals(rules)),
            Self::Program(program, _) => Self::Program(program, rules),
        }
    }

    pub async fn start(self) -> Result<Member, Error> {
        match self {
            Self::Ready(member) => Ok(*member),
            Self::Program(program, rules) => Ok(program.start().await?.approvals(rules)),
        }
    }
}

/// One agent of the file. It has no `member` if its table has a mistake.
pub(super) struct FileAgent {
    pub name: String,
    pub table: KeyPath,
    pub member: Option<Planned>,
    pub is_operator_only: bool,
}

/// Reads every agent, with all the secrets and files that it names.
pub(super) fn read(vouching: Vouching<'_>, document: &mut Document<'_>) -> Vec<FileAgent> {
    let common_keys = keys_of::<CommonKeys>();
    let upstream_keys = keys_of::<UpstreamKeys>();
    let program_keys = keys_of::<ProgramKeys>();
    let tables = AgentTables::new([&common_keys[..], &upstream_keys, &program_keys].concat());
    let is_among = |keys: &[String], key: &str| keys.iter().any(|known| known == key);

    let mut agents = Vec::new();
    for (name, table) in tables.list(document) {
        document.check(&table, Agents::check_name(&name));
        let common: CommonKeys = document.read(&table, |key| is_among(&common_keys, key));
        let mut agent = AgentReader {
            name: &name,
            table: &table,
            max_runs: common.max_runs,
            parallel_turns: common.parallel_turns,
            document,
        };
        let member = match (agent.has("upstream"), agent.has("command")) {
            (true, false) => {
                agent.refuse(|key| is_among(&program_keys, key), "this setting is only for a command");
                let keys = agent.document.read(&table, |key| is_among(&upstream_keys, key));
                let config = tables.read(agent.document, &table);
                agent.upstream(keys, config, vouching).map(Planned::ready)
            }
            (false, true) => {
                let is_for_upstreams = |key: &str| is_among(&upstream_keys, key) || tables.is_connection_key(key);
                agent.refuse(is_for_upstreams, "this setting is only for an upstream");
                let keys = agent.document.read(&table, |key| is_among(&program_keys, key));
                agent.program(keys).map(Planned::program)
            }
            _ => {
                let hint =
                    if document.has(&table.join("url")) { "; an agent's address goes in `upstream`" } else { "" };
                document.note(&table, format_args!("{name} needs either an upstream or a command{hint}"));
                None
            }
        };
        let rules = common.approvals.read(&table.join("approvals"), document);
        let member = member.map(|member| member.approvals(rules));
        agents.push(FileAgent { name, table, member, is_operator_only: common.approvals.operator_only });
    }
    agents
}

/// The forwarder for any upstream. Its size limits are the hub's, unless it has its own.
pub(super) fn forwarder(name: &str, config: AgentConfig, hub_limits: &LimitSettings) -> Result<Forwarder, Error> {
    Ok(Forwarder::tapped(name, client(name, config, hub_limits)?)?)
}

/// The forwarder for an upstream that has the same settings at each of these addresses.
fn balanced(name: &str, urls: &[String], config: &AgentConfig, limits: &LimitSettings) -> Result<Forwarder, Error> {
    let clients = urls.iter().map(|url| client(name, AgentConfig { url: url.clone(), ..config.clone() }, limits));
    Ok(Forwarder::balanced(name, clients.collect::<Result<Vec<_>, _>>()?)?)
}

fn client(name: &str, config: AgentConfig, hub_limits: &LimitSettings) -> Result<ClientBuilder, Error> {
    let served = hub_limits.resolve();
    let limits = config.limits_or(Limits {
        max_body: served.request_bytes,
        max_output: served.task_bytes,
        max_depth: served.json_depth,
    });

    let agent = name.to_owned();
    Ok(config.into_builder()?.limits(limits).on_notice(move |notice| match notice {
        // Its error is left out of the log, because it may quote a message.
        Notice::Retrying { attempt, .. } => tracing::debug!(agent, attempt, "calling the agent again"),
        notice => tracing::debug!(agent, notice = notice.to_string(), "working around the agent"),
    }))
}

/// Turns one table into an agent. Each method gives `None` after it has noted a mistake.
struct AgentReader<'r, 'a> {
    name: &'r str,
    table: &'r KeyPath,
    max_runs: Option<NonZeroUsize>,
    parallel_turns: Option<bool>,
    document: &'r mut Document<'a>,
}

impl AgentReader<'_, '_> {
    fn has(&self, key: &str) -> bool {
        self.document.has(&self.table.join(key))
    }

    fn note(&mut self, key: &str, message: impl std::fmt::Display) {
        self.document.note(&self.table.join(key), message);
    }

    fn refuse(&mut self, is_refused: impl Fn(&str) -> bool, message: &str) {
        for key in self.document.keys(self.table).iter().filter(|key| is_refused(key)) {
            self.note(key, message);
        }
    }

    fn upstream(&mut self, keys: UpstreamKeys, mut config: AgentConfig, vouching: Vouching<'_>) -> Option<Member> {
        let urls = match keys.upstream? {
            Addresses::One(url) => vec![url],
            Addresses::Several(urls) => urls,
        };
        self.check_connection(&urls, &config);
        for (slot, secret) in config.credentials.secrets_mut() {
            let at = AgentTables::path_of_secret(self.document, self.table, &slot);
            // A placeholder lets the other settings still be checked.
            let value = read_secret(secret, &at, self.document).unwrap_or_else(|| "unread".into());
            *secret = Secret::Literal(value);
        }
        let mut forwarder = match balanced(self.name, &urls, &config, &vouching.hosting.limits) {
            Ok(forwarder) => forwarder,
            Err(error) => {
                self.note(key_at_fault(&error, &config), error);
                return None;
            }
        };
        if let Some(form) = keys.identity {
            forwarder = forwarder.identity(vouching.identity(form, self.name, &config, self.table, self.document)?);
        }
        if let Some(patience) = keys.patience {
            forwarder = forwarder.patience(patience.as_bound());
        }
        if let Some(streaming) = keys.stream {
            forwarder = forwarder.streaming(streaming);
        }
        if let Some(most) = self.max_runs {
            forwarder = forwarder.max_runs(most.get());
        }
        if let Some(is_parallel) = self.parallel_turns {
            forwarder = forwarder.one_turn_at_a_time(!is_parallel);
        }
        Some(Member::upstream(forwarder))
    }

    fn check_connection(&mut self, urls: &[String], config: &AgentConfig) {
        let message = "an upstream's address goes in `upstream`, and the hub needs to find a card there";
        self.refuse(|key| KEYS_NOT_FOR_UPSTREAMS.contains(&key), message);
        if urls.len() > 1 && config.override_host.is_some() {
            self.note("override_host", "with several addresses the hub calls each at its own host, so leave this out");
        }
        if urls.iter().any(|url| has_user(url)) {
            self.note("upstream", "keep the password out of this file: give an Authorization header in headers");
        }
        for (key, limit) in [("max_body", config.max_body), ("max_output", config.max_output)] {
            if limit == Some(0) {
                self.note(key, "this limit must be at least 1");
            }
        }
        if config.cert.is_none() && config.cert_key.is_some() {
            self.note("cert_key", "cert_key needs a cert");
        }
        let oauth = &config.credentials.oauth;
        if oauth.client_id.is_none() && *oauth != OAuthConfig::default() {
            self.note("oauth", Error::IncompleteOAuth);
        }
    }

    fn program(&mut self, keys: ProgramKeys) -> Option<ProgramPlan> {
        let workers = self.workers(&keys);
        let mut variables = Vec::new();
        for (name, value) in keys.env {
            let value = value.read(&self.table.join("env").join(&name), self.document);
            variables.extend(value.map(|value| (name, value)));
        }
        let mut plan = self.command(&keys.command?)?;
        let description = filled(&keys.description).unwrap_or("Runs a program on each message");
        let mode = if keys.json_lines { Mode::JsonLines } else { Mode::Text };
        let mut command = plan.command.with_card(a2ax_server::card(self.name, description)).mode(mode);
        match keys.turns {
            Some(turns) if turns > MAX_TURNS => self.note("turns", format_args!("this can be {MAX_TURNS} at most")),
            Some(turns) => command = command.turns(turns),
            None => {}
        }
        if let Some(attempts) = keys.attempts {
            command = command.attempts(attempts);
        }
        for (name, value) in variables {
            command = command.env(name, value);
        }
        if let Some(most) = self.max_runs {
            command = command.max_runs(most.get());
        }
        if let Some(is_parallel) = self.parallel_turns {
            command = command.one_turn_at_a_time(!is_parallel);
        }
        plan.command = command;
        plan.workers = workers;
        plan.card = keys.card.map(|path| self.document.folder().join(path));
        let card = self.document.check(&self.table.join("card"), plan.card(Introduction::default()))?;
        // In a hub's file, the card's file comes before `description`, and either before a worker's hello.
        plan.description = filled(&keys.description).map(|_| card.description);
        Some(plan)
    }

    fn workers(&mut self, keys: &ProgramKeys) -> Option<WorkerOptions> {
        if !keys.worker {
            self.refuse(|key| ["workers", "reload"].contains(&key), "this setting needs `worker = true`");
            return None;
        }
        if keys.json_lines {
            self.note("json_lines", "a worker has a protocol of its own, so leave this out");
        }
        Some(WorkerOptions { count: keys.workers.map_or(NonZeroUsize::MIN, Into::into), reload: keys.reload })
    }

    /// A program's name alone is looked for in `PATH`. A relative path starts from the file's folder.
    fn command(&mut self, words: &[String]) -> Option<ProgramPlan> {
        let at = self.table.join("command");
        let Some((program, arguments)) = words.split_first() else {
            self.document.note(&at, r#"name the program and its arguments, as in ["python3", "agent.py"]"#);
            return None;
        };
        let folder = self.document.check(&at, path::absolute(self.document.folder().join(".")))?;
        let program: PathBuf =
            if Path::new(program).components().count() > 1 { folder.join(program) } else { program.into() };
        let words = [program.into_os_string()].into_iter().chain(arguments.iter().map(OsString::from));
        let mut plan = self.document.check(&at, ProgramPlan::new(words.collect()))?;
        plan.command = plan.command.folder(folder);
        Some(plan)
    }
}

fn key_at_fault(error: &Error, config: &AgentConfig) -> &'static str {
    match error {
        Error::CardKeys(_) => "verify",
        Error::Read { path, .. } if config.verify_file() == Some(path) => "verify",
        Error::Read { path, .. } | Error::Certificate { path, .. } => {
            let files = [("cacert", &config.cacert), ("cert", &config.cert), ("cert_key", &config.cert_key)];
            files.into_iter().find(|(_, file)| file.as_ref() == Some(path)).map_or("upstream", |(key, _)| key)
        }
        Error::IncompleteOAuth => "oauth",
        Error::AwsWithoutRegion => "aws",
        Error::PlaintextWithoutGrpc => "plaintext",
        _ => "upstream",
    }
}
