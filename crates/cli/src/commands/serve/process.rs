//! What a long-running server needs from its operating system.

use std::io;

/// Each connection takes a file descriptor, and the usual soft limit is 1,024.
pub fn raise_file_limit() {
    #[cfg(unix)]
    {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
        let limit = getrlimit(Resource::Nofile);
        let wanted = limit.maximum.unwrap_or(u64::MAX).min(65_536);
        setrlimit(Resource::Nofile, Rlimit { current: limit.current.map(|now| now.max(wanted)), ..limit }).ok();
    }
}

/// Ctrl-C and SIGTERM, caught from the moment that this is made.
pub struct Signals {
    #[cfg(unix)]
    both: [tokio::signal::unix::Signal; 2],
}

impl Signals {
    pub fn new() -> io::Result<Self> {
        #[cfg(unix)]
        use tokio::signal::unix::{SignalKind, signal};
        Ok(Self {
            #[cfg(unix)]
            both: [signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?],
        })
    }

    pub async fn next(&mut self) {
        #[cfg(unix)]
        futures_util::future::select_all(self.both.iter_mut().map(|signal| Box::pin(signal.recv()))).await;
        #[cfg(not(unix))]
        tokio::signal::ctrl_c().await.ok();
    }
}
