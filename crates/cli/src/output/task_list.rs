//! Prints a list of tasks as its pages come, so that only one page is held.

use a2ax_proto::{Event, Task, TaskPage, json, plain_text::json_for_screen};

use super::{Output, describe};
use crate::{args::Format, failure::Failure};

pub struct TaskList<'a> {
    output: &'a Output,
    /// The table's columns are as wide as their widest cell, so it comes at the end.
    rows: Vec<Vec<String>>,
    has_begun: bool,
}

impl<'a> TaskList<'a> {
    pub fn new(output: &'a Output) -> Self {
        Self { output, rows: Vec::new(), has_begun: false }
    }

    pub fn add(&mut self, task: Task) -> Result<(), Failure> {
        match self.output.format {
            Format::Pretty => self.rows.push(describe::task_row(&task)),
            Format::Text => self.output.write(&describe::task_line(&task))?,
            Format::Jsonl | Format::Reading => self.output.event(&Event::Task(task))?,
            Format::Json => {
                let before = if self.has_begun { "," } else { "{\n  \"tasks\": [" };
                self.output.write(&format!("{before}{}", format!("\n{}", indented(&task)?).replace('\n', "\n    ")))?;
            }
        }
        self.has_begun = true;
        Ok(())
    }

    /// `rest` is the page without its tasks.
    pub fn finish(self, rest: &TaskPage) -> Result<(), Failure> {
        match self.output.format {
            Format::Pretty => self.output.write(&describe::tasks(self.rows)),
            Format::Json if self.has_begun => {
                let page = indented(rest)?;
                self.output.line(&format!("\n  ]{}", page.split_once(']').unwrap_or_default().1))
            }
            Format::Json => self.output.json(rest),
            _ => Ok(()),
        }
    }
}

fn indented(value: &impl serde::Serialize) -> Result<String, Failure> {
    let text = serde_json::to_string(value).map_err(|error| Failure::on_stdout(&error.into()))?;
    Ok(json_for_screen(&json::indent(&text)).to_string())
}
