//! Makes a signal set a flag, for as long as a guard lives.
//!
//! The handler may run on any thread, even inside a change made here, so it takes no lock. It reads
//! a table that never changes. A change puts a new table in its place, and frees the old one once
//! no handler is reading. `signal-hook-registry` works the same way, but can never give the
//! program its own handler back.

use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, PoisonError};
use std::{mem, ptr};

use crate::options::Signal;

/// A signal that is being caught, or once was: a handler of the program's may still call ours.
#[derive(Clone)]
struct Catch {
    number: c_int,
    flags: Vec<Arc<AtomicBool>>,
    theirs: libc::sigaction,
}

type Catches = Vec<Catch>;

static MASTER: Mutex<Catches> = Mutex::new(Vec::new());
/// The handlers' copy of it.
static PUBLISHED: AtomicPtr<Catches> = AtomicPtr::new(ptr::null_mut());
static READERS: AtomicUsize = AtomicUsize::new(0);
/// By signal: the program's handler is running. It may pass the signal on to the handler that it
/// replaced, and that can be ours.
static PASSING_ON: [AtomicBool; 32] = [const { AtomicBool::new(false) }; 32];

/// While it lives, its signal sets its flag, runs the program's handler if there is one, and does
/// not end the process.
pub struct SignalGuard {
    number: c_int,
    flag: Arc<AtomicBool>,
}

impl SignalGuard {
    pub fn new(signal: Signal, flag: Arc<AtomicBool>) -> SignalGuard {
        let number = signal.number();
        let mut table = MASTER.lock().unwrap_or_else(PoisonError::into_inner);
        let current = action_of(number);
        let at = table.iter().position(|catch| catch.number == number).unwrap_or_else(|| {
            table.push(Catch { number, flags: Vec::new(), theirs: current });
            table.len() - 1
        });
        table[at].flags.push(flag.clone());
        if !is_ours(&current) {
            table[at].theirs = current;
        }
        publish(&table);
        set_action(number, &ours_in_place_of(table[at].theirs));
        SignalGuard { number, flag }
    }
}

impl Drop for SignalGuard {
    fn drop(&mut self) {
        let mut table = MASTER.lock().unwrap_or_else(PoisonError::into_inner);
        for catch in table.iter_mut().filter(|catch| catch.number == self.number) {
            if let Some(at) = catch.flags.iter().position(|flag| Arc::ptr_eq(flag, &self.flag)) {
                catch.flags.swap_remove(at);
            }
            // A handler that the program has installed since is its latest word.
            if catch.flags.is_empty() && is_ours(&action_of(catch.number)) {
                set_action(catch.number, &catch.theirs);
            }
        }
        publish(&table);
    }
}

fn publish(table: &Catches) {
    let old = PUBLISHED.swap(Box::into_raw(Box::new(table.clone())), SeqCst);
    while READERS.load(SeqCst) != 0 {
        std::thread::yield_now();
    }
    if !old.is_null() {
        // SAFETY: it came from a box. The handlers that saw it have left, and no other can see it.
        drop(unsafe { Box::from_raw(old) });
    }
}

fn action_of(number: c_int) -> libc::sigaction {
    // SAFETY: all zeros is a valid `sigaction`, and the call only writes to it.
    unsafe {
        let mut action = mem::zeroed();
        libc::sigaction(number, ptr::null(), &mut action);
        action
    }
}

fn set_action(number: c_int, action: &libc::sigaction) {
    // SAFETY: the handler is `handle`, or the program's own. Any `Signal` can be caught, so the
    // call cannot fail.
    unsafe { libc::sigaction(number, action, ptr::null_mut()) };
}

/// One value, since a function may have several addresses.
static HANDLER: Handler = handle;
type Handler = extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);

fn is_ours(action: &libc::sigaction) -> bool {
    action.sa_sigaction == HANDLER as usize
}

fn has_handler(action: &libc::sigaction) -> bool {
    ![libc::SIG_DFL, libc::SIG_IGN].contains(&action.sa_sigaction)
}

/// A program that expects the signal keeps its mask, its stack and its interrupted system calls.
/// One that does not sees no call fail that can be restarted.
fn ours_in_place_of(mut action: libc::sigaction) -> libc::sigaction {
    action.sa_flags = match has_handler(&action) {
        true => libc::SA_SIGINFO | action.sa_flags & (libc::SA_RESTART | libc::SA_ONSTACK),
        false => libc::SA_SIGINFO | libc::SA_RESTART,
    };
    action.sa_sigaction = HANDLER as usize;
    action
}

