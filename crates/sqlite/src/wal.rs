//! Reads a write-ahead log without replaying it, as <https://www.sqlite.org/fileformat2.html#walformat> describes it.

use std::{
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

const LITTLE_ENDIAN_MAGIC: u32 = 0x377f_0682;
const BIG_ENDIAN_MAGIC: u32 = 0x377f_0683;
const HEADER_BYTES: usize = 32;
const FRAME_HEADER_BYTES: usize = 24;

/// The file whose name is that of `database` with `suffix` after it, such as `-wal`.
pub fn beside(database: &Path, suffix: &str) -> PathBuf {
    let mut path = database.as_os_str().to_owned();
    path.push(suffix);
    path.into()
}

/// The valid frames of a log, in order.
pub(crate) struct Frames {
    file: File,
    read_word: fn([u8; 4]) -> u32,
    salts: [u32; 2],
    /// Each frame's checksum goes on from the one before it.
    checksum: [u32; 2],
    frame: Vec<u8>,
}

impl Frames {
    /// `None` if there is no log, or one that SQLite would ignore.
    pub fn open(path: &Path) -> io::Result<Option<Self>> {
        let mut file = match File::open(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            opened => opened?,
        };
        let mut header = [0; HEADER_BYTES];
        if !read_whole(&mut file, &mut header)? {
            return Ok(None);
        }
        let read_word = match number_at(&header, 0) {
            LITTLE_ENDIAN_MAGIC => u32::from_le_bytes,
            BIG_ENDIAN_MAGIC => u32::from_be_bytes,
            _ => return Ok(None),
        };
        let page_size = number_at(&header, 8) as usize;
        let checksum = add_to_checksum([0, 0], &header[..24], read_word);
        if checksum != pair_at(&header, 24) || !(512..=65_536).contains(&page_size) {
            return Ok(None);
        }
        let frame = vec![0; FRAME_HEADER_BYTES + page_size];
        Ok(Some(Self { file, read_word, salts: pair_at(&header, 16), checksum, frame }))
    }

    /// The next page, with its number. A torn frame ends the log, and so does one left from its last use.
    pub fn next(&mut self) -> io::Result<Option<(u32, &[u8])>> {
        if !read_whole(&mut self.file, &mut self.frame)? {
            return Ok(None);
        }
        let (header, page) = self.frame.split_at(FRAME_HEADER_BYTES);
        self.checksum = add_to_checksum(self.checksum, &header[..8], self.read_word);
        self.checksum = add_to_checksum(self.checksum, page, self.read_word);
        let is_valid = pair_at(header, 8) == self.salts && pair_at(header, 16) == self.checksum;
        Ok(if is_valid { Some((number_at(header, 0), page)) } else { None })
    }
}

/// False if the file ends first.
fn read_whole(file: &mut File, buffer: &mut [u8]) -> io::Result<bool> {
    match file.read_exact(buffer) {
        Ok(()) => Ok(true),
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(false),
        Err(error) => Err(error),
    }
}

fn add_to_checksum([mut first, mut second]: [u32; 2], bytes: &[u8], read_word: fn([u8; 4]) -> u32) -> [u32; 2] {
    let (words, _) = bytes.as_chunks::<4>();
    for [one, other] in words.as_chunks::<2>().0 {
        first = first.wrapping_add(read_word(*one)).wrapping_add(second);
        second = second.wrapping_add(read_word(*other)).wrapping_add(first);
    }
    [first, second]
}

/// The big-endian number at an offset.
pub(crate) fn number_at(bytes: &[u8], offset: usize) -> u32 {
    let word = bytes.get(offset..).and_then(<[u8]>::first_chunk);
    word.copied().map_or(0, u32::from_be_bytes)
}

fn pair_at(bytes: &[u8], offset: usize) -> [u32; 2] {
    [number_at(bytes, offset), number_at(bytes, offset + 4)]
}
