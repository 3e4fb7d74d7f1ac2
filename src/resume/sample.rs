//! Chooses which recorded items to run again, for loops and tasks alike.

use xxhash_rust::xxh3::xxh3_128;

use crate::error::Result;

/// Enough to notice a change to a quarter of the range, wherever it lies.
const MOST_SPREAD: u64 = 8;
const PERCENT: u64 = 3;
/// How many more items may be run to tell look-alike records apart.
const MOST_TELLING: usize = 8;
/// How many items that tell one rival apart are tried against the others.
const CONTENDERS: usize = 8;
/// How many results show what is common.
const PROBES: u64 = 16;
/// How far a stretch is searched for an uncommon result: for about a twentieth of a second.
const LONGEST_SEARCH: usize = 1 << 19;

/// Stands for a result's bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Digest {
    pub hash: u128,
    /// Zeros stay zeros under most changes of a parameter, so they show little.
    is_blank: bool,
}

impl Digest {
    pub const DROPPED: Digest = Digest { hash: 0, is_blank: true };

    pub fn of(bytes: &[u8]) -> Digest {
        Digest { hash: xxh3_128(bytes), is_blank: bytes.iter().all(|&byte| byte == 0) }
    }
}

/// Recorded results as a table: a column for each item, and a row for each family. The first rows
/// are the candidates for this work, and the rest are records that it might be mistaken for.
pub trait Table {
    type Item: Clone + PartialEq;

    fn candidates(&self) -> usize;
    fn rows(&self) -> usize;
    /// How many of a candidate's items can be rerun, and the `n`th of them, in order.
    fn count(&self, row: usize) -> u64;
    fn item(&self, row: usize, n: u64) -> Self::Item;
    /// How many items of that size a candidate's work comes to.
    fn amount(&self, row: usize) -> u64;
    fn digest(&mut self, row: usize, item: &Self::Item) -> Result<Option<Digest>>;
    /// False once the search for telling items has read its share.
    fn may_search(&self) -> bool;
}

/// At least one item of each candidate that has any.
pub fn choose<T: Table>(table: &mut T) -> Result<Vec<T::Item>> {
    let (mut sample, mut telling) = (Vec::new(), 0);
    for row in 0..table.candidates() {
        spread(table, row, &mut sample)?;
        let before = sample.len();
        tell_apart(table, row, before + MOST_TELLING - telling, &mut sample)?;
        telling += sample.len() - before;
    }
    Ok(sample)
}

/// Takes an item from each of some equal stretches: the first from its middle on whose result is
/// not blank, common, or one that the sample has.
fn spread<T: Table>(table: &mut T, row: usize, sample: &mut Vec<T::Item>) -> Result<()> {
    let count = table.count(row);
    let mut dull = Vec::new();
    for item in sample.iter() {
        dull.extend(table.digest(row, item)?);
    }
    let wanted = (table.amount(row).saturating_mul(PERCENT) / 100).clamp(1, MOST_SPREAD).min(count);
    let stretches = wanted.saturating_sub(dull.len() as u64);
    if stretches == 0 {
        return Ok(());
    }
    let fraction =
        |part: u64, of: u64| (u128::from(count) * u128::from(part) / u128::from(of)) as u64;
    let (mut seen, probes) = (Vec::new(), PROBES.min(count));
    for probe in 0..probes {
        let digest = table.digest(row, &table.item(row, fraction(probe, probes)))?;
        dull.extend(digest.filter(|_| seen.contains(&digest)));
        seen.push(digest);
    }
    for stretch in 0..stretches {
        let (start, end) = (fraction(stretch, stretches), fraction(stretch + 1, stretches));
        let middle = start.midpoint(end);
        let mut best: Option<(u8, T::Item, Digest)> = None;
        for n in (middle..end).chain(start..middle).take(LONGEST_SEARCH) {
            let item = table.item(row, n);
            let Some(digest) = table.digest(row, &item)? else { continue };
            let merit = 2 * u8::from(!dull.contains(&digest)) + u8::from(!digest.is_blank);
            if best.as_ref().is_none_or(|(best, ..)| merit > *best) && !sample.contains(&item) {
                best = Some((merit, item, digest));
            }
            if best.as_ref().is_some_and(|(merit, ..)| *merit == 3) {
                break;
            }
        }
        if let Some((_, item, digest)) = best {
            sample.push(item);
            dull.push(digest);
        }
    }
    Ok(())
}

/// Adds items until every other row that differs from this one does so within the sample.
fn tell_apart<T: Table>(
    table: &mut T,
    row: usize,
    most: usize,
    sample: &mut Vec<T::Item>,
) -> Result<()> {
    let mut own = Vec::new();
    for item in sample.iter() {
        own.extend(table.digest(row, item)?.map(|digest| (item.clone(), digest)));
    }
    let mut alike = Vec::new();
    for rival in (0..table.rows()).filter(|&rival| rival != row) {
        if !table.may_search() {
            break;
        }
        if !differs(table, rival, &own)? {
            alike.push(rival);
        }
    }
    alike.reverse();
    while let Some(rival) = alike.pop().filter(|_| sample.len() < most) {
        let mut best: Option<(T::Item, Vec<usize>)> = None;
        for contender in differences(table, row, rival)? {
            let mut left = Vec::new();
            for &other in &alike {
                if !(table.may_search() && differs(table, other, std::slice::from_ref(&contender))?)
                {
                    left.push(other);
                }
            }
            if best.as_ref().is_none_or(|(_, fewest)| left.len() < fewest.len()) {
                best = Some((contender.0, left));
            }
        }
        if let Some((item, left)) = best {
            sample.push(item);
            alike = left;
        }
    }
    Ok(())
}

fn differs<T: Table>(table: &mut T, row: usize, from: &[(T::Item, Digest)]) -> Result<bool> {
    for (item, digest) in from {
        if table.digest(row, item)?.is_some_and(|other| other != *digest) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The first few items in which `rival` differs from `row`, with what `row` has there.
fn differences<T: Table>(
    table: &mut T,
    row: usize,
    rival: usize,
) -> Result<Vec<(T::Item, Digest)>> {
    let mut found = Vec::new();
    for n in 0..table.count(row) {
        if found.len() == CONTENDERS || !table.may_search() {
            break;
        }
        let item = table.item(row, n);
        let Some(theirs) = table.digest(rival, &item)? else { continue };
        found.extend(
            table.digest(row, &item)?.filter(|&ours| ours != theirs).map(|ours| (item, ours)),
        );
    }
    Ok(found)
}

/// The bytes that searches may still read. Each check adds a multiple of its own size, so all the
/// checks of a job take time linear in the journal, however many loops look alike.
#[derive(Clone, Copy)]
pub struct Credit(u64);

impl Default for Credit {
    /// Enough to compare everything with everything in a journal of a few megabytes.
    fn default() -> Self {
        Credit(256 << 20)
    }
}

impl Credit {
    /// Finding a result takes about as long as reading this many bytes, and fetching a record this.
    const LOOKUP: u64 = 64;
    const FETCH: u64 = 1024;

    pub fn earn(&mut self, bytes: u64) {
        self.0 = self.0.saturating_add(bytes.saturating_add(Self::FETCH).saturating_mul(4));
    }

    pub fn spend_on_record(&mut self, bytes: u64) {
        self.spend(bytes.saturating_add(Self::FETCH));
    }

    pub fn spend(&mut self, bytes: u64) {
        self.0 = self.0.saturating_sub(bytes.max(Self::LOOKUP));
    }

    pub fn is_left(self) -> bool {
        self.0 > 0
    }
}
