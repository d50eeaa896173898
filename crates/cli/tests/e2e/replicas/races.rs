//! Callers, operators, rules and expiry race for the same questions on two hubs. `A2AX_FAULT_SEED` picks other races.

use std::{
    collections::HashSet,
    fs,
    sync::{Arc, Mutex},
    time::Duration,
};

use a2ax_proto::{
    ErrorKind, Json, Message, Task, TaskState,
    approval::{AuditEntry, Decision, Question, ToolCall, Verdict},
};
use a2ax_server::{Agent, AgentCard, AgentError, Auth, Listener, Outcome, Run, Server, host::Decided};
use futures_util::{StreamExt, future::join_all, stream};
use tokio::time::sleep;

use super::{
    cluster::Cluster,
    eventually,
    hubs::{CALLER, CALLER_TOKEN, Door, FORWARDED, OPERATOR_TOKEN},
};
use crate::support::served::Served;

const JOBS: usize = 120;
const AT_ONCE: usize = 24;
const OPERATOR: &str = "olive";
/// A rule denies the first and approves the second. No rule matches the third.
const TOOLS: [&str; 3] = ["wipe", "read", "deploy"];
const RULES: &str =
    "expire_after = '1s'\nrules = [{ tool = 'wipe', deny = 'never' }, { tool = 'read', approve = true }]";

/// Takes `TOOL KEY`, and asks whether to call the tool. It notes each answer, with whether it approves.
struct Gated(Arc<Mutex<Vec<(String, bool)>>>);

impl Agent for Gated {
    fn card(&self) -> AgentCard {
        a2ax_server::card("gated", "Asks before it calls a tool")
    }

    async fn run(&self, run: Run) -> Result<Outcome, AgentError> {
        let request = run.history().next().unwrap_or(run.message()).text();
        if !run.is_follow_up() {
            let call = ToolCall::new("1", request.split(' ').next().unwrap(), "{}".parse::<Json>()?);
            return Ok(Outcome::ask(Question::asking("Go on?", vec![call])));
        }
        let approves = matches!(Decision::of_answer(run.message()), Decision::Approve { .. });
        self.0.lock().unwrap().push((request, approves));
        Ok(Outcome::done())
    }
}

#[derive(Clone, Copy, Debug)]
enum Move {
    CallerSaysYes,
    CallerSaysNo,
    OperatorApproves,
    OperatorDenies,
}

struct Job {
    request: String,
    hub: usize,
    /// Each with its hub and its delay.
    moves: Vec<(Move, usize, Duration)>,
}

impl Job {
    fn random(number: usize, rng: &mut fastrand::Rng) -> Self {
        use Move::*;
        // The moves come close together: at once, about when the rules act, or about when the question expires.
        let start = rng.choice([0, 0, 150, 1000, 1500]).unwrap();
        let mut moves = Vec::new();
        for _ in 0..rng.usize(0..5) {
            let made = rng.choice([CallerSaysYes, CallerSaysNo, OperatorApproves, OperatorDenies]).unwrap();
            moves.push((made, rng.usize(0..2), Duration::from_millis(start + rng.u64(0..10))));
        }
        Self { request: format!("{} {number}", rng.choice(TOOLS).unwrap()), hub: rng.usize(0..2), moves }
    }

