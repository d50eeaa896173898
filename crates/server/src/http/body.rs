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
use crate::{
    budget::{Holder, Reservation},
    quota::{BRIEF_WAIT, SMALL_INPUT_BYTES, no_room, rate_limited},
    server::Core,
};

/// A body up to this size, such as a long prompt, does not wait behind its caller's uploads.
const MODEST_BYTES: usize = 1 << 20;
const BYTES_PER_EXTRA_SECOND: usize = 16 * 1024;
const DISCARD_TIME: Duration = Duration::from_secs(5);

pub(super) async fn read(core: &Core, holder: &Holder, body: &mut Body) -> Result<(BytesMut, Reservation), Refusal> {
    let limits = &core.limits;
    let too_large = || {
        let why = format!("the request passes the limit of {} bytes", limits.request_bytes);
        Err(ProtocolError::new(ErrorKind::TooLarge, why).into())
    };
    if body.size_hint().lower() > limits.request_bytes as u64 {
        return too_large();
    }
    let declared = body.size_hint().lower() as usize;
    let mut started = Instant::now();
    let mut bytes = BytesMut::new();
    let mut reservation = Reservation::default();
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
        let length = bytes.len() + data.len();
        if length > limits.request_bytes {
            return too_large();
        }
        if length > SMALL_INPUT_BYTES.max(reservation.amount()) {
            let asked = Instant::now();
            Box::pin(grow(core, holder, &mut reservation, length.max(declared))).await?;
            // The wait is not the caller's slowness.
            started += asked.elapsed();
            bytes.reserve(reservation.amount() - bytes.len());
        }
        bytes.extend_from_slice(&data);
    }
    Ok((bytes, reservation))
}

/// A body waits only while it holds little. Several that each held a large part would wait for each other.
async fn grow(core: &Core, holder: &Holder, reservation: &mut Reservation, bytes: usize) -> Result<(), ProtocolError> {
    let budget = &core.quotas.requests;
    let is_modest = bytes <= MODEST_BYTES;
    if reservation.amount() == 0 && is_modest {
        let second_share = Holder::Modest(holder.clone().into());
        *reservation = budget.reserve(&second_share, bytes, BRIEF_WAIT).await.unwrap_or_default();
    } else if reservation.amount() <= MODEST_BYTES && !is_modest {
        *reservation = Reservation::default();
        *reservation = budget.reserve(holder, bytes, BRIEF_WAIT).await.unwrap_or_default();
    }
    if reservation.try_grow_to(bytes) { Ok(()) } else { Err(rate_limited(no_room(budget, "bytes in requests"))) }
}

/// Lets a refused caller finish sending, for a while. Closing on unread data resets the connection,
/// and the caller would see that instead of the refusal.
pub(crate) fn discard(mut body: Body, headers: &HeaderMap) {
    // A caller who sent `Expect: 100-continue` will send no body now, since hyper has not invited it.
    if !body.is_end_stream() && !headers.contains_key(header::EXPECT) {
        tokio::spawn(timeout(DISCARD_TIME, async move { while let Some(Ok(_)) = body.frame().await {} }));
    }
}
