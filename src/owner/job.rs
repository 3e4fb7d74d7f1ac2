//! Jobs as they travel. A plain task's ticket is its id, and its payload its input. A job's payload
//! is a table, the sizes of its inputs, and each input at a multiple of 16.

use bytemuck::{Pod, Zeroable};
use bytes::{Buf, BufMut, Bytes, BytesMut};
use serde::{Deserialize, Serialize};

use super::parcel;
use crate::balance::{
    ALIGN, Batch, FOR_GROUP, Header, JOB, LARGE, MAY_ADOPT, OF_GUEST, Parts, SINGLY,
};
use crate::compose::{Heritage, Job, Portion, Report};
use crate::error::{Result, try_copy};
use crate::headroom::Need;
use crate::placement::GroupNeed;

/// In place of a callback's number.
pub const PORTION: u32 = u32::MAX;
/// A job's inputs up to this size are copied into one buffer with its table.
const SMALL: usize = 1024;

/// What a record says if it has no value.
#[derive(Serialize, Deserialize)]
pub enum Otherwise {
    Report(Report),
    /// So many tasks from its ticket on were cancelled since all work was stopped, by the deadline
    /// if it is `late`. The owner may not have heard yet.
    Stopped {
        count: u64,
        late: bool,
    },
}

impl Otherwise {
    /// A report for which there is no room becomes one of that failure.
    pub fn pack(&self) -> Bytes {
        let Otherwise::Report(report) = self else { return parcel::pack(0, self) };
        match parcel::check_room_to_pack(self) {
            Ok(()) => parcel::pack(parcel::pieces_of(report), self),
            Err(error) => parcel::pack(0, &Otherwise::Report(Report::Ended(error.into()))),
        }
    }

    pub fn unpack(bytes: &[u8]) -> Otherwise {
        parcel::unpack(bytes).unwrap_or_else(|error| Otherwise::Report(Report::Ended(error.into())))
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct KindTable {
    index: i64,
    /// Of a portion. There are no copies if it is the whole kind.
    copies: [u64; 2],
    kind: i32,
    error: i32,
    last_rank: i32,
    feeds_step: u32,
    ranks: u32,
    /// One more than the rank that it is pinned to.
    on_rank: u32,
    inputs: u64,
}

impl KindTable {
    #[inline]
    fn of(job: &Job) -> KindTable {
        let (heritage, portion) = (&job.heritage, job.portion.as_ref());
        let copies = portion.and_then(|portion| portion.copies.clone()).unwrap_or_default();
        KindTable {
            index: heritage.index,
            copies: [copies.start, copies.end],
            kind: portion.map_or(0, |portion| portion.kind),
            error: heritage.error,
            last_rank: heritage.last_rank,
            feeds_step: heritage.feeds_step.into(),
            ranks: heritage.ranks,
            on_rank: heritage.on_rank.map_or(0, |rank| rank + 1),
            inputs: job.inputs.len() as u64,
        }
    }

    fn read(payload: &[u8]) -> KindTable {
        bytemuck::pod_read_unaligned(&payload[..size_of::<KindTable>()])
    }
}

/// Makes room for `size` bytes at an aligned place in `buffer`. Small payloads that share one
/// allocation are cheaper to make, to clone and to drop, and one that is kept holds little more.
pub fn carve(buffer: &mut BytesMut, size: usize) -> &mut BytesMut {
    const SHARED_BY_A_FEW: usize = 512;
    let padding = buffer.as_ptr().align_offset(ALIGN);
    if buffer.capacity() < padding + size {
        *buffer = BytesMut::with_capacity(size.max(SHARED_BY_A_FEW));
    } else {
        buffer.put_bytes(0, padding);
        buffer.advance(padding);
    }
    buffer
}

/// `like` gives the owner, the stamp and the flags that plain tasks have. The size is set by packing.
#[inline]
pub fn header_of(job: &Job, like: Header, is_of_guest: bool) -> Header {
    let flag = |is_set: bool, flag: u64| if is_set { flag } else { 0 };
    let heritage = &job.heritage;
    Header {
        first: job.ticket,
        count: 1,
        priority: heritage.priority,
        order: heritage.origin,
        stamp: heritage.stamp.unwrap_or(like.stamp),
        callback: if job.portion.is_some() { PORTION } else { job.callback },
        flags: JOB
            | like.flags & !flag(heritage.is_placed(), MAY_ADOPT)
            | flag(job.holds_serializer, SINGLY)
            | flag(is_of_guest, OF_GUEST | SINGLY)
            | flag(heritage.ranks > 1, FOR_GROUP),
        ..like
    }
}

/// The table, with the small inputs, is cut from `tables`.
pub fn pack(job: &Job, header: Header, tables: &mut BytesMut) -> Batch {
    lay_out(header, KindTable::of(job), [&job.input].into_iter().chain(&*job.inputs), tables)
        .unwrap_or_else(|_| Batch::lost(Header { flags: header.flags & !FOR_GROUP, ..header }))
}

fn lay_out<'a>(
    header: Header,
    table: KindTable,
    inputs: impl Iterator<Item = &'a Bytes> + Clone,
    tables: &mut BytesMut,
) -> Result<Batch> {
    let room = size_of::<KindTable>()
        + inputs.clone().map(|input| input.len().min(SMALL) + 8 + ALIGN).sum::<usize>();
    if room > LARGE {
        Need::AcceptedWork.check(room, table.inputs as usize)?;
    }
    let head = carve(tables, room);
    head.extend_from_slice(bytemuck::bytes_of(&table));
    inputs.clone().for_each(|input| head.extend_from_slice(&input.len().to_ne_bytes()));
    let (mut size, mut parts) = (head.len(), Parts::new());
    for input in inputs {
        let padding = size.next_multiple_of(ALIGN) - size;
        size += padding + input.len();
        if parts.is_empty() && input.len() <= SMALL {
            head.put_bytes(0, padding);
            head.extend_from_slice(input);
        } else {
            parts.push(input.clone());
        }
    }
    parts.insert(0, head.split().freeze());
    Ok(Batch { header: Header { size: size as u64, ..header }, parts })
}

pub fn need(job: &Batch) -> GroupNeed {
    let KindTable { ranks, on_rank, .. } = KindTable::read(&job.parts[0]);
    GroupNeed { ranks: ranks as usize, first: (on_rank as usize).checked_sub(1) }
}

/// What a callback may know of its task.
pub struct Inputs<'a> {
    pub index: i64,
    pub error: i32,
    pub own: &'a [u8],
    pub others: Vec<&'a [u8]>,
    table: Option<KindTable>,
}

