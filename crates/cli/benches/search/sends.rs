//! What the index adds to a send: a hub, which marks and indexes its tasks, beside a bare server that does neither.
//!
//! Both are called in process, so that no network dilutes the difference.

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

const ROUNDS: usize = 4;
/// Several of the indexer's ticks.
const ROUND_TIME: Duration = Duration::from_millis(1500);

/// Gives the worse ratio of the means.
pub async fn report(kind: &str) -> f64 {
    let (bare_database, hubs_database) = (Database::new(kind).await, Database::new(kind).await);
    bare_database.stop_marking().await;
    let auth = || Auth::tokens([("ana", "secret")]);
    let bare = Builder::new(auth()).shared_store(bare_database.open().await);
    bare.agents().insert("mock", Mock::default()).unwrap();
    let bare = bare.build().unwrap();
    let store: Arc<dyn Store> = hubs_database.open().await;
    let roster = Roster::new(Access::new(auth())).agent("mock", Member::local(Mock::default()));
    let hub = Hub::builder(roster).store(store.clone()).start().await.unwrap();

    let mut worst = 0.0_f64;
    for (name, pause) in [("Back to back", Duration::ZERO), ("With pauses of 2 ms", Duration::from_millis(2))] {
        let mut without = Sends::default();
        let mut with = Sends::default();
        let mut unindexed = 0;
        // The two take turns, so that whatever else the machine does slows both alike.
        for _ in 0..ROUNDS {
            without.add_round(&bare, pause).await;
            with.add_round(hub.server(), pause).await;
            unindexed += store.unindexed().await.unwrap();
            // What is left must not be indexed during the bare server's turn.
            index_all(&*store).await;
        }
        let rate = f64::from(with.count) / ROUND_TIME.as_secs_f64() / ROUNDS as f64;
        let left = 100 * unindexed / u64::from(with.count);
        let (without, with) = (without.mean_ms(), with.mean_ms());
        let ratio = with / without;
        println!("| {} | {name} | {rate:.0} | {without:.3} | {with:.3} | {ratio:.2} | {left}% |", hubs_database.name());
        worst = worst.max(ratio);
    }
    worst
}

#[derive(Default)]
struct Sends {
    count: u32,
    spent: Duration,
}

impl Sends {
    async fn add_round(&mut self, server: &Server, pause: Duration) {
        let service = server.service("mock", Principal::new("ana"));
        let mut random = fastrand::Rng::new();
        let end = Instant::now() + ROUND_TIME;
        while Instant::now() < end {
            let send = Request::SendMessage(Message::user(prose(&mut random, 32)).into());
            let began = Instant::now();
            service.call(Context::default(), send).await.unwrap();
            self.spent += began.elapsed();
            self.count += 1;
            if !pause.is_zero() {
                sleep(pause).await;
            }
        }
    }

    fn mean_ms(&self) -> f64 {
        ms(self.spent / self.count)
    }
}
