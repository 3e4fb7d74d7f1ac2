//! Joins pieces of a loop as the reduction's tree does, so that they can be recorded or compared
//! as one.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::error::{Result, try_copy};
use crate::journal::LoopForm;

/// Joins the later value into the earlier, and says whether it could.
pub type Join<'a> = dyn FnMut(&mut [u8], &[u8]) -> bool + 'a;

#[derive(Default)]
pub struct Joiner {
    /// By first item: the end, and the gathered bytes followed by the joined value.
    nodes: BTreeMap<u64, (u64, Vec<u8>)>,
    bytes: usize,
}

impl Joiner {
    /// A node that cannot be joined is lost, along with its sibling.
    pub fn insert(
        &mut self,
        form: &LoopForm,
        mut items: Range<u64>,
        piece: &[u8],
        join: &mut Join,
    ) -> Result<()> {
        let mut bytes = try_copy(piece)?;
        while let count = items.end - items.start
            && let sibling = items.start ^ count
            && count.is_power_of_two()
            && let Some(mut other) = self.take(&(sibling..sibling.saturating_add(count)))
        {
            if sibling < items.start {
                std::mem::swap(&mut bytes, &mut other);
            }
            let [value, other_value] =
                [&bytes, &other].map(|node| node.len() - form.joined as usize);
            if !join(&mut bytes[value..], &other[other_value..]) {
                return Ok(());
            }
            bytes.try_reserve(other_value)?;
            bytes.splice(value..value, other[..other_value].iter().copied());
            items.start = items.start.min(sibling);
            items.end = items.start + 2 * count;
        }
        self.bytes += bytes.len();
        self.nodes.insert(items.start, (items.end, bytes));
        Ok(())
    }

    pub fn take(&mut self, items: &Range<u64>) -> Option<Vec<u8>> {
        self.nodes.get(&items.start).filter(|(end, _)| *end == items.end)?;
        let (_, bytes) = self.nodes.remove(&items.start)?;
        self.bytes -= bytes.len();
        Some(bytes)
    }

    pub fn pop(&mut self) -> Option<(Range<u64>, Vec<u8>)> {
        let (first, (end, bytes)) = self.nodes.pop_first()?;
        self.bytes -= bytes.len();
        Some((first..end, bytes))
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }
}
