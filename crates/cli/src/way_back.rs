//! Writes the commands that hints give for getting back to a task.

use std::path::{Path, PathBuf};

use a2ax_config::{Target, address::retypable, task_reference};
use a2ax_proto::approval::Question;

use crate::failure::Failure;

/// How a later command reaches the same agent. It holds no secret.
#[derive(Default)]
pub struct WayBack {
    flags: Vec<String>,
    /// The agent's key, if the agent goes into the task's reference and not into a flag.
    agent: Option<String>,
}

impl WayBack {
    /// `-a` and `-u` give an agent the secrets in the environment, so a hint has them only if the
    /// user's own command did.
    pub fn to(target: &Target) -> Result<Self, Failure> {
        if !target.is_addressed {
            return Ok(Self { flags: public_flags(target), agent: Some(target.key()?) });
        }
        let naming = match &target.name {
            Some(name) => ["-a", name],
            None if target.config.endpoint => ["--endpoint", retypable(&target.config.url)],
            None => ["-u", retypable(&target.config.url)],
        };
        Ok(Self { flags: [naming.map(String::from).into(), public_flags(target)].concat(), agent: None })
    }

    /// A command to be pasted into a shell. The agent chose the id, so it must not pass for a flag or for
    /// another agent's task.
    pub fn command(&self, verb: &str, task_id: &str) -> String {
        let task = self.agent.as_ref().map_or_else(|| task_id.to_owned(), |key| task_reference(key, task_id));
        let separator = task.starts_with('-').then_some("--");
        format!("a2ax task {verb} {}", quoted(self.flags.iter().map(String::as_str).chain(separator).chain([&*task])))
    }

    /// The command that signs in to this agent, if a hint may name it.
    pub fn login(&self) -> Option<String> {
        self.agent.is_none().then(|| format!("a2ax login {}", quoted(self.flags.iter().map(String::as_str))))
    }

    /// A line for each way to decide a task's question.
    pub fn decisions(&self, question: &Question, task_id: &str) -> Vec<String> {
        ways_to_decide(question, "with", |flags| match flags {
            [] => format!("{} TEXT", self.command("reply", task_id)),
            _ => self.command(&format!("reply {}", flags.join(" ")), task_id),
        })
    }

    /// What there is to say of a denial that its agent has no word for.
    pub fn after_unsent_denial(&self, task_id: &str) -> String {
        format!("denied; the task stays paused until you run: {}", self.command("cancel", task_id))
    }
}

/// A line for each decision that suits a question, as `VERB WITH: COMMAND`. `command` gets its flags, of which an
/// answer has none.
pub fn ways_to_decide(question: &Question, with: &str, command: impl Fn(&[&str]) -> String) -> Vec<String> {
    let abilities = question.abilities();
    let guards_calls = !question.calls.is_empty();
    let changed = if question.calls.len() > 1 { "N=JSON" } else { "JSON" };
    let ways: [(&str, &[&str], bool); 4] = [
        ("deny", &["--deny", "REASON"], guards_calls),
        ("change and approve", &["--arguments", changed], abilities.edit),
        ("approve", &["--approve"], guards_calls && abilities.approve),
        ("answer", &[], !guards_calls || !abilities.approve),
    ];
    let suited = ways.into_iter().filter(|(_, _, suits)| *suits);
    suited.map(|(verb, flags, _)| format!("{verb} {with}: {}", command(flags))).collect()
}

/// The flags that were typed for this agent, apart from its name and its secrets.
fn public_flags(target: &Target) -> Vec<String> {
    let typed = &target.overrides.config;
    let shown = |path: &Option<PathBuf>| path.as_deref().map(Path::display).map(|path| path.to_string());
    let valued = [
        ("--config", if target.is_registered { shown(&target.overrides.project) } else { None }),
        ("--override-host", typed.override_host.clone()),
        ("-p", typed.protocol.map(|binding| crate::hints::binding_name(binding).to_owned())),
        ("--a2a-version", typed.a2a_version.map(|version| version.to_string())),
        ("--tenant", typed.tenant.clone()),
        ("--session-header", typed.session_header.clone()),
        ("--verify", typed.verify.as_deref().map(|keys| retypable(keys).to_owned())),
        ("--task-context", target.overrides.task_context.clone()),
        ("--aws-region", typed.credentials.aws.region.clone()),
        ("--aws-service", typed.credentials.aws.service.clone()),
        ("--aws-profile", typed.credentials.aws.profile.clone()),
        ("--cacert", shown(&typed.cacert)),
        ("--cert", shown(&typed.cert)),
        ("--cert-key", shown(&typed.cert_key)),
    ];
    let extensions = typed.extensions.iter().map(|uri| ("--extension", Some(uri.clone())));
    let valued = valued.into_iter().chain(extensions).filter_map(|(flag, value)| Some([flag.to_owned(), value?]));
    let mut flags: Vec<_> = valued.flatten().collect();
    if typed.verify_tls == Some(false) {
        flags.push("-k".into());
    }
    if typed.plaintext {
        flags.push("--plaintext".into());
    }
    flags
}

/// Words as a shell would need them.
pub fn quoted<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    shlex::Quoter::new().allow_nul(true).join(words).unwrap_or_default()
}
