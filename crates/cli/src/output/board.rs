//! A live line for each of several agents.

use std::time::Duration;

use a2ax_client::Outcome;
use a2ax_fleet::{Error, Progress};
use a2ax_proto::TaskState;
use console::{measure_text_width, style};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use super::Output;
use crate::{args::Format, screen::excerpt};

/// Ends the last live line, which fills its row. From there the terminal's echo of Ctrl-C would
/// start another row, and the wrong one would be wiped.
const TO_ROW_START: &str = if cfg!(unix) { "\x1b[G" } else { "" };

/// It is drawn only for `pretty` output on a terminal, and wiped when dropped.
pub struct Board<'a> {
    output: &'a Output,
    lines: Vec<ProgressBar>,
}

/// A line's style. The template must fill its row, as `wide_msg` does.
fn line_style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).unwrap_or(ProgressStyle::default_spinner())
}

/// The style of the lowest live line.
pub(super) fn last_line_style(template: &str) -> ProgressStyle {
    line_style(&format!("{template}{TO_ROW_START}"))
}

fn style_of_row(template: &str, row: usize, rows: usize) -> ProgressStyle {
    if row + 1 == rows { last_line_style(template) } else { line_style(template) }
}

impl<'a> Board<'a> {
    pub fn new(output: &'a Output, names: &[&str]) -> Self {
        if output.format == Format::Pretty {
            output.board.set_draw_target(ProgressDrawTarget::stderr());
        }
        let width = names.iter().map(|name| measure_text_width(name)).max().unwrap_or_default();
        let lines = names.iter().enumerate().map(|(at, name)| {
            let waiting = style_of_row("  {prefix:.dim} {wide_msg}", at, names.len());
            let line = output.board.add(ProgressBar::new_spinner().with_style(waiting));
            line.set_prefix(format!("{:width$}", excerpt(name, usize::MAX)));
            line
        });
        Self { output, lines: lines.collect() }
    }

    pub fn show(&self, at: usize, progress: Progress<'_>) {
        let Some(line) = self.lines.get(at).filter(|line| !line.is_hidden()) else { return };
        let styled = |template: &str| style_of_row(template, at, self.lines.len());
        match progress {
            Progress::Sending => {
                line.reset_elapsed();
                line.set_style(styled("{spinner:.cyan} {prefix:.bold} {elapsed:>4} {wide_msg}"));
                line.set_message("sending");
                line.enable_steady_tick(Duration::from_millis(100));
            }
            Progress::Event(event) => line.set_message(excerpt(&event.progress(), 200)),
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
                let mark = mark.for_stderr();
                let seconds = line.elapsed().as_secs();
                line.set_style(styled(&format!("{mark} {{prefix:.bold}} {seconds:>3}s {{wide_msg}}")));
                line.finish_with_message(said);
            }
        }
    }
}

impl Drop for Board<'_> {
    fn drop(&mut self) {
        for line in &self.lines {
            line.disable_steady_tick();
        }
        // A terminal that cannot be wiped has nothing on it to wipe.
        let _ = self.output.board.clear();
        self.output.board.set_draw_target(ProgressDrawTarget::hidden());
    }
}
