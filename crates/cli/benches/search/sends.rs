//! What the indexer adds to a send: a hub, which runs one, beside a bare server on the same kind of store.
//!
//! Both are called in process, so that no network dilutes the difference. Both mark their tasks.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use a2ax_hub::{Access, Hub, Member, Roster};
use a2ax_proto::{Context, Message, Request, Service};
use a2ax_server::{Auth, Builder, Principal, Server};
use a2ax_store::Store;
use a2ax_testkit::Mock;
use tokio::time::sleep;

use crate::{
    corpus::{index_all, prose},
    database::Database,
    ms,
};

const ROUNDS: usize = 3;
/// Several of the indexer's ticks.
const ROUND_TIME: Duration = Duration::from_millis(1500);

/// Gives the worse ratio of the means.
pub async fn report(kind: &str) -> f64 {
    let (bare_database, hubs_database) = (Database::new(kind).await, Database::new(kind).await);
    let auth = || Auth::tokens([("ana", "secret")]);
    let bare = Builder::new(auth()).shared_store(bare_database.open().await);
    bare.agents().insert("mock", Mock::default()).unwrap();
    let bare = bare.build().unwrap();
    let store: Arc<dyn Store> = hubs_database.open().await;
    let roster = Roster::new(Access::new(auth())).agent("mock", Member::local(Mock::default()));
    let hub = Hub::builder(roster).store(store.clone()).start().await.unwrap();

    let mut worst = 0.0_f64;
    for (name, pause) in [("Back to back", Duration::ZERO), ("With pauses of 2 ms", Duration::from_millis(2))] {
        let (mut without, mut with) = (0.0, 0.0);
        // The two take turns, so that whatever else the machine does slows both alike.
        for _ in 0..ROUNDS {
            without += mean_ms(&bare, pause).await / ROUNDS as f64;
            with += mean_ms(hub.server(), pause).await / ROUNDS as f64;
            // What is left must not be indexed during the bare server's turn.
            index_all(&*store).await;
        }
        println!("| {} | {name} | {without:.3} | {with:.3} | {:.2} |", hubs_database.name(), with / without);
        worst = worst.max(with / without);
    }
    worst
}

async fn mean_ms(server: &Server, pause: Duration) -> f64 {
    let service = server.service("mock", Principal::new("ana"));
    let mut random = fastrand::Rng::new();
    let (mut spent, mut sends) = (Duration::ZERO, 0);
    let end = Instant::now() + ROUND_TIME;
    while Instant::now() < end {
        let send = Request::SendMessage(Message::user(prose(&mut random, 32)).into());
        let began = Instant::now();
        service.call(Context::default(), send).await.unwrap();
        spent += began.elapsed();
        sends += 1;
        if !pause.is_zero() {
            sleep(pause).await;
        }
    }
    ms(spent / sends)
}
