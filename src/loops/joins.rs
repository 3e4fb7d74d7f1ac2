//! Combines the blocks of a reduction in one fixed tree, whatever order they come in.
//!
//! A node covers 2^k blocks from a multiple of 2^k, and is its two halves combined. What remains
//! at the right edge is combined from the right.

use std::collections::BTreeMap;

/// `into` is the earlier of the two.
pub type Combine<'a> = dyn FnMut(&mut [u8], &[u8]) + 'a;

pub struct Node {
    pub first: u64,
    pub count: u64,
    pub value: Vec<u8>,
}

#[derive(Default)]
pub struct Joins {
    nodes: BTreeMap<u64, Node>,
    /// Saves an allocation for each block.
    spare: Vec<Vec<u8>>,
}

impl Joins {
    const MOST_SPARE: usize = 8;

    pub fn buffer(&mut self) -> Vec<u8> {
        self.spare.pop().unwrap_or_default()
    }

    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    pub fn insert(&mut self, mut node: Node, combine: &mut Combine) {
        let sibling_of = |node: &Node| node.first ^ node.count;
        while self.nodes.get(&sibling_of(&node)).is_some_and(|other| other.count == node.count) {
            let mut later = self.nodes.remove(&sibling_of(&node)).expect("just seen");
            if later.first < node.first {
                std::mem::swap(&mut node, &mut later);
            }
            combine(&mut node.value, &later.value);
            node.count *= 2;
            if self.spare.len() < Joins::MOST_SPARE {
                self.spare.push(later.value);
            }
        }
        self.nodes.insert(node.first, node);
    }

    pub fn drain(&mut self) -> impl DoubleEndedIterator<Item = Node> + use<> {
        std::mem::take(&mut self.nodes).into_values()
    }

    /// The total, once every block is in.
    pub fn total(&mut self, combine: &mut Combine) -> Option<Vec<u8>> {
        self.drain().map(|node| node.value).rev().reduce(|later, mut earlier| {
            combine(&mut earlier, &later);
            earlier
        })
    }
}
