//! `Check` of gRPC's health service, `grpc.health.v1`.
//!
//! Its request and its reply each have one field, numbered 1. So they are the same on the wire as
//! protobuf's wrappers of a string and of a number, which prost reads and writes as those types.

use super::{SERVICE_PATH, put_frame, read_request};
use crate::{ErrorKind, ProtocolError};

/// Where the check is posted.
pub const CHECK_PATH: &str = "/grpc.health.v1.Health/Check";

const SERVING: i32 = 1;
const NOT_SERVING: i32 = 2;

/// The reply's frame, given the content of the request's. An empty name asks about the whole server.
pub fn answer(request: &[u8], is_serving: bool) -> Result<Vec<u8>, ProtocolError> {
    let service: String = read_request(request)?;
    if !service.is_empty() && service != SERVICE_PATH.trim_matches('/') {
        // The kind whose gRPC status is NOT_FOUND.
        return Err(ProtocolError::new(ErrorKind::TaskNotFound, "no such service"));
    }
    let mut reply = Vec::new();
    put_frame(if is_serving { &SERVING } else { &NOT_SERVING }, &mut reply)?;
    Ok(reply)
}
