//! A write-ahead log gives exactly the frames that come before its first damaged byte.

#[allow(dead_code, reason = "the reader is private to its crate, so its module is compiled in here")]
#[path = "../../../crates/sqlite/src/wal.rs"]
mod reader;

use std::{fs, sync::LazyLock};

use reader::Frames;
use tempfile::NamedTempFile;

const HEADER_BYTES: usize = 32;
const FRAME_HEADER_BYTES: usize = 24;
const PAGE_BYTES: usize = 512;
const FRAME_BYTES: usize = FRAME_HEADER_BYTES + PAGE_BYTES;

static FILE: LazyLock<NamedTempFile> = LazyLock::new(|| NamedTempFile::new().expect("a file"));

fn pages_in(log: &[u8]) -> Vec<Vec<u8>> {
    fs::write(FILE.path(), log).expect("room for the log");
    let mut pages = Vec::new();
    let Some(mut frames) = Frames::open(FILE.path()).expect("a damaged log is no error") else { return pages };
    while let Some((_, page)) = frames.next().expect("a damaged frame is no error") {
        pages.push(page.to_vec());
    }
    pages
}

/// Gives the bytes a valid header, salts and checksums, on which a fuzzer would never hit.
fn sealed(bytes: &[u8], is_big_endian: bool) -> Vec<u8> {
    let read_word = if is_big_endian { u32::from_be_bytes } else { u32::from_le_bytes };
    let mut sums = [0_u32; 2];
    let mut sum_up = |bytes: &[u8]| {
        for (at, word) in bytes.as_chunks().0.iter().enumerate() {
            sums[at % 2] = sums[0].wrapping_add(sums[1]).wrapping_add(read_word(*word));
        }
        sums.map(u32::to_be_bytes).concat()
    };
    let mut log = bytes.to_vec();
    let (header, frames) = log.split_at_mut(HEADER_BYTES);
    header[..4].copy_from_slice(&(0x377f_0682 + u32::from(is_big_endian)).to_be_bytes());
    header[8..12].copy_from_slice(&(PAGE_BYTES as u32).to_be_bytes());
    let checksum = sum_up(&header[..24]);
    header[24..].copy_from_slice(&checksum);
    for frame in frames.chunks_exact_mut(FRAME_BYTES) {
        frame[8..16].copy_from_slice(&header[16..24]);
        sum_up(&frame[..8]);
        let checksum = sum_up(&frame[FRAME_HEADER_BYTES..]);
        frame[16..24].copy_from_slice(&checksum);
    }
    log
}

pub fn check(bytes: &[u8]) {
    pages_in(bytes);
    if bytes.len() < HEADER_BYTES {
        return;
    }
    // The bytes that sealing overwrites choose the byte order, and where the damage is.
    let mut log = sealed(bytes, bytes[3] % 2 == 1);
    let frames = log[HEADER_BYTES..].chunks_exact(FRAME_BYTES);
    let pages = Vec::from_iter(frames.map(|frame| frame[FRAME_HEADER_BYTES..].to_vec()));
    assert_eq!(pages_in(&log), pages);

    let damaged = usize::from(u16::from_be_bytes([bytes[24], bytes[25]])) % log.len();
    log[damaged] ^= bytes[26].max(1);
    assert_eq!(pages_in(&log), pages[..damaged.saturating_sub(HEADER_BYTES) / FRAME_BYTES]);
}
