//! A forwarded task ends as the agent's does, and with all that the agent said.

use std::time::Duration;

use a2ax_client::{Error, Interceptor, Next};
use a2ax_proto::{Context, Event, Message, Reply, Request, Response, TaskState};
use a2ax_server::{Outcome, Run};
use futures_util::{FutureExt, StreamExt, future::BoxFuture, stream};
use tokio::time::sleep;

use crate::rig::*;

/// Changes what the hub hears of an agent.
struct Mishear(fn(&Request, Reply<Error>) -> BoxFuture<'static, Reply<Error>>);

impl Interceptor for Mishear {
    fn intercept<'a>(
        &'a self,
        context: Context,
        request: Request,
        next: &'a Next,
    ) -> BoxFuture<'a, Result<Reply<Error>, Error>> {
        Box::pin(async move { Ok(self.0(&request, next.call(context, request.clone()).await?).await) })
    }
}

#[tokio::test(start_paused = true)]
async fn a_direct_reply_to_an_answer_hides_nothing_that_its_task_goes_on_to() {
    type Ending = (fn() -> Outcome, Option<&'static str>);
    const ENDINGS: [Ending; 5] = [
        (Outcome::done, None),
        (|| Outcome::reply("it is 42"), Some("it is 42")),
        (|| Outcome::fail("declined"), Some("declined")),
        (|| Outcome::ask("more?"), Some("more?")),
        (|| Outcome::need_auth("token?"), Some("token?")),
    ];
    for (delay, (ending, words)) in [0, 60].into_iter().flat_map(|delay| ENDINGS.map(|ending| (delay, ending))) {
        let agent = plain(Behaves(move |run: Run| async move {
            if !run.is_follow_up() {
                return Ok(Outcome::ask("sure?"));
            }
            run.accept();
            sleep(Duration::from_secs(delay)).await;
            write_out(&run, "half", false).await?;
            Ok(ending())
        }));
        let thanks = Mishear(|request, reply| match request.message().and_then(|sent| sent.task_id.as_ref()) {
            Some(_) => {
                async { Reply::Stream(stream::iter([Ok(Event::Message(Message::agent("thanks")))]).boxed()) }.boxed()
            }
            None => async { reply }.boxed(),
        });
        let rig = Rig::of(through(agent.client_builder().interceptor(thanks))).await;
        let asked = rig.send("ana", "go").await;
        let task = rig.send("ana", answer(&asked, "yes")).await;

        assert_eq!(task.status.state, ending().state().unwrap_or(TaskState::Completed));
        assert!(words.is_none_or(|words| task.status.message.as_ref().unwrap().text() == words), "{task:?}");
        assert_eq!(task.artifacts[0].text(), "half");
        assert_eq!(task.history.iter().chain(&task.status.message).filter(|said| said.text() == "thanks").count(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn what_follows_a_granted_cancel_still_gets_through() {
    let agent = plain(Behaves(async |run: Run| {
        run.accept();
        sleep(Duration::from_secs(2)).await;
        write_out(&run, "refund issued", false).await?;
        run.relay(Event::Status(a2ax_proto::StatusUpdate { status: TaskState::Canceled.into(), ..Default::default() }))
            .await?
            .ok_or("a final status has an outcome".into())
    }));
    let rig = Rig::of(through(agent.client_builder().interceptor(GrantsCancels))).await;
    let id = rig.client("ana").start("go").await.unwrap().task().unwrap().id.clone();
    sleep(Duration::from_secs(1)).await;

    let task = rig.client("ana").cancel_task(&*id).await.unwrap();
    assert_eq!((task.status.state, task.artifacts[0].text()), (TaskState::Canceled, "refund issued".into()));
}

/// Says yes before the agent has wound its task up.
struct GrantsCancels;

impl Interceptor for GrantsCancels {
    fn intercept<'a>(
        &'a self,
        context: Context,
        request: Request,
        next: &'a Next,
    ) -> BoxFuture<'a, Result<Reply<Error>, Error>> {
        let Request::CancelTask(cancel) = request else { return next.call(context, request) };
        let task = a2ax_proto::Task { id: cancel.id, status: TaskState::Canceled.into(), ..Default::default() };
        Box::pin(async { Ok(Reply::Single(Response::Task(task))) })
    }
}
