//! A file of sections, after a header that gives its kind, its parameters and their checksums.

use std::fs::File;
use std::io::ErrorKind;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use memmap2::Mmap;
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use super::files::{self, Unsynced};
use crate::machine::memory::{self, Mapped};
use crate::{Error, Result};

const MAGIC: [u8; 8] = *b"MEMINDEX";
/// Indexes of format 1 and 2 have the same containers.
const VERSION: u64 = 1;
const HEADER_BYTES: usize = size_of::<Header>();
/// With this alignment, a node of the fences never lies across two pages.
const SECTION_ALIGNMENT: usize = 256;
/// Writes of whole, aligned blocks this large let the kernel cache the file on huge pages.
const WRITE_BLOCK: usize = 4 << 20;
pub const PARAMETERS: usize = 11;

pub type Kind = [u8; 8];

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Header {
    magic: [u8; 8],
    version: u64,
    kind: Kind,
    file_bytes: u64,
    parameters: [u64; PARAMETERS],
    sections: [Section; 16],
    checksum: u64,
}

impl Header {
    fn expected_checksum(&self) -> u64 {
        xxh3_64(&bytemuck::bytes_of(self)[..HEADER_BYTES - 8])
    }
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Section {
    offset: u64,
    bytes: u64,
    /// Bits per item, where the items are packed integers.
    pub width: u64,
    pub checksum: u64,
}

pub struct Container {
    path: PathBuf,
    map: Arc<Mmap>,
    header: Header,
}

impl Container {
    /// Checks the header and the file's length, and reads nothing else.
    pub fn open(path: &Path, kind: Kind) -> Result<Self> {
        let damaged = |problem: &str| Err(Error::damaged(path, problem));
        let file = match File::open(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return damaged("it is missing"),
            opened => opened.map_err(Error::io(path))?,
        };
        let map = memory::map(&file).map_err(Error::io(path))?;
        let Some(header) = map.get(..HEADER_BYTES) else {
            return damaged("truncated within its header");
        };
        let header: Header = bytemuck::pod_read_unaligned(header);
        if header.magic != MAGIC || header.checksum != header.expected_checksum() {
            return damaged("its header is damaged, or it is not a memindex file");
        }
        if header.version > VERSION {
            return Err(Error::NewerFormat { path: path.into(), found: header.version });
        }
        if header.kind != kind {
            return damaged("another kind of index file than its name says");
        }
        if header.file_bytes != map.len() as u64 {
            let (found, expected) = (map.len(), header.file_bytes);
            return damaged(&format!("truncated or extended: {found} bytes, not {expected}"));
        }
        Ok(Self { path: path.into(), map, header })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn parameters(&self) -> [u64; PARAMETERS] {
        self.header.parameters
    }

    pub fn section(&self, number: usize) -> Section {
        self.header.sections[number]
    }

    pub fn items<T: Pod>(&self, number: usize) -> Result<Mapped<T>> {
        let Section { offset, bytes, .. } = self.section(number);
        Mapped::new(&self.map, offset as usize..offset.saturating_add(bytes) as usize)
            .ok_or_else(|| self.damaged(format!("section {number} does not fit the file")))
    }

    pub fn whole(&self) -> Mapped<u8> {
        Mapped::new(&self.map, 0..self.map.len()).expect("a mapping holds itself")
    }

    pub fn no_items<T: Pod>(&self) -> Mapped<T> {
        Mapped::new(&self.map, 0..0).expect("a mapping starts on a page")
    }

    pub fn verify_section(&self, number: usize) -> Result<()> {
        let bytes = self.items::<u8>(number)?;
        let _ahead = (bytes.len() > 1 << 16).then(|| bytes.read_in_order());
        if xxh3_64(&bytes) == self.section(number).checksum {
            return Ok(());
        }
        Err(self.damaged(format!("section {number} fails its checksum")))
    }

    /// Read every byte after the header: sections match their checksums, and gaps are zero.
    pub fn verify(&self) -> Result<()> {
        let mut end = HEADER_BYTES;
        let sections = self.header.sections.iter().take_while(|section| section.offset > 0);
        for (number, section) in sections.enumerate() {
            self.verify_section(number)?;
            let gap = self.map.get(end..section.offset as usize).unwrap_or_default();
            if gap.iter().any(|&byte| byte != 0) {
                return Err(
                    self.damaged(format!("the padding before section {number} is not zero"))
                );
            }
            end = (section.offset + section.bytes) as usize;
        }
        Ok(())
    }

    pub fn damaged(&self, problem: impl Into<String>) -> Error {
        Error::damaged(&self.path, problem)
    }
}

/// Writes the header last, so that a file cut short by a crash never opens.
pub struct ContainerWriter {
    path: PathBuf,
    file: File,
    header: Header,
    sections: usize,
    hasher: Xxh3,
    buffer: Vec<u8>,
    flushed: u64,
    durable: bool,
}

impl ContainerWriter {
    /// The file must be new: another process may have an old one mapped.
    pub fn create(path: &Path, kind: Kind) -> Result<Self> {
        Ok(Self {
            path: path.into(),
            file: files::create(path)?,
            header: Header { magic: MAGIC, version: VERSION, kind, ..Header::zeroed() },
            sections: 0,
            hasher: Xxh3::new(),
            buffer: vec![0; HEADER_BYTES],
            flushed: 0,
            durable: true,
        })
    }

