//! A throwaway Postgres on loopback, with its own folder and port and no Unix socket.
#![allow(dead_code, reason = "each test binary uses its own part")]

use std::{
    env, fs,
    net::{TcpListener, UdpSocket},
    os::unix::{
        fs::{PermissionsExt, chown},
        process::CommandExt,
    },
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

use rustix::process::{Pid, Signal, geteuid, kill_process};
use tempfile::TempDir;
use tokio_postgres::{Client, NoTls};

/// Only ends a test that has hung. Nothing is timed against it.
const HUNG: Duration = Duration::from_secs(120);
/// Postgres and PgBouncer refuse to run as root.
const NOBODY: u32 = 65534;

pub struct Cluster {
    pub port: u16,
    server: Option<Child>,
    bouncer: Option<Child>,
    folder: TempDir,
    reserved: Vec<UdpSocket>,
}

impl Cluster {
    pub async fn start() -> Self {
        let mut cluster = Self::stopped().await;
        cluster.resume().await;
        cluster
    }

    /// A cluster to be configured before [`Cluster::resume`].
    pub async fn stopped() -> Self {
        let ((port, reservation), folder) = (reserve_port(), tempfile::tempdir().unwrap());
        let cluster = Self { port, server: None, bouncer: None, folder, reserved: vec![reservation] };
        give_away(cluster.folder.path());
        let mut initdb = cluster.command("initdb", "postgresql");
        initdb.args(["-D", "data", "-U", "a2ax", "-A", "trust", "-E", "UTF8", "--locale=C", "--no-sync"]);
        let status = tokio::process::Command::from(initdb).status().await.unwrap();
        assert!(status.success(), "{}", cluster.log());
        cluster
    }

    pub fn url(&self) -> String {
        self.url_of("postgres")
    }

    pub fn url_of(&self, database: &str) -> String {
        format!("postgres://a2ax@127.0.0.1:{}/{database}", self.port)
    }

    /// Writes a file that only the server may read, such as `data/postgresql.auto.conf`.
    pub fn write(&self, name: &str, content: &str) -> PathBuf {
        let path = self.folder.path().join(name);
        fs::write(&path, content).unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o600)).unwrap();
        give_away(&path);
        path
    }

    pub async fn resume(&mut self) {
        let mut postgres = self.command("postgres", "postgresql");
        postgres.args(["-D", "data", "-h", "127.0.0.1", "-k", "", "-p", &self.port.to_string()]);
        self.server = Some(postgres.spawn().unwrap());
        let state = self.folder.path().join("data/postmaster.pid");
        let ready = || fs::read_to_string(&state).is_ok_and(|state| state.lines().any(|line| line.trim() == "ready"));
        self.wait_for_start(|cluster| &mut cluster.server, ready).await;
    }

    /// Ends the server as a crash would: no checkpoint, and every connection cut.
    pub fn crash(&mut self) {
        if let Some(mut server) = self.server.take() {
            if server.try_wait().unwrap().is_none() {
                kill_process(Pid::from_child(&server), Signal::QUIT).unwrap();
            }
            server.wait().unwrap();
        }
    }

    /// Starts PgBouncer in transaction mode in front of it, and gives the URL through that.
    pub async fn bounce(&mut self) -> String {
        let (port, reservation) = reserve_port();
        self.reserved.push(reservation);
        self.write("users.txt", "\"a2ax\" \"\"\n");
        let settings = format!(
            "[databases]\n* = host=127.0.0.1 port={}\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\n\
             unix_socket_dir =\nauth_type = trust\nauth_file = users.txt\npool_mode = transaction\n\
             default_pool_size = 4\nserver_round_robin = 1\nserver_login_retry = 1\n",
            self.port
        );
        self.write("pgbouncer.ini", &settings);
        self.bouncer = Some(self.command("pgbouncer", "pgbouncer").arg("pgbouncer.ini").spawn().unwrap());
        let log = self.folder.path().join("log");
        self.wait_for_start(
            |cluster| &mut cluster.bouncer,
            || fs::read_to_string(&log).unwrap().contains("process up"),
        )
        .await;
        format!("postgres://a2ax@127.0.0.1:{port}/postgres")
    }

    pub async fn client(&self) -> Client {
        let (client, connection) = tokio_postgres::connect(&self.url(), NoTls).await.unwrap();
        tokio::spawn(connection);
        client
    }

    pub async fn run(&self, sql: &str) {
        self.client().await.batch_execute(sql).await.unwrap();
    }

    pub async fn number(&self, sql: &str) -> i64 {
        self.client().await.query_one(sql, &[]).await.unwrap().get(0)
    }

    pub fn pid(&self) -> u32 {
        self.server.as_ref().unwrap().id()
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.folder.path().join("log")).unwrap()
    }

    async fn wait_for_start(&mut self, child: fn(&mut Self) -> &mut Option<Child>, ready: impl Fn() -> bool) {
        let started = Instant::now();
        while !ready() {
            let ended = child(self).as_mut().unwrap().try_wait().unwrap();
            assert!(ended.is_none() && started.elapsed() < HUNG, "it did not start:\n{}", self.log());
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }

    fn command(&self, name: &str, package: &str) -> Command {
        let log = fs::File::options().create(true).append(true).open(self.folder.path().join("log")).unwrap();
        let mut command =
            Command::new(find(name).unwrap_or_else(|| panic!("no {name} found; install the package {package}")));
        command.env_clear().env("LC_ALL", "C").current_dir(self.folder.path());
        command.stdin(Stdio::null()).stdout(log.try_clone().unwrap()).stderr(log);
        if geteuid().is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        if let Some(mut bouncer) = self.bouncer.take() {
            bouncer.kill().and_then(|()| bouncer.wait()).ok();
        }
        self.crash();
    }
}

/// Debian keeps the server's programs off the path.
pub fn find(name: &str) -> Option<PathBuf> {
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let newest = versions.map(|version| version.path().join("bin")).filter(|bin| bin.join(name).exists()).max();
    let path = env::var_os("PATH").unwrap_or_default();
    let folders = env::split_paths(&path).chain(newest).chain(["/usr/sbin".into()]);
    folders.map(|folder| folder.join(name)).find(|program| program.exists())
}

fn give_away(path: &Path) {
    if geteuid().is_root() {
        chown(path, Some(NOBODY), Some(NOBODY)).unwrap();
    }
}

/// A port that is still free after a restart: it is below those of outgoing connections, and
/// holding its UDP twin keeps other tests from picking it.
pub fn reserve_port() -> (u16, UdpSocket) {
    let reserve = |port| {
        let reservation = UdpSocket::bind(("127.0.0.1", port)).ok()?;
        TcpListener::bind(("127.0.0.1", port)).is_ok().then_some((port, reservation))
    };
    std::iter::repeat_with(|| fastrand::u16(23_000..24_000)).take(1000).find_map(reserve).unwrap()
}
