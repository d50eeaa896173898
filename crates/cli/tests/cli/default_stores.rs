//! A server that is given no store finds its own tasks again, and never another's.

use std::{fs, path::Path};

use tempfile::tempdir;

use crate::support::{
    served::{Served, at_home},
    stored::{RELEASES, Stored},
};

async fn serve(home: &Path, folder: &Path, address: &str, line: &str) -> Served {
    let arguments: Vec<_> = ["serve", "--listen", address].into_iter().chain(line.split(' ')).collect();
    Served::spawn(at_home(home, &arguments).current_dir(folder)).await
}

/// A port that the system has just given out, and that it hands to nobody else for now.
async fn an_address(home: &Path) -> String {
    let mut served = Served::start(home, &["mock"]).await;
    served.client().send("hi").await.unwrap();
    served.kill().await;
    served.address().to_owned()
}

#[tokio::test]
async fn each_program_on_a_port_has_its_own_tasks() {
    let home = tempdir().unwrap();
    let home = home.path();
    let elsewhere = tempdir().unwrap();
    let elsewhere = elsewhere.path();
    let address = an_address(home).await;
    for (folder, line, earlier_tasks) in [
        (home, "-- echo a", 0),
        (home, "-- echo b", 0),
        (elsewhere, "-- echo a", 0),
        (home, "--max-runs 5 -- echo a", 1),
        (home, "--name mine -- echo old", 0),
        (elsewhere, "--name mine -- echo new", 1),
    ] {
        let mut served = serve(home, folder, &address, line).await;
        served.call(home, &["send", "hi"]).await.exits(0);
        assert_eq!(served.call(home, &["task", "list"]).await.json()["totalSize"], earlier_tasks + 1, "{line}");
        served.kill().await;
    }
}

#[tokio::test]
async fn a_released_default_store_goes_to_the_first_server_of_its_kind() {
    for stored in RELEASES.map(Stored::by) {
        for (file, heir, other_kind, same_kind) in [
            ("agent.db", "-- cat", "--config a.toml", "-- echo"),
            ("hub.db", "--config a.toml", "-- cat", "--config b.toml"),
        ] {
            let home = tempdir().unwrap();
            let home = home.path();
            let address = an_address(home).await;
            let released = home.join(format!("servers/{}.db", address.replace(':', "-")));
            fs::create_dir_all(home.join("servers")).unwrap();
            fs::rename(stored.copy(file, home), &released).unwrap();
            for name in ["a.toml", "b.toml"] {
                fs::write(home.join(name), "[agents.mock]\ncommand = [\"cat\"]\n").unwrap();
            }

            for (line, inherits) in [(other_kind, false), (heir, true), (same_kind, false), (heir, true)] {
                let mut served = serve(home, home, &address, line).await;
                assert_eq!(served.greeting.contains(released.to_str().unwrap()), inherits, "{file}, {line}");
                served.kill().await;
            }
        }
    }
}
