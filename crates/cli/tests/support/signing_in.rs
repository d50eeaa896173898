//! `a2ax login` while it waits for a person, and the grant that it leaves.

use std::{
    fs,
    path::{Path, PathBuf},
};

use serde_json::Value;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, BufReader},
    process::{Child, ChildStderr},
    time::timeout,
};

use super::{HUNG, Ran, finish, served::at_home};

pub struct SigningIn {
    /// The page that the person is told to open.
    pub page: String,
    said: String,
    stderr: BufReader<ChildStderr>,
    process: Child,
}

impl SigningIn {
    pub async fn start(home: &Path, arguments: &[&str]) -> Self {
        let mut process = at_home(home, &["login", "--no-browser"]).args(arguments).spawn().unwrap();
        let mut stderr = BufReader::new(process.stderr.take().unwrap());
        let mut said = String::new();
        loop {
            let length = timeout(HUNG, stderr.read_line(&mut said)).await.unwrap().unwrap();
            assert_ne!(length, 0, "it named no page: {said}");
            if let Some((_, page)) = said.split_once("To sign in, open: ") {
                return Self { page: page.trim().to_owned(), said, stderr, process };
            }
        }
    }

    pub async fn end(mut self) -> Ran {
        let ran = finish(self.process).await;
        self.stderr.read_to_string(&mut self.said).await.unwrap();
        Ran { stderr: self.said, ..ran }
    }
}

/// Opens a page as a browser would, and gives its status.
pub async fn open(url: &str) -> u16 {
    reqwest::Client::builder().no_proxy().build().unwrap().get(url).send().await.unwrap().status().as_u16()
}

pub fn grant_files(home: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(home.join("grants")).into_iter().flatten().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "json")).collect()
}

#[track_caller]
pub fn grant_file(home: &Path) -> PathBuf {
    let [only] = grant_files(home).try_into().unwrap();
    only
}

pub fn stored_grant(home: &Path) -> Value {
    serde_json::from_slice::<Value>(&fs::read(grant_file(home)).unwrap()).unwrap()["grant"].take()
}

pub fn change_grant(home: &Path, name: &str, value: impl Into<Value>) {
    let path = grant_file(home);
    let mut stored: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    stored["grant"][name] = value.into();
    fs::write(path, stored.to_string()).unwrap();
}

/// Leaves the grant as it would be once its token's time is up.
pub fn expire_token(home: &Path) {
    change_grant(home, "renew_at", 0);
    change_grant(home, "expires_at", 0);
}