    /// Gives the finished task, and the decisions that were acknowledged.
    async fn play(&self, doors: &[Door; 2]) -> (Task, Vec<(Verdict, &'static str)>) {
        let caller = doors[self.hub].agent(FORWARDED);
        let paused = caller.send_message(&*self.request).await.unwrap().task().unwrap().clone();
        assert_eq!(paused.status.state, TaskState::InputRequired);
        // The approval may be gone before the inbox could be read, so its id is put together here.
        let id = format!("{}.{}", paused.id, paused.status.timestamp.unwrap().as_microsecond());
        let moves = self.moves.iter().map(async |(made, hub, delay)| {
            sleep(*delay).await;
            made.make(&doors[*hub], &paused.id, &id).await
        });
        let acknowledged = join_all(moves).await.into_iter().flatten().collect();
        let finished = async || caller.get_task(&*paused.id).await.ok().filter(|task| task.status.state.is_terminal());
        (eventually("the task's end", finished).await, acknowledged)
    }
}

impl Move {
    async fn make(self, door: &Door, task: &str, approval: &str) -> Option<(Verdict, &'static str)> {
        let say = async |word| {
            let answer = Message { task_id: Some(task.into()), ..Message::user(word) };
            door.agent(FORWARDED).send_message(answer).await.map(drop)
        };
        let decide = async |decision| door.operator.decide(approval, decision).await.map(drop);
        let (result, decided) = match self {
            Self::CallerSaysYes => (say("yes").await, (Verdict::Approved, CALLER)),
            Self::CallerSaysNo => (say("no").await, (Verdict::Denied, CALLER)),
            Self::OperatorApproves => (decide(Decision::approve()).await, (Verdict::Approved, OPERATOR)),
            Self::OperatorDenies => (decide(Decision::deny("no")).await, (Verdict::Denied, OPERATOR)),
        };
        let Err(error) = result else { return Some(decided) };
        let why = error.to_string();
        let has_lost = match decided.1 {
            OPERATOR => why.contains("no such approval"),
            _ => error.kind() == Some(ErrorKind::UnsupportedOperation),
        };
        assert!(has_lost || why.contains("denied by policy"), "{self:?}: {why}");
        None
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn each_question_gets_exactly_one_decision_and_the_audit_agrees_with_the_task() {
    let seed = std::env::var("A2AX_FAULT_SEED").map_or(1, |seed| seed.parse().unwrap());
    let mut rng = fastrand::Rng::with_seed(seed);
    let answers = Arc::<Mutex<Vec<(String, bool)>>>::default();
    let upstream = Server::builder(Gated(answers.clone()), Auth::anonymous()).dedupe(None).build().unwrap();
    let listener = Listener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.address();
    tokio::spawn(async move { upstream.serve(listener, std::future::pending()).await });

    let cluster = Cluster::start().await;
    let folder = tempfile::tempdir().unwrap();
    let file = |name: &str, content: &str| {
        fs::write(folder.path().join(name), content).unwrap();
        folder.path().join(name).display().to_string()
    };
    let config = format!(
        "callers.{CALLER}.token.file = '{}'\noperators.{OPERATOR}.token.file = '{}'\n\
         [agents.{FORWARDED}]\nupstream = 'http://{address}'\n[agents.{FORWARDED}.approvals]\n{RULES}\n",
        file("caller", CALLER_TOKEN),
        file("operator", OPERATOR_TOKEN),
    );
    let arguments = ["serve", "--config", &file("a2ax.toml", &config), "--store", &cluster.url()];
    let hubs = [Served::start(folder.path(), &arguments).await, Served::start(folder.path(), &arguments).await];
    let doors = [Door::to(&hubs[0]), Door::to(&hubs[1])];

    let jobs: Vec<Job> = (0..JOBS).map(|number| Job::random(number, &mut rng)).collect();
    let played: Vec<_> = stream::iter(&jobs).map(|job| job.play(&doors)).buffered(AT_ONCE).collect().await;

    let audit = doors[0].operator.audit(10 * JOBS).await.unwrap();
    let answers = answers.lock().unwrap().clone();
    for (job, (task, acknowledged)) in jobs.iter().zip(&played) {
        let entries: Vec<_> = audit.iter().filter(|entry| entry.task_id.as_ref() == Some(&task.id)).collect();
        let [entry] = entries[..] else { panic!("seed {seed}, {}: {entries:?}", job.request) };
        let heard: Vec<_> =
            answers.iter().filter(|(to, _)| *to == job.request).map(|(_, approves)| *approves).collect();
        check(job, task, entry, acknowledged, &heard);
    }
    let winners: HashSet<_> = audit.iter().map(|entry| entry.by.as_deref()).collect();
    assert_eq!(winners, HashSet::from([Some(CALLER), Some(OPERATOR), Some("policy"), None]), "seed {seed}");
}

/// `heard` has the answers that the agent got, each as whether it approves.
fn check(job: &Job, task: &Task, entry: &AuditEntry, acknowledged: &[(Verdict, &str)], heard: &[bool]) {
    let about = format!("{}: {entry:?}", job.request);
    let (state, expected): (_, &[bool]) = match entry.outcome {
        Verdict::Approved | Verdict::AutoAllowed => (TaskState::Completed, &[true]),
        Verdict::Denied | Verdict::AutoDenied => (TaskState::Completed, &[false]),
        Verdict::Expired => (TaskState::Canceled, &[]),
        _ => panic!("{about}"),
    };
    assert_eq!((task.status.state, heard), (state, expected), "{about}");
    assert!(job.request.starts_with(&entry.calls[0].name), "{about}");
    assert!(!(job.request.starts_with("wipe") && heard == [true]), "{about}");

    let by_a_person = entry.by.as_deref().filter(|by| *by != "policy").map(|by| (entry.outcome, by));
    assert_eq!(acknowledged, by_a_person.as_slice(), "{about}");
    let in_task = task.history.iter().chain(&task.status.message).filter_map(Decided::of);
    let in_task: Vec<_> = in_task.map(|decided| (decided.outcome, decided.by)).collect();
    assert_eq!(in_task, [(entry.outcome, entry.by.clone())], "{about}");
}
