//! Messages that are as large as a task makes them. Each begins with how many children, rules or
//! parts it has, so that its reader can see whether they fit before it makes them.

use bytes::Bytes;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::compose::Report;
use crate::error::Result;
use crate::headroom::Need;
use crate::transport::decode;

/// At most what one of those takes once it is decoded, in a list that has just doubled.
const PIECE_BYTES: usize = 192;
/// Smaller messages fit in the margin, and must get through to say that memory is short.
const LEAST_CHECKED: usize = 16 << 10;
const ENCODABLE: &str = "Dole's messages can be encoded";

pub fn pieces_of(report: &Report) -> usize {
    match report {
        Report::Spawned { children, .. } => {
            children.iter().map(|child| 1 + child.rules.len().div_ceil(4)).sum()
        }
        Report::Joined(parts) => parts.len(),
        Report::Ended(_) | Report::Declined => 0,
    }
}

pub fn check_room_to_pack(message: &impl Serialize) -> Result<()> {
    match size_of_packed(message) {
        ..LEAST_CHECKED => Ok(()),
        size => Ok(Need::AcceptedWork.check(size, 0)?),
    }
}

pub fn pack(pieces: usize, message: &impl Serialize) -> Bytes {
    let whole = (pieces, message);
    let buffer = Vec::with_capacity(size_of_packed(&whole));
    postcard::to_extend(&whole, buffer).expect(ENCODABLE).into()
}

pub fn unpack<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    if bytes.len() >= LEAST_CHECKED {
        Need::AcceptedWork.check(bytes.len() + decode::<usize>(bytes) * PIECE_BYTES, 0)?;
    }
    Ok(decode::<(usize, T)>(bytes).1)
}

fn size_of_packed(message: &impl Serialize) -> usize {
    postcard::serialize_with_flavor(message, postcard::ser_flavors::Size::default())
        .expect(ENCODABLE)
}
