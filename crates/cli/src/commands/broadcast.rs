//! `a2ax broadcast`: sends one message to several agents, and prints what each made of it.

use std::sync::Arc;

use a2ax_client::Outcome;
use a2ax_config::{agent_label, attachments::attachments};
use a2ax_fleet::{Error, Turn};
use a2ax_proto::{Message, Task, TaskState, approval::Question, plain_text};
use serde::Serialize;

use crate::{
    args::{Broadcast, Draft},
    compose,
    failure::{Exit, Failure},
    fleet,
    interrupt::Stop,
    output::{Board, Output},
    way_back::WayBack,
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
    let catalog = given.common.catalog()?;
    let references: Vec<_> = if given.all {
        catalog.agents.iter().map(|agent| agent.name.as_str()).collect()
    } else {
        given.agents.iter().map(|one| one.trim()).filter(|one| !one.is_empty()).collect()
    };
    if references.is_empty() {
        return Err(Failure::usage("there is no agent to send to", "name some with --agents, or see `a2ax agent add`"));
    }
    let draft = Draft { text: given.text, ..Draft::default() };
    let message = compose::message(&draft, None, catalog.common_config().limits())?;
    let fleet = fleet::open(&catalog).await?;

    // A wrong name stops everything before anything is sent. A missing credential stops only its own agent.
    let mut rows = Vec::new();
    let mut keys = Vec::new();
    for reference in references {
        let target = catalog.target(reference)?;
        let mut row = Row { agent: agent_label(&target.key()?), way_back: WayBack::to(&target)?, ..Row::default() };
        match fleet::add(&fleet, &target, output) {
            Ok(key) if keys.contains(&key) => {
                return Err(Failure::usage(format_args!("{} is named twice", row.agent), "name each agent once"));
            }
            Ok(key) => keys.push(key),
            Err(failure) => row.error = Some(failure),
        }
        rows.push(row);
    }

    let stop = Stop::default();
    let called: Vec<_> = rows.iter_mut().filter(|row| row.error.is_none()).collect();
    let board = Board::new(output, &Vec::from_iter(called.iter().map(|row| row.agent.as_str())));
    let turns = fleet.broadcast(&keys, message, stop.at(given.deadline), |at, news| board.show(at, news)).await;
    drop(board);
    for (row, turn) in called.into_iter().zip(turns) {
        row.fill(turn, &stop);
    }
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
        self.text = Some(outcome.answer());
        self.question = outcome.question();
        self.files = attachments(&outcome).len();
        match outcome {
            Outcome::Message(message) => self.message = Some(message),
            Outcome::Task(task) => {
                if task.status.state.is_terminal() && task.status.state != TaskState::Completed {
                    self.text = None;
                    self.error = Some(Error::Ended(Arc::new(task.clone())).into());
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
        let mut said = Vec::from_iter(self.text.clone());
        said.extend(self.error.as_ref().map(|error| format!("error: {}", error.message)));
        if let Some(id) = &self.task_id {
            if let Some(question) = self.task.as_ref().and_then(Question::of) {
                said.push(format!("asks: {}", plain_text::question(&question)));
                said.extend(self.way_back.decisions(&question, id));
            }
            if self.error.is_some() && self.task.is_none() {
                said.push(format!("get back to it with: {}", self.way_back.command("get --wait", id)));
            }
            if self.files > 0 {
                said.push(format!("save its files with: {}", self.way_back.command("download", id)));
            }
        }
        let lines = said.iter().flat_map(|text| text.lines()).map(|line| format!("  {line}\n"));
        format!("{}:\n{}", self.agent, lines.collect::<String>())
    }
}
