//! The channel on which a worker connects: a Unix socket in a private folder, or a named pipe on Windows.
//!
//! It has an address, since an inherited descriptor would not pass through wrappers such as `npx`.

use std::{ffi::OsString, io, path::Path};

#[cfg(unix)]
pub(super) type Channel = tokio::net::UnixStream;
#[cfg(windows)]
pub(super) type Channel = tokio::net::windows::named_pipe::NamedPipeServer;

/// Waits for one worker to connect.
pub(super) struct Listener {
    pub address: OsString,
    #[cfg(unix)]
    socket: tokio::net::UnixListener,
    #[cfg(windows)]
    pipe: Channel,
}

#[cfg(unix)]
impl Listener {
    pub fn bind(private_folder: &Path) -> io::Result<Self> {
        let path = private_folder.join("worker");
        let socket = tokio::net::UnixListener::bind(&path).map_err(|error| {
            let why = format!("cannot listen at {} ({error}); set TMPDIR to a short path", path.display());
            io::Error::new(error.kind(), why)
        })?;
        Ok(Self { address: path.into(), socket })
    }

    pub async fn accept(self) -> io::Result<Channel> {
        Ok(self.socket.accept().await?.0)
    }
}

/// By default other users can open a pipe only for reading, and nothing is written to one that has not said hello.
#[cfg(windows)]
impl Listener {
    pub fn bind(_: &Path) -> io::Result<Self> {
        let address = OsString::from(format!(r"\\.\pipe\a2ax-{}", a2ax_proto::new_id()));
        let mut options = tokio::net::windows::named_pipe::ServerOptions::new();
        let pipe = options.first_pipe_instance(true).max_instances(1).create(&address)?;
        Ok(Self { address, pipe })
    }

    pub async fn accept(self) -> io::Result<Channel> {
        self.pipe.connect().await?;
        Ok(self.pipe)
    }
}
