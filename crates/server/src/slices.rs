//! Hands a reply to its connection a slice at a time.
//!
//! hyper takes a frame whole. After a large one the connection would count as idle while it is still
//! sending, and a caller who stops reading would pin all of it in memory for as long as they like.

use std::{
    pin::Pin,
    task::{Context, Poll, ready},
    time::Duration,
};

use axum::{BoxError, body::Body};
use bytes::Bytes;
use http_body::{Frame, SizeHint};
use tokio::sync::mpsc;

const SLICE_BYTES: usize = 256 * 1024;

/// A body that is sent in slices, with a guard that it holds until it is dropped or given up.
pub(crate) struct Sliced<T> {
    body: Body,
    /// The slices of a large frame, and how many bytes of it are still to come.
    rest: Option<(mpsc::Receiver<Slice<T>>, usize)>,
    read_timeout: Duration,
    /// Lent to the task that offers a large frame, so that a timeout there drops the guard too.
    guard: Option<T>,
}

enum Slice<T> {
    Bytes(Bytes),
    End(Option<T>),
}

impl<T> Sliced<T> {
    /// The reply is given up if a slice is not taken within `read_timeout`.
    pub fn new(body: Body, read_timeout: Duration, guard: T) -> Self {
        Self { body, rest: None, read_timeout, guard: Some(guard) }
    }
}

/// Offers the slices of a large frame. This runs in a Tokio task of its own, because the connection does
/// not poll a body while its caller does not read, so a timer in the body would never fire.
async fn offer<T>(whole: Bytes, guard: Option<T>, slices: mpsc::Sender<Slice<T>>, read_timeout: Duration) {
    for slice in whole.chunks(SLICE_BYTES) {
        if slices.send_timeout(Slice::Bytes(Bytes::copy_from_slice(slice)), read_timeout).await.is_err() {
            return;
        }
    }
    drop(whole);
    slices.send_timeout(Slice::End(guard), read_timeout).await.ok();
}

impl<T: Send + Unpin + 'static> http_body::Body for Sliced<T> {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        loop {
            if let Some((slices, left)) = &mut self.rest {
                match ready!(slices.poll_recv(cx)).ok_or("the caller stopped reading")? {
                    Slice::Bytes(slice) => {
                        *left -= slice.len();
                        return Poll::Ready(Some(Ok(Frame::data(slice))));
                    }
                    Slice::End(guard) => {
                        self.guard = guard;
                        self.rest = None;
                    }
                }
            }
            let frame = ready!(Pin::new(&mut self.body).poll_frame(cx)).transpose()?;
            let Some(large) = frame.as_ref().and_then(Frame::data_ref).filter(|data| data.len() > SLICE_BYTES) else {
                return Poll::Ready(frame.map(Ok));
            };
            let (sender, slices) = mpsc::channel(1);
            tokio::spawn(offer(large.clone(), self.guard.take(), sender, self.read_timeout));
            self.rest = Some((slices, large.len()));
        }
    }

    fn is_end_stream(&self) -> bool {
        self.rest.as_ref().is_none_or(|(_, left)| *left == 0) && self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        let left = self.rest.as_ref().map_or(0, |(_, left)| *left as u64);
        self.body.size_hint().exact().map_or_else(SizeHint::default, |more| SizeHint::with_exact(left + more))
    }
}

#[cfg(test)]
mod tests {
    use http_body_util::BodyExt;

    use super::*;

    const READ_TIMEOUT: Duration = Duration::from_secs(75);

    #[tokio::test(start_paused = true)]
    async fn a_slow_reader_gets_everything_and_a_stalled_one_holds_nothing() {
        let whole = Bytes::from_iter((0..SLICE_BYTES * 5 + 1).map(|at| (at % 251) as u8));
        let mut slow = Sliced::new(whole.clone().into(), READ_TIMEOUT, ());
        let mut read = Vec::new();
        while let Some(frame) = slow.frame().await {
            read.push(frame.unwrap().into_data().unwrap());
            tokio::time::sleep(READ_TIMEOUT - Duration::from_secs(1)).await;
        }
        assert!(read.len() == 6 && read.concat() == whole);

        for taken in 1..6 {
            let guard = std::sync::Arc::new(());
            let mut stalled = Sliced::new(whole.clone().into(), READ_TIMEOUT, guard.clone());
            for _ in 0..taken {
                stalled.frame().await.unwrap().unwrap();
            }
            assert_eq!(std::sync::Arc::strong_count(&guard), 2);
            tokio::time::sleep(READ_TIMEOUT + Duration::from_secs(1)).await;
            assert!(whole.is_unique() && std::sync::Arc::strong_count(&guard) == 1, "after {taken}");
            assert!(stalled.collect().await.is_err());
        }
    }
}
