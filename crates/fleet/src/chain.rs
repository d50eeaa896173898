//! Agents in a row, each given the answer of the one before.

use std::{fmt, iter::Peekable, str::Chars, str::FromStr};

use futures_util::FutureExt;

use crate::{Error, Fleet, Progress, Turn};

const PREVIOUS: &str = "{previous}";
/// What other tools call the answer before. They may also be meant as text, so they are not replaced.
const OTHER_NAMES: [&str; 7] = ["answer", "input", "last", "output", "reply", "response", "result"];

/// Steps to run in order, written as `scout "Find bugs" | worker "Fix {previous}"`.
///
/// A step is an agent and its message; without a message it gets the previous answer as it is. A
/// quote opens only at the start of a word, so an apostrophe needs no care. Within double quotes,
/// `\"` and `\\` stand for `"` and `\`. `{prev}` is read as `{previous}`.
///
/// # Examples
///
/// ```
/// use std::future::pending;
///
/// use a2ax_fleet::{Chain, Fleet};
/// use a2ax_testkit::Script;
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
/// let scout = Script::new().chunk("two bugs").in_process()?;
/// let worker = Script::echo().in_process()?;
/// let fleet = Fleet::builder()
///     .client("scout", scout.client_builder())
///     .client("worker", worker.client_builder())
///     .build()?;
///
/// let chain: Chain = r#"scout "Find bugs" | worker "Fix {previous}""#.parse()?;
/// let end = fleet.chain(&chain, String::new(), pending(), |_, _| ()).await?;
/// assert_eq!(end.turn.answer().as_deref(), Some("echo: Fix two bugs"));
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Chain {
    /// The steps.
    pub steps: Vec<Step>,
}

/// One step of a [`Chain`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Step {
    /// The agent's name.
    pub agent: String,
    /// The message. Each `{previous}` becomes the answer of the step before, which stays plain text.
    pub text: String,
}

/// Where a chain ended: at its last step, or at the first that gave no answer.
#[derive(Clone, Debug)]
pub struct ChainEnd {
    /// That step's position, from 0.
    pub step: usize,
    /// The answer that it was given, with which it can be run again.
    pub previous: String,
    /// What came of it.
    pub turn: Turn,
}

/// Why a text is not a [`Chain`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ChainSyntax {
    /// A step, counted from 1, has nothing in it.
    #[error("step {0} names no agent")]
    NoAgent(usize),
    /// A step, counted from 1, opens a quote and does not close it.
    #[error("a quote in step {0} is never closed")]
    OpenQuote(usize),
    /// A step, counted from 1, seems to ask for the answer before it by another name, and would not get it.
    #[error("step {0} has {{{1}}}, which would be sent as it is; the answer before it is {{previous}}")]
    Placeholder(usize, String),
}

impl Step {
    /// The message, given the answer before it.
    pub fn message(&self, previous: &str) -> String {
        self.text.replace(PREVIOUS, previous)
    }
}

impl Fleet {
    /// Runs each step once, waiting for each, and stops at one that fails, pauses or is not done by
    /// `until`. `previous` is for the first step. `progress` is told the step's position.
    ///
    /// # Errors
    ///
    /// [`Error::UnknownAgent`] if any step names one, and [`Error::Setting`] if there is no step.
    /// Nothing is sent then. The failure of a step is in the [`ChainEnd`].
    pub async fn chain(
        &self,
        chain: &Chain,
        mut previous: String,
        until: impl Future<Output = ()>,
        progress: impl Fn(usize, Progress<'_>),
    ) -> Result<ChainEnd, Error> {
        // A wrong name in the last step should not cost a run of the first.
        for step in &chain.steps {
            self.shared.agent(&step.agent)?;
        }
        let until = until.shared();
        for (at, step) in chain.steps.iter().enumerate() {
            let text = step.message(&previous);
            let sending = async {
                if text.trim().is_empty() { Err(Error::NothingToSend) } else { self.send(&step.agent, text).await }
            };
            let turn = Turn::of(sending, until.clone(), |news| progress(at, news)).await;
            let is_last = at + 1 == chain.steps.len();
            match turn.answer() {
                Some(answer) if !is_last => previous = answer,
                _ => return Ok(ChainEnd { step: at, previous, turn }),
            }
        }
        Err(Error::Setting("a chain needs a step"))
    }
}

impl FromStr for Chain {
    type Err = ChainSyntax;

