//! A live line for each of several agents.

use std::time::Duration;

use a2ax_client::Outcome;
use a2ax_proto::{Message, TaskState};
use a2ax_query::{Error, Progress};
use console::{measure_text_width, style};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use super::{Format, Output, screen::excerpt};

/// It is drawn only for `pretty` output on a terminal, and wiped when dropped.
pub struct Board<'a> {
    output: &'a Output,
    lines: Vec<ProgressBar>,
}

fn look(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).unwrap_or(ProgressStyle::default_spinner())
}

impl<'a> Board<'a> {
    pub fn new(output: &'a Output, names: &[&str]) -> Self {
        if output.format == Format::Pretty {
            output.board.set_draw_target(ProgressDrawTarget::stderr());
        }
        let width = names.iter().map(|name| measure_text_width(name)).max().unwrap_or_default();
        let lines = names.iter().map(|name| {
            let line = output.board.add(ProgressBar::new_spinner().with_style(look("  {prefix:.dim}")));
            line.set_prefix(format!("{:width$}", excerpt(name, usize::MAX)));
            line
        });
        Self { output, lines: lines.collect() }
    }

    pub fn show(&self, at: usize, progress: Progress<'_>) {
        let Some(line) = self.lines.get(at).filter(|line| !line.is_hidden()) else { return };
        match progress {
            Progress::Sending => {
                line.reset_elapsed();
                line.set_style(look("{spinner:.cyan} {prefix:.bold} {elapsed:>4} {wide_msg}"));
                line.set_message("sending");
                line.enable_steady_tick(Duration::from_millis(100));
            }
            Progress::Event(event) => {
                if let Some(status) = event.status() {
                    let note = status.message.as_ref().map(Message::text).unwrap_or_default();
                    line.set_message(format!("{} {}", status.state, excerpt(&note, 200)));
                }
            }
            Progress::Ended(turn) => {
                let (mark, said) = match &turn.result {
                    Ok(Outcome::Task(task)) if task.status.state.is_paused() => {
                        (style('?').yellow(), task.status.state.to_string())
                    }
                    Ok(Outcome::Task(task)) if task.status.state != TaskState::Completed => {
                        (style('✗').red(), task.status.state.to_string())
                    }
                    Ok(_) => (style('✓').green(), "completed".into()),
                    Err(Error::StoppedWaiting) => (style('…').yellow(), "not finished".into()),
                    Err(error) => (style('✗').red(), excerpt(&error.to_string(), 200)),
                };
                let (mark, seconds) = (mark.for_stderr(), line.elapsed().as_secs());
                line.set_style(look(&format!("{mark} {{prefix:.bold}} {seconds:>3}s {{wide_msg}}")));
                line.finish_with_message(said);
            }
        }
    }
}

impl Drop for Board<'_> {
    fn drop(&mut self) {
        self.lines.iter().for_each(ProgressBar::disable_steady_tick);
        // A terminal that cannot be wiped has nothing on it to wipe.
        let _ = self.output.board.clear();
        self.output.board.set_draw_target(ProgressDrawTarget::hidden());
    }
}
