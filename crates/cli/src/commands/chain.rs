use std::{io::Write, path::Path};

use a2ax_client::Outcome;
use a2ax_fleet::{Chain, ChainEnd, Error, Fleet, Sent, SentTask, Step, Turn};
use a2ax_proto::new_id;
use futures_util::FutureExt;
use serde_json::json;

use crate::{
    agents::{Directory, Target, label, quoted, reference_to},
    args,
    compose::Input,
    connect::Agent,
    failure::{Exit, Failure},
    home, memory,
    output::{Board, Live, Output},
    team::{self, Stop},
};

const SYNTAX: &str = r#"write it as 'scout "Find bugs" | worker "Fix {previous}"'"#;

pub async fn run(given: args::Chain, output: &Output) -> Result<Exit, Failure> {
    let connection = given.shared.connection();
    let (directory, journal) = (Directory::load(&connection)?, memory::journal().await?);
    let mut typed: Chain = given.steps.parse().map_err(|why| Failure::usage(why, SYNTAX))?;
    let previous =
        given.previous.as_deref().map(|path| Input::up_to(connection.limits().max_body).text_file(path)).transpose()?;
    if previous.is_none() && given.after.is_none() && typed.steps[0].message("").trim().is_empty() {
        return Err(Failure::usage("the first step has no message", SYNTAX));
    }
    let fleet = team::fleet(&journal, &directory.settings.fill(connection.clone()))?;
    let (mut chain, mut targets) = (Chain { steps: Vec::new() }, Vec::new());
    for step in &mut typed.steps {
        let target = directory.target(&step.agent, &connection)?;
        chain.steps.push(Step { agent: team::enlist(&fleet, &target, output)?, text: step.text.clone() });
        // A number may mean another agent by the time that the rest is run.
        step.agent = target.name.clone().unwrap_or_else(|| crate::agents::retypable(&step.agent).to_owned());
        targets.push(target);
    }
    if given.dry_run {
        let steps =
            Vec::from_iter(typed.steps.iter().map(|Step { agent, text }| json!({"agent": agent, "text": text})));
        return output.values(&steps, || format!("{typed}\n")).and(Ok(Exit::Done));
    }

    let (stop, mut previous) = (Stop::default(), previous.unwrap_or_default());
    let until = stop.at(given.deadline).shared();
    let halt = Halt { fleet: &fleet, typed: &typed, project: connection.project(), stop: &stop, output };

    if let Some(reference) = &given.after {
        let task = memory::find(&journal, reference).await?;
        let target = directory.remembered(&task.agent, &connection)?;
        let (key, name) = (team::enlist(&fleet, &target, output)?, label(&task.agent));
        let board = Board::new(output, &[&name]);
        let task = SentTask { agent: key, ..task };
        let turn =
            Turn::of(reopen(&fleet, &task, given.answer, given.question), until.clone(), |news| board.show(0, news))
                .await;
        drop(board);
        match turn.answer() {
            Some(answer) => previous = answer,
            None => {
                return halt
                    .at(None, Turn { task_id: Some(turn.task_id.unwrap_or(task.id)), ..turn }, "", &target)
                    .await;
            }
        }
    }

    let board = Board::new(output, &Vec::from_iter(typed.steps.iter().map(|step| step.agent.as_str())));
    let ChainEnd { step, previous, turn } =
        fleet.chain(&chain, previous, until, |at, news| board.show(at, news)).await?;
    drop(board);
    halt.at(Some(step), turn, &previous, &targets[step]).await
}

async fn reopen(
    fleet: &Fleet,
    task: &SentTask,
    answer: Option<String>,
    question: Option<String>,
) -> Result<Sent, Error> {
    let task = fleet.task(&task.agent, &task.id).await?;
    if let Some(answer) = answer {
        if question.is_some_and(|meant| task.approval().is_none_or(|asked| asked.id != meant.trim())) {
            return Err(Error::NotOpen);
        }
        task.respond_as(&memory::user(), answer).await?;
    }
    Ok(Sent::Task(task))
}

/// Prints how a chain ended, and how to go on if that was before its end.
struct Halt<'a> {
    fleet: &'a Fleet,
    typed: &'a Chain,
    project: Option<&'a Path>,
    stop: &'a Stop,
    output: &'a Output,
}

