//! Every kind of call that takes much memory, all at once, from three callers and beside a polite one.

use std::{
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    time::{Duration, Instant},
};

use futures_util::{
    FutureExt,
    future::{BoxFuture, try_join_all},
};
use reqwest::{Client, RequestBuilder};
use serde_json::Value;

use crate::{Result, served::CALLERS};

/// Just within the default limits of 32 MiB for a request or an event, and 128 MiB for a task.
const LARGEST_PART_BYTES: usize = 32_000_000;
const LARGEST_TASK: &str = "burst 4 32000000";
/// How much of a reply is kept, to find a task's id or an error in.
const KEPT_BYTES: usize = 1024;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Agent {
    Direct,
    BehindHub,
}

pub struct Tally {
    pub answered: usize,
    pub refused: usize,
    pub slowest_small: Duration,
}

struct Traffic {
    http: Client,
    server: String,
    agent: String,
    answered: AtomicUsize,
    refused: AtomicUsize,
}

/// The start and the end of a reply.
struct Ends {
    head: String,
    tail: String,
}

pub async fn mixed(url: &str, agent: Agent) -> Result<Tally> {
    let traffic = &Traffic::new(url, agent)?;
    let mut largest = Vec::new();
    for caller in &CALLERS[..3] {
        let id = traffic.send(caller, "/message:send", message(&a2ax_proto::new_id(), LARGEST_TASK, "", WAIT)).await?;
        largest.push((*caller, id.ok_or("an idle server refused the largest task")?));
    }
    let file = &format!(r#",{{"raw":"{}","filename":"f.bin"}}"#, "A".repeat(LARGEST_PART_BYTES));
    let data = &format!(r#",{{"data":{{"x":"{}"}}}}"#, "x".repeat(LARGEST_PART_BYTES));

    let mut calls: Vec<BoxFuture<'_, Result<()>>> = Vec::new();
    for (caller, id) in &largest {
        let mut add = |times: usize, call: &dyn Fn() -> RequestBuilder| {
            calls.extend((0..times).map(|_| traffic.call(call()).map(|ends| ends.map(drop)).boxed()));
        };
        let send = |path, id: &str, text, part, how| traffic.post(caller, path, message(id, text, part, how));
        let new_id = a2ax_proto::new_id;
        let repeated = new_id();
        add(8, &|| traffic.get(caller, &format!("/tasks/{id}")));
        add(2, &|| traffic.get(caller, "/tasks?includeArtifacts=true"));
        add(3, &|| send("/message:send", &repeated, LARGEST_TASK, "", WAIT));
        add(2, &|| send("/message:stream", &new_id(), LARGEST_TASK, "", WAIT));
        add(2, &|| send("/message:send", &new_id(), "hi", file, WAIT));
        add(2, &|| send("/message:send", &new_id(), "hi", data, WAIT));
        add(10, &|| send("/message:send", &new_id(), "slow 3000", file, RETURN));
        if agent == Agent::BehindHub {
            let download = format!("{}/api/agents/up/tasks/{id}/files/artifacts/0/0", traffic.server);
            add(3, &|| traffic.http.get(&download).bearer_auth(format!("{caller}-token")));
        }
        for _ in 0..2 {
            calls.push(traffic.stall(caller, id).boxed());
            calls.push(traffic.follow_and_cancel(caller, file).boxed());
        }
    }
    traffic.beside_a_polite_caller(calls).await
}

/// Cancels every task that is working, which takes its upstream's word and so needs it to have been resumed.
pub async fn cancel_all(url: &str, agent: Agent) -> Result<Tally> {
    let traffic = &Traffic::new(url, agent)?;
    let mut calls: Vec<BoxFuture<'_, Result<()>>> = Vec::new();
    for caller in &CALLERS[..3] {
        calls.push(Box::pin(async move {
            let mut token = String::new();
            let mut ids = Vec::new();
            loop {
                let path = format!("/tasks?status=TASK_STATE_WORKING&historyLength=0&pageToken={token}");
                let reply = traffic.get(caller, &path).send().await?;
                if reply.status() == 503 {
                    continue;
                }
                let page: Value = serde_json::from_slice(&reply.error_for_status()?.bytes().await?)?;
                let tasks = page["tasks"].as_array().into_iter().flatten();
                ids.extend(tasks.filter_map(|task| task["id"].as_str().map(str::to_owned)));
                match page["nextPageToken"].as_str() {
                    Some(next) if !next.is_empty() => next.clone_into(&mut token),
                    _ => break,
                }
            }
            try_join_all(ids.iter().map(|id| traffic.cancel(caller, id))).await.map(drop)
        }));
    }
    traffic.beside_a_polite_caller(calls).await
}

const WAIT: &str = "{}";
const RETURN: &str = r#"{"returnImmediately":true,"historyLength":0}"#;

fn message(id: &str, text: &str, more_parts: &str, configuration: &str) -> String {
    let message = format!(r#"{{"messageId":"{id}","role":"ROLE_USER","parts":[{{"text":"{text}"}}{more_parts}]}}"#);
    format!(r#"{{"message":{message},"configuration":{configuration}}}"#)
}

impl Traffic {
    fn new(url: &str, agent: Agent) -> Result<Self> {
        Ok(Self {
            http: Client::builder().no_proxy().build()?,
            server: url.to_owned(),
            agent: if agent == Agent::BehindHub { format!("{url}/agents/up") } else { url.to_owned() },
            answered: AtomicUsize::new(0),
            refused: AtomicUsize::new(0),
        })
    }

    fn get(&self, caller: &str, path: &str) -> RequestBuilder {
        self.http
            .get(format!("{}{path}", self.agent))
            .bearer_auth(format!("{caller}-token"))
            .header("a2a-version", "1.0")
    }

    fn post(&self, caller: &str, path: &str, body: String) -> RequestBuilder {
        let request = self.http.post(format!("{}{path}", self.agent)).bearer_auth(format!("{caller}-token"));
        request.header("a2a-version", "1.0").header("content-type", "application/json").body(body)
    }

    /// Reads a reply to its end. `None` if it is a refusal for lack of room.
    async fn call(&self, request: RequestBuilder) -> Result<Option<Ends>> {
        let mut reply = request.send().await?;
        let mut ends = Ends { head: String::new(), tail: String::new() };
        while let Some(chunk) = reply.chunk().await? {
            if ends.head.len() < KEPT_BYTES {
                ends.head += &String::from_utf8_lossy(&chunk[..chunk.len().min(KEPT_BYTES)]);
            }
            ends.tail = String::from_utf8_lossy(&chunk[chunk.len().saturating_sub(KEPT_BYTES)..]).into_owned();
        }
        let status = reply.status().as_u16();
        let is_error = status != 200 || ends.tail.contains("event: error");
        // The memory store evicts finished tasks, and a download of text finds no file once it has read the task.
        let names_a_limit = ["limit of", "store is full", "no longer kept", "no such task", "no such file"];
        if !is_error {
            self.answered.fetch_add(1, Relaxed);
            return Ok(Some(ends));
        }
        if !names_a_limit.iter().any(|words| ends.tail.contains(words)) {
            return Err(format!("{} gave {status}: {}", reply.url().path(), ends.tail).into());
        }
        self.refused.fetch_add(1, Relaxed);
        Ok(None)
    }

    /// The id of the message's task.
    async fn send(&self, caller: &str, path: &str, body: String) -> Result<Option<String>> {
        let Some(ends) = self.call(self.post(caller, path, body)).await? else { return Ok(None) };
        let id = ends.head.split(r#""id":""#).nth(1).and_then(|rest| rest.split('"').next());
        Ok(Some(id.ok_or("the reply names no task")?.to_owned()))
    }

    async fn cancel(&self, caller: &str, id: &str) -> Result<()> {
        self.call(self.post(caller, &format!("/tasks/{id}:cancel"), "{}".into())).await.map(drop)
    }

    /// Asks for a task, and then reads none of it for a while.
    async fn stall(&self, caller: &str, id: &str) -> Result<()> {
        let _unread = self.get(caller, &format!("/tasks/{id}")).send().await?;
        tokio::time::sleep(Duration::from_secs(5)).await;
        Ok(())
    }

    async fn follow_and_cancel(&self, caller: &str, file: &str) -> Result<()> {
        let body = message(&a2ax_proto::new_id(), "slow 3000", file, RETURN);
        let Some(id) = self.send(caller, "/message:send", body).await? else { return Ok(()) };
        let subscribe = || self.get(caller, &format!("/tasks/{id}:subscribe")).send();
        let _unread = try_join_all([subscribe(), subscribe(), subscribe()]).await?;
        self.cancel(caller, &id).await
    }

    async fn beside_a_polite_caller(&self, calls: Vec<BoxFuture<'_, Result<()>>>) -> Result<Tally> {
        let mut slowest_small = Duration::ZERO;
        let polite = async {
            loop {
                let asked = Instant::now();
                if let Err(error) = async { self.get("polite", "/tasks").send().await?.error_for_status() }.await {
                    return error;
                }
                slowest_small = slowest_small.max(asked.elapsed());
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        };
        tokio::select! {
            done = try_join_all(calls) => done?,
            error = polite => return Err(format!("a small call failed: {error}").into()),
        };
        Ok(Tally { answered: self.answered.load(Relaxed), refused: self.refused.load(Relaxed), slowest_small })
    }
}
