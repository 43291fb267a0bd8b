//! What a power loss could undo. Killing a process cannot show that, since the page cache survives.
//!
//! This program has its own `fsync`, `rename` and `unlink`, which the standard library then calls.
//! They keep a model of what is surely on the disk, and check it at each step.

#![cfg(target_os = "linux")]
#![allow(unsafe_code)]

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{CStr, c_char, c_int};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Mutex;

use memindex_core::{Label, Manifest, ShardEntry, ShardWriter, folder};

/// The inode of each name in a folder.
type Names = BTreeMap<String, u64>;

struct Disk {
    /// What each inode held when it was last synced.
    contents: BTreeMap<u64, Vec<u8>>,
    /// What the folder held when it was last synced.
    names: Names,
    faults: Vec<String>,
    commits: usize,
}

static DISK: Mutex<Disk> = Mutex::new(Disk {
    contents: BTreeMap::new(),
    names: Names::new(),
    faults: Vec::new(),
    commits: 0,
});

fn names_in(folder: &Path) -> Names {
    let entries = fs::read_dir(folder).unwrap().map(Result::unwrap);
    entries.map(|e| (e.file_name().into_string().unwrap(), e.metadata().unwrap().ino())).collect()
}

impl Disk {
    fn require_synced(&mut self, path: &Path, before: &str) {
        let (inode, name) = (fs::metadata(path).unwrap().ino(), path.file_name().unwrap());
        if self.contents.get(&inode) != Some(&fs::read(path).unwrap()) {
            self.faults.push(format!("the bytes of {name:?} were not synced before {before}"));
        }
        if self.names.get(name.to_str().unwrap()) != Some(&inode) {
            self.faults.push(format!("the name {name:?} was not synced before {before}"));
        }
    }
}

/// # Safety
/// `path` is a C string.
unsafe fn to_path<'a>(path: *const c_char) -> &'a Path {
    // SAFETY: the caller's promise.
    Path::new(unsafe { CStr::from_ptr(path) }.to_str().unwrap())
}

#[unsafe(no_mangle)]
extern "C" fn fsync(descriptor: c_int) -> c_int {
    let (path, mut disk) = (format!("/proc/self/fd/{descriptor}"), DISK.lock().unwrap());
    match fs::metadata(&path).unwrap() {
        folder if folder.is_dir() => disk.names = names_in(path.as_ref()),
        file => _ = disk.contents.insert(file.ino(), fs::read(&path).unwrap()),
    }
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rename(old: *const c_char, new: *const c_char) -> c_int {
    // SAFETY: both are C strings, as `rename` requires.
    let (draft, path) = unsafe { (to_path(old), to_path(new)) };
    let (folder, mut disk) = (path.parent().unwrap(), DISK.lock().unwrap());
    disk.require_synced(draft, "its rename");
    // SAFETY: as above.
    let status = unsafe { libc::renameat(libc::AT_FDCWD, old, libc::AT_FDCWD, new) };
    if path.ends_with(folder::MANIFEST) {
        disk.commits += 1;
        for name in Manifest::read(folder).unwrap().files() {
            disk.require_synced(&folder.join(name), "the commit");
        }
    }
    status
}

#[unsafe(no_mangle)]
unsafe extern "C" fn unlink(path: *const c_char) -> c_int {
    // SAFETY: it is a C string, as `unlink` requires.
    let manifest = unsafe { to_path(path) }.with_file_name(folder::MANIFEST);
    if manifest.exists() {
        // Or a crash could bring back a manifest that names this file.
        DISK.lock().unwrap().require_synced(&manifest, "a file was deleted");
    }
    // SAFETY: as above.
    unsafe { libc::unlinkat(libc::AT_FDCWD, path, 0) }
}

fn write_shard(path: &Path, first: u32) -> ShardEntry {
    let mut writer = ShardWriter::default();
    writer.begin_document(Label::default()).unwrap();
    writer.extend(&Vec::from_iter(first..first + 100)).unwrap();
    writer.finish(&path.join(folder::fresh_name("shard").unwrap()), 0).unwrap().sync().unwrap()
}

/// When an operation returns, the disk holds just what the folder shows.
fn assert_settled(path: &Path, commits: usize) {
    let manifest = Manifest::read(path).unwrap();
    let expected = BTreeSet::from_iter(manifest.files().chain([folder::MANIFEST.into()]));
    let mut disk = DISK.lock().unwrap();
    expected.iter().for_each(|name| disk.require_synced(&path.join(name), "the end"));
    let found =
        (disk.faults.clone(), BTreeSet::from_iter(disk.names.keys().cloned()), disk.commits);
    drop(disk);
    assert_eq!(found, (Vec::new(), expected, commits));
}

#[test]
fn files_and_names_reach_the_disk_before_anything_depends_on_them() {
    let temporary = tempfile::tempdir().unwrap();
    let path = temporary.path();
    let shards = vec![write_shard(path, 0), write_shard(path, 7)];
    let records = [("inputs".into(), folder::store(path, "inputs", b"[]").unwrap())].into();
    let mut manifest = Manifest { shards, records, ..Manifest::default() }.commit(path, 1).unwrap();
    assert_settled(path, 1);

    manifest.shards[0] = write_shard(path, 20);
    let manifest = manifest.commit(path, 1).unwrap();
    assert_settled(path, 2);

    let shard = &manifest.shards[1];
    assert_eq!(&shard.repair(path, &[format!("{}.fences", shard.name)]).unwrap(), shard);
    assert_settled(path, 2);

    manifest.write(path).unwrap();
    assert_settled(path, 3);
}
