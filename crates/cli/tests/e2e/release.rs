//! Packs the binary as a release does, and installs it from that folder in each way.

use std::{
    env, fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use serde_json::json;
use tokio::process::Command;

use crate::{
    serving::call,
    support::{BINARY, Ran, command, home, run, served::Served},
};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
const VERSION: &str = env!("CARGO_PKG_VERSION");

async fn script(name: &str, arguments: [&Path; 2]) -> Ran {
    run(command(Path::new(ROOT).join("release").join(name)).args(arguments), b"").await
}

/// Packing takes a while, so the three ways share one test.
#[tokio::test]
async fn a_release_installs_with_pip_with_npm_and_from_its_archive() {
    let folder = tempfile::tempdir().unwrap();
    let [built, release] = ["built", "a release"].map(|name| folder.path().join(name));
    // Without its debug information, which would take long to compress.
    fs::create_dir(&built).unwrap();
    run(command("strip").args([BINARY, "-o"]).arg(built.join("a2ax")), b"").await.exits(0);
    script("pack", [&built, &release]).await.exits(0);

    the_wheel_serves_a_function(&release).await;
    the_npm_packages_serve_a_function(&release).await;
    the_archive_installs_with_its_man_pages_but_only_if_it_matches_its_checksum(&release).await;
}

fn files_ending_in(release: &Path, ending: &str) -> Vec<PathBuf> {
    let files = fs::read_dir(release).unwrap().map(|file| file.unwrap().path());
    files.filter(|file| file.to_str().unwrap().ends_with(ending)).collect()
}

/// An empty project, whose PATH has a shell and Node.js, but neither Rust nor a2ax.
struct Project(tempfile::TempDir);

impl Project {
    fn with_example(example: &str, name: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::copy(Path::new(ROOT).join(example), folder.path().join(name)).unwrap();
        fs::create_dir(folder.path().join("path")).unwrap();
        let path = env::var_os("PATH").unwrap();
        for program in ["sh", "node", "npm", "npx"] {
            let found = env::split_paths(&path).map(|folder| folder.join(program)).find(|file| file.exists());
            symlink(found.unwrap(), folder.path().join("path").join(program)).unwrap();
        }
        Self(folder)
    }

    fn command(&self, program: &str) -> Command {
        let folder = self.0.path();
        let mut command = command(folder.join(program));
        command.current_dir(folder).env("PATH", folder.join("path")).env("A2AX_HOME", folder.join("home"));
        command
    }
}

/// Starts the example with a caller of its own, and has other people's clients call it.
async fn answers_the_official_clients_and_adk(example: &mut Command) {
    let served = Served::spawn(example.args(["--listen", "0", "--token", "alice=secret-1"])).await;
    for client in ["py10", "py03", "js10", "js03"] {
        let got = call(client, &served.url, &["--stream", "--token", "secret-1", "héllo"]).await;
        assert_eq!(got, json!({"state": "completed", "text": "HÉLLO"}), "{client}");
    }
    let mut adk = command(Path::new(ROOT).join("e2e/frameworks/frameworks"));
    adk.args(["client", "adk", "héllo", &format!("{}/.well-known/agent-card.json", served.url)]);
    let got = run(adk.env("TOKEN", "secret-1").current_dir(home()), b"").await.exits(0).json();
    // An ADK parent sends more lines after the request.
    assert_eq!(got["text"].as_str().and_then(|text| text.lines().next()), Some("HÉLLO"), "{got}");
}

async fn the_wheel_serves_a_function(release: &Path) {
    let project = Project::with_example("examples/python/shout.py", "app.py");
    run(command("python3").args(["-m", "venv"]).arg(project.0.path().join("venv")), b"").await.exits(0);
    let mut pip = project.command("venv/bin/pip");
    run(pip.args(["install", "--no-index"]).args(files_ending_in(release, ".whl")), b"").await.exits(0);

    let served = Served::spawn(project.command("venv/bin/python").args(["app.py", "--listen", "0"])).await;
    let mut send = project.command("venv/bin/a2ax");
    run(send.args(["send", "-u", &served.url, "-o", "text", "hello"]), b"").await.prints("HELLO\n");
    answers_the_official_clients_and_adk(project.command("venv/bin/python").arg("app.py")).await;

    let script = "import importlib.metadata as m; print(m.version('a2ax'), *(file.name for file in m.files('a2ax')))";
    let installed = run(project.command("venv/bin/python").args(["-c", script]), b"").await;
    for expected in [VERSION, "py.typed", "LICENSE", "licenses-crates.txt"] {
        assert!(installed.stdout.split_whitespace().any(|word| word == expected), "{expected}: {}", installed.stdout);
    }
}

async fn the_npm_packages_serve_a_function(release: &Path) {
    let project = Project::with_example("examples/node/shout.js", "app.mjs");
    fs::write(project.0.path().join("package.json"), "{}").unwrap();
    let mut npm = project.command("path/npm");
    npm.args(["install", "--omit=optional", "--offline", "--no-audit", "--no-fund"]);
    let tarballs = files_ending_in(release, &format!("-{VERSION}.tgz"));
    assert_eq!(tarballs.len(), 2);
    run(npm.args(tarballs), b"").await.exits(0);

    let served = Served::spawn(project.command("path/node").args(["app.mjs", "--listen", "0"])).await;
    let mut send = project.command("path/npx");
    run(send.args(["--offline", "a2ax", "send", "-u", &served.url, "-o", "text", "hello"]), b"")
        .await
        .prints("HELLO\n");
    answers_the_official_clients_and_adk(project.command("path/node").arg("app.mjs")).await;
}

async fn the_archive_installs_with_its_man_pages_but_only_if_it_matches_its_checksum(release: &Path) {
    let folder = tempfile::tempdir().unwrap();
    let [prefix, other] = ["a prefix", "other"].map(|name| folder.path().join(name));
    script("install.sh", [release, &prefix]).await.exits(0);
    let version = run(command(prefix.join("bin/a2ax")).args(["version", "--short"]), b"").await;
    version.prints(&format!("{VERSION}\n"));
    assert!(fs::read_to_string(prefix.join("share/man/man1/a2ax-task-reply.1")).unwrap().contains(r"\-\-bearer"));
    let licenses = fs::read_to_string(prefix.join("share/doc/a2ax/licenses-crates.txt")).unwrap();
    assert!(licenses.contains("== tokio v") && licenses.contains("Tokio Contributors"));

    let archive = files_ending_in(release, ".tar.gz").remove(0);
    let checksum = archive.with_extension("gz.sha256");
    fs::write(&archive, [fs::read(&archive).unwrap(), vec![0]].concat()).unwrap();
    script("install.sh", [release, &other]).await.exits(1).says("does not match its checksum");
    fs::write(&checksum, "").unwrap();
    script("install.sh", [release, &other]).await.exits(1).says("does not match its checksum");
    fs::remove_file(&checksum).unwrap();
    script("install.sh", [release, &other]).await.exits(1).says("cannot get");
    script("install.sh", [Path::new("http://127.0.0.1:9"), &other]).await.exits(1).says("over https");
    assert!(!other.exists());
}
