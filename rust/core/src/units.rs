//! Token ids as 16-bit units, in the manner of UTF-16.
//!
//! A small id is one unit; a wide one is a lead and a trail, from disjoint ranges. So no match can
//! start inside a token, and sequences of units sort as the ids do. Trails and separators are the
//! highest values, so the suffixes that start with them sort last and can be cut off.

use multiversion::multiversion;

pub const FIRST_WIDE_ID: u32 = FIRST_LEAD as u32;
pub const MAX_ID: u32 = FIRST_WIDE_ID + (((FIRST_TRAIL - FIRST_LEAD) as u32) << TRAIL_BITS) - 1;

const FIRST_LEAD: u16 = 0xF000;
const FIRST_TRAIL: u16 = 0xF800;
const TRAIL_BITS: u32 = 10;
const TRAIL_MASK: u16 = (1 << TRAIL_BITS) - 1;
/// No token has this unit or a higher one.
pub(crate) const FIRST_UNUSED: u16 = FIRST_TRAIL + (1 << TRAIL_BITS);
/// Stands for a query id past `MAX_ID`. No corpus holds it.
pub(crate) const UNKNOWN: u16 = 0xFFFE;
/// Ends every document. No query holds it.
pub(crate) const SEPARATOR: u16 = 0xFFFF;

pub(crate) fn is_lead(unit: u16) -> bool {
    (FIRST_LEAD..FIRST_TRAIL).contains(&unit)
}

pub(crate) fn is_trail(unit: u16) -> bool {
    unit & !TRAIL_MASK == FIRST_TRAIL
}

/// Whether a stored unit begins a token.
pub(crate) fn starts_token(unit: u16) -> bool {
    unit < FIRST_TRAIL
}

#[multiversion(targets("x86_64+avx2"))]
pub(crate) fn count_tokens(units: &[u16]) -> usize {
    let count = |block: &[u16]| block.iter().map(|&u| u16::from(starts_token(u))).sum::<u16>();
    units.chunks(1 << 15).map(|block| usize::from(count(block))).sum()
}

#[multiversion(targets("x86_64+avx2"))]
pub(crate) fn encode<T: Copy + Into<u32>>(ids: &[T], units: &mut Vec<u16>) {
    for block in ids.chunks(256) {
        if block.iter().fold(0, |most: u32, &id| most.max(id.into())) < FIRST_WIDE_ID {
            units.extend(block.iter().map(|&id| id.into() as u16));
            continue;
        }
        // Without branches, since wide ids come unpredictably.
        let (mut spelled, mut len) = ([0; 513], 0);
        for &id in block {
            let id = id.into();
            let rest = id.wrapping_sub(FIRST_WIDE_ID);
            let first = if id < FIRST_WIDE_ID { id } else { FIRST_WIDE_ID + (rest >> TRAIL_BITS) };
            spelled[len] = if id > MAX_ID { UNKNOWN } else { first as u16 };
            spelled[len + 1] = FIRST_TRAIL | (rest as u16 & TRAIL_MASK);
            len += 1 + usize::from((FIRST_WIDE_ID..=MAX_ID).contains(&id));
        }
        units.extend_from_slice(&spelled[..len]);
    }
}

/// The token that starts at `position`, if one does.
pub(crate) fn token_at(units: &[u16], position: usize) -> Option<u32> {
    let first = *units.get(position)?;
    if is_lead(first) {
        let low = u32::from(units.get(position + 1)? & TRAIL_MASK);
        Some(FIRST_WIDE_ID + (u32::from(first - FIRST_LEAD) << TRAIL_BITS | low))
    } else {
        starts_token(first).then_some(first.into())
    }
}

/// The tokens of `units`, without separators.
#[cfg(test)]
pub(crate) fn decode(units: &[u16]) -> impl Iterator<Item = u32> {
    (0..units.len()).filter_map(|position| token_at(units, position))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spell(ids: &[u32]) -> Vec<u16> {
        let mut units = Vec::new();
        encode(ids, &mut units);
        units
    }

    #[test]
    fn every_id_round_trips_and_keeps_its_order() {
        let ids: Vec<u32> = (0..=MAX_ID).collect();
        let units = spell(&ids);
        assert!(decode(&units).eq(ids.iter().copied()));
        assert_eq!(count_tokens(&units), ids.len());
        let wide = units[FIRST_WIDE_ID as usize..].chunks(2);
        assert!(wide.is_sorted_by(|a, b| a < b));
        assert!(!units.contains(&UNKNOWN) && !units.contains(&SEPARATOR));
    }

    #[test]
    fn ids_out_of_range_are_unknown() {
        assert_eq!(spell(&[MAX_ID + 1, 7, u32::MAX]), [UNKNOWN, 7, UNKNOWN]);
    }
}
