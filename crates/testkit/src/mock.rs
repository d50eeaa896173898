//! The agent of `a2ax mock`, which does what each message says.

use std::{
    sync::atomic::{AtomicU64, Ordering},
    time::Duration,
};

use a2ax_proto::{ErrorKind, Json, Part, ProtocolError};
use a2ax_server::{Agent, AgentCard, AgentError, AgentOptions, Outcome, Run, Tenants};
use tokio::{task::yield_now, time::sleep};

use crate::tck;

/// The one media type that it refuses, so that clients can try that error. The TCK sends it.
const UNSUPPORTED_TYPE: &str = "application/x-unsupported-tck-type";
/// More than any event can hold, and little enough to allocate.
const MAX_CHUNK_BYTES: u64 = 64 << 20;
const DEFAULT_CHUNK_BYTES: u64 = 32;
const CHUNK_PAUSE: Duration = Duration::from_millis(50);

/// The agent of `a2ax mock`: it does what each message says. See [`Mock::VERBS`].
///
/// A message id that starts with `tck-` picks a behaviour that the A2A TCK expects instead.
#[derive(Debug, Default)]
pub struct Mock {
    counted: AtomicU64,
}

impl Mock {
    /// What it can be told.
    pub const VERBS: &str = "\
Messages:
  echo X                     an artifact X
  say X                      a direct message X, without a task
  chunks N                   N chunks \"0 \", \"1 \", ..., 50 ms apart
  burst N [SIZE [PAUSE_MS]]  N chunks, each its 8-digit index padded with x to SIZE (32) bytes
  slow S                     works for S seconds, then an artifact \"done\"
  ask, auth                  pauses; the answer T completes the task with \"got T\"
  file                       bytes 0 to 255 as blob.bin, and the data {\"n\": 1}
  count                      how many times count has run
  fail, reject               ends the task that way
Anything else is echoed, and so is every part that is not text.";

    /// Carries out the verb that the message starts with.
    async fn obey(&self, run: &Run) -> Result<Outcome, AgentError> {
        let text = run.text();
        let (verb, rest) = text.split_once(' ').unwrap_or((&text, ""));
        let parts = match (verb, rest) {
            _ if run.is_follow_up() => vec![Part::text(format!("got {text}"))],
            ("say", _) if text != "say" => return Ok(Outcome::reply(rest)),
            ("ask", "") => return Ok(Outcome::ask("what next?")),
            ("auth", "") => return Ok(Outcome::need_auth("please sign in")),
            ("fail", "") => return Ok(Outcome::fail("failed on request")),
            ("reject", "") => return Ok(Outcome::reject("rejected on request")),
            ("count", "") => vec![Part::text((self.counted.fetch_add(1, Ordering::Relaxed) + 1).to_string())],
            ("file", "") => {
                let blob = Part::file(Vec::from_iter(0..=u8::MAX), "blob.bin", "application/octet-stream");
                vec![blob, Part::data(r#"{"n":1}"#.parse::<Json>()?)]
            }
            ("slow", _) if let Some(time) = parse_seconds(rest) => {
                sleep(time).await;
                vec![Part::text("done")]
            }
            ("chunks", _) if let [count] = parse_numbers(rest)[..] => {
                return stream(run, count, Some(CHUNK_PAUSE), 0, |index| format!("{index} ")).await;
            }
            ("burst", _) if let Some(burst) = Burst::parse(rest) => {
                return stream(run, burst.count, burst.pause, burst.size, |index| burst.chunk(index)).await;
            }
            ("echo", _) if !rest.is_empty() => vec![Part::text(rest)],
            _ if run.message().parts.iter().any(|part| part.as_text().is_some()) => vec![Part::text(&text)],
            _ => Vec::new(),
        };
        run.artifact("out").finish_with(parts.into_iter().chain(other_parts(run))).await?;
        Ok(Outcome::done())
    }
}

fn parse_seconds(text: &str) -> Option<Duration> {
    Duration::try_from_secs_f64(text.parse().ok()?).ok()
}

/// The numbers in the text, or none at all if any word is not a number.
fn parse_numbers(text: &str) -> Vec<u64> {
    text.split_whitespace().map(str::parse).collect::<Result<_, _>>().unwrap_or_default()
}

/// The arguments of the verb `burst`.
struct Burst {
    count: u64,
    size: usize,
    pause: Option<Duration>,
}

impl Burst {
    fn parse(text: &str) -> Option<Self> {
        let (count, size, pause) = match parse_numbers(text)[..] {
            [count] => (count, DEFAULT_CHUNK_BYTES, None),
            [count, size] => (count, size, None),
            [count, size, millis] => (count, size, Some(Duration::from_millis(millis))),
            _ => return None,
        };
        Some(Self { count, size: size.min(MAX_CHUNK_BYTES) as usize, pause })
    }

    fn chunk(&self, index: u64) -> String {
        let mut chunk = format!("{index:08}");
        chunk.push_str(&"x".repeat(self.size.saturating_sub(chunk.len())));
        chunk
    }
}

/// The parts of the message that are not text.
fn other_parts(run: &Run) -> impl Iterator<Item = Part> {
    run.message().parts.iter().filter(|part| part.as_text().is_none()).cloned()
}

/// Streams `count` chunks of about `chunk_bytes` as one artifact. A pause of zero only yields to other tasks.
pub(crate) async fn stream(
    run: &Run,
    count: u64,
    pause: Option<Duration>,
    chunk_bytes: usize,
    chunk: impl Fn(u64) -> String,
) -> Result<Outcome, AgentError> {
    let mut out = run.artifact("out");
    let room = run.output_room();
    for index in 0..count.saturating_sub(1) {
        room.add(chunk_bytes).await;
        out.write(chunk(index)).await?;
        room.clear();
        match pause {
            None => {}
            Some(Duration::ZERO) => yield_now().await,
            Some(pause) => sleep(pause).await,
        }
    }
    room.add(chunk_bytes).await;
    let last_chunk = count.checked_sub(1).map(|index| Part::text(chunk(index)));
    out.finish_with(last_chunk.into_iter().chain(other_parts(run))).await?;
    Ok(Outcome::done())
}

impl Agent for Mock {
    fn card(&self) -> AgentCard {
        let mut card = a2ax_server::card("a2ax mock", "Does what the text says, for trying A2A clients");
        card.skills[0].examples = ["echo hello", "chunks 20", "ask", "file"].map(str::to_owned).into();
        card.capabilities.extended_agent_card = true;
        card
    }

    fn traits(&self) -> AgentOptions {
        AgentOptions { replies: true, tenants: Tenants::Any, ..AgentOptions::default() }
    }

    async fn run(&self, run: Run) -> Result<Outcome, AgentError> {
        let message = run.message();
        if message.parts.iter().any(|part| part.media_type.as_deref() == Some(UNSUPPORTED_TYPE)) {
            let why = format!("this agent does not take {UNSUPPORTED_TYPE}");
            return Ok(Outcome::refuse(ProtocolError::new(ErrorKind::ContentTypeNotSupported, why)));
        }
        let says = message.parts.iter().find_map(Part::as_text).is_some_and(|text| text.starts_with("say "));
        // Accepting the message makes it a task, which rules out a direct reply.
        if !says && !message.message_id.starts_with(tck::DIRECT_REPLY) {
            run.accept();
        }
        let work = async {
            match tck::respond(&run).await? {
                Some(outcome) => Ok(outcome),
                None => self.obey(&run).await,
            }
        };
        run.unless_stopped(work).await?
    }
}
