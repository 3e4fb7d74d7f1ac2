//! The frame around a record, the same in every version. Numbers are little-endian.
//!
//! A file is a first line and then records. A record is a head (type, length of the body, their
//! CRC), a body (its subject's fields, then the user's bytes) and a foot (its CRC, an end mark).

/// What the first line of every version starts with.
pub const SIGNATURE: &[u8] = b"Dole journal ";
/// Ends in a byte that is not zero, so that zeros at the end of a file are never a record's.
pub const END_MARK: [u8; 4] = *b"end\n";
pub const HEAD: usize = 13;
pub const FOOT: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Version {
    One,
    Two,
}

impl Version {
    pub const fn first_line(self) -> &'static [u8] {
        match self {
            Version::One => b"Dole journal 1\n",
            Version::Two => b"Dole journal 2\n",
        }
    }
}

/// The head has a checksum of its own, so that a damaged length cannot pass for a torn tail.
#[derive(Clone, Copy)]
pub struct Head {
    pub tag: u8,
    pub length: u64,
}

impl Head {
    pub fn encode(self) -> [u8; HEAD] {
        let mut bytes = [self.tag; HEAD];
        bytes[1..9].copy_from_slice(&self.length.to_le_bytes());
        let checksum = crc32fast::hash(&bytes[..9]);
        bytes[9..].copy_from_slice(&checksum.to_le_bytes());
        bytes
    }

    pub fn decode(bytes: &[u8; HEAD]) -> Option<Self> {
        let head = Self { tag: bytes[0], length: u64::from_le_bytes(*bytes[1..].first_chunk()?) };
        (head.encode() == *bytes).then_some(head)
    }
}

pub fn foot(body_checksum: u32) -> [u8; FOOT] {
    bytemuck::cast([body_checksum.to_le_bytes(), END_MARK])
}
