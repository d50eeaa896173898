//! `a2ax chain`: calls agents in a row, and says how to go on if it stops early.

use std::{io::Write, path::Path};

use a2ax_client::Outcome;
use a2ax_config::{
    Target,
    address::retypable,
    agent_label, folders,
    ledger::{self, Choice},
    task_reference,
};
use a2ax_fleet::{Approval, Chain, ChainEnd, Error, Fleet, Sent, SentTask, Step, Turn};
use a2ax_proto::{Message, Timestamp, approval::Question, new_id, plain_text};
use futures_util::FutureExt;
use serde_json::json;

use crate::{
    args::{self, Draft},
    compose::{self, Input},
    failure::{Exit, Failure},
    fleet,
    interrupt::Stop,
    output::{Board, Live, Output, Show},
    way_back::{WayBack, quoted, ways_to_decide},
};

const SYNTAX: &str = r#"write it as 'scout "Find bugs" | worker "Fix {previous}"'"#;

pub async fn run(given: args::Chain, output: &Output) -> Result<Exit, Failure> {
    let catalog = given.common.catalog()?;
    let mut typed: Chain = given.steps.parse().map_err(|why| Failure::usage(why, SYNTAX))?;
    let limits = catalog.common_config().limits();
    let mut input = Input::up_to(limits.max_body);
    let previous = given.previous.as_deref().map(|path| input.text_file(path)).transpose()?;
    if previous.is_none() && given.after.is_none() && typed.steps[0].message("").trim().is_empty() {
        return Err(Failure::usage("the first step has no message", SYNTAX));
    }
    let text = Vec::from_iter(given.answer);
    let draft = Draft { text, files: given.files, data: given.data, decision: given.decision, ..Draft::default() };
    let decides = draft.has_content() || draft.decision.is_given();
    if (decides && given.after.is_none()) || (!decides && given.question.is_some()) {
        return Err(Failure::usage("the decision is not whole", "give --after ID with --answer, --approve or --deny"));
    }
    let mut reply = None;
    if decides {
        reply = Some((compose::message(&draft, None, limits)?.message, compose::choice(&draft.decision, limits)?));
    }
    let fleet = fleet::open(&catalog).await?;
    let mut chain = Chain { steps: Vec::new() };
    let mut targets = Vec::new();
    for step in &mut typed.steps {
        let target = catalog.target(&step.agent)?;
        chain.steps.push(Step { agent: fleet::add(&fleet, &target, output)?, text: step.text.clone() });
        // Hints use the name, because a number may mean another agent by the time that they are followed.
        step.agent = target.name.clone().unwrap_or_else(|| retypable(&step.agent).to_owned());
        targets.push(target);
    }
    if given.dry_run {
        let steps =
            Vec::from_iter(typed.steps.iter().map(|Step { agent, text }| json!({"agent": agent, "text": text})));
        return output.values(&steps, || format!("{typed}\n")).and(Ok(Exit::Done));
    }

    let mut previous = previous.unwrap_or_default();
    let stop = Stop::default();
    let until = stop.at(given.deadline).shared();
    let project = catalog.overrides.project.as_deref();
    let verify = catalog.overrides.config.verify.as_deref();
    let ending = Ending { fleet: &fleet, typed: &typed, project, verify, stop: &stop, output };

    if let Some(reference) = &given.after {
        let task = ledger::find_task(&fleet.journal(), reference).await?;
        let target = catalog.remembered(&task.agent)?;
        let task = SentTask { agent: fleet::add(&fleet, &target, output)?, ..task };
        let board = Board::new(output, &[&agent_label(&task.agent)]);
        let reopening = reopen(&fleet, &task, reply, given.question, output);
        let mut turn = Turn::of(reopening, until.clone(), |news| board.show(0, news)).await;
        drop(board);
        let Some(answer) = turn.answer() else {
            turn.task_id.get_or_insert(task.id);
            return ending.report(None, turn, "", &target).await;
        };
        previous = answer;
    }

    let board = Board::new(output, &Vec::from_iter(typed.steps.iter().map(|step| step.agent.as_str())));
    let ChainEnd { step, previous, turn } =
        fleet.chain(&chain, previous, until, |at, news| board.show(at, news)).await?;
    drop(board);
    ending.report(Some(step), turn, &previous, &targets[step]).await
}

async fn reopen(
    fleet: &Fleet,
    task: &SentTask,
    reply: Option<(Message, Choice)>,
    question: Option<String>,
    output: &Output,
) -> Result<Sent, Error> {
    let task = fleet.task(&task.agent, &task.id).await?;
    if let Some((answer, choice)) = reply {
        if question.is_some_and(|meant| task.approval().is_none_or(|asked| asked.id != meant.trim())) {
            return Err(Error::NotOpen);
        }
        let open = task.approval().or_else(|| Approval::of_pause("", &task.snapshot().task, Timestamp::now()));
        let open = open.ok_or(Error::NotPaused(task.state()))?;
        output.deciding(&open.asked);
        task.decide_on(open.pause, &ledger::user_name(), choice.decision(&open.asked, answer)?).await?;
    }
    Ok(Sent::Task(task))
}

