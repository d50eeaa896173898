//! Environment variables, each by its effect. Every server here is the test's own, on loopback.

use std::fs;

use axum::Router;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpListener,
    sync::mpsc,
};

use crate::{
    mock,
    support::{BINARY, HUNG, Ran, a2ax, command, home, run, served::Served},
};

async fn with(variables: &[(&str, &str)], arguments: &[&str]) -> Ran {
    run(command(BINARY).envs(variables.iter().copied()).args(arguments), b"").await
}

async fn serve_with(variables: &[(&str, &str)], arguments: &[&str]) -> Served {
    let mut server = command(BINARY);
    server.envs(variables.iter().copied()).args(arguments).args(["--listen", "127.0.0.1:0"]);
    Served::spawn(&mut server).await
}

/// A server that gives every request this answer. It returns its URL, and each request's headers and body as text.
async fn recorder(answer: &'static str) -> (String, mpsc::UnboundedReceiver<String>) {
    let (record, requests) = mpsc::unbounded_channel();
    let handler = async move |headers: http::HeaderMap, body: String| {
        record.send(format!("{headers:?} {body}")).unwrap();
        ([("content-type", "application/json")], answer)
    };
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, Router::new().fallback(handler)).into_future());
    (url, requests)
}

#[tokio::test]
async fn credentials_come_from_variables_on_both_sides() {
    let agent = serve_with(&[("A2AX_TOKENS", "ana=her-token"), ("A2AX_KEYS", "bob=his-key")], &["mock"]).await;
    let send = ["send", "-u", &agent.url, "-o", "text", "hi"];
    with(&[], &send).await.exits(1);
    for variable in [("A2AX_BEARER", "her-token"), ("A2AX_API_KEY", "his-key"), ("A2AX_HEADER", "X-API-Key: his-key")] {
        with(&[variable], &send).await.prints("hi\n");
    }

    let (issuer, mut requests) = recorder(r#"{"access_token": "her-token", "token_type": "Bearer"}"#).await;
    let oauth = [("A2AX_OAUTH_CLIENT_ID", "id"), ("A2AX_OAUTH_CLIENT_SECRET", "pw"), ("A2AX_OAUTH_TOKEN_URL", &issuer)];
    with(&oauth, &send).await.prints("hi\n");
    let id_and_secret = "Basic aWQ6cHc=";
    assert!(requests.try_recv().unwrap().contains(id_and_secret));

    let upstream = format!("a={}", agent.url);
    let hub = serve_with(&[("A2AX_UPSTREAM_TOKENS", "a=her-token")], &["serve", "--upstream", &upstream]).await;
    hub.call(&home(), &["send", "-o", "text", "hi"]).await.prints("hi\n");
}

#[tokio::test]
async fn the_agent_and_the_project_come_from_variables() {
    let agent = mock().await;
    with(&[("A2A_SERVER", &agent.url)], &["send", "-o", "text", "hi"]).await.prints("hi\n");

    let project = home().join("project.toml");
    fs::write(&project, format!("agents.scout.url = {:?}", agent.url)).unwrap();
    let send = ["send", "-a", "scout", "-o", "text", "hi"];
    with(&[("A2AX_CONFIG", project.to_str().unwrap())], &send).await.prints("hi\n");
}

#[tokio::test]
async fn the_state_folder_and_the_store_come_from_variables() {
    let folder = tempfile::tempdir().unwrap();
    with(&[("A2AX_HOME", folder.path().to_str().unwrap())], &["config", "set", "retries", "1"]).await.exits(0);
    assert!(folder.path().join("config.toml").is_file());

    let store = folder.path().join("tasks.db");
    let _agent = serve_with(&[("A2AX_STORE", &format!("sqlite:{}", store.display()))], &["mock"]).await;
    assert!(store.is_file());
}

#[tokio::test]
async fn the_password_of_nacos_comes_from_its_variable() {
    let (nacos, mut requests) = recorder("{}").await;
    with(&[("A2AX_NACOS_PASSWORD", "her-password")], &["agent", "discover", "--nacos", &nacos]).await;
    assert!(requests.try_recv().unwrap().contains("her-password"));
}

#[tokio::test]
async fn proxies_come_from_variables_in_either_case() {
    let agent = mock().await;
    // a2ax refuses this scheme before it connects, and names the variable.
    let unusable = "ftp://127.0.0.1";
    for (name, scheme) in [("HTTP_PROXY", "http"), ("HTTPS_PROXY", "https"), ("ALL_PROXY", "http")] {
        let url = format!("{scheme}://{}", agent.address());
        for name in [name.to_owned(), name.to_lowercase()] {
            let ran = with(&[(&name, unusable)], &["card", "--retries", "0", "-u", &url]).await.exits(3);
            assert!(ran.stderr.to_uppercase().contains(&name.to_uppercase()), "{ran:#?}");
        }
    }
    for name in ["NO_PROXY", "no_proxy"] {
        with(&[("ALL_PROXY", unusable), (name, "127.0.0.1")], &["card", "-u", &agent.url]).await.exits(0);
    }
}

/// The variable has an effect only on a terminal, so the help has to stand in for it.
#[tokio::test]
async fn the_help_names_no_color() {
    assert!(a2ax(&["--help"]).await.stdout.contains("NO_COLOR"));
}

/// a2ax connects only if it knows every parameter of the URL.
#[tokio::test]
async fn postgres_takes_its_parameters_and_the_password_in_its_variable() {
    let identity = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    fs::write(home().join("cert.pem"), identity.cert.pem()).unwrap();
    fs::write(home().join("key.pem"), identity.signing_key.serialize_pem()).unwrap();
    let database = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let parameters = "sslmode=disable&sslrootcert=cert.pem&sslcert=cert.pem&sslkey=key.pem&pool_size=2";
    let url = format!("postgres://me@{}/a2ax?{parameters}", database.local_addr().unwrap());

    let mut server = command(BINARY);
    server.args(["mock", "--listen", "127.0.0.1:0", "--store", &url]).current_dir(home());
    server.env("PGPASSWORD", "her-password");
    tokio::select! {
        ran = run(&mut server, b"") => panic!("it did not log in: {ran:#?}"),
        password = tokio::time::timeout(HUNG, ask_for_password(database)) => {
            assert_eq!(password.unwrap().unwrap(), b"her-password\0");
        }
    }
}

/// Plays the start of Postgres's login, as far as the password in clear text.
async fn ask_for_password(database: TcpListener) -> std::io::Result<Vec<u8>> {
    let (mut connection, _) = database.accept().await?;
    let mut startup = vec![0; connection.read_u32().await? as usize - 4];
    connection.read_exact(&mut startup).await?;
    connection.write_all(b"R\0\0\0\x08\0\0\0\x03").await?;
    assert_eq!(connection.read_u8().await?, b'p');
    let mut password = vec![0; connection.read_u32().await? as usize - 4];
    connection.read_exact(&mut password).await?;
    Ok(password)
}

#[cfg(unix)]
#[tokio::test]
async fn a_served_program_gets_its_variables() {
    let agent = Served::start(&home(), &["serve", "--tenant", "north", "--", "env"]).await;
    let seen = agent.call(&home(), &["send", "-o", "text", "--tenant", "north", "--data", "{}", "hi"]).await.exits(0);
    let names = "A2A_FILES A2A_TASK_ID A2A_CONTEXT_ID A2A_CONTEXT_KEY A2A_CALLER A2A_TENANT PYTHONUNBUFFERED PATH";
    for name in names.split(' ') {
        assert!(seen.stdout.lines().any(|line| line.starts_with(&format!("{name}="))), "no {name} in {seen:#?}");
    }
}
