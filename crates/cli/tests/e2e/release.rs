//! Packs the binary as a release does, and installs it from that folder.

use std::{fs, path::Path};

use crate::support::{BINARY, Ran, command, run};

async fn script(name: &str, arguments: [&Path; 2]) -> Ran {
    run(command(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../release").join(name)).args(arguments), b"").await
}

#[tokio::test]
async fn a_release_installs_with_its_man_pages_but_only_if_it_matches_its_checksum() {
    let folder = tempfile::tempdir().unwrap();
    let [built, release, prefix, other] =
        ["built", "a release", "a prefix", "other"].map(|name| folder.path().join(name));
    // Without its debug information, which would take long to compress.
    fs::create_dir(&built).unwrap();
    run(command("strip").args([BINARY, "-o"]).arg(built.join("a2ax")), b"").await.exits(0);
    script("pack", [&built, &release]).await.exits(0);

    script("install.sh", [&release, &prefix]).await.exits(0);
    let version = run(command(prefix.join("bin/a2ax")).args(["version", "--short"]), b"").await;
    version.prints(concat!(env!("CARGO_PKG_VERSION"), "\n"));
    assert!(fs::read_to_string(prefix.join("share/man/man1/a2ax-task-reply.1")).unwrap().contains(r"\-\-bearer"));
    let licenses = fs::read_to_string(prefix.join("share/doc/a2ax/licenses-crates.txt")).unwrap();
    assert!(licenses.contains("== tokio v") && licenses.contains("Tokio Contributors"));

    let mut files = fs::read_dir(&release).unwrap().map(|file| file.unwrap().path());
    let archive = files.find(|file| file.extension().unwrap() == "gz").unwrap();
    let checksum = archive.with_extension("gz.sha256");
    fs::write(&archive, [fs::read(&archive).unwrap(), vec![0]].concat()).unwrap();
    script("install.sh", [&release, &other]).await.exits(1).says("does not match its checksum");
    fs::write(&checksum, "").unwrap();
    script("install.sh", [&release, &other]).await.exits(1).says("does not match its checksum");
    fs::remove_file(&checksum).unwrap();
    script("install.sh", [&release, &other]).await.exits(1).says("cannot get");
    script("install.sh", [Path::new("http://127.0.0.1:9"), &other]).await.exits(1).says("over https");
    assert!(!other.exists());
}
