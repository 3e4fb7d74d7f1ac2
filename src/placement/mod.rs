//! Tasks that must run on a given rank, or on several at once. They are sent, never taken.

mod groups;
mod member;
mod pinned;

pub use groups::{GroupEnd, GroupNeed, Groups};
pub use member::{Answer, Member};
pub use pinned::Pinned;