/// Prints how a chain ended, and how to go on if that was before its end.
struct Ending<'a> {
    fleet: &'a Fleet,
    typed: &'a Chain,
    project: Option<&'a Path>,
    verify: Option<&'a str>,
    stop: &'a Stop,
    output: &'a Output,
}

impl Ending<'_> {
    /// No `step` means the task of `--after`.
    async fn report(&self, step: Option<usize>, turn: Turn, previous: &str, target: &Target) -> Result<Exit, Failure> {
        let way_back = WayBack::to(target)?;
        let key = target.key()?;
        let next = step.map_or(0, |at| at + 1);
        let steps = self.typed.steps.len();
        let is_answered = turn.answer().is_some();
        let mut open_task = turn.task_id;
        let mut may_have_run = false;
        let mut question = Question::default();
        let failure = match turn.result {
            Ok(outcome) => {
                Live::new(self.output, Show::Outcome).finish(&outcome)?;
                match outcome {
                    Outcome::Task(task) if !is_answered && task.status.state.is_terminal() => {
                        open_task = None;
                        Error::Ended(task.into()).into()
                    }
                    Outcome::Task(task) if !is_answered && next < steps => {
                        question = Question::of(&task).unwrap_or_default();
                        let asks = format!("it asks: {}", plain_text::question(&question));
                        Failure::new(Exit::Paused, "paused", asks, "")
                    }
                    _ => {
                        self.output.afterword(&outcome, &way_back);
                        return Ok(if is_answered { Exit::Done } else { Exit::Paused });
                    }
                }
            }
            Err(error) => {
                may_have_run = match &error {
                    Error::Call(cause) => cause.may_have_run(),
                    other => !matches!(other, Error::NothingToSend | Error::Payment { .. }),
                };
                self.stop.explain(error)
            }
        };
        let hint = match (open_task, step) {
            (Some(id), _) if next == steps => format!("get back to it with: {}", way_back.command("get --wait", &id)),
            (Some(id), _) if failure.code == "paused" => {
                let asked = self.fleet.ledger().approval_of(&key, &id).await.map_err(Error::from)?;
                let mut flags = after(&key, &id);
                flags.extend(asked.into_iter().flat_map(|asked| ["--question".into(), asked.id]));
                let ways = ways_to_decide(&question, "and go on with", |decision| {
                    let decision = if decision.is_empty() { &["--answer", "TEXT"] } else { decision };
                    let decision = decision.iter().map(ToString::to_string);
                    self.command(next, &Vec::from_iter(flags.iter().cloned().chain(decision)))
                });
                ways.join("\n")
            }
            (Some(id), _) => {
                format!("its task was not canceled; go on with: {}", self.command(next, &after(&key, &id)))
            }
            (None, None) => format!("put that step before the others again: {}", self.command(0, &[])),
            (None, Some(at)) => {
                let flags = if previous.is_empty() { Vec::new() } else { vec!["--previous".into(), save(previous)?] };
                let caution = if may_have_run { "that step may have run; " } else { "" };
                format!("{caution}go on from that step with: {}", self.command(at, &flags))
            }
        };
        let place = step.map_or("before its first step".into(), |at| format!("at step {} of {steps}", at + 1));
        let message = format!("the chain stopped {place} ({}): {}", agent_label(&key), failure.message);
        Err(Failure { message, hint, ..failure })
    }

    /// The command that runs the steps from this one on.
    fn command(&self, from: usize, flags: &[String]) -> String {
        let rest = Chain { steps: self.typed.steps[from..].to_vec() }.to_string();
        let project = self.project.map(|path| path.display().to_string());
        let project = project.iter().flat_map(|path| ["--config", path]);
        let verify = self.verify.into_iter().flat_map(|keys| ["--verify", retypable(keys)]);
        // Single quotes keep the steps as they were typed, where the usual quoting would mix styles.
        format!(
            "{} '{}'",
            quoted(["a2ax", "chain"].into_iter().chain(project).chain(verify).chain(flags.iter().map(String::as_str))),
            rest.replace('\'', r"'\''")
        )
    }
}

/// The flag for a task. An id that starts like a flag has to be joined to it.
fn after(key: &str, id: &str) -> Vec<String> {
    let task = task_reference(key, id);
    if task.starts_with('-') { vec![format!("--after={task}")] } else { vec!["--after".into(), task] }
}

/// Saves an answer to a file, because its agent may forget it, or may have given it without a task.
fn save(previous: &str) -> Result<String, Failure> {
    let path = folders::state()?.join("chains").join(format!("{}.txt", &new_id()[..8]));
    let written = folders::open_private(&path).and_then(|mut file| file.write_all(previous.as_bytes()));
    written.map(|()| path.display().to_string()).map_err(|error| Failure::unwritable(&path, &error))
}
