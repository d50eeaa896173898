//! gRPC's health check, and the framing of its requests.

use a2ax_proto::{
    ErrorKind, ProtocolError,
    codec::grpc::{self, BadFrame},
};
use axum::{body::Body, response::Response};
use bytes::{Bytes, BytesMut};
use http::request::Parts;
use http_body_util::Limited;

use super::{Refusal, body, reply::Responder};
use crate::{budget::Holder, server::Core};

/// A check needs no credential, and holds only the name of a service.
const MAX_CHECK_BYTES: usize = 1024;

pub(super) async fn health_check(
    core: &Core,
    request: &Parts,
    body: &mut Body,
    responder: &Responder,
) -> Result<Response, Refusal> {
    let mut limited = Body::new(Limited::new(std::mem::take(body), MAX_CHECK_BYTES));
    let (bytes, _reservation) = body::read(core, &Holder::Everyone, &mut limited).await?;
    let is_serving = Box::pin(core.readiness()).await.is_ok();
    let reply = grpc::health::answer(&only_message(request, bytes)?, is_serving)?;
    Ok(responder.success(reply.into()))
}

/// The content of a request's one frame.
pub(super) fn only_message(request: &Parts, mut body: BytesMut) -> Result<Bytes, ProtocolError> {
    let names_compression = request.headers.get("grpc-encoding").is_some_and(|name| name != "identity");
    let (kind, why) = match grpc::take_frame(&mut body, usize::MAX) {
        Ok(Some(frame)) if body.is_empty() => return Ok(frame),
        // The kind whose status is UNIMPLEMENTED, which gRPC prescribes for a compression that a server lacks.
        Err(BadFrame::Compressed) if names_compression => {
            (ErrorKind::MethodNotFound, "this agent takes no compressed gRPC messages; turn compression off")
        }
        Err(BadFrame::Compressed) => (ErrorKind::Internal, "a compressed gRPC message names no grpc-encoding"),
        _ => (ErrorKind::InvalidRequest, "the body is not one gRPC message"),
    };
    Err(ProtocolError::new(kind, why))
}
