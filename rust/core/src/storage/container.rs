//! A file of sections, after a header that gives its kind, its parameters and their checksums.

use std::fs::{self, File, Metadata};
use std::io::ErrorKind;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use super::files::{self, Unsynced};
use super::pages::{self, Checked, Pages};
use crate::machine::memory::{self, Mapped, Mapping};
use crate::machine::pager::PAGE;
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

/// The checksum of each page of a file, and that of its header, which tells whose they are.
pub struct PageChecksums {
    pub header: u64,
    pub pages: Vec<u32>,
}

pub struct Container {
    path: PathBuf,
    map: Arc<Mapping>,
    header: Header,
    pages: Arc<Pages>,
    /// As it was when the file was opened.
    status: Metadata,
}

impl Container {
    /// Checks the header and the file's length, and reads nothing else.
    pub fn open(path: &Path, kind: Kind) -> Result<Self> {
        let damaged = |problem: &str| Err(Error::damaged(path, problem));
        let file = match File::open(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return damaged("it is missing"),
            opened => opened.map_err(Error::io(path))?,
        };
        let status = file.metadata().map_err(Error::io(path))?;
        let map = Mapping::new(&file).map_err(Error::io(path))?;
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
        let pages = Arc::new(Pages::new(whole(&map), None));
        Ok(Self { path: path.into(), map, header, pages, status })
    }

    /// Sections that `checked` gives from now on are checked against these, page by page.
    pub fn check_pages_with(&mut self, checksums: Mapped<u32>) {
        self.pages = Arc::new(Pages::new(self.whole(), Some(checksums)));
    }

    pub fn header_checksum(&self) -> u64 {
        self.header.checksum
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

    /// A section that queries rely on. Call `confirm` after reading it.
    pub fn checked<T: Pod>(&self, number: usize) -> Result<Checked<T>> {
        Ok(Checked::new(self.items(number)?, self.pages.clone()))
    }

    /// A section that the caller checks in some other way.
    pub fn items<T: Pod>(&self, number: usize) -> Result<Mapped<T>> {
        let Section { offset, bytes, .. } = self.section(number);
        Mapped::new(&self.map, offset as usize..offset.saturating_add(bytes) as usize)
            .ok_or_else(|| self.damaged(format!("section {number} does not fit the file")))
    }

    pub fn whole(&self) -> Mapped<u8> {
        whole(&self.map)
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

    /// Read the whole file, as it is now.
    pub fn page_checksums(&self) -> PageChecksums {
        let _ahead = self.whole().read_in_order();
        PageChecksums {
            header: self.header.checksum,
            pages: pages::checksums(&self.map, 0).collect(),
        }
    }

    /// Fails if what has been read from the file may be wrong.
    pub fn confirm(&self) -> Result<()> {
        self.confirm_unchanged().and(self.confirm_readable()).and(self.confirm_pages(0))
    }

    /// Fails if a read has ever faulted. It makes no system call.
    pub fn confirm_readable(&self) -> Result<()> {
        if self.map.has_faulted() {
            return Err(self.damaged("it was truncated, deleted or lost while it was open"));
        }
        Ok(())
    }

    /// Fails if a bad page has been read since `ALARMS` had this value.
    pub fn confirm_pages(&self, alarms: usize) -> Result<()> {
        let bad = |page| Err(self.damaged(format!("page {page} fails its checksum")));
        self.pages.bad_since(alarms).map_or(Ok(()), bad)
    }

    /// Fails if the file has been written to since it was opened.
    pub fn confirm_unchanged(&self) -> Result<()> {
        // If the name is gone or is another file's, as after a commit, the mapping is as it was.
        let Ok(now) = fs::metadata(&self.path) else { return Ok(()) };
        let identity = |status: &Metadata| (status.dev(), status.ino());
        let version = |status: &Metadata| (status.len(), status.mtime(), status.mtime_nsec());
        if identity(&now) == identity(&self.status) && version(&now) != version(&self.status) {
            return Err(self.damaged("it was changed while it was open"));
        }
        Ok(())
    }

    pub fn damaged(&self, problem: impl Into<String>) -> Error {
        Error::damaged(&self.path, problem)
    }
}

fn whole(map: &Arc<Mapping>) -> Mapped<u8> {
    Mapped::new(map, 0..map.len()).expect("a mapping holds itself")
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
    /// If they are wanted: the checksums so far, and the first page, whose header is written last.
    pages: Option<(Vec<u32>, Vec<u8>)>,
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
            pages: None,
        })
    }

    /// For a file that is checked before use and can be made again, so need never reach the disk.
    pub fn scratch(self) -> Self {
        Self { durable: false, ..self }
    }

    /// Compute each page's checksum as it is written, for `finish_with_checksums`.
    pub fn with_checksums(self) -> Self {
        Self { pages: Some(Default::default()), ..self }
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

    /// Write a whole section, in as many parts as `fill` likes.
    pub fn add_section_with(&mut self, fill: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.begin_section(0);
        fill(self).map(|()| _ = self.end_section())
    }

    fn flush(&mut self) -> Result<()> {
        self.file.write_all_at(&self.buffer, self.flushed).map_err(Error::io(&self.path))?;
        if let Some((checksums, first_page)) = &mut self.pages {
            if checksums.is_empty() {
                first_page.extend(self.buffer.iter().take(PAGE));
            }
            checksums.extend(pages::checksums(&self.buffer, checksums.len()));
        }
        self.flushed += self.buffer.len() as u64;
        self.buffer.clear();
        if self.durable {
            memory::start_writeback(&self.file);
        }
        Ok(())
    }

    pub fn finish(mut self, parameters: &[u64]) -> Result<Unsynced> {
        self.write_header(parameters)?;
        Ok(Unsynced::new(self.path, self.file))
    }

    pub fn finish_with_checksums(
        mut self,
        parameters: &[u64],
    ) -> Result<(Unsynced, PageChecksums)> {
        self.write_header(parameters)?;
        let (mut pages, mut first_page) = self.pages.expect("`with_checksums` was called");
        first_page[..HEADER_BYTES].copy_from_slice(bytemuck::bytes_of(&self.header));
        pages.splice(..1, pages::checksums(&first_page, 0));
        Ok((
            Unsynced::new(self.path, self.file),
            PageChecksums { header: self.header.checksum, pages },
        ))
    }

    fn write_header(&mut self, parameters: &[u64]) -> Result<()> {
        self.flush()?;
        self.header.file_bytes = self.flushed;
        self.header.parameters[..parameters.len()].copy_from_slice(parameters);
        self.header.checksum = self.header.expected_checksum();
        let header = bytemuck::bytes_of(&self.header);
        self.file.write_all_at(header, 0).map_err(Error::io(&self.path))
    }
}
