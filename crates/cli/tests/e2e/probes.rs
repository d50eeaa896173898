//! What the probes of a hub and of a served program say while their database is down.

use crate::{
    replicas::cluster::Cluster,
    support::{HUNG, served::Served},
};

/// The statuses of `/livez`, `/healthz` and `/readyz`, and whether gRPC's check says `SERVING`.
async fn probe(served: &Served) -> ([u16; 3], bool) {
    let http = reqwest::Client::builder().no_proxy().build().unwrap();
    let status = async |path| http.get(format!("{}{path}", served.root())).send().await.unwrap().status().as_u16();
    let check = async {
        let request = http.post(format!("{}/grpc.health.v1.Health/Check", served.root()));
        let reply = request.header("content-type", "application/grpc").body(vec![0; 5]).send().await.unwrap();
        match reply.bytes().await.unwrap()[..] {
            [0, 0, 0, 0, 2, 8, serving @ (1 | 2)] => serving == 1,
            ref other => panic!("{other:?} is not a health status"),
        }
    };
    let (live, healthy, ready, is_serving) =
        tokio::join!(status("/livez"), status("/healthz"), status("/readyz"), check);
    ([live, healthy, ready], is_serving)
}

#[tokio::test]
async fn every_readiness_probe_fails_with_the_database_and_recovers_with_it() {
    let home = tempfile::tempdir().unwrap();
    let mut cluster = Cluster::start().await;
    let store = cluster.url();
    let program = Served::start(home.path(), &["serve", "--no-auth", "--store", &store, "--", "cat"]).await;
    let upstream = format!("--upstream=cat={}", program.url);
    let hub = Served::start(home.path(), &["serve", "--no-auth", "--store", &store, &upstream]).await;
    let healthy = ([200; 3], true);
    assert_eq!(tokio::join!(probe(&program), probe(&hub)), (healthy, healthy));

    cluster.crash();
    let down = ([200, 503, 503], false);
    assert_eq!(tokio::join!(probe(&program), probe(&hub)), (down, down));

    cluster.resume().await;
    let recovery = async { while tokio::join!(probe(&program), probe(&hub)) != (healthy, healthy) {} };
    tokio::time::timeout(HUNG, recovery).await.unwrap();
}
