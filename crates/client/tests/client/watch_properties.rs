use a2ax_client::{Outcome, proto::Event};
use bytes::Bytes;
use futures_util::stream;
use proptest::{collection::vec, prelude::*, sample::Index, test_runner::RngSeed};
use serde_json::{Value, json};

use crate::fake::*;

fn on_a_paused_clock<T>(test: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap().block_on(test)
}

/// An agent that works through its chunks as time, counted in requests, goes by.
struct Flaky {
    chunks: Vec<String>,
    done: usize,
    /// For each request: how many chunks were made since the last, how many a read lags behind,
    /// and after how many events a stream is cut.
    luck: std::vec::IntoIter<(usize, usize, usize)>,
    joins_text: bool,
    /// How many chunks of its snapshot a subscription sends again.
    overlap: usize,
}

impl Flaky {
    fn snapshot(&self, done: usize) -> Value {
        let (joined, state) =
            (self.chunks[..done].concat(), if done == self.chunks.len() { "completed" } else { "working" });
        let parts: Vec<_> = if self.joins_text && done > 0 {
            vec![joined.as_str()]
        } else {
            self.chunks[..done].iter().map(String::as_str).collect()
        };
        snapshot(state, &parts)
    }

    fn answer(&mut self, seen: &Seen) -> Answer {
        let (made, lag, cut_after) = self.luck.next().unwrap_or((1, 0, usize::MAX));
        self.done = (self.done + made).min(self.chunks.len());
        if seen.what() == "GetTask" {
            return if cut_after == 0 { Answer::Lost } else { result(self.snapshot(self.done.saturating_sub(lag))) };
        }
        let opening = json!({"task": self.snapshot(self.done)});
        let from = self.done.saturating_sub(if seen.what() == "SubscribeToTask" { self.overlap } else { 0 });
        let rest = (from..self.chunks.len()).map(|at| chunk(&self.chunks[at], at > 0)).chain([status("completed")]);
        let rest: Vec<_> = rest.take(cut_after).collect();
        self.done = (from + rest.len()).clamp(self.done, self.chunks.len());
        events([opening].into_iter().chain(rest), if lag == 0 { End::Cut } else { End::Closed })
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 300, rng_seed: RngSeed::Fixed(0xa2a), failure_persistence: None, ..Default::default() })]

    #[test]
    fn every_chunk_comes_once_and_in_order_whatever_drops(
        chunks in vec("[ab✓]{1,3}", 1..25),
        luck in vec((0..3_usize, 0..3_usize, 0..4_usize), 0..20),
        joins_text in any::<bool>(),
        overlap in 0..3_usize,
    ) {
        let expected = chunks.concat();
        let mut agent = Flaky { chunks, done: 0, luck: luck.into_iter(), joins_text, overlap };
        let fake = Fake::agent(card(true), move |seen| agent.answer(seen));
        let (mut delivered, mut outcome) = (String::new(), None);
        on_a_paused_clock(async {
            let mut watch = fake.client().watch("x");
            while let Some(event) = watch.next().await.unwrap() {
                match &event {
                    Event::Task(task) => delivered += &task.answer(),
                    Event::Artifact(chunk) => delivered += &chunk.artifact.text(),
                    _ => {}
                }
                Outcome::fold(&mut outcome, event);
            }
        });
        prop_assert_eq!(&delivered, &expected);
        prop_assert_eq!(outcome.unwrap().answer(), expected);
        prop_assert_eq!(fake.calls().iter().filter(|seen| seen.what().starts_with("Send")).count(), 1);
    }

    #[test]
    fn a_stream_reads_the_same_split_at_any_byte(
        chunks in vec("(?s).{0,6}", 1..5),
        line_end in prop::sample::select(vec!["\n", "\r\n", "\r"]),
        (spread, ends_bare) in any::<(bool, bool)>(),
        splits in prop::option::of(vec(any::<Index>(), 0..12)),
    ) {
        let all = [task("working", &[])].into_iter().chain(chunks.iter().map(|text| chunk(text, true))).chain([status("completed")]);
        let framed = all.map(|event| {
            let envelope = json!({"jsonrpc": "2.0", "result": event});
            let text = if spread { format!("{envelope:#}") } else { envelope.to_string() };
            format!(": ping\n\nevent: ping\ndata: 1\n\nid: 7\ndata:{}\n\n", text.replace('\n', "\ndata: "))
        });
        let text = format!("\u{feff}{}", framed.collect::<String>());
        let mut bytes = Bytes::from(if ends_bare { text.trim_end() } else { &text }.replace('\n', line_end));
        let mut at: Vec<_> = splits.map_or((0..bytes.len()).collect(), |splits| splits.iter().map(|split| split.index(bytes.len())).collect());
        at.sort_unstable();
        let mut pieces: Vec<_> = at.into_iter().rev().map(|at| bytes.split_off(at)).collect();
        pieces.push(bytes);

        let answer = body(200, stream::iter(pieces.into_iter().rev().map(Ok))).with("content-type", "text/event-stream; charset=utf-8");
        let fake = Fake::script(card(true), [("SendStreamingMessage", answer)]);
        prop_assert_eq!(on_a_paused_clock(async { fake.client().send("x").await }).unwrap().answer(), chunks.concat());
    }
}
