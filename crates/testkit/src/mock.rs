use std::{
    sync::atomic::{AtomicU64, Ordering},
    time::Duration,
};

use a2ax_proto::{ErrorKind, Json, Part, ProtocolError};
use a2ax_server::{Agent, AgentCard, AgentError, AgentOptions, Outcome, Run, Tenants};
use tokio::{task::yield_now, time::sleep};

/// The one media type that it refuses, so that clients can try that error. The TCK sends it.
const UNSUPPORTED_TYPE: &str = "application/x-unsupported-tck-type";
/// More than any event can hold, and little enough to allocate.
const MAX_CHUNK_BYTES: usize = 64 << 20;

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

    async fn obey(&self, run: &Run) -> Result<Outcome, AgentError> {
        let text = run.text();
        let (verb, rest) = text.split_once(' ').unwrap_or((&text, ""));
        let numbers = || rest.split_whitespace().map(str::parse).collect::<Result<Vec<u64>, _>>().unwrap_or_default();
        let seconds = || Duration::try_from_secs_f64(rest.parse().ok()?).ok();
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
            ("slow", _) if seconds().is_some() => {
                sleep(seconds().unwrap_or_default()).await;
                vec![Part::text("done")]
            }
            ("chunks", _) if numbers().len() == 1 => {
                return stream(run, numbers()[0], Some(Duration::from_millis(50)), |index| format!("{index} ")).await;
            }
            ("burst", _) if (1..=3).contains(&numbers().len()) => return burst(run, &numbers()).await,
            ("echo", _) if !rest.is_empty() => vec![Part::text(rest)],
            _ => Vec::from_iter(
                run.message().parts.iter().any(|part| part.as_text().is_some()).then(|| Part::text(&text)),
            ),
        };
        run.artifact("out").finish_with(parts.into_iter().chain(other_parts(run))).await?;
        Ok(Outcome::done())
    }
}

fn other_parts(run: &Run) -> impl Iterator<Item = Part> {
    run.message().parts.iter().filter(|part| part.as_text().is_none()).cloned()
}

async fn burst(run: &Run, numbers: &[u64]) -> Result<Outcome, AgentError> {
    let given = |at: usize, otherwise| numbers.get(at).copied().unwrap_or(otherwise);
    let size = usize::try_from(given(1, 32))?.min(MAX_CHUNK_BYTES);
    let chunk = |index| {
        let mut chunk = format!("{index:08}");
        chunk.push_str(&"x".repeat(size.saturating_sub(chunk.len())));
        chunk
    };
    stream(run, given(0, 0), numbers.get(2).copied().map(Duration::from_millis), chunk).await
}

async fn stream(
    run: &Run,
    count: u64,
    pause: Option<Duration>,
    chunk: impl Fn(u64) -> String,
) -> Result<Outcome, AgentError> {
    let mut out = run.artifact("out");
    for index in 0..count.saturating_sub(1) {
        out.write(chunk(index)).await?;
        match pause {
            None => {}
            Some(Duration::ZERO) => yield_now().await,
            Some(pause) => sleep(pause).await,
        }
    }
    out.finish_with(count.checked_sub(1).map(chunk).map(Part::text).into_iter().chain(other_parts(run))).await?;
    Ok(Outcome::done())
}

/// `None` for a message that is not the TCK's.
async fn for_the_tck(run: &Run) -> Result<Option<Outcome>, AgentError> {
    let id = &run.message().message_id;
    let is = |prefixes: &[&str]| prefixes.iter().any(|prefix| id.starts_with(prefix));
    let file = Part::file("Generated file content", "output.txt", "text/plain");
    Ok(Some(if is(&["test-resubscribe-message-id"]) {
        sleep(Duration::from_secs(4)).await;
        Outcome::done()
    } else if !is(&["tck-"]) {
        return Ok(None);
    } else if is(&["tck-input-required"]) {
        Outcome::ask("Please provide more input")
    } else if is(&["tck-message-response"]) {
        Outcome::reply("Direct message response")
    } else if is(&["tck-reject-task"]) {
        Outcome::reject("rejected")
    } else if is(&["tck-artifact-file-url"]) {
        Outcome::answer(Part { content: Part::url("https://example.com/output.txt").content, ..file })
    } else if is(&["tck-artifact-file", "tck-stream-artifact-file"]) {
        Outcome::answer(file)
    } else if is(&["tck-artifact-data"]) {
        Outcome::answer(Part::data(r#"{"key":"value","count":42}"#.parse::<Json>()?))
    } else if is(&["tck-stream-artifact-chunked"]) {
        stream(run, 2, None, |index| if index == 0 { "chunk-1 " } else { "chunk-2" }.into()).await?
    } else if is(&[
        "tck-artifact-text",
        "tck-stream-001",
        "tck-stream-003",
        "tck-stream-ordering-001",
        "tck-stream-artifact-text",
    ]) {
        Outcome::answer("Generated text content")
    } else {
        Outcome::done_saying("Hello from TCK")
    }))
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
        if !says && !message.message_id.starts_with("tck-message-response") {
            run.accept();
        }
        let work = async {
            match for_the_tck(&run).await? {
                Some(outcome) => Ok(outcome),
                None => self.obey(&run).await,
            }
        };
        run.unless_stopped(work).await?
    }
}
