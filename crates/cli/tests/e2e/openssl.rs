//! `--cacert` with the certificates that the real `openssl` makes.

use tempfile::tempdir;

use crate::support::{Ran, command, run, served::Served};

const MANUAL: &str = include_str!("../../../../docs/connecting.md");

/// Serves with the `cert.pem` and `key.pem` that the script makes, and calls `localhost`.
async fn send_after(script: &str, trusted: &str) -> Ran {
    let folder = tempdir().unwrap();
    run(command("sh").current_dir(&folder).args(["-ec", script]), b"").await.exits(0);
    let path = |name: &str| folder.path().join(name).display().to_string();
    let serve = ["mock", "--tls-cert", &path("cert.pem"), "--tls-key", &path("key.pem")];
    let mut agent = Served::start(folder.path(), &serve).await;
    agent.url = agent.url.replace("127.0.0.1", "localhost");
    agent.call(folder.path(), &["send", "-o", "text", "--retries", "0", "--cacert", &path(trusted), "hi"]).await
}

#[tokio::test]
async fn the_manual_s_certificate_is_taken_with_or_without_its_alt_name() {
    let line = MANUAL.lines().find(|line| line.starts_with("openssl req -x509")).unwrap();
    send_after(line, "cert.pem").await.exits(0).prints("hi\n");
    send_after(&line.replace("localhost", "other.test"), "cert.pem").await.exits(3).says("not valid for name");

    let (without_alt_name, _) = line.split_once(" -addext").unwrap();
    send_after(&without_alt_name.replace("CN=agent", "CN=localhost"), "cert.pem").await.exits(0).prints("hi\n");
    send_after(without_alt_name, "cert.pem").await.exits(3).says("-addext subjectAltName=DNS:localhost");
}

#[tokio::test]
async fn the_advice_for_a_signed_certificate_without_an_alt_name_works() {
    let script = |extension: &str| {
        format!(
            "openssl req -x509 -newkey rsa:2048 -nodes -keyout ca.key -out ca.pem -subj /CN=authority
            openssl req -newkey rsa:2048 -nodes -keyout key.pem -out request.pem -subj /CN=localhost {extension}
            openssl x509 -req -in request.pem -CA ca.pem -CAkey ca.key -out cert.pem -copy_extensions copy"
        )
    };
    let advice = "-addext subjectAltName=DNS:localhost";
    send_after(&script("-addext basicConstraints=CA:FALSE"), "ca.pem").await.exits(3).says(advice);
    send_after(&script(advice), "ca.pem").await.exits(0).prints("hi\n");
}
