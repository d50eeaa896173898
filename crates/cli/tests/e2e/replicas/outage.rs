//! A run that reads the store while the database is down.

use a2ax_server::{Agent, AgentCard, AgentError, Outcome, Run};
use a2ax_store::Postgres;
use a2ax_testkit::{Gate, Harness};

use super::cluster::Cluster;

struct Remembers {
    started: Gate,
    may_read: Gate,
}

impl Agent for Remembers {
    fn card(&self) -> AgentCard {
        a2ax_server::card("remembers", "Reads its conversation")
    }

    async fn run(&self, run: Run) -> Result<Outcome, AgentError> {
        run.progress("working").await?;
        run.flush().await?;
        self.started.open();
        self.may_read.passed().await;
        let earlier = run.conversation(10).await?;
        run.artifact("out").finish(format!("{} earlier", earlier.len())).await?;
        Ok(Outcome::done())
    }
}

#[tokio::test]
async fn a_read_waits_for_the_database_and_does_not_fail_its_task() {
    let mut cluster = Cluster::start().await;
    let (started, may_read) = (Gate::new(), Gate::new());
    let agent = Remembers { started: started.clone(), may_read: may_read.clone() };
    let store = Postgres::connect(&cluster.url()).await.unwrap();
    let agent = Harness::setup(agent).store(std::sync::Arc::new(store)).start().unwrap();
    let outage = async {
        started.passed().await;
        cluster.crash();
        may_read.open();
        cluster.resume().await;
    };
    let (sent, ()) = tokio::join!(agent.client().send("go"), outage);
    assert_eq!(sent.unwrap().answer(), "0 earlier");
}
