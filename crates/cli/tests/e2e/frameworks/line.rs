//! A relay that drops its connections when told to, and passes later ones through.
//!
//! `crate::proxy` cuts after a number of events. Here the cut must fall while the model waits, and each framework
//! takes its own number of events to get there.

use std::io;

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    sync::watch,
    task::JoinSet,
};

use crate::support::HUNG;

pub struct Line {
    pub address: String,
    /// All that the agent has sent, on any connection.
    heard: watch::Sender<String>,
    /// Each open connection holds a receiver.
    cut: watch::Sender<()>,
    /// A connection drops in place of passing this text on.
    fatal: watch::Sender<Option<&'static str>>,
    _accepting: JoinSet<io::Result<()>>,
}

impl Line {
    pub async fn to(port: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let heard = watch::Sender::new(String::new());
        let record = heard.clone();
        let cut = watch::Sender::new(());
        let cuts = cut.clone();
        let fatal = watch::Sender::new(None);
        let fatal_text = fatal.subscribe();
        let mut accepting = JoinSet::new();
        accepting.spawn(async move {
            let mut connections = JoinSet::new();
            loop {
                let (caller, _) = listener.accept().await?;
                let agent = TcpStream::connect(("127.0.0.1", port)).await?;
                connections.spawn(relay(caller, agent, record.clone(), cuts.subscribe(), fatal_text.clone()));
            }
        });
        Self { address, heard, cut, fatal, _accepting: accepting }
    }

    pub fn forget(&self) {
        self.heard.send_modify(String::clear);
    }

    /// Waits until the agent has sent this text to its caller, since the line last forgot.
    pub async fn carried(&self, text: &str) {
        let mut heard = self.heard.subscribe();
        let waited = tokio::time::timeout(HUNG, heard.wait_for(|heard| heard.contains(text))).await.is_ok();
        assert!(waited, "no {text:?} in what the agent sent: {}", *self.heard.borrow());
    }

    /// From now on, drops each connection just before it would carry this text to the caller.
    pub fn cut_before(&self, text: &'static str) {
        self.fatal.send_replace(Some(text));
    }

    pub fn cut(&self) {
        self.cut.send(()).expect("there was no connection to cut");
    }
}

async fn relay(
    mut caller: TcpStream,
    mut agent: TcpStream,
    record: watch::Sender<String>,
    mut cut: watch::Receiver<()>,
    fatal: watch::Receiver<Option<&'static str>>,
) -> io::Result<()> {
    let (mut from_caller, mut to_caller) = caller.split();
    let (mut from_agent, mut to_agent) = agent.split();
    let replying = async {
        let mut buffer = vec![0; 64 * 1024];
        loop {
            let length = from_agent.read(&mut buffer).await?;
            let text = String::from_utf8_lossy(&buffer[..length]);
            if length == 0 || fatal.borrow().is_some_and(|fatal| text.contains(fatal)) {
                return Ok(());
            }
            to_caller.write_all(&buffer[..length]).await?;
            record.send_modify(|heard| heard.push_str(&text));
        }
    };
    tokio::select! {
        // Nothing that the model says after the cut may slip through.
        biased;
        _ = cut.changed() => Ok(()),
        result = replying => result,
        result = tokio::io::copy(&mut from_caller, &mut to_agent) => result.map(drop),
    }
}
