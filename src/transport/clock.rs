//! Time and sleep, in nanoseconds. They come from C, where a simulator can replace them.

pub const MICROSECOND: u64 = 1_000;
pub const MILLISECOND: u64 = 1_000_000;
pub const SECOND: u64 = 1_000_000_000;

// SAFETY: these match shim.c, and take no pointers.
unsafe extern "C" {
    #[link_name = "shim_now"]
    pub safe fn now() -> u64;
    #[link_name = "shim_tick"]
    pub(super) safe fn tick() -> u64;
    #[link_name = "shim_sleep"]
    pub(super) safe fn sleep(nanoseconds: u64);
    #[link_name = "shim_spin"]
    pub(super) safe fn spin();
}
