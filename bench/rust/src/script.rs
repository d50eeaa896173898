//! The verbs of `a2ax mock` that the benchmark uses, for the peers to obey too.

use std::time::Duration;

pub enum Script {
    Echo,
    /// `slow SECONDS`
    Slow(Duration),
    /// `burst COUNT [SIZE [PAUSE_MS]]`
    Burst(Burst),
}

#[derive(Clone, Copy)]
pub struct Burst {
    pub count: u64,
    size: usize,
    pause: Option<Duration>,
}

impl Script {
    pub fn parse(text: &str) -> Self {
        let (verb, rest) = text.split_once(' ').unwrap_or((text, ""));
        let mut numbers = rest.split(' ').map_while(|word| word.parse::<u64>().ok());
        match (verb, numbers.next()) {
            ("slow", Some(seconds)) => Self::Slow(Duration::from_secs(seconds)),
            ("burst", Some(count)) => Self::Burst(Burst {
                count,
                size: numbers.next().unwrap_or(32) as usize,
                pause: numbers.next().map(Duration::from_millis),
            }),
            _ => Self::Echo,
        }
    }
}

impl Burst {
    pub async fn chunk(self, index: u64) -> String {
        match self.pause {
            None => {}
            Some(Duration::ZERO) => tokio::task::yield_now().await,
            Some(pause) => tokio::time::sleep(pause).await,
        }
        format!("{index:08}{}", "x".repeat(self.size.saturating_sub(8)))
    }
}