impl Halt<'_> {
    /// No `step` means the task of `--after`.
    async fn at(&self, step: Option<usize>, turn: Turn, previous: &str, target: &Target) -> Result<Exit, Failure> {
        let (agent, output) = (Agent::connect(target, self.output)?, self.output);
        let (next, steps) = (step.map_or(0, |at| at + 1), self.typed.steps.len());
        let (is_answered, key) = (turn.answer().is_some(), target.key()?);
        let may_have_run = match &turn.result {
            Err(Error::Call(cause)) => cause.may_have_run(),
            Ok(_) | Err(Error::NothingToSend | Error::Payment { .. }) => false,
            Err(_) => true,
        };
        let (failure, is_paused, is_open) = match turn.result {
            Ok(outcome) => {
                Live::new(output, false).finish(&outcome)?;
                match outcome {
                    Outcome::Task(task) if !is_answered && task.status.state.is_terminal() => {
                        (Error::Ended(task.into()).into(), false, false)
                    }
                    Outcome::Task(task) if !is_answered && next < steps => {
                        let asks = format!("it asks: {}", task.question().unwrap_or_default());
                        (Failure::new(Exit::Paused, "paused", asks, ""), true, true)
                    }
                    _ => {
                        output.afterword(&outcome, &agent, false);
                        return Ok(if is_answered { Exit::Done } else { Exit::Paused });
                    }
                }
            }
            Err(error) => (self.stop.explain(error), false, true),
        };
        let way_on = match (turn.task_id.filter(|_| is_open), step) {
            (Some(id), _) if next == steps => format!("get back to it with: {}", agent.command("get --wait", &id)),
            (Some(id), _) if is_paused => {
                let asked = self.fleet.ledger().approval_of(&key, &id).await.map_err(Error::from)?;
                let mut flags = after(&key, &id);
                flags.extend(asked.into_iter().flat_map(|asked| ["--question".into(), asked.id]));
                flags.extend(["--answer", "TEXT"].map(String::from));
                format!("answer and go on with: {}", self.command(next, &flags))
            }
            (Some(id), _) => {
                format!("its task was not canceled; go on with: {}", self.command(next, &after(&key, &id)))
            }
            (None, None) => format!("put that step before the others again: {}", self.command(0, &[])),
            (None, Some(at)) => {
                let file = (!previous.is_empty()).then(|| keep(previous)).transpose()?;
                let flags = Vec::from_iter(file.into_iter().flat_map(|file| ["--previous".into(), file]));
                let caution = if may_have_run { "that step may have run; " } else { "" };
                format!("{caution}go on from that step with: {}", self.command(at, &flags))
            }
        };
        let place = step.map_or("before its first step".into(), |at| format!("at step {} of {steps}", at + 1));
        let message = format!("the chain stopped {place} ({}): {}", label(&key), failure.message);
        Err(Failure { message, hint: way_on, ..failure })
    }

    fn command(&self, from: usize, flags: &[String]) -> String {
        let rest = Chain { steps: self.typed.steps[from..].to_vec() }.to_string();
        let project = self.project.map(|path| path.display().to_string());
        let project = project.iter().flat_map(|path| ["--config", path]);
        // Single quotes keep the steps as they were typed, where the usual quoting would mix styles.
        format!(
            "{} '{}'",
            quoted(["a2ax", "chain"].into_iter().chain(project).chain(flags.iter().map(String::as_str))),
            rest.replace('\'', r"'\''")
        )
    }
}

/// The flag for a task. An id that starts like a flag has to be joined to it.
fn after(key: &str, id: &str) -> Vec<String> {
    let task = reference_to(key, id);
    if task.starts_with('-') { vec![format!("--after={task}")] } else { vec!["--after".into(), task] }
}

/// The agent that gave this answer may forget it, or may have given it without a task.
fn keep(previous: &str) -> Result<String, Failure> {
    let path = home::state_folder()?.join("chains").join(format!("{}.txt", &new_id()[..8]));
    let written = home::open_private(&path).and_then(|mut file| file.write_all(previous.as_bytes()));
    written.map(|()| path.display().to_string()).map_err(|error| Failure::unwritable(&path, &error))
}
