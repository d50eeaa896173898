//! A server that is given no store finds its own tasks again, and never another's.

use std::{collections::BTreeMap, fs, path::Path};

use tempfile::tempdir;

use crate::support::{
    served::{Served, at_home},
    stored::Stored,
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
async fn a_deploy_that_switches_a_link_keeps_its_store_and_a_new_store_names_the_others() {
    let home = tempdir().unwrap();
    let home = &home.path().canonicalize().unwrap();
    let address = an_address(home).await;
    // A shell passes the link on in PWD, and a service manager does not.
    for (link, has_a_shell) in [("live", true), ("current", false)] {
        let link = home.join(link);
        for (release, file) in ["a2ax.toml", "sub/../a2ax.toml"].into_iter().enumerate() {
            let folder = home.join(format!("releases/{release}"));
            fs::create_dir_all(folder.join("sub")).unwrap();
            fs::write(folder.join("a2ax.toml"), "[agents.a]\ncommand = [\"cat\"]\n").unwrap();
            fs::remove_file(&link).ok();
            std::os::unix::fs::symlink(&folder, &link).unwrap();
            for served_thing in [["--", "cat"], ["--config", file]] {
                let mut server = at_home(home, &[&["serve", "--listen", &address][..], &served_thing].concat());
                server.current_dir(&link).env("PWD", if has_a_shell { &link } else { home });
                let mut served = Served::spawn(&mut server).await;
                served.call(home, &["send", "hi"]).await.exits(0);
                assert_eq!(served.call(home, &["task", "list"]).await.json()["totalSize"], release + 1);
                let is_first_of_all = has_a_shell && served_thing[0] == "--";
                assert_eq!(served.greeting.contains("add --store sqlite:"), release == 0 && !is_first_of_all);
                served.kill().await;
            }
        }
    }
}

#[tokio::test]
async fn a_released_default_store_goes_to_the_first_server_that_has_its_agent() {
    // Only this release named the file by its address alone.
    let stored = Stored::by("0.1.0");
    for (file, heir, strangers, latecomer) in [
        ("agent.db", "-- cat", ["--config mock.toml", "--config other.toml"], "--config default.toml"),
        ("agent.db", "--config default.toml", ["--config mock.toml", "--config other.toml"], "-- cat"),
        ("hub.db", "--config mock.toml", ["-- cat", "--config other.toml"], "--config copy.toml"),
    ] {
        let home = tempdir().unwrap();
        let home = home.path();
        let address = an_address(home).await;
        let released = home.join(format!("servers/{}.db", address.replace(':', "-")));
        fs::create_dir_all(home.join("servers")).unwrap();
        fs::rename(stored.copy(file, home), &released).unwrap();
        for (name, agent) in [("mock", "mock"), ("copy", "mock"), ("other", "other"), ("default", "default")] {
            fs::write(home.join(format!("{name}.toml")), format!("agents.{agent}.command = ['cat']")).unwrap();
        }
        let inherits = async |line| {
            let mut served = serve(home, home, &address, line).await;
            served.kill().await;
            served.greeting.contains(&format!("kept in {}", released.display()))
        };

        let before = fs::read(&released).unwrap();
        for stranger in strangers {
            assert!(!inherits(stranger).await, "{file}, {stranger}");
        }
        assert!(fs::read(&released).unwrap() == before, "a stranger has changed it");
        assert!(inherits(heir).await && !inherits(latecomer).await && inherits(heir).await, "{file}, {heir}");
    }
}

#[tokio::test]
async fn a_default_store_is_found_under_the_name_that_its_release_gave_it() {
    for stored in Stored::since("0.2.0") {
        let names: BTreeMap<String, String> = serde_json::from_str(&stored.text("default-stores.json")).unwrap();
        assert!(!names.is_empty());
        for (line, name) in names {
            let home = tempdir().unwrap();
            let home = home.path();
            let address = an_address(home).await;
            let agent = Served::start(home, &["mock"]).await;
            let released = home.join("servers").join(name.replace("127.0.0.1-27006", &address.replace(':', "-")));
            fs::create_dir_all(home.join("servers")).unwrap();
            fs::rename(stored.copy("agent.db", home), &released).unwrap();

            let served = serve(home, home, &address, &line.replace("http://127.0.0.1:27001", &agent.url)).await;
            assert!(served.greeting.contains(&format!("kept in {}", released.display())), "{}", served.greeting);
        }
    }
}
