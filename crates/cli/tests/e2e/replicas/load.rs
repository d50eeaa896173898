//! Callers behind a round-robin balancer, who try again until they have an answer.

use std::{
    sync::{
        Mutex,
        atomic::{AtomicUsize, Ordering},
    },
    time::{Duration, Instant},
};

use a2ax_proto::{ErrorKind, Event, Message, PushConfig, SendMessage, Task, TaskState};
use futures_util::{StreamExt, future::join_all};
use tokio::time::timeout;

use super::{
    eventually,
    history::Told,
    hubs::{Door, FORWARDED, LOCAL, RETRIED},
};

/// How long a caller bears silence before trying the next replica. Nothing is judged by it.
const IMPATIENCE: Duration = Duration::from_secs(3);

#[derive(Default)]
pub struct Balancer {
    pub doors: Mutex<Vec<Door>>,
    turn: AtomicUsize,
}

impl Balancer {
    fn next(&self) -> Door {
        let doors = self.doors.lock().unwrap();
        doors[self.turn.fetch_add(1, Ordering::Relaxed) % doors.len()].clone()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Plan {
    Finish,
    Cancel,
    /// The agent asks, and operators approve on two replicas at once.
    Approve,
}

#[derive(Clone, Debug)]
pub struct Job {
    pub key: String,
    pub agent: &'static str,
    pub lines: usize,
    pub plan: Plan,
    /// On how many replicas its message lands at once.
    pub copies: usize,
    /// The conversation that it shares with other jobs.
    pub context: Option<String>,
}

impl Job {
    pub fn plain(key: String, agent: &'static str, lines: usize) -> Self {
        Self { key, agent, lines, plan: Plan::Finish, copies: 1, context: None }
    }

    pub fn random(key: String, random: &mut fastrand::Rng) -> Self {
        let (agent, plan) = match random.u8(0..12) {
            0..3 => (FORWARDED, Plan::Finish),
            3..6 => (LOCAL, Plan::Finish),
            6..8 => (RETRIED, Plan::Finish),
            8 => (FORWARDED, Plan::Cancel),
            9 => (LOCAL, Plan::Cancel),
            _ => (FORWARDED, Plan::Approve),
        };
        let context = (agent != FORWARDED && random.bool()).then(|| format!("chat-{}", random.u8(0..2)));
        Self { key, agent, plan, context, lines: random.usize(1..12), copies: random.usize(1..=2) }
    }

    pub fn request(&self, webhook: &str) -> SendMessage {
        let text = format!("{}{} {}", if self.plan == Plan::Approve { "ask " } else { "" }, self.key, self.lines);
        let mut request = SendMessage::from(Message {
            message_id: self.key.clone(),
            context_id: self.context.clone(),
            ..Message::user(text)
        });
        request.configuration.push = Some(PushConfig::new(webhook));
        request.configuration.return_immediately = true;
        request
    }

    pub fn whole_answer(&self) -> String {
        (0..self.lines).map(|line| format!("{} {line}\n", self.key)).collect()
    }

    /// Sees the job to its end, and gives all that it was told on the way.
    pub async fn run(self, balancer: &Balancer, webhook: &str) -> Told {
        let mut told = Told::nothing_of(self.clone());
        let send =
            async |_| timeout(IMPATIENCE, balancer.next().agent(self.agent).send_message(self.request(webhook))).await;
        let id = eventually("an acknowledgement", async || {
            let replies = join_all((0..self.copies).map(&send)).await.into_iter().flatten().flatten();
            told.views.extend(replies.map(|outcome| outcome.task().unwrap().clone()));
            Some(told.views.first()?.id.clone())
        })
        .await;
        told.acknowledged = Instant::now();
        eventually(&format!("the end of {self:?}"), async || {
            let door = balancer.next();
            let client = door.agent(self.agent);
            let task = match timeout(IMPATIENCE, client.get_task(id.clone())).await.ok()? {
                Err(error) if error.kind() == Some(ErrorKind::TaskNotFound) => return Some(()),
                found => found.ok()?,
            };
            told.views.push(task.clone());
            match (task.status.state, self.plan) {
                (state, _) if state.is_terminal() => return Some(()),
                (_, Plan::Cancel) => told.views.extend(timeout(IMPATIENCE, client.cancel_task(id.clone())).await.ok()?),
                (TaskState::InputRequired, _) => told.approvals += approve(balancer, &id).await?,
                _ => told.views.extend(subscribe(&door, self.agent, &id).await),
            }
            None
        })
        .await;
        told
    }
}

/// Finds the prompt on one replica and approves it on two others. Gives how many said yes.
async fn approve(balancer: &Balancer, task: &str) -> Option<usize> {
    let prompts = timeout(IMPATIENCE, balancer.next().operator.approvals()).await.ok()?.ok()?;
    let approval = prompts.into_iter().find(|prompt| prompt.approval.task_id.as_deref() == Some(task))?.approval;
    let say_yes = async |_| timeout(IMPATIENCE, balancer.next().operator.approve(&approval.id, Vec::new())).await;
    Some(join_all((0..2).map(say_yes)).await.into_iter().flatten().flatten().count())
}

/// The task as one stream showed it, up to its end, a pause or a break.
async fn subscribe(door: &Door, agent: &str, id: &str) -> Option<Task> {
    let mut events = timeout(IMPATIENCE, door.agent(agent).subscribe_to_task(id)).await.ok()?.ok()?;
    let Event::Task(mut task) = timeout(IMPATIENCE, events.next()).await.ok()??.ok()? else {
        panic!("a subscription to {id} did not open with the task");
    };
    while !task.status.state.is_settled()
        && let Ok(Some(Ok(event))) = timeout(IMPATIENCE, events.next()).await
    {
        task.apply(event).unwrap();
    }
    Some(task)
}
