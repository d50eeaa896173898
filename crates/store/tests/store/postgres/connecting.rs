//! Connecting to Postgres: migrations, roles and TLS.

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

use super::*;

async fn refusal(url: &str) -> String {
    Postgres::connect(url).await.err().expect("it got in").to_string()
}

#[tokio::test]
async fn replicas_that_start_together_run_each_migration_once() {
    let mut cluster = Cluster::start().await;
    let urls = [cluster.url(), cluster.bounce().await];
    let all = join_all(urls.iter().cycle().take(8).map(|url| replica(url))).await;

    assert_eq!(cluster.number("SELECT count(*) FROM a2ax.replicas WHERE id > 0").await, 8);
    let task = start(&*all[0], "t").await;
    assert!(all[7].load(&task).await.unwrap().is_some());
    assert!(!cluster.log().contains("ERROR"), "{}", cluster.log());
}

#[tokio::test]
async fn a_newer_or_foreign_schema_is_refused_untouched() {
    let cluster = Cluster::start().await;
    cluster.run("CREATE SCHEMA a2ax; CREATE TABLE a2ax.mine ()").await;
    assert!(refusal(&cluster.url()).await.contains("something else"));
    assert_eq!(cluster.number("SELECT count(*) FROM pg_tables WHERE schemaname = 'a2ax'").await, 1);

    cluster.run("DROP TABLE a2ax.mine").await;
    replica(&cluster.url()).await;
    cluster.run("INSERT INTO a2ax.a2ax_migrations VALUES (99)").await;
    assert!(refusal(&cluster.url()).await.contains("upgrade a2ax"));
    assert_eq!(cluster.number("SELECT count(*) FROM a2ax.replicas WHERE id > 0").await, 1);
}

#[tokio::test]
async fn a_role_that_owns_only_the_schema_is_enough() {
    let cluster = Cluster::start().await;
    cluster.run("CREATE ROLE app LOGIN; CREATE SCHEMA a2ax AUTHORIZATION app").await;
    start(&*replica(&cluster.url().replace("a2ax@", "app@")).await, "t").await;
}

#[tokio::test]
async fn tls_checks_the_server_and_can_prove_the_client() {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
    let issue = |name: &str| {
        let (mut params, key) = (CertificateParams::new([name.to_owned()]).unwrap(), KeyPair::generate().unwrap());
        params.distinguished_name.push(DnType::CommonName, name);
        params.signed_by(&key, &authority).unwrap().pem() + &key.serialize_pem()
    };
    let mut cluster = Cluster::stopped().await;
    cluster.write("data/server.pem", &issue("localhost"));
    cluster.write("data/ca.pem", &authority.pem());
    let settings = "ssl = on\nssl_cert_file = 'server.pem'\nssl_key_file = 'server.pem'\nssl_ca_file = 'ca.pem'\n";
    cluster.write("data/postgresql.auto.conf", settings);
    let rules = "hostssl postgres a2ax all cert\nhostssl all app all scram-sha-256\nhost template1 a2ax all trust\n";
    cluster.write("data/pg_hba.conf", rules);
    cluster.resume().await;
    let (admin, connection) =
        tokio_postgres::connect(&cluster.url_of("template1"), tokio_postgres::NoTls).await.unwrap();
    tokio::spawn(connection);
    admin.batch_execute("CREATE ROLE app LOGIN SUPERUSER PASSWORD 'p@ss'").await.unwrap();

    // As an editor on Windows would save it.
    let ca = cluster.write("ca.crt", &format!("\u{feff}{}", authority.pem().replace('\n', " \r\n")));
    let (ca, client) = (ca.display(), cluster.write("client.pem", &issue("a2ax")));
    let url =
        |who, host, more: &str| format!("postgres://{who}@{host}:{}/postgres?hostaddr=127.0.0.1&{more}", cluster.port);
    let trusting = format!("sslrootcert={ca}");

    start(&*replica(&url("app:p%40ss", "localhost", &format!("{trusting}&channel_binding=require"))).await, "a").await;
    start(&*replica(&url("a2ax", "localhost", &format!("{trusting}&sslcert={}", client.display()))).await, "b").await;
    for (url, reason) in [
        (url("app:p%40ss", "localhost", "sslmode=verify-full"), "sslrootcert"),
        (url("app:p%40ss", "127.0.0.1", &trusting), "not valid for name"),
        (url("app:p%40ss", "localhost", "sslmode=disable"), "no encryption"),
        (url("app:hunter2", "localhost", &trusting), "password authentication failed"),
        (url("a2ax", "localhost", &trusting), "client certificate"),
    ] {
        let refusal = refusal(&url).await;
        assert!(refusal.contains(reason) && !refusal.contains("hunter2"), "{refusal}");
    }
}

#[tokio::test]
async fn a_server_without_tls_is_refused_when_it_is_required() {
    let cluster = Cluster::start().await;
    assert!(refusal(&format!("{}?sslmode=require", cluster.url())).await.contains("sslmode=disable"));
}
