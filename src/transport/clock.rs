//! Time and sleep, in nanoseconds. They come from C, where a simulator can replace them.

// SAFETY: these match shim.c, and take no pointers.
unsafe extern "C" {
    #[link_name = "shim_now"]
    pub safe fn now() -> u64;
    #[link_name = "shim_tick"]
    safe fn tick() -> u64;
    #[link_name = "shim_sleep"]
    safe fn sleep(nanoseconds: u64);
    #[link_name = "shim_spin"]
    safe fn spin();
}

pub trait Clock {
    /// In nanoseconds. The ranks of a host read the same clock.
    fn now(&self) -> u64;
    /// Changes every few milliseconds, and is several times cheaper to read.
    fn tick(&self) -> u64;
    /// For zero nanoseconds, one turn of a spinning wait.
    fn sleep(&self, nanoseconds: u64);
}

/// The host's own.
pub(super) struct HostClock;

impl Clock for HostClock {
    fn now(&self) -> u64 {
        now()
    }

    fn tick(&self) -> u64 {
        tick()
    }

    fn sleep(&self, nanoseconds: u64) {
        if nanoseconds > 0 {
            return sleep(nanoseconds);
        }
        std::hint::spin_loop();
        spin();
    }
}
