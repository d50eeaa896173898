//! Shows a watch as it goes: events as JSON, or the answer as it grows.

use std::time::Duration;

use a2ax_client::Outcome;
use a2ax_proto::{
    Event, TaskState,
    reading::{Growth, LiveText},
};
use indicatif::ProgressDrawTarget;
use tokio::time::Instant;

use super::{Output, board::last_line_style, reading};
use crate::{args::Format, failure::Failure, screen::excerpt};

/// How long piped output waits before it prints tokens from statuses. What a model says before it calls
/// a tool comes the same way, and is mostly over by then.
const TENTATIVE_FOR: Duration = Duration::from_millis(750);

/// What is printed of a watch that does not go to a terminal.
#[derive(Clone, Copy, PartialEq)]
pub enum Show {
    EachEvent,
    Outcome,
}

pub struct Live<'a> {
    output: &'a Output,
    each_event: bool,
    text: LiveText,
    /// The live text that has been printed. It cannot be taken back.
    shown: String,
    /// Whether the live text no longer starts with what was printed.
    has_diverged: bool,
    /// Whether the last thing printed left the cursor inside a line.
    is_mid_line: bool,
    /// When the tentative text began.
    tentative_since: Option<Instant>,
    started: Instant,
}

impl<'a> Live<'a> {
    pub fn new(output: &'a Output, show: Show) -> Self {
        if output.format == Format::Pretty {
            // A chat has used it before, and a line drawn on the old target would never be wiped.
            output.spinner.set_draw_target(ProgressDrawTarget::hidden());
            output.spinner.reset();
            output.spinner.set_style(last_line_style("{spinner:.cyan} {elapsed:.dim} {wide_msg}"));
            output.spinner.set_message("waiting");
            output.spinner.set_draw_target(ProgressDrawTarget::stderr());
            output.spinner.enable_steady_tick(Duration::from_millis(100));
        }
        Self {
            output,
            each_event: show == Show::EachEvent,
            text: if output.format == Format::Text { LiveText::default() } else { LiveText::eager() },
            shown: String::new(),
            has_diverged: false,
            is_mid_line: false,
            tentative_since: None,
            started: Instant::now(),
        }
    }

    /// Shows an event, and folds it into the outcome even if that fails.
    pub fn show(&mut self, event: Event, outcome: &mut Option<Outcome>) -> Result<(), Failure> {
        let output = self.output;
        let is_direct_reply = outcome.is_none() && matches!(event, Event::Message(_));
        let printed = match output.format {
            _ if output.gives_readings => self.show_reading(&event, is_direct_reply),
            Format::Json | Format::Jsonl if self.each_event => output.event(&event),
            Format::Pretty if !is_direct_reply => self.show_text(&event),
            Format::Text if self.each_event && !is_direct_reply => self.show_text(&event),
            _ => Ok(()),
        };
        Outcome::fold(outcome, event);
        printed
    }

    fn show_reading(&mut self, event: &Event, is_direct_reply: bool) -> Result<(), Failure> {
        if is_direct_reply || !self.each_event {
            return Ok(());
        }
        let known = self.text.text().len();
        let restarted = self.text.advance(event) == Growth::Restarted;
        let text = self.text.text().get(if restarted { 0 } else { known }..).unwrap_or_default();
        match reading::Update::of(event, text, restarted, self.text.note()) {
            Some(update) => self.output.json(&update),
            None => Ok(()),
        }
    }

    fn show_text(&mut self, event: &Event) -> Result<(), Failure> {
        if self.text.advance(event) == Growth::Restarted {
            self.restart()?;
        }
        if self.output.format == Format::Pretty {
            self.show_progress(event);
        }
        if self.text.is_tentative() && !self.text.text().is_empty() {
            self.tentative_since.get_or_insert_with(Instant::now);
        }
        self.print_ready_text()
    }

    fn restart(&mut self) -> Result<(), Failure> {
        self.tentative_since = None;
        self.has_diverged = !self.text.text().starts_with(&self.shown);
        // A person can tell a new paragraph from the old one, and would rather not wait for the end.
        if self.has_diverged && self.output.format == Format::Pretty && self.text.is_tentative() {
            self.output.line(if self.is_mid_line { "\n" } else { "" })?;
            self.shown.clear();
            self.has_diverged = false;
            self.is_mid_line = false;
        }
        Ok(())
    }

    fn show_progress(&mut self, event: &Event) {
        let note = self.text.note().map(|note| excerpt(note, 200));
        if !self.output.spinner.is_finished() {
            if let Some(status) = event.status() {
                let state =
                    if status.state == TaskState::Submitted { "queued".into() } else { status.state.to_string() };
                self.output.spinner.set_message(format!("{state} {}", note.unwrap_or_default()));
            }
        } else if let Some(note) = note {
            let line_break = if std::mem::take(&mut self.is_mid_line) { "\n" } else { "" };
            self.output.aside(&format!("{line_break}[{}s] {note}", self.started.elapsed().as_secs()));
        }
    }

    /// When text that is being held back is due.
    pub fn held_until(&self) -> Option<Instant> {
        let is_held = self.output.format == Format::Text && self.text.is_tentative() && self.shown.is_empty();
        if !is_held {
            return None;
        }
        Some(self.tentative_since? + TENTATIVE_FOR)
    }

    pub fn print_ready_text(&mut self) -> Result<(), Failure> {
        if self.has_diverged || self.held_until().is_some_and(|due| Instant::now() < due) {
            return Ok(());
        }
        let new = self.text.text().get(self.shown.len()..).unwrap_or_default();
        if new.is_empty() {
            return Ok(());
        }
        self.shown.push_str(new);
        self.is_mid_line = !new.ends_with('\n');
        self.output.spinner.finish_and_clear();
        self.output.write(new)
    }

    pub fn finish(&mut self, outcome: &Outcome) -> Result<(), Failure> {
        let output = self.output;
        output.spinner.finish_and_clear();
        if output.is_json() {
            return if self.each_event && !output.gives_readings { Ok(()) } else { output.outcome(outcome) };
        }
        let shown = std::mem::take(&mut self.shown);
        // Freed first, since the answer is as large.
        self.text = LiveText::default();
        let answer = output.printable_answer(outcome);
        if answer.starts_with(&shown) {
            return output.end_answer(outcome, &answer, shown.len());
        }
        output.line("")?;
        let is_completed = outcome.task().is_none_or(|task| task.status.state == TaskState::Completed);
        // Tokens that led to a question or a failure were never an answer, so nothing replaces them.
        if shown.trim_end() == answer.trim_end() || (answer.is_empty() && !is_completed) {
            return Ok(());
        }
        output.aside("the agent replaced what it had sent; its final answer follows");
        output.line(&answer)
    }

    /// Leaves the terminal ready for an error.
    pub fn break_off(self) {
        self.output.spinner.finish_and_clear();
        if !self.shown.is_empty() {
            // The failure that ended the watch is the one to report.
            let _ = self.output.line("");
        }
    }
}
