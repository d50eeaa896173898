//! The text protocol: a program's output is one artifact. It is streamed as text, and becomes a file if
//! it turns out not to be text.

use std::io::{self, Cursor};

use a2ax_proto::Part;
use a2ax_server::{AgentError, ArtifactWriter, Run};
use tokio::{
    fs::File,
    io::{AsyncBufRead, AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncSeekExt, BufReader},
};

use super::MAX_FILE_BYTES;

const READ_BYTES: usize = 64 * 1024;
/// The first bytes and the extensions of the commonest binary outputs, so that a saved one opens.
const SIGNATURES: [(&[u8], &str); 6] = [
    (b"\x89PNG", "png"),
    (b"\xff\xd8\xff", "jpg"),
    (b"GIF8", "gif"),
    (b"%PDF", "pdf"),
    (b"PK\x03\x04", "zip"),
    (b"\x1f\x8b", "gz"),
];

/// Gives the artifact back if it lacks its last chunk.
pub(super) async fn relay(
    mut output: impl AsyncRead + Unpin,
    run: &Run,
    mut artifact: ArtifactWriter,
) -> Result<Option<ArtifactWriter>, AgentError> {
    let mut unsent = Vec::new();
    loop {
        unsent.reserve(READ_BYTES);
        let ended = output.read_buf(&mut unsent).await? == 0;
        match whole_characters(&unsent) {
            Some(_) if ended && unsent.is_empty() => return Ok(Some(artifact)),
            Some(text) if !ended => {
                let length = text.len();
                if length > 0 {
                    artifact.write(text).await?;
                }
                unsent.drain(..length);
            }
            _ => return relay_as_file(output, run, artifact, unsent).await.map(|()| None),
        }
    }
}

/// The text at the start, leaving out a character that the read cut in two. `None` if it is not text.
fn whole_characters(bytes: &[u8]) -> Option<&str> {
    let text = match str::from_utf8(bytes) {
        Err(cut) if cut.error_len().is_none() => str::from_utf8(&bytes[..cut.valid_up_to()]),
        all => all,
    };
    text.ok().filter(|text| !text.contains('\0'))
}

/// Replaces the artifact with all of the output as a file, in as many chunks as that takes.
async fn relay_as_file(
    output: impl AsyncRead + Unpin,
    run: &Run,
    mut artifact: ArtifactWriter,
    unsent: Vec<u8>,
) -> Result<(), AgentError> {
    // What went out as text is the file's beginning. The store has it, so no copy was kept.
    run.flush().await?;
    let task = run.find_task(&run.task().id).await?.ok_or("the task is gone")?.task;
    let mut start = task.artifacts.by_id(artifact.id()).map(|sent| sent.text().into_bytes()).unwrap_or_default();
    drop(task);
    start.extend(unsent);
    let known = SIGNATURES.iter().find(|(signature, _)| start.starts_with(signature));
    let extension = known.map_or("bin", |(_, extension)| *extension);
    let media_type = mime_guess::from_ext(extension).first_or_octet_stream();
    let part = |bytes: Vec<u8>| Part::file(bytes, format!("output.{extension}"), media_type.as_ref());

    artifact.start_over();
    let (start, _) = spool(Cursor::new(start)).await?;
    let mut all = BufReader::with_capacity(READ_BYTES, start.chain(output));
    loop {
        let (mut file, length) = spool((&mut all).take(MAX_FILE_BYTES as u64)).await?;
        let is_last = all.fill_buf().await?.is_empty();
        let room = run.output_room();
        room.add(length).await;
        let mut piece = Vec::with_capacity(length);
        file.read_to_end(&mut piece).await?;
        if is_last {
            return Ok(artifact.finish(part(piece)).await?);
        }
        artifact.write(part(piece)).await?;
    }
}

/// Collects bytes in a temporary file, so that a program that is slow to write them holds no memory meanwhile.
async fn spool(mut bytes: impl AsyncBufRead + Unpin) -> io::Result<(File, usize)> {
    let mut file = File::from_std(tempfile::tempfile()?);
    let length = tokio::io::copy_buf(&mut bytes, &mut file).await?;
    file.rewind().await?;
    Ok((file, length as usize))
}
