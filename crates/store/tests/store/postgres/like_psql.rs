//! A URL lets a2ax in exactly where it lets psql in. The certificates are OpenSSL's own.

use std::{fs, net::TcpListener, path::Path};

use tokio::process::Command;

use super::{cluster::find, *};

const CERTIFICATES: &str = r#"
key="-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes"
for ca in ca stranger; do openssl req -x509 $key -keyout $ca.key -out $ca.crt -subj /CN=ca; done
leaf() { openssl req -x509 $key -CA ca.crt -CAkey ca.key -keyout $1.key -out $1.crt -subj "/CN=$2" -addext basicConstraints=CA:FALSE $3; }
leaf named localhost "-addext subjectAltName=DNS:localhost"
leaf instance project:instance
leaf common-name localhost
openssl req -x509 $key -keyout self-signed.key -out self-signed.crt -subj /CN=localhost
openssl req -new $key -keyout version-1.key -subj /CN=localhost | openssl x509 -req -CA ca.crt -CAkey ca.key -out version-1.crt
"#;

/// Checks that psql and a2ax agree, and says whether they got in.
async fn gets_in(url: &str, home: &Path) -> bool {
    let mut psql = Command::new(find("psql").expect("install the package postgresql"));
    let psql = psql.env_clear().env("HOME", home).args([url, "-wXc", "SELECT"]).output().await.unwrap();
    let ours = Postgres::connect(url).await.map(drop);
    assert_eq!(ours.is_ok(), psql.status.success(), "{url}\n{ours:?}\n{}", String::from_utf8_lossy(&psql.stderr));
    ours.is_ok()
}

#[tokio::test]
async fn each_kind_of_certificate_is_taken_or_refused_as_by_psql() {
    let folder = tempfile::tempdir().unwrap();
    let home = folder.path();
    let made = Command::new("sh").args(["-ec", CERTIFICATES]).current_dir(home).output().await.unwrap();
    assert!(made.status.success(), "{}", String::from_utf8_lossy(&made.stderr));
    let mut cluster = Cluster::stopped().await;
    cluster.write("data/postgresql.auto.conf", "ssl = on\nfsync = off\n");
    cluster.write("data/pg_hba.conf", "hostssl all all all trust\n");
    let port = cluster.port;

    for kind in ["named", "instance", "common-name", "version-1", "self-signed"] {
        for extension in ["crt", "key"] {
            let content = fs::read_to_string(home.join(format!("{kind}.{extension}"))).unwrap();
            cluster.write(&format!("data/server.{extension}"), &content);
        }
        cluster.resume().await;
        let root = if kind == "self-signed" { kind } else { "ca" };
        for (host, mode, root, expected) in [
            ("localhost", "require", None, true),
            ("localhost", "require", Some("stranger"), false),
            ("other.example", "require", Some(root), true),
            ("other.example", "verify-ca", Some(root), true),
            ("localhost", "verify-ca", Some("stranger"), false),
            ("localhost", "verify-full", Some(root), kind != "instance"),
            ("other.example", "verify-full", Some(root), false),
            ("localhost", "verify-full", None, false),
        ] {
            let root = root.map(|root| format!("&sslrootcert={}/{root}.crt", home.display())).unwrap_or_default();
            let url = format!("postgres://a2ax@{host}:{port}/postgres?hostaddr=127.0.0.1&sslmode={mode}{root}");
            assert_eq!(gets_in(&url, home).await, expected, "{kind}: {url}");
        }
        cluster.crash();
    }
}

#[tokio::test]
async fn the_usual_parameters_mean_what_they_do_to_psql() {
    let cluster = Cluster::start().await;
    let home = tempfile::tempdir().unwrap();
    let usual = "options=-c%20work_mem%3D8MB&target_session_attrs=primary&gssencmode=disable&sslsni=1&sslmode=prefer\
                 &keepalives_count=3&client_encoding=UTF8&fallback_application_name=it%27s&connect_timeout=9";
    assert!(gets_in(&format!("{}?{usual}", cluster.url()), home.path()).await);
    assert!(gets_in(&format!("postgresql://a2ax@/postgres?host=127.0.0.1&port={}", cluster.port), home.path()).await);
    assert!(!gets_in(&format!("{}?pgbouncer=true", cluster.url()), home.path()).await);
}

#[tokio::test]
async fn a_first_host_that_hangs_is_passed_over() {
    let cluster = Cluster::start().await;
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = cluster.url().replace('@', &format!("@{},", silent.local_addr().unwrap()));
    let url = format!("{url}?connect_timeout=2");
    let as_nobody = url.replace("a2ax@", "nobody@");
    let (store, refused) = tokio::join!(replica(&url), Postgres::connect(&as_nobody));
    start(&*store, "t").await;
    assert!(refused.err().unwrap().to_string().contains("\"nobody\" does not exist"));
}