extern "C" fn handle(number: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    READERS.fetch_add(1, SeqCst);
    // SAFETY: `publish` frees no table while there is a reader.
    let table = unsafe { PUBLISHED.load(SeqCst).as_ref() };
    let theirs = table.into_iter().flatten().find(|catch| catch.number == number).map(|catch| {
        catch.flags.iter().for_each(|flag| flag.store(true, SeqCst));
        catch.theirs
    });
    READERS.fetch_sub(1, SeqCst);

    let Some(theirs) = theirs.filter(has_handler) else { return };
    let passing_on = &PASSING_ON[number as usize];
    if passing_on.swap(true, SeqCst) {
        return;
    }
    // SAFETY: the program gave this function to `sigaction`, with flags that say which type it has.
    unsafe {
        match theirs.sa_flags & libc::SA_SIGINFO {
            0 => mem::transmute::<usize, extern "C" fn(c_int)>(theirs.sa_sigaction)(number),
            _ => mem::transmute::<usize, Handler>(theirs.sa_sigaction)(number, info, context),
        }
    }
    passing_on.store(false, SeqCst);
}

/// Tests share a process, so each has a signal of its own.
#[cfg(test)]
mod tests {
    use super::*;

    static CALLS: [AtomicUsize; 32] = [const { AtomicUsize::new(0) }; 32];

    extern "C" fn count(number: c_int) {
        CALLS[number as usize].fetch_add(1, SeqCst);
    }

    extern "C" fn count_and_pass_on(number: c_int, info: *mut libc::siginfo_t, rest: *mut c_void) {
        // SAFETY: the kernel's record of this signal.
        count(unsafe { (*info).si_signo });
        handle(number, info, rest);
    }

    fn install(number: c_int, handler: *const (), flags: c_int) {
        let (sa_sigaction, sa_flags) = (handler as usize, flags);
        set_action(number, &libc::sigaction { sa_sigaction, sa_flags, ..action_of(number) });
    }

    fn guard(name: &str) -> SignalGuard {
        SignalGuard::new(Signal::named(name).unwrap(), Arc::default())
    }

    /// How often the program's handler has run by now.
    fn raise(number: c_int) -> usize {
        // SAFETY: the handlers here only touch atomics.
        assert_eq!(unsafe { libc::raise(number) }, 0);
        CALLS[number as usize].load(SeqCst)
    }

    #[test]
    fn a_signal_that_would_end_the_process_sets_every_flag_and_no_other() {
        let (first, second, other) = (guard("TERM"), guard("TERM"), guard("XCPU"));
        raise(libc::SIGTERM);
        assert_eq!(
            [&first, &second, &other].map(|g| g.flag.swap(false, SeqCst)),
            [true, true, false]
        );

        let gone = first.flag.clone();
        drop(first);
        raise(libc::SIGTERM);
        assert!(second.flag.load(SeqCst) && !gone.load(SeqCst));
        drop(second);
        assert_eq!(action_of(libc::SIGTERM).sa_sigaction, libc::SIG_DFL);
    }

    #[test]
    fn the_programs_handler_runs_and_is_put_back() {
        install(libc::SIGUSR1, count as _, libc::SA_NODEFER);
        let before = action_of(libc::SIGUSR1);
        let guards = [guard("USR1"), guard("USR1")];
        assert_eq!([raise(libc::SIGUSR1), raise(libc::SIGUSR1)], [1, 2]);
        assert!(guards[0].flag.load(SeqCst));
        drop(guards);
        let after = action_of(libc::SIGUSR1);
        assert_eq!((after.sa_sigaction, after.sa_flags), (before.sa_sigaction, before.sa_flags));
    }

    #[test]
    fn a_later_handler_stays_and_may_pass_the_signal_back() {
        let first = guard("USR2");
        install(libc::SIGUSR2, count_and_pass_on as _, libc::SA_SIGINFO);
        assert_eq!(raise(libc::SIGUSR2), 1);
        assert!(first.flag.load(SeqCst));
        drop(first);
        assert_eq!(raise(libc::SIGUSR2), 2);

        let second = guard("USR2");
        assert_eq!(raise(libc::SIGUSR2), 3);
        assert!(second.flag.load(SeqCst));
    }

    #[test]
    fn guards_come_and_go_while_signals_arrive() {
        let steady = guard("ALRM");
        std::thread::scope(|scope| {
            scope.spawn(|| (0..5000).for_each(|_| drop(guard("ALRM"))));
            for _ in 0..5000 {
                raise(libc::SIGALRM);
                assert!(steady.flag.swap(false, SeqCst));
            }
        });
    }
}
