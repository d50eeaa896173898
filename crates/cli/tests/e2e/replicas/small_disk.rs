//! A real file system that a test can fill: a tmpfs in a mount namespace of its own, so no root is needed.

use std::{
    fs::{self, File},
    io::{self, ErrorKind},
    path::PathBuf,
    process::Stdio,
};

use rustix::process::geteuid;
use tempfile::TempDir;
use tokio::{
    io::AsyncReadExt,
    process::{Child, Command},
};

use crate::support::command;

pub struct SmallDisk {
    /// Where it is, for the programs that [`SmallDisk::command`] starts.
    pub mount: TempDir,
    /// Keeps the namespace alive.
    holder: Child,
}

impl SmallDisk {
    pub async fn mount() -> Self {
        let mount = tempfile::tempdir().unwrap();
        let mut unshare = Command::new("unshare");
        if !geteuid().is_root() {
            unshare.arg("--map-root-user");
        }
        unshare.args(["--mount", "sh", "-ec", r#"mount -t tmpfs -o size=128m small "$0"; echo; exec cat"#]);
        unshare.arg(mount.path()).stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true);
        let mut holder = unshare.spawn().expect("install the package util-linux");
        let mounted = holder.stdout.as_mut().unwrap().read_u8().await;
        mounted.expect("this test needs to mount a tmpfs: allow user namespaces, or give the container SYS_ADMIN");
        Self { mount, holder }
    }

    /// A command whose arguments are a program that sees the disk.
    pub fn command(&self) -> Command {
        let mut nsenter = command("nsenter");
        if !geteuid().is_root() {
            nsenter.args(["--user", "--preserve-credentials"]);
        }
        nsenter.args(["--mount", "--target", &self.holder.id().unwrap().to_string()]);
        nsenter
    }

    pub fn fill(&self) {
        let mut filler = File::create(self.filler()).unwrap();
        assert_eq!(io::copy(&mut io::repeat(1), &mut filler).unwrap_err().kind(), ErrorKind::StorageFull);
    }

    pub fn free(&self) {
        fs::remove_file(self.filler()).unwrap();
    }

    fn filler(&self) -> PathBuf {
        format!("/proc/{}/root{}/filler", self.holder.id().unwrap(), self.mount.path().display()).into()
    }
}
