//! A program's process group, which lets the server end the program and everything that it has started.

use std::{
    io,
    path::Path,
    pin::{Pin, pin},
    process::ExitStatus,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    task::{Context, Poll},
    time::Duration,
};

use a2ax_server::AgentError;
use tokio::{
    io::{AsyncRead, ReadBuf},
    process::{Child, ChildStdout, Command},
    time::{Sleep, sleep, timeout},
};

/// How long processes get between `SIGTERM` and `SIGKILL`.
pub(crate) const GRACE: Duration = Duration::from_secs(2);

/// A process group that ends when this is dropped or the server dies.
///
/// A server that is killed can send no signal. So the group's leader is a small shell that waits
/// on a pipe from the server, which the kernel closes however the server ends.
pub(crate) struct ProcessGroup {
    #[cfg(unix)]
    leader: Child,
    killed: AtomicBool,
}

/// A program's output. Once its group is killed, silence ends it too: a daemon that has left the
/// group may hold the pipe open for ever.
pub(crate) struct Output<'a> {
    pipe: ChildStdout,
    killed: &'a AtomicBool,
    silence: Option<Pin<Box<Sleep>>>,
}

impl AsyncRead for Output<'_> {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, into: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        match Pin::new(&mut self.pipe).poll_read(cx, into) {
            Poll::Pending if self.killed.load(Relaxed) => {
                self.silence.get_or_insert_with(|| Box::pin(sleep(GRACE / 4))).as_mut().poll(cx).map(Ok)
            }
            read => {
                self.silence = None;
                read
            }
        }
    }
}

#[derive(Clone, Copy)]
enum Signal {
    Terminate,
    Kill,
}

impl ProcessGroup {
    /// Starts the group's leader. If the server dies, the leader also removes `folder`.
    #[cfg(unix)]
    pub fn new(folder: &Path) -> io::Result<Self> {
        use std::process::Stdio;
        const WATCH: &str = r#"trap '' HUP INT TERM; read -r _; kill -TERM 0; sleep 1; rm -rf -- "$1"; kill -KILL 0"#;
        let mut leader = Command::new("/bin/sh");
        leader
            .args(["-c", WATCH, "a2ax-watch"])
            .arg(folder)
            .env_clear()
            .envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        leader.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0);
        Ok(Self { leader: leader.spawn()?, killed: AtomicBool::default() })
    }

    #[cfg(not(unix))]
    pub fn new(_: &Path) -> io::Result<Self> {
        Ok(Self { killed: AtomicBool::default() })
    }

    pub fn spawn(&self, program: &mut Command) -> io::Result<Child> {
        #[cfg(unix)]
        program.process_group(self.id().ok_or(io::ErrorKind::NotFound)?);
        program.spawn()
    }

    pub fn output(&self, pipe: ChildStdout) -> Output<'_> {
        Output { pipe, killed: &self.killed, silence: None }
    }

    /// Waits for the program to exit and for `read` to reach the end of its output.
    pub async fn finish<T>(
        &self,
        program: &mut Child,
        read: impl Future<Output = Result<T, AgentError>>,
    ) -> Result<(T, ExitStatus), AgentError> {
        let mut read = pin!(read);
        let status = tokio::select! {
            all = &mut read => return Ok((all?, program.wait().await?)),
            status = program.wait() => status?,
        };
        // The program has exited, but a process that it left in the background may hold the pipe open.
        if let Ok(all) = timeout(GRACE, &mut read).await {
            return Ok((all?, status));
        }
        self.signal(Signal::Kill);
        self.killed.store(true, Relaxed);
        Ok((read.await?, status))
    }

    /// Asks the group to stop, and gives the program time to do so. Then it kills what is left, and waits for
    /// the program to be gone.
    pub async fn terminate(&self, program: &mut Child) {
        self.signal(Signal::Terminate);
        timeout(GRACE, program.wait()).await.ok();
        self.signal(Signal::Kill);
        timeout(GRACE, program.kill()).await.ok();
    }

    /// The leader is never reaped while the group exists, so its id cannot have been reused.
    #[cfg(unix)]
    fn id(&self) -> Option<i32> {
        self.leader.id()?.try_into().ok()
    }

    #[cfg(unix)]
    fn signal(&self, signal: Signal) {
        use rustix::process::{self, Pid};
        let signal = match signal {
            Signal::Terminate => process::Signal::TERM,
            Signal::Kill => process::Signal::KILL,
        };
        if let Some(group) = self.id().and_then(Pid::from_raw) {
            // The group may be gone already.
            process::kill_process_group(group, signal).ok();
        }
    }

    /// Elsewhere only the program itself is ended, when its handle is dropped.
    #[cfg(not(unix))]
    fn signal(&self, _: Signal) {}
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        self.signal(Signal::Kill);
    }
}
