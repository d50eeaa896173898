use std::{collections::HashSet, sync::Arc};

use a2ax_client::Outcome;
use a2ax_fleet::{Error, Turn};
use a2ax_proto::{Message, Task, TaskState};
use serde::Serialize;

use crate::{
    agents::{Directory, WayBack},
    args::{Broadcast, Draft},
    compose,
    failure::{Exit, Failure},
    memory,
    output::{Board, Output},
    save,
    team::{self, Stop},
};

/// One agent's result.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    agent: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    question: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<Failure>,
    #[serde(skip_serializing_if = "Option::is_none")]
    task_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    task: Option<Task>,
    #[serde(skip_serializing_if = "Option::is_none")]
    message: Option<Message>,
    #[serde(skip)]
    files: usize,
    #[serde(skip)]
    way_back: WayBack,
}

pub async fn run(given: Broadcast, output: &Output) -> Result<Exit, Failure> {
    let connection = given.shared.connection();
    let directory = Directory::load(&connection)?;
    let references: Vec<_> = match given.all {
        true => directory.agents.iter().map(|entry| entry.name.as_str()).collect(),
        false => given.agents.iter().map(|one| one.trim()).filter(|one| !one.is_empty()).collect(),
    };
    if references.is_empty() {
        return Err(Failure::usage("there is no agent to send to", "name some with --agents, or see `a2ax agent add`"));
    }
    let message = compose::message(&Draft { text: given.text, ..Draft::default() }, None, connection.limits())?;
    let fleet = team::fleet(&memory::journal().await?, &directory.settings.fill(connection.clone()))?;

    // A wrong name stops everything before anything is sent. A missing credential stops its agent.
    let (mut rows, mut keys, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
    for reference in references {
        let mut row = Row { agent: directory.check(reference)?, ..Row::default() };
        let enlisted = directory.target(reference, &connection).and_then(|target| {
            row.way_back = WayBack::to(&target)?;
            team::enlist(&fleet, &target, output)
        });
        match enlisted {
            Ok(key) if !seen.insert(key.clone()) => {
                return Err(Failure::usage(format_args!("{} is named twice", row.agent), "name each agent once"));
            }
            Ok(key) => keys.push(key),
            Err(failure) => row.error = Some(failure),
        }
        rows.push(row);
    }

    let (stop, called) = (Stop::default(), Vec::from_iter(rows.iter_mut().filter(|row| row.error.is_none())));
    let board = Board::new(output, &Vec::from_iter(called.iter().map(|row| row.agent.as_str())));
    let turns = fleet.broadcast(&keys, message, stop.at(given.deadline), |at, news| board.show(at, news)).await;
    drop(board);
    called.into_iter().zip(turns).for_each(|(row, turn)| row.fill(turn, &stop));
    output.values(&rows, || rows.iter().map(Row::describe).collect::<Vec<_>>().join("\n"))?;
    Ok(rows.iter().map(Row::exit).find(|exit| *exit != Exit::Done).unwrap_or(Exit::Done))
}

impl Row {
    fn fill(&mut self, turn: Turn, stop: &Stop) {
        self.task_id = turn.task_id;
        let outcome = match turn.result {
            Ok(outcome) => outcome,
            Err(error) => return self.error = Some(stop.explain(error)),
        };
        (self.text, self.question) = (Some(outcome.answer()), outcome.question());
        self.files = save::attachments(&outcome).len();
        match outcome {
            Outcome::Message(message) => self.message = Some(message),
            Outcome::Task(task) => {
                if task.status.state.is_terminal() && task.status.state != TaskState::Completed {
                    (self.text, self.error) = (None, Some(Error::Ended(Arc::new(task.clone())).into()));
                }
                self.task = Some(task);
            }
        }
    }

    fn exit(&self) -> Exit {
        let of_task = self.task.as_ref().map(|task| Exit::of(task.status.state));
        self.error.as_ref().map(|error| error.exit).or(of_task).unwrap_or(Exit::Done)
    }

    /// An agent's lines are indented, so that none can pass for another agent's heading.
    fn describe(&self) -> String {
        let command = |verb: &str| self.task_id.as_ref().map(|id| self.way_back.command(verb, id));
        let is_running = self.error.is_some() && self.task.is_none();
        let said = [
            self.text.clone(),
            self.error.as_ref().map(|error| format!("error: {}", error.message)),
            self.question.as_ref().map(|question| format!("asks: {question}")),
            self.question.as_ref().and(command("reply")).map(|command| format!("answer with: {command} TEXT")),
            command("get --wait").filter(|_| is_running).map(|command| format!("get back to it with: {command}")),
            command("download").filter(|_| self.files > 0).map(|command| format!("save its files with: {command}")),
        ];
        let lines = said.iter().flatten().flat_map(|text| text.lines()).map(|line| format!("  {line}\n"));
        format!("{}:\n{}", self.agent, lines.collect::<String>())
    }
}
