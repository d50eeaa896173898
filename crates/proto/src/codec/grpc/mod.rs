//! gRPC: frames, statuses, and the official protobuf messages of `a2a-pb`.

mod calls;
pub mod health;
mod metered;
mod model;
mod status;
mod value;

use bytes::{Buf, Bytes, BytesMut};
pub use calls::decode_request;
pub(super) use calls::{decode_card, decode_event, decode_response, encode_event, encode_request, encode_response};
pub use status::{decode_status, encode_status};

use self::metered::Metered;
use super::Malformed;
use crate::{ErrorKind, Operation, ProtocolError};

/// The `Content-Type` of requests and replies.
pub const CONTENT_TYPE: &str = "application/grpc";

const SERVICE_PATH: &str = "/lf.a2a.v1.A2AService/";
const HEADER_BYTES: usize = 5;
const MAX_REQUEST_VALUES: usize = 250_000;
/// How many reads of the buffer one value is allowed. A number in a list takes this many.
const READS_PER_VALUE: usize = 4;

/// The operation that a request's path names.
pub fn operation_at(path: &str) -> Option<Operation> {
    let (operation, version) = Operation::from_rpc_method(path.strip_prefix(SERVICE_PATH)?)?;
    version.features().has_grpc.then_some(operation)
}

/// Why the next frame will not be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum BadFrame {
    /// It announces more bytes than the limit.
    #[error("a gRPC message over the size limit")]
    TooLarge,
    /// a2ax offers no compression, so no peer may use any.
    #[error("a compressed gRPC message")]
    Compressed,
}

/// Takes the content of the first frame out of `buffer`, once all of it is there.
pub fn take_frame(buffer: &mut BytesMut, max_bytes: usize) -> Result<Option<Bytes>, BadFrame> {
    let Some([compressed, length @ ..]) = buffer.first_chunk::<HEADER_BYTES>().copied() else { return Ok(None) };
    let length = u32::from_be_bytes(length) as usize;
    if compressed != 0 {
        return Err(BadFrame::Compressed);
    }
    if length > max_bytes {
        return Err(BadFrame::TooLarge);
    }
    if buffer.len() - HEADER_BYTES < length {
        return Ok(None);
    }
    buffer.advance(HEADER_BYTES);
    Ok(Some(buffer.split_to(length).freeze()))
}

fn put_frame(message: &impl prost::Message, out: &mut Vec<u8>) -> Result<(), ProtocolError> {
    let too_large = || ProtocolError::new(ErrorKind::TooLarge, "a gRPC message cannot pass 4 GiB");
    let length = u32::try_from(message.encoded_len()).map_err(|_| too_large())?;
    out.reserve(HEADER_BYTES + length as usize);
    out.push(0);
    out.extend(length.to_be_bytes());
    message.encode(out).map_err(|_| too_large())
}

fn read_request<M: prost::Message + Default>(bytes: &[u8]) -> Result<M, ProtocolError> {
    read(bytes, MAX_REQUEST_VALUES)?.ok_or_else(|| {
        let why =
            format!("the request passes gRPC's limit of about {MAX_REQUEST_VALUES} values; send it as JSON or a file");
        ProtocolError::new(ErrorKind::TooLarge, why)
    })
}

fn read_reply<M: prost::Message + Default>(bytes: &[u8], max_values: usize) -> Result<M, Malformed> {
    read(bytes, max_values)?.ok_or_else(|| {
        Malformed::Shape(format!("it passes gRPC's limit of about {max_values} values; ask for it as JSON"))
    })
}

/// `None` if the message has too many values.
fn read<M: prost::Message + Default>(bytes: &[u8], max_values: usize) -> Result<Option<M>, Malformed> {
    let mut metered = Metered { bytes, reads_left: max_values.saturating_mul(READS_PER_VALUE) };
    let message = M::decode(&mut metered);
    if metered.reads_left == 0 {
        return Ok(None);
    }
    message.map(Some).map_err(|error| {
        // prost lists every field on the way down; the cause comes last.
        let text = error.to_string();
        Malformed::Syntax(format!("not a valid protobuf message: {}", text.rsplit(": ").next().unwrap_or_default()))
    })
}
