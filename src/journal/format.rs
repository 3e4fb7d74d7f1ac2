//! The bytes of format version 1, which never change. Numbers are little-endian.
//!
//! A file is a first line and then records. A record is a head (type, length of the body, their
//! CRC), a body (the subject's fields, then the user's bytes) and a foot (its CRC, an end mark).

use smallvec::SmallVec;

/// What the first line of every version starts with.
pub const SIGNATURE: &[u8] = b"Dole journal ";
pub const FIRST_LINE: &[u8] = b"Dole journal 1\n";
/// Ends in a byte that is not zero, so that zeros at the end of a file are never a record's.
pub const END_MARK: [u8; 4] = *b"end\n";
pub const HEAD: usize = 13;
pub const FOOT: usize = 8;
pub const PIECE_FIELDS: usize = 56;
pub const RESULT_FIELDS: usize = 16;

const PIECE: u8 = b'P';
const VALUE: u8 = b'V';
const DROPPED: u8 = b'D';

/// What a loop is recognised by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LoopKey {
    pub ordinal: u64,
    pub begin: i64,
    pub end: i64,
    /// 0 if the loop is not a reduction.
    pub grain: u64,
    pub size: u64,
}

impl LoopKey {
    pub(super) fn is_reduction(&self) -> bool {
        self.grain != 0
    }

    /// Whether this loop can have such a piece, of `size` bytes.
    fn admits(&self, first: u64, count: u64, size: u64) -> bool {
        let units = self.end.abs_diff(self.begin).div_ceil(self.grain.max(1));
        let values = if self.is_reduction() { 1 } else { count };
        self.begin < self.end
            && first.checked_add(count).is_some_and(|end| end <= units)
            && values.checked_mul(self.size) == Some(size)
    }
}

/// What an insertion is recognised by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Identity(pub(super) u128);

/// What a record is about.
#[derive(Clone, Copy)]
pub enum Subject {
    Piece { key: LoopKey, first: u64, count: u64 },
    Value(Identity),
    Dropped(Identity),
}

impl Subject {
    /// What goes before and after `bytes` to make a record.
    pub fn wrap(self, bytes: &[u8]) -> (SmallVec<[u8; 128]>, [u8; FOOT]) {
        let mut front = SmallVec::from_elem(0, HEAD);
        match self {
            Self::Piece { key, first, count } => {
                let LoopKey { ordinal, begin, end, grain, size } = key;
                for field in [ordinal, begin as u64, end as u64, grain, size, first, count] {
                    front.extend_from_slice(&field.to_le_bytes());
                }
            }
            Self::Value(identity) | Self::Dropped(identity) => {
                front.extend_from_slice(&identity.0.to_le_bytes());
            }
        }
        let tag = match self {
            Self::Piece { .. } => PIECE,
            Self::Value(_) => VALUE,
            Self::Dropped(_) => DROPPED,
        };
        let length = (front.len() - HEAD + bytes.len()) as u64;
        front[..HEAD].copy_from_slice(&Head { tag, length }.encode());
        let mut checksum = crc32fast::Hasher::new();
        checksum.update(&front[HEAD..]);
        checksum.update(bytes);
        (front, foot(checksum.finalize()))
    }

    /// Reads the fields at the start of a body. `None` if Dole cannot have written them.
    pub fn decode(head: Head, start: &[u8; PIECE_FIELDS]) -> Option<Self> {
        let identity = Identity(u128::from_le_bytes(*start.first_chunk()?));
        match head.tag {
            PIECE => {
                let fields: &[[u8; 8]; 7] = start.as_chunks().0.first_chunk()?;
                let [ordinal, begin, end, grain, size, first, count] =
                    fields.map(u64::from_le_bytes);
                let key = LoopKey { ordinal, begin: begin as i64, end: end as i64, grain, size };
                key.admits(first, count, head.length.checked_sub(PIECE_FIELDS as u64)?)
                    .then_some(Self::Piece { key, first, count })
            }
            VALUE if head.length >= RESULT_FIELDS as u64 => Some(Self::Value(identity)),
            DROPPED if head.length == RESULT_FIELDS as u64 => Some(Self::Dropped(identity)),
            _ => None,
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
