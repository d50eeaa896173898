//! All that the command prints. Results go to stdout and everything else to stderr, and nothing
//! reaches a terminal without passing [`crate::screen`].

mod board;
pub mod describe;
mod live;
mod reading;
mod task_list;

use std::{
    io::{self, IsTerminal, Write},
    sync::{Arc, Mutex, PoisonError},
};

use a2ax_client::{Notice, Outcome};
use a2ax_config::attachments::attachments;
use a2ax_proto::{
    Content, Event, Task, TaskState,
    approval::{IGNORED_DECISION, Question, ignored_calls},
    json,
    plain_text::{self, json_for_screen},
};
pub use board::Board;
use console::style;
use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget};
pub use live::{Live, Show};
use serde::Serialize;
pub use task_list::TaskList;

use crate::{
    args::{Display, Format},
    failure::{Exit, Failure},
    screen::for_screen,
    way_back::WayBack,
};

/// A line of this length is not worth copying.
const LONG_LINE_BYTES: usize = 64 << 10;

#[derive(Clone)]
pub struct Output {
    pub format: Format,
    pub verbose: bool,
    /// Whether tasks are printed as what they mean. All else is then printed as for `jsonl`.
    gives_readings: bool,
    /// Whether the user named the format with `-o`.
    is_format_given: bool,
    /// Whether the binary was started under the name `a2acli`.
    as_a2acli: bool,
    /// Whether a person reads stdout, so that control characters must not pass.
    is_for_screen: bool,
    /// Hidden except while [`Live`] waits. Lines on stderr go around it.
    spinner: ProgressBar,
    /// The same for a [`Board`].
    board: MultiProgress,
    /// What the task that is printed next asks, if only the ledger knows.
    recalled: Arc<Mutex<Option<Question>>>,
}

impl Output {
    pub fn new(display: &Display, as_a2acli: bool) -> Self {
        if display.no_color {
            console::set_colors_enabled(false);
            console::set_colors_enabled_stderr(false);
        }
        let terminal = io::stdout().is_terminal();
        let format = display.output.unwrap_or(if terminal && !as_a2acli { Format::Pretty } else { Format::Json });
        let gives_readings = format == Format::Reading;
        Self {
            format: if gives_readings { Format::Jsonl } else { format },
            gives_readings,
            verbose: display.verbose,
            is_format_given: display.output.is_some(),
            as_a2acli,
            is_for_screen: terminal || format == Format::Pretty,
            spinner: ProgressBar::hidden(),
            board: MultiProgress::with_draw_target(ProgressDrawTarget::hidden()),
            recalled: Arc::default(),
        }
    }

    /// The same output, with text in place of JSON unless the user asked for JSON.
    pub fn in_words(&self) -> Self {
        Self {
            format: if self.is_json() && !self.is_format_given { Format::Text } else { self.format },
            ..self.clone()
        }
    }

    pub fn is_json(&self) -> bool {
        matches!(self.format, Format::Json | Format::Jsonl)
    }

    pub fn reports_in_json(&self) -> bool {
        self.is_format_given && self.is_json()
    }

    pub fn recall(&self, question: Option<Question>) {
        *self.recalled.lock().unwrap_or_else(PoisonError::into_inner) = question;
    }

    pub fn question_of(&self, task: &Task) -> Option<Question> {
        self.recalled.lock().unwrap_or_else(PoisonError::into_inner).clone().or_else(|| Question::of(task))
    }

