//! What one shard adds to a router: the sorted hashes of its minimizers, in a scratch file.

use std::path::Path;

use super::minimizers::{Minimizers, Scheme};
use crate::Result;
use crate::machine::memory::Mapped;
use crate::shard::text::Text;
use crate::storage::container::{Container, ContainerWriter, Kind};
use crate::storage::files::{remove_if_present, with_suffix};

const KIND: Kind = *b"keys    ";

/// The keys from the shard's key file, which is written first unless a sound one is there.
pub(super) fn load(stem: &Path, text: &Text, scheme: Scheme) -> Result<Mapped<u64>> {
    let path = with_suffix(stem, &format!(".keys{}", scheme.window));
    let parameters = [text.identity(), super::table::PLAIN_LAYOUT, scheme.k as u64];
    if let Ok(file) = Container::open(&path, KIND)
        && file.parameters().starts_with(&parameters)
        && file.verify().is_ok()
    {
        return file.items(0);
    }
    // Keys of damaged text would hide matches even after the text was restored.
    text.verify()?;
    let _ahead = text.units.read_in_order();
    let (mut hashes, mut minimizers) = (Vec::new(), Minimizers::new(scheme));
    for document in text.documents() {
        minimizers.for_each(document, |stretch| hashes.push(stretch.hash));
    }
    text.confirm()?;
    hashes.sort_unstable();
    hashes.dedup();
    remove_if_present(&path)?;
    let mut file = ContainerWriter::create(&path, KIND)?.scratch();
    file.add_section(&hashes)?;
    file.finish(&parameters)?;
    Container::open(&path, KIND)?.items(0)
}