    fn from_str(text: &str) -> Result<Self, ChainSyntax> {
        let mut letters = text.trim_start_matches('\u{feff}').chars().peekable();
        let mut steps = Vec::new();
        loop {
            let number = steps.len() + 1;
            let mut words = words(&mut letters).ok_or(ChainSyntax::OpenQuote(number))?.into_iter();
            let agent = words.next().filter(|agent| !agent.is_empty()).ok_or(ChainSyntax::NoAgent(number))?;
            let mut text = words.reduce(|text, word| text + " " + &word).unwrap_or_else(|| PREVIOUS.to_owned());
            // Braces are plain text in the first step, and in one that already uses `{previous}`.
            if number > 1 && !text.contains(PREVIOUS) {
                text = with_one_spelling(text);
                if let Some(name) = mistaken_placeholder(&text) {
                    return Err(ChainSyntax::Placeholder(number, name.to_owned()));
                }
            }
            steps.push(Step { agent, text });
            if letters.next().is_none() {
                return Ok(Self { steps });
            }
        }
    }
}

/// What stands between each pair of braces.
fn placeholders(text: &str) -> impl Iterator<Item = &str> {
    text.split('{').skip(1).filter_map(|rest| Some(rest.split_once('}')?.0))
}

/// Writes `{prev}`, `{Previous}` and `{ previous }` as `{previous}`.
fn with_one_spelling(text: String) -> String {
    let mut spelled = text.clone();
    for name in placeholders(&text) {
        if matches!(name.trim().to_lowercase().as_str(), "prev" | "previous") {
            spelled = spelled.replace(&format!("{{{name}}}"), PREVIOUS);
        }
    }
    spelled
}

/// A placeholder that was probably meant to be `{previous}`.
fn mistaken_placeholder(text: &str) -> Option<&str> {
    if text.contains(PREVIOUS) {
        return None;
    }
    placeholders(text).find(|name| {
        let name = name.trim().to_lowercase();
        let is_a_typo = strsim::osa_distance(&name, "previous") <= 2;
        let is_longer = name.starts_with("prev_") || name.starts_with("previous");
        is_a_typo || is_longer || OTHER_NAMES.contains(&name.as_str())
    })
}

/// The words up to the next bare `|`. `None` if a quote stays open.
fn words(letters: &mut Peekable<Chars<'_>>) -> Option<Vec<String>> {
    let mut words = Vec::new();
    loop {
        while letters.next_if(|letter| letter.is_whitespace()).is_some() {}
        if matches!(letters.peek(), None | Some('|')) {
            return Some(words);
        }
        let mut word = String::new();
        if let Some(quote) = letters.next_if(|letter| matches!(letter, '"' | '\'')) {
            loop {
                match letters.next()? {
                    '\\' if quote == '"' => {
                        word.push(letters.next_if(|next| matches!(next, '"' | '\\')).unwrap_or('\\'))
                    }
                    letter if letter == quote => break,
                    letter => word.push(letter),
                }
            }
        }
        word.extend(std::iter::from_fn(|| letters.next_if(|letter| !letter.is_whitespace() && *letter != '|')));
        words.push(word);
    }
}

/// In the form that it is read from.
impl fmt::Display for Chain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let quoted = |text: &str| format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""));
        for (at, Step { agent, text }) in self.steps.iter().enumerate() {
            let is_plain = !agent.contains(|letter: char| letter.is_whitespace() || "|\"'".contains(letter));
            let agent = if is_plain { agent.clone() } else { quoted(agent) };
            write!(f, "{}{agent} {}", if at == 0 { "" } else { " | " }, quoted(text))?;
        }
        Ok(())
    }
}