    pub fn write(&self, text: &str) -> Result<(), Failure> {
        let text = if self.is_for_screen { for_screen(text) } else { text.into() };
        let mut stdout = io::stdout().lock();
        stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()).map_err(|error| Failure::on_stdout(&error))
    }

    pub fn line(&self, text: &str) -> Result<(), Failure> {
        // A short line goes out in one write, so that it stays whole in a pipe that others write to.
        if text.len() < LONG_LINE_BYTES {
            return self.write(&format!("{text}\n"));
        }
        self.write(text)?;
        self.write("\n")
    }

    fn json(&self, value: &impl Serialize) -> Result<(), Failure> {
        let text = serde_json::to_string(value).map_err(|error| Failure::on_stdout(&error.into()))?;
        self.line(&json_for_screen(&if self.format == Format::Json { json::indent(&text) } else { text }))
    }

    /// Prints a value as JSON, or in the words that `describe` gives.
    pub fn value(&self, value: &impl Serialize, describe: impl FnOnce() -> String) -> Result<(), Failure> {
        if self.is_json() { self.json(value) } else { self.write(&describe()) }
    }

    /// The same for a list, which `jsonl` prints one item a line.
    pub fn values<T: Serialize>(&self, values: &[T], describe: impl FnOnce() -> String) -> Result<(), Failure> {
        if self.format != Format::Jsonl {
            return self.value(&values, describe);
        }
        for value in values {
            self.json(value)?;
        }
        Ok(())
    }

    pub fn event(&self, event: &Event) -> Result<(), Failure> {
        match event {
            _ if self.format == Format::Jsonl => self.json(event),
            Event::Task(task) => self.json(task),
            Event::Message(message) => self.json(message),
            Event::Status(update) => self.json(update),
            Event::Artifact(update) => self.json(update),
        }
    }

    /// Prints a task or a direct answer that was not shown as it came.
    pub fn outcome(&self, outcome: &Outcome) -> Result<(), Failure> {
        match (self.format, outcome) {
            _ if self.gives_readings => self.json(&reading::Whole::of(outcome, |task| self.question_of(task))),
            (Format::Json, Outcome::Task(task)) => self.json(task),
            (Format::Json | Format::Jsonl, _) => self.event(&outcome.clone().into()),
            (Format::Pretty, Outcome::Task(task)) => self.write(&describe::task(task)),
            _ => self.end_answer(outcome, &self.printable_answer(outcome), 0),
        }
    }

    /// What was not understood goes into an error, and not where a script looks for the answer.
    fn printable_answer(&self, outcome: &Outcome) -> String {
        if outcome.reading().not_understood().is_some() { String::new() } else { outcome.answer() }
    }

    fn shows_as_sent(&self) -> bool {
        self.is_json() && !self.gives_readings
    }

    /// How much history to ask for. Some agents put the answer there, so only raw JSON may ask for less than all.
    pub fn history_length(&self, wanted: Option<u32>) -> Option<u32> {
        if self.shows_as_sent() { wanted } else { None }
    }

    /// Fails if nothing of what the agent answered could be printed.
    pub fn check_understood(&self, outcome: &Outcome) -> Result<(), Failure> {
        match outcome.reading().not_understood() {
            Some(content) if !self.shows_as_sent() => Err(a2ax_fleet::Error::NotUnderstood(content).into()),
            _ => Ok(()),
        }
    }

    /// Prints the answer from byte `printed` on, and a newline. A task that has no answer yet prints nothing.
    /// `text` adds the newline even after another, so that a script can take off exactly one.
    fn end_answer(&self, outcome: &Outcome, answer: &str, printed: usize) -> Result<(), Failure> {
        let rest = answer.get(printed..).unwrap_or_default();
        if self.format == Format::Pretty && answer.ends_with('\n') {
            return self.write(rest);
        }
        let is_completed = outcome.task().is_none_or(|task| task.status.state == TaskState::Completed);
        if answer.is_empty() && !(is_completed && self.format == Format::Text) {
            return Ok(());
        }
        self.line(rest)
    }

    /// Says on stderr what the answer leaves out: files, a question or a reason, and how to go on.
    pub fn afterword(&self, outcome: &Outcome, way_back: &WayBack) {
        let files = attachments(outcome);
        for file in &files {
            match &file.file.first.content {
                Content::Url(url) => self.remark(&format!("file: {} at {url}", file.name)),
                Content::Raw(_) => self.remark(&format!("file: {} ({} bytes)", file.name, file.file.size())),
                _ => self.remark(&format!("file: {}", file.name)),
            }
        }
        match outcome.task() {
            _ if files.is_empty() => {}
            Some(task) => self.remark(&format!("save with: {}", way_back.command("download", &task.id))),
            None => self.remark("a direct answer is not kept; next time add --save DIR"),
        }
        self.afterword_without_files(outcome, way_back);
    }

    /// The same, once the files have been saved.
    pub fn afterword_without_files(&self, outcome: &Outcome, way_back: &WayBack) {
        if self.is_json() {
            return;
        }
        if !outcome.reading().data_beside_text().is_empty() {
            self.aside("there is data beside the text; -o json shows it");
        }
        let Some(task) = outcome.task() else { return };
        let state = task.status.state;
        if !ignored_calls(task).is_empty() {
            self.aside(IGNORED_DECISION);
        }
        self.state(task);
        let gave_nothing =
            task.artifacts.is_empty() && outcome.reading().files().is_empty() && task.answer().is_empty();
        if state == TaskState::Completed && gave_nothing {
            self.aside("the agent completed the task without a word");
        }
        if let Some(question) = self.question_of(task) {
            self.aside(&way_back.decisions(&question, &task.id).join("\n"));
        } else if !state.is_terminal() {
            self.aside(&format!("wait for it with: {}", way_back.command("get --wait", &task.id)));
        }
    }

    /// Says how a task that has not completed stands, with its question or its reason.
    pub fn state(&self, task: &Task) {
        let state = task.status.state;
        if state != TaskState::Completed {
            let question = self.question_of(task).map(|question| plain_text::question(&question));
            let said = question.or(task.reason()).filter(|said| !said.is_empty());
            let label = style(state).for_stderr().bold();
            let label = if state.is_terminal() { label.red() } else { label.yellow() };
            match said {
                Some(said) => self.to_stderr(&format!("{label}: {}", for_screen(&said))),
                None => self.to_stderr(&label.to_string()),
            }
        }
    }

    /// Shows what is about to be decided, if its words alone would not tell.
    pub fn deciding(&self, question: &Question) {
        if plain_text::has_more_than_words(question) {
            self.remark(&format!("the question: {}", plain_text::question(question)));
        }
    }

    /// Tells the person what to do now, on stderr and in any format.
    pub fn instruct(&self, text: &str) {
        self.to_stderr(&for_screen(text));
    }

    /// Prints a dim remark on stderr.
    pub fn aside(&self, text: &str) {
        self.to_stderr(&style(for_screen(text)).for_stderr().dim().to_string());
    }

    /// The same, unless the output is JSON, which a program reads.
    pub fn remark(&self, text: &str) {
        if !self.is_json() {
            self.aside(text);
        }
    }

    pub fn notice(&self, prefix: &str, notice: &Notice) {
        if !notice.is_routine() || self.verbose {
            self.note(&format!("{prefix}{notice}"));
        }
    }

    pub fn note(&self, text: &str) {
        self.to_stderr(&format!("{} {}", style("note:").for_stderr().yellow(), for_screen(text)));
    }

    pub fn log(&self, time: &str, text: &str) {
        self.to_stderr(&format!("{} {}", style(time).for_stderr().dim(), for_screen(text)));
    }

    pub fn report(&self, failure: Failure) -> Exit {
        if failure.exit == Exit::Done {
            return Exit::Done;
        }
        if self.reports_in_json() {
            let json = serde_json::to_string(&failure).unwrap_or_default();
            self.to_stderr(&format!(r#"{{"error":{}}}"#, json_for_screen(&json)));
        } else {
            let label = style(if self.as_a2acli { "Error:" } else { "error:" }).for_stderr().red().bold();
            self.to_stderr(&format!("{label} {}", for_screen(&failure.message)));
            if !failure.hint.is_empty() {
                self.to_stderr(&format!("{} {}", style("hint:").for_stderr().cyan(), for_screen(&failure.hint)));
            }
        }
        failure.exit
    }

    fn to_stderr(&self, line: &str) {
        // With stderr gone there is nowhere to say so.
        let _ = self.board.suspend(|| self.spinner.suspend(|| writeln!(io::stderr(), "{line}")));
    }
}
