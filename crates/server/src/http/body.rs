//! Reads a request's body within the limits of size and time.

use std::time::Duration;

use a2ax_proto::{ErrorKind, ProtocolError};
use axum::body::Body;
use bytes::BytesMut;
use http::{HeaderMap, StatusCode, header};
use http_body::Body as _;
use http_body_util::BodyExt;
use tokio::time::{Instant, timeout};

use super::Refusal;
use crate::{quota::ByteReservation, server::Core};

/// Bodies up to this size do not count toward the total, so that large ones cannot crowd them out.
const SMALL_BYTES: usize = 16 * 1024;
const BYTES_PER_EXTRA_SECOND: usize = 16 * 1024;
const DISCARD_TIME: Duration = Duration::from_secs(5);

pub(super) async fn read(core: &Core, body: &mut Body) -> Result<(BytesMut, Option<ByteReservation>), Refusal> {
    let limits = &core.limits;
    let too_large = || {
        let why = format!("the request passes the limit of {} bytes", limits.request_bytes);
        Err(ProtocolError::new(ErrorKind::TooLarge, why).into())
    };
    if body.size_hint().lower() > limits.request_bytes as u64 {
        return too_large();
    }
    let started = Instant::now();
    let mut bytes = BytesMut::new();
    let mut reservation = None;
    while !body.is_end_stream() {
        let earned = Duration::from_secs((bytes.len() / BYTES_PER_EXTRA_SECOND) as u64);
        let left = limits.body_time.saturating_add(earned).saturating_sub(started.elapsed());
        let data = match timeout(left, body.frame()).await {
            Ok(None) => break,
            Ok(Some(Ok(frame))) => frame.into_data().unwrap_or_default(),
            Ok(Some(Err(_))) => return Err(ProtocolError::new(ErrorKind::InvalidRequest, "the body broke off").into()),
            Err(_) => {
                let why =
                    format!("the body came too slowly: the limit is {:?}, plus a second per 16 KiB", limits.body_time);
                return Err(Refusal::with(StatusCode::REQUEST_TIMEOUT, ErrorKind::InvalidRequest, why));
            }
        };
        match bytes.len() + data.len() {
            length if length > limits.request_bytes => return too_large(),
            length if length > SMALL_BYTES => {
                reservation.get_or_insert_with(|| core.quotas.reserve_request()).grow_to(length, limits)?
            }
            _ => {}
        }
        bytes.extend_from_slice(&data);
    }
    Ok((bytes, reservation))
}

/// Lets a refused caller finish sending, for a while. Closing on unread data resets the connection,
/// and the caller would see that instead of the refusal.
pub(super) fn discard(mut body: Body, headers: &HeaderMap) {
    // A caller who sent `Expect: 100-continue` will send no body now, since hyper has not invited it.
    if !body.is_end_stream() && !headers.contains_key(header::EXPECT) {
        tokio::spawn(timeout(DISCARD_TIME, async move { while let Some(Ok(_)) = body.frame().await {} }));
    }
}
