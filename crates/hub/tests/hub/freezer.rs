//! A network that stops without closing anything, as when the agent's process is suspended.

use std::sync::{
    Arc,
    atomic::{AtomicBool, AtomicUsize, Ordering},
};

use a2ax_client::{
    ClientBuilder,
    net::{Body, BoxError, Http, SendError},
};
use a2ax_proto::Bytes;
use a2ax_testkit::Harness;
use futures_util::{StreamExt, future::BoxFuture};
use http_body_util::{BodyExt, BodyStream, Empty, StreamBody};
use tokio::sync::watch;

#[derive(Clone)]
pub struct Freezer {
    network: Arc<dyn Http>,
    is_frozen: watch::Sender<bool>,
    /// Whether new requests get 503 while it is frozen, as from a gateway that has seen the agent fail its probes.
    has_gateway: Arc<AtomicBool>,
    requests: Arc<AtomicUsize>,
    bytes: Arc<AtomicUsize>,
}

impl Freezer {
    pub fn around(agent: &Harness) -> (Self, ClientBuilder) {
        let freezer = Self {
            network: agent.http(),
            is_frozen: watch::Sender::new(false),
            has_gateway: Arc::default(),
            requests: Arc::default(),
            bytes: Arc::default(),
        };
        (freezer.clone(), agent.client_builder().http(Arc::new(freezer)))
    }

    pub fn freeze(&self) {
        self.is_frozen.send_replace(true);
    }

    pub fn freeze_behind_a_gateway(&self) {
        self.has_gateway.store(true, Ordering::Relaxed);
        self.freeze();
    }

    pub fn thaw(&self) {
        self.is_frozen.send_replace(false);
    }

    /// The requests that were begun, cards included.
    pub fn requests(&self) -> usize {
        self.requests.load(Ordering::Relaxed)
    }

    /// The bytes of all replies.
    pub fn bytes(&self) -> usize {
        self.bytes.load(Ordering::Relaxed)
    }

    async fn thawed(&self) {
        self.is_frozen.subscribe().wait_for(|is_frozen| !is_frozen).await.unwrap();
    }
}

impl Http for Freezer {
    fn send(&self, request: http::Request<Bytes>) -> BoxFuture<'_, Result<http::Response<Body>, SendError>> {
        Box::pin(async {
            self.requests.fetch_add(1, Ordering::Relaxed);
            if self.has_gateway.load(Ordering::Relaxed) && *self.is_frozen.borrow() {
                let nothing = Empty::new().map_err(BoxError::from).boxed_unsync();
                return Ok(http::Response::builder().status(503).body(nothing).unwrap());
            }
            self.thawed().await;
            let response = self.network.send(request).await?;
            self.thawed().await;
            let freezer = self.clone();
            Ok(response.map(|body| {
                let frames = BodyStream::new(body).then(move |frame| {
                    let freezer = freezer.clone();
                    async move {
                        freezer.thawed().await;
                        let data = frame.as_ref().ok().and_then(|frame| frame.data_ref());
                        freezer.bytes.fetch_add(data.map_or(0, Bytes::len), Ordering::Relaxed);
                        frame
                    }
                });
                BodyExt::boxed_unsync(StreamBody::new(frames))
            }))
        })
    }
}
