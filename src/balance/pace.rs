//! How long work has been taking.

/// A running estimate of the time that one piece of work takes. It rises at once and falls
/// gradually, since taking too little work costs far less than taking too much.
#[derive(Clone, Copy, Debug, Default)]
pub struct Pace {
    /// In nanoseconds. Zero until something has been measured.
    each: f64,
}

impl Pace {
    #[inline]
    pub fn observe(&mut self, pieces: u64, nanoseconds: u64) {
        let each = nanoseconds.max(1) as f64 / pieces.max(1) as f64;
        self.each = each.max(0.75 * self.each + 0.25 * each);
    }

    #[inline]
    pub fn each(&self) -> Option<u64> {
        (self.each > 0.0).then_some(self.each as u64)
    }

    /// How many whole pieces fit in so much time: none, if their length is unknown.
    #[inline]
    pub fn fit(&self, nanoseconds: u64) -> u64 {
        if self.each > 0.0 { (nanoseconds as f64 / self.each) as u64 } else { 0 }
    }
}
