//! Shows a watch as it goes: events as JSON, or the answer as it grows.

use std::time::Duration;

use a2ax_client::Outcome;
use a2ax_proto::{Artifact, Event, Message, Task};
use indicatif::ProgressDrawTarget;

use super::{Format, Output, board::look, screen::excerpt};
use crate::failure::Failure;

pub struct Live<'a> {
    output: &'a Output,
    each_event: bool,
    text: GrowingText,
}

impl<'a> Live<'a> {
    pub fn new(output: &'a Output, each_event: bool) -> Self {
        if output.format == Format::Pretty {
            // A chat has used it before, and a line drawn on the old target would never be wiped.
            output.spinner.set_draw_target(ProgressDrawTarget::hidden());
            output.spinner.reset();
            output.spinner.set_style(look("{spinner:.cyan} {wide_msg}", true));
            output.spinner.set_message("waiting");
            output.spinner.set_draw_target(ProgressDrawTarget::stderr());
            output.spinner.enable_steady_tick(Duration::from_millis(100));
        }
        Self { output, each_event, text: GrowingText::default() }
    }

    /// Shows an event, and folds it into the outcome even if that fails.
    pub fn show(&mut self, event: Event, outcome: &mut Option<Outcome>) -> Result<(), Failure> {
        let output = self.output;
        let printed = if output.is_json() && self.each_event { output.event(&event) } else { Ok(()) };
        if let Some(status) = event.status() {
            let note = status.message.as_ref().map(Message::text).unwrap_or_default();
            output.spinner.set_message(format!("{} {}", status.state, excerpt(&note, 200)));
        }
        if let Event::Artifact(chunk) = &event {
            self.text.note(&chunk.artifact.artifact_id, chunk.append, chunk.last_chunk);
        }
        Outcome::fold(outcome, event);
        printed?;
        if let (Some(Outcome::Task(task)), true) =
            (outcome, output.format == Format::Pretty || (output.format == Format::Text && self.each_event))
        {
            let new = self.text.catch_up(task, output.format == Format::Pretty);
            if !new.is_empty() {
                output.spinner.finish_and_clear();
                output.write(new)?;
            }
        }
        Ok(())
    }

    pub fn finish(&mut self, outcome: &Outcome) -> Result<(), Failure> {
        let output = self.output;
        output.spinner.finish_and_clear();
        if output.is_json() {
            return if self.each_event { Ok(()) } else { output.outcome(outcome) };
        }
        let (answer, shown) = (outcome.answer(), std::mem::take(&mut self.text).shown);
        match answer.strip_prefix(&shown) {
            Some(rest) => output.end_answer(outcome, rest, !shown.is_empty()),
            None => {
                output.line("")?;
                output.aside("the agent replaced what it had sent; its final answer follows");
                output.line(&answer)
            }
        }
    }

    /// Leaves the terminal ready for an error.
    pub fn break_off(self) {
        self.output.spinner.finish_and_clear();
        if !self.text.shown.is_empty() {
            // The failure that ended the watch is the one to report.
            let _ = self.output.line("");
        }
    }
}

/// The start of the answer that can be printed already. Printed text cannot be taken back, so an
/// artifact waits until the one before it is whole, and a replacement that is not a continuation
/// waits for the end.
#[derive(Default)]
struct GrowingText {
    shown: String,
    /// The artifact being printed, where its text starts in `shown`, and how many parts are out.
    index: usize,
    start: usize,
    parts: usize,
    replaced: Option<String>,
    diverged: bool,
    whole: std::collections::HashSet<String>,
}

impl GrowingText {
    fn note(&mut self, artifact_id: &str, append: bool, last: bool) {
        self.replaced = (!append).then(|| artifact_id.to_owned());
        if last {
            self.whole.insert(artifact_id.to_owned());
        }
    }

    /// Gives the text to print now.
    fn catch_up(&mut self, task: &Task, eager: bool) -> &str {
        let before = self.shown.len();
        while let Some(artifact) = task.artifacts.get(self.index).filter(|_| !self.diverged) {
            self.take_from(artifact);
            // For a person, an artifact of data or files should not hold up the text behind it.
            let is_done = self.whole.contains(&artifact.artifact_id)
                || (eager && self.start == self.shown.len() && self.parts > 0);
            if !is_done || self.index + 1 == task.artifacts.len() {
                break;
            }
            (self.index, self.start, self.parts) = (self.index + 1, self.shown.len(), 0);
        }
        &self.shown[before..]
    }

    fn take_from(&mut self, artifact: &Artifact) {
        let new = if self.replaced.take_if(|id| *id == artifact.artifact_id).is_some() {
            let printed = &self.shown[self.start..];
            let rest = artifact
                .text()
                .strip_prefix(if self.start > 0 { printed.get(1..).unwrap_or_default() } else { printed })
                .map(str::to_owned);
            self.diverged = rest.is_none();
            rest.unwrap_or_default()
        } else {
            artifact.parts.iter().skip(self.parts).filter_map(|part| part.as_text()).collect()
        };
        if !new.is_empty() && self.start > 0 && self.start == self.shown.len() {
            self.shown.push('\n');
        }
        self.shown.push_str(&new);
        self.parts = artifact.parts.len();
    }
}