    /// For a file that is checked before use and can be made again, so need never reach the disk.
    pub fn scratch(self) -> Self {
        Self { durable: false, ..self }
    }

    pub fn begin_section(&mut self, width: u32) {
        self.buffer.resize(self.buffer.len().next_multiple_of(SECTION_ALIGNMENT), 0);
        self.header.sections[self.sections] = Section {
            offset: self.flushed + self.buffer.len() as u64,
            width: width.into(),
            ..Section::zeroed()
        };
        self.hasher.reset();
    }

    pub fn write(&mut self, mut bytes: &[u8]) -> Result<()> {
        self.header.sections[self.sections].bytes += bytes.len() as u64;
        while !bytes.is_empty() {
            if self.buffer.len() == WRITE_BLOCK {
                self.flush()?;
            }
            let (now, later) = bytes.split_at(bytes.len().min(WRITE_BLOCK - self.buffer.len()));
            self.hasher.update(now);
            self.buffer.extend_from_slice(now);
            bytes = later;
        }
        Ok(())
    }

    /// Returns the section's checksum.
    pub fn end_section(&mut self) -> u64 {
        let checksum = self.hasher.digest();
        self.header.sections[self.sections].checksum = checksum;
        self.sections += 1;
        checksum
    }

    /// Write a whole section, and give its checksum.
    pub fn add_section<T: Pod>(&mut self, items: &[T]) -> Result<u64> {
        self.begin_section(0);
        self.write(bytemuck::cast_slice(items))?;
        Ok(self.end_section())
    }

    fn flush(&mut self) -> Result<()> {
        self.file.write_all_at(&self.buffer, self.flushed).map_err(Error::io(&self.path))?;
        self.flushed += self.buffer.len() as u64;
        self.buffer.clear();
        if self.durable {
            memory::start_writeback(&self.file);
        }
        Ok(())
    }

    pub fn finish(mut self, parameters: &[u64]) -> Result<Unsynced> {
        self.flush()?;
        self.header.file_bytes = self.flushed;
        self.header.parameters[..parameters.len()].copy_from_slice(parameters);
        self.header.checksum = self.header.expected_checksum();
        let header = bytemuck::bytes_of(&self.header);
        self.file.write_all_at(header, 0).map_err(Error::io(&self.path))?;
        Ok(Unsynced::new(self.path, self.file))
    }
}
