//! Tasks that must run on a given rank, or on several at once. They are sent, never taken.

mod groups;
mod member;
mod pinned;

pub use groups::{GroupEnd, Groups, Need};
pub use member::{Answer, Member};
pub use pinned::Pinned;
