//! Checks a router against the texts that it was made from.

use std::path::Path;

use super::minimizers::pieces;
use super::table::{KIND, Router};
use crate::Result;
use crate::machine::pager::Pager;
use crate::machine::parallel;
use crate::shard::text::Text;
use crate::storage::container::Container;
use crate::units::SEPARATOR;

/// Windows that are looked up at a time.
const PIECE: usize = 1 << 16;

/// Check a router's checksums, and that it names each of these shards for all of its windows.
pub fn verify_router(path: &Path, stems: &[impl AsRef<Path>], threads: usize) -> Result<()> {
    Container::open(path, KIND)?.verify()?;
    let texts =
        stems.iter().map(|stem| Text::open_unchecked(stem.as_ref())).collect::<Result<Vec<_>>>()?;
    let Some(router) = Router::open(path, &texts.iter().collect::<Vec<_>>())? else {
        return Ok(());
    };
    let coldness = Default::default();
    for (text, shard) in texts.iter().zip(0..) {
        let _ahead = text.units.read_in_order();
        let pieces: Vec<_> = pieces(text.units.all(), PIECE, router.scheme.window).collect();
        parallel::map(threads, pieces.into_iter(), |piece| {
            if has_all_windows(&router, shard, piece, &mut Pager::new(&coldness, &|| false))? {
                return Ok(());
            }
            Err(router.file.damaged(format!("it lacks entries of {}", text.file.path().display())))
        })?;
    }
    Ok(())
}

fn has_all_windows(router: &Router, shard: u32, units: &[u16], pager: &mut Pager) -> Result<bool> {
    let (mut start, mut windows) = (0, 0);
    let documents = units.split(|&unit| unit == SEPARATOR).map(|document| {
        windows += (document.len() + 1).saturating_sub(router.scheme.window);
        start += document.len() + 1;
        (0, start - document.len() - 1..start - 1)
    });
    let mut hits = router.hits(units, documents, pager)?;
    hits.retain(|hit| router.shards_in(hit.holders).any(|holder| holder == shard));
    hits.dedup_by(|next, kept| next.windows == kept.windows);
    Ok(hits.iter().map(|hit| hit.windows.len()).sum::<usize>() == windows)
}
