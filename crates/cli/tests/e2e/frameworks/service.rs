//! A server that many tests share, in a process of its own.

use std::{
    fs::File,
    net::TcpListener,
    os::unix::process::CommandExt,
    path::Path,
    process::{ChildStdin, Stdio},
    time::Duration,
};

use tokio::net::TcpStream;

use crate::support::{HUNG, command};

pub const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../e2e/frameworks");

/// A static is never dropped, so this shell ends the server's process group when its input closes. That happens
/// however the tests end.
const KEEPER: &str = r#"
    (trap 'echo "$ENDED"' EXIT; "$@") &
    read -r _
    rm -rf "$TMPDIR"
    kill -KILL 0
"#;
const ENDED: &str = "The server has ended.";

pub struct Service {
    pub port: u16,
    _keeper_input: ChildStdin,
}

impl Service {
    /// Runs the program with a free port as its last argument, and waits until it listens there.
    pub async fn start(name: &str, program: &[&str], environment: &[(&str, &str)]) -> Self {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let log_path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("frameworks-{name}.log"));
        let log = File::create(&log_path).unwrap();
        let scratch = tempfile::tempdir().unwrap().keep();

        let mut keeper = command("sh").into_std();
        keeper.args(["-c", KEEPER, "keeper"]).args(program).arg(port.to_string());
        keeper.env("ENDED", ENDED).env("TMPDIR", &scratch).env("XDG_DATA_HOME", &scratch).current_dir(&scratch);
        keeper.envs(environment.iter().copied());
        keeper.stdin(Stdio::piped()).stdout(log.try_clone().unwrap()).stderr(log).process_group(0);
        #[expect(clippy::zombie_processes, reason = "it outlives the tests")]
        let mut process = keeper.spawn().unwrap();

        let listening = async {
            while TcpStream::connect(("127.0.0.1", port)).await.is_err() {
                let said = std::fs::read_to_string(&log_path).unwrap();
                assert!(!said.contains(ENDED), "{name} did not start:\n{said}");
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
        };
        let waited = tokio::time::timeout(HUNG, listening).await;
        assert!(waited.is_ok(), "{name} hung while starting; see {}", log_path.display());
        Self { port, _keeper_input: process.stdin.take().unwrap() }
    }
}