impl<'a> Inputs<'a> {
    #[inline(always)]
    pub fn of(header: &Header, parts: &'a [impl AsRef<[u8]>]) -> Inputs<'a> {
        match header.has(JOB) {
            true => Inputs::of_job(parts),
            false => Inputs::of_plain(parts[0].as_ref()),
        }
    }

    #[inline(always)]
    pub fn of_plain(own: &'a [u8]) -> Inputs<'a> {
        Inputs { index: -1, error: 0, own, others: Vec::new(), table: None }
    }

    /// Those of a job that runs where it was made, and so was never packed.
    #[inline]
    pub fn of_unpacked(job: &'a Job) -> Inputs<'a> {
        let (table, others) = (KindTable::of(job), job.inputs.iter().map(|input| &input[..]));
        let KindTable { index, error, .. } = table;
        Inputs { index, error, own: &job.input, others: others.collect(), table: Some(table) }
    }

    fn of_job(parts: &'a [impl AsRef<[u8]>]) -> Inputs<'a> {
        let (head, mut rest) = (parts[0].as_ref(), parts[1..].iter());
        let table = KindTable::read(head);
        let sizes = head[size_of::<KindTable>()..][..(table.inputs as usize + 1) * 8].as_chunks().0;
        let mut end = size_of::<KindTable>() + size_of_val(sizes);
        // The inputs that are not in the first part have one each.
        let in_head = sizes.len() - rest.len();
        let mut inputs = sizes.iter().enumerate().map(|(n, &size)| {
            let start = end.next_multiple_of(ALIGN);
            end = start + usize::from_ne_bytes(size);
            if n < in_head { &head[start..end] } else { rest.next().expect("counted").as_ref() }
        });
        let own = inputs.next().expect("every task has an input");
        Inputs {
            index: table.index,
            error: table.error,
            own,
            others: inputs.collect(),
            table: Some(table),
        }
    }

    /// A copy of the task, for another rank to try.
    pub fn to_batch(&self, header: &Header) -> Result<Batch> {
        let (header, own) = (header.part(0, 1), Bytes::from(try_copy(self.own)?));
        let Some(table) = self.table else { return Ok(Batch::new(header, own)) };
        let others = self.others.iter().map(|input| try_copy(input).map(Bytes::from));
        let others = others.collect::<Result<Vec<_>>>()?;
        lay_out(header, table, [&own].into_iter().chain(&others), &mut BytesMut::new())
    }

    /// What the children inherit of a task that is not placed.
    pub fn heritage(&self, header: &Header) -> Heritage {
        let plain = Heritage { stamp: Some(header.stamp), ..Heritage::of_insertion(header.order) };
        self.table.map_or(plain, |KindTable { index, error, last_rank, feeds_step, .. }| Heritage {
            index,
            error,
            last_rank,
            feeds_step: feeds_step != 0,
            ..plain
        })
    }

    /// A portion, with its input and the others, which share the `parts` that they came from.
    pub fn portion(&self, parts: &[Bytes]) -> (Portion, Bytes, Vec<Bytes>) {
        let KindTable { kind, copies: [start, end], .. } = self.table.expect("a portion is a job");
        let share = |input: &[u8]| {
            let whole = parts.iter().find(|part| part.as_ptr_range().contains(&input.as_ptr()));
            whole.map_or(Bytes::new(), |part| part.slice_ref(input))
        };
        let portion = Portion { kind, copies: (start < end).then_some(start..end) };
        (portion, share(self.own), self.others.iter().copied().map(share).collect())
    }
}
