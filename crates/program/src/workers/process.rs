//! One worker's process, from its start to its end.

use std::{
    io,
    pin::pin,
    process::{ExitStatus, Stdio},
    time::Duration,
};

use a2ax_server::stderr;
use tempfile::TempDir;
use tokio::{
    io::{AsyncWriteExt, BufReader, ReadHalf, WriteHalf, split},
    process::Child,
    time::timeout,
};
use tokio_util::sync::CancellationToken;

use super::{
    StartError,
    channel::{Channel, Listener},
    hello::Hello,
    link::{Link, Outbox, read_line},
};
use crate::{
    Command,
    attachments::private_folder,
    process::{GRACE, ProcessGroup},
};

/// Importing a large framework on a cold machine can take a good part of this.
pub(super) const START_TIME: Duration = Duration::from_secs(120);
const READ_BYTES: usize = 64 * 1024;

/// A worker that has said hello. Dropping it kills it.
pub(super) struct Worker {
    process: Process,
    reader: BufReader<ReadHalf<Channel>>,
    writer: WriteHalf<Channel>,
}

struct Process {
    child: Child,
    group: ProcessGroup,
    /// Holds the socket.
    _folder: TempDir,
}

impl Worker {
    pub async fn start(command: &Command) -> Result<(Self, Hello), StartError> {
        let folder = private_folder()?;
        let listener = Listener::bind(folder.path())?;
        let mut process = Process::spawn(command, &listener, folder)?;
        let greeting = async {
            let (reader, writer) = split(listener.accept().await?);
            let mut reader = BufReader::with_capacity(READ_BYTES, reader);
            let mut line = Vec::new();
            read_line(&mut reader, &mut line).await?;
            io::Result::Ok((reader, writer, line))
        };
        let (reader, writer, line) = tokio::select! {
            greeting = timeout(START_TIME, greeting) => greeting.map_err(|_| StartError::Silent)??,
            status = process.child.wait() => return Err(StartError::Exited(status?)),
        };
        if line.is_empty() {
            // It may yet have to print why it has closed the channel.
            return Err(StartError::Exited(process.end().await?));
        }
        Ok((Self { process, reader, writer }, Hello::parse(&line).map_err(StartError::Hello)?))
    }

    /// Carries the link's lines until the worker dies or is no longer wanted, and then ends it.
    pub async fn attend(self, link: &Link, outbox: Outbox, stopping: &CancellationToken) {
        let Self { mut process, mut reader, mut writer } = self;
        let pid = process.child.id();
        let trouble = {
            let mut reading = pin!(link.read_from(&mut reader));
            tokio::select! {
                biased;
                () = stopping.cancelled() => None,
                trouble = &mut reading => Some(trouble),
                never = outbox.write_to(&mut writer) => match never {},
                is_stuck = link.spent() => is_stuck.then(|| "it does not end the runs that were canceled".into()),
                _ = process.child.wait() => {
                    link.retire();
                    // Its last lines count, but a process that it has left behind may keep the channel open.
                    process.group.terminate(&mut process.child).await;
                    timeout(GRACE, reading).await.ok();
                    Some("it has exited".into())
                }
            }
        };
        link.retire();
        writer.shutdown().await.ok();
        drop((reader, writer));
        let status = process.end().await.map_or_else(|error| error.to_string(), |status| status.to_string());
        if let Some(cause) = trouble {
            tracing::error!(pid, cause, status, "a worker has stopped");
        }
        // Only now, so that no run's next attempt starts while this process may still be working on it.
        link.cut_off();
    }
}

impl Process {
    fn spawn(command: &Command, listener: &Listener, folder: TempDir) -> io::Result<Self> {
        let group = ProcessGroup::new(folder.path())?;
        let mut process = command.process();
        process.env("A2A_WORKER", &listener.address);
        process.stdin(Stdio::null()).stdout(stderr::for_child()?).stderr(stderr::for_child()?);
        // CREATE_NEW_PROCESS_GROUP, which keeps the console's Ctrl-C from the worker as a group does on Unix.
        #[cfg(windows)]
        process.creation_flags(0x200);
        Ok(Self { child: group.spawn(&mut process)?, group, _folder: folder })
    }

    /// Gives a worker whose channel is closed the time to exit by itself, and then ends its group.
    async fn end(mut self) -> io::Result<ExitStatus> {
        timeout(GRACE / 2, self.child.wait()).await.ok();
        self.group.terminate(&mut self.child).await;
        self.child.try_wait()?.ok_or_else(|| io::Error::other("its process cannot be killed"))
    }
}
