//! The environment variables that a program gets.

use std::{env, ffi::OsString};

use a2ax_server::Run;

use crate::attachments::RunFolder;

/// All that a program inherits unasked, beside `LC_*`. Anything else may be one of the server's secrets.
const INHERITED: [&str; 12] = [
    "PATH",
    "HOME",
    "USER",
    "LOGNAME",
    "SHELL",
    "LANG",
    "LANGUAGE",
    "TZ",
    "TMPDIR",
    "TEMP",
    "SYSTEMROOT",
    "VIRTUAL_ENV",
];

/// The variables that every program starts with.
pub(crate) fn defaults() -> Vec<(OsString, OsString)> {
    let is_inherited = |name: &str| INHERITED.contains(&name) || name.starts_with("LC_");
    let mut variables: Vec<_> = env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_inherited)).collect();
    // Python would otherwise hold its output back until it ends.
    variables.push(("PYTHONUNBUFFERED".into(), "1".into()));
    variables
}

/// The server's variables without its own settings, which hold its callers' tokens and its store's password.
pub(crate) fn all_but_the_servers() -> impl Iterator<Item = (OsString, OsString)> {
    env::vars_os().filter(|(name, _)| !name.to_ascii_uppercase().as_encoded_bytes().starts_with(b"A2AX_"))
}

/// Tells a process which run it is for, and where that run's attachments are.
pub(crate) fn describe_run(process: &mut tokio::process::Command, run: &Run, folder: &RunFolder) {
    process
        .env("A2A_FILES", &folder.files)
        .env("A2A_CONVERSATION", &folder.conversation)
        .env("A2A_TASK_ID", &run.task().id)
        .env("A2A_CONTEXT_ID", &run.task().context_id)
        .env("A2A_CONTEXT_KEY", run.context_key())
        .env("A2A_ATTEMPT", run.attempt().to_string())
        .env("A2A_CALLER", &*run.caller().id)
        .env("A2A_TENANT", run.tenant().unwrap_or_default());
    // OpenTelemetry's names for a context in the environment.
    for (header, variable) in [("traceparent", "TRACEPARENT"), ("tracestate", "TRACESTATE")] {
        match run.trace_headers().get(header).and_then(|value| value.to_str().ok()) {
            Some(value) => process.env(variable, value),
            None => process.env_remove(variable),
        };
    }
}
